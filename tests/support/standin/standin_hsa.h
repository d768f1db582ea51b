/*
 * A stand-in for AMD's libhsa-runtime64.so.1, on which libgomp's real gcn plugin finds GPUs and
 * moves data. It runs no kernels. Put its directory in LD_LIBRARY_PATH. The first hsa_init reads:
 *
 *   STANDIN_HSA_DEVICES  the number of GPUs; 2 by default, and at most 8
 *   STANDIN_HSA_MEMORY   each GPU's memory in bytes; 1 GiB by default
 *
 * If nothing calls hsa_init, it describes the stand-in plugin's device instead, as its one GPU.
 *
 * An asynchronous copy happens as late as it can: when a thread waits for its signal. It reaches
 * host memory only through the address that hsa_amd_memory_lock gave, which the host cannot use.
 */
#ifndef STANDIN_HSA_H
#define STANDIN_HSA_H

#include "standin.h"

#include <stdbool.h>
#include <stdint.h>

/* What the runtime has done on all its GPUs. Failed calls count only as violations, if at all. */
struct standin_hsa_counters {
    uint64_t allocations;
    uint64_t frees;
    uint64_t bytes_allocated; /* Allocated and not yet freed, each block rounded up to a page. */
    uint64_t copies;
    uint64_t async_copies;   /* Those that have ended well. */
    uint64_t pending_copies; /* Those that have been started, and have not ended. */
    uint64_t signals;        /* Made and not yet destroyed. */
    uint64_t locked_ranges;  /* Locked and not yet unlocked. */
    uint64_t violations;     /* Calls refused as forbidden, each also printed on stderr. */
};

STANDIN_EXPORT void standin_hsa_get_counters(struct standin_hsa_counters *out);

/*
 * After `skip` more calls of hsa_memory_copy, the next `count` fail and copy nothing. libgomp and
 * devmem both try an upload twice, so it takes two failures to stop one.
 */
STANDIN_EXPORT void standin_hsa_fail_copies(int skip, int count);

/* What can go wrong on the asynchronous path. */
enum standin_hsa_fault {
    STANDIN_HSA_REFUSE_LOCK,
    STANDIN_HSA_REFUSE_SIGNAL,
    STANDIN_HSA_REFUSE_COPY, /* hsa_amd_memory_async_copy gives an error. */
    STANDIN_HSA_FAIL_COPY, /* The copy starts, but copies nothing and makes its signal negative. */
    STANDIN_HSA_CORRUPT_COPY, /* The copy seems to work, but its first byte is wrong. */
    STANDIN_HSA_FAULTS
};

/* After `skip` more occasions for the fault, it strikes at the next `count`. */
STANDIN_EXPORT void standin_hsa_inject(enum standin_hsa_fault fault, int skip, int count);

/* While they are held, no asynchronous copy happens, and a wait for one blocks. */
STANDIN_EXPORT void standin_hsa_hold_copies(bool hold);

#endif
