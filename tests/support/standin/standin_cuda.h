/*
 * A stand-in for NVIDIA's libcuda.so.1, on which libgomp's real nvptx plugin runs whole programs.
 * Put its directory in LD_LIBRARY_PATH. Each kernel runs as its host version, on memory that is
 * separate from the host's; docs/testing.md gives the limits of that. The settings are:
 *
 *   STANDIN_CUDA_DEVICES             the number of GPUs; 2 by default
 *   STANDIN_CUDA_MEMORY              each GPU's memory in bytes; by default an H100's 80 GiB
 *   STANDIN_CUDA_MULTIPROCESSORS     by default an H100's 132; libgomp's stacks take 4 MiB for each
 *   STANDIN_CUDA_PIN_PAGES=1         registering memory pins its whole pages, not just its bytes
 *   STANDIN_CUDA_REPORT=file         gets, at exit, a line "SYMBOL COUNT" for each symbol called,
 *                                    then "calls N", "bytes_allocated_total N" and "violations N"
 *   STANDIN_CUDA_INIT_ERROR          a CUresult for cuInit to fail with
 *   STANDIN_CUDA_FAIL=symbol:result  that symbol always fails with that CUresult
 *   STANDIN_CUDA_CORRUPT=1           asynchronous host-to-device copies silently copy nothing
 *   STANDIN_CUDA_IGNORE_WAITS=1      cuStreamWaitEvent does nothing
 *
 * Work (a copy, a fill, a kernel or a callback) runs as late as it may: when something waits for it
 * or queries it, and then only the work that the wait covers. A free covers all work on its GPU.
 * The exception is a legacy stream, which runs its oldest work once more than 1024 items or 64 MiB
 * of staged uploads are pending.
 */
#ifndef STANDIN_CUDA_H
#define STANDIN_CUDA_H

#include "standin.h"

#include <stdbool.h>
#include <stdint.h>

/* What the driver has done on one GPU. Bytes count on submission; failed calls do not count. */
struct standin_cuda_counters {
    uint64_t allocations;
    uint64_t frees;           /* Includes allocations that went with their context. */
    uint64_t bytes_allocated; /* Allocated and not yet freed, each block rounded up to 256. */
    uint64_t bytes_to_device;
    uint64_t bytes_from_device;
};

/* Works at any time. A GPU that does not exist has all zeros. */
STANDIN_EXPORT void standin_cuda_get_counters(int gpu, struct standin_cuda_counters *out);

/*
 * Calls so far, failed ones too; NULL counts every symbol. Here and below, a symbol is spelled as
 * it is exported, and one that is not implemented aborts, so that a typing error cannot pass. *
 */
STANDIN_EXPORT uint64_t standin_cuda_calls(const char *symbol);

/*
 * Calls refused as forbidden, each also printed on stderr. These are not: injected failures, lack
 * of memory, the ALREADY_* results, pointer queries, and calls to an uninitialised driver. *
 */
STANDIN_EXPORT uint64_t standin_cuda_violations(void);

/* After `skip` more calls of `symbol`, the next `count` give `result` and do nothing. Each symbol
 * has one such rule, as has NULL, which matches any call. A `count` of 0 clears the symbol's rule,
 * or with NULL every rule and any lasting error.
 *
 * The results that cuda.h calls lasting (700, 702, 710, 714 to 719, 721, 810 and 911) do last:
 * pending work is dropped, and every later call gives the same result, but for those that describe
 * a device, change the current context or destroy one. For a failure that passes, inject 999. */
STANDIN_EXPORT void standin_cuda_fail(const char *symbol, int skip, int count, int result);

/* While held, a wait that covers pending work of a non-legacy stream blocks, without the driver's
 * lock, and a query of it gives CUDA_ERROR_NOT_READY. A recorded event is such work. A free is such
 * a wait, but destroying a context never blocks. */
STANDIN_EXPORT void standin_cuda_hold(bool hold);

struct standin_cuda_live {
    uint64_t streams;
    uint64_t events;
    uint64_t registrations;         /* From cuMemHostRegister and cuMemHostAlloc. */
    uint64_t managed;               /* Allocations, not bytes. */
    uint64_t pageable_async_copies; /* So far: this one never falls. */
    /*
     * Calls so far that may wait for every stream of a GPU or a context: those that free or
     * unregister memory, unload a module, or synchronise or destroy a context. *
     */
    uint64_t device_waits;
    uint64_t device_waits_at_launch; /* Its value when the latest cuLaunchKernel began. */
};

STANDIN_EXPORT void standin_cuda_live(struct standin_cuda_live *out);

#endif
