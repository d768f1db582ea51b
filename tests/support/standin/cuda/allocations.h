/* The device address space, and the host memory behind it. Every function needs the driver's lock,
 * and a `struct allocation` pointer lasts until the next allocation or free. */
#ifndef STANDIN_CUDA_ALLOCATIONS_H
#define STANDIN_CUDA_ALLOCATIONS_H

#include "driver.h"

/* Far above what Linux maps for a process, so the host crashes if it touches a device address. */
#define FIRST_ADDRESS 0x00D0000000000000ULL

struct allocation {
    CUdeviceptr address;
    size_t bytes;
    unsigned char *storage; /* NULL once freed. */
    struct context *context;
};

/* NULL if the context's GPU, or the host, is full. `bytes` is not 0. */
struct allocation *allocations_add(struct context *context, size_t bytes);

/* The live allocation that holds all of a range, or NULL. `bytes` is not 0. */
struct allocation *allocations_find(CUdeviceptr address, size_t bytes);

/* These first run the pending work that uses the memory. */
void allocations_free(struct allocation *allocation);
void allocations_free_context(const struct context *context);

#endif
