/* The ranges of host memory that the driver knows. No two share a page. */
#ifndef STANDIN_CUDA_HOST_H
#define STANDIN_CUDA_HOST_H

#include "driver.h"

enum host_kind {
    HOST_REGISTERED,
    HOST_ALLOCATED,
    HOST_MANAGED
};

struct host_range {
    enum host_kind kind;
    CUdeviceptr address;
    size_t bytes;
    struct context *context;
    bool portable, read_only;
    const void *named; /* What the caller registered, which pinning by page rounds down. */
    struct host_range *next;
};

void host_add(struct host_range range);

/* Maps and adds a portable range, and gives its address; NULL if the host is full. */
void *host_allocate(enum host_kind kind, struct context *context, size_t bytes);

/* A range that overlaps this one, or NULL. */
struct host_range *host_find(CUdeviceptr address, size_t bytes);

bool host_contains(const struct host_range *range, CUdeviceptr address, size_t bytes);

/* These first run the pending work that uses the memory. */
void host_free(struct host_range *range);
void host_free_context(const struct context *context);

#endif
