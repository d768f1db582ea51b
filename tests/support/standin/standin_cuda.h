/*
 * A stand-in for NVIDIA's libcuda.so.1, on which libgomp's real nvptx plugin moves data. It loads
 * and runs no kernels. Put its directory in LD_LIBRARY_PATH. The first cuInit reads:
 *
 *   STANDIN_CUDA_DEVICES     the number of GPUs; 2 by default
 *   STANDIN_CUDA_MEMORY      each GPU's memory in bytes; 256 MiB by default
 *   STANDIN_CUDA_INIT_ERROR  a CUresult for cuInit to fail with
 */
#ifndef STANDIN_CUDA_H
#define STANDIN_CUDA_H

#include "standin.h"

#include <stdint.h>

/* What the driver has done on one GPU. Calls that failed are not counted. */
struct standin_cuda_counters {
    uint64_t allocations;
    uint64_t frees;           /* Includes allocations that went with their context. */
    uint64_t bytes_allocated; /* Allocated and not yet freed, each block rounded up to 256. */
    uint64_t bytes_to_device;
    uint64_t bytes_from_device;
};

/* Works at any time. A GPU that does not exist has all zeros. */
STANDIN_EXPORT void standin_cuda_get_counters(int gpu, struct standin_cuda_counters *out);

#endif
