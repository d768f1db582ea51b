/* The live allocations of device memory. */
#ifndef STANDIN_CUDA_ALLOCATIONS_H
#define STANDIN_CUDA_ALLOCATIONS_H

#include "driver.h"

struct allocation {
    CUdeviceptr address;
    size_t bytes;
    struct block *block;
    struct context *context;
    bool in_module; /* A variable, which is not counted and takes none of the GPU's capacity. */
    struct allocation *next, **link; /* The context's list, and the pointer to this in it. */
};

/* NULL if the context's GPU, or the host, is full. `bytes` is not 0. */
struct allocation *allocations_add(struct context *context, size_t bytes);

/* Aborts if the host is full. */
struct allocation *allocations_add_variable(struct context *context, size_t bytes);

/* An allocation that overlaps the range, or NULL. `bytes` is not 0. */
struct allocation *allocations_overlapping(CUdeviceptr address, size_t bytes);

/* The allocation that holds all of the range, or NULL. `bytes` is not 0. */
struct allocation *allocations_find(CUdeviceptr address, size_t bytes);

/* These first run the pending work that uses the memory. */
void allocations_free(struct allocation *allocation);
void allocations_free_context(const struct context *context);

#endif
