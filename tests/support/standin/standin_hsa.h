/*
 * A stand-in for AMD's libhsa-runtime64.so.1, on which libgomp's real gcn plugin finds GPUs and
 * moves data. It runs no kernels. Put its directory in LD_LIBRARY_PATH. The first hsa_init reads:
 *
 *   STANDIN_HSA_DEVICES  the number of GPUs; 2 by default, and at most 8
 *   STANDIN_HSA_MEMORY   each GPU's memory in bytes; 1 GiB by default
 *
 * If nothing calls hsa_init, it describes the stand-in plugin's device instead, as its one GPU.
 */
#ifndef STANDIN_HSA_H
#define STANDIN_HSA_H

#include "standin.h"

#include <stdint.h>

/* What the runtime has done on all its GPUs. Failed calls count only as violations, if at all. */
struct standin_hsa_counters {
    uint64_t allocations;
    uint64_t frees;
    uint64_t bytes_allocated; /* Allocated and not yet freed, each block rounded up to a page. */
    uint64_t copies;
    uint64_t violations; /* Calls refused as forbidden, each also printed on stderr. */
};

STANDIN_EXPORT void standin_hsa_get_counters(struct standin_hsa_counters *out);

/*
 * After `skip` more calls of hsa_memory_copy, the next `count` fail and copy nothing. libgomp and
 * devmem both try an upload twice, so it takes two failures to stop one.
 */
STANDIN_EXPORT void standin_hsa_fail_copies(int skip, int count);

#endif
