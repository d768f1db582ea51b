/* Every host allocation of the library goes through here. Each may give NULL. */
#ifndef DM_BASE_HOST_MEMORY_H
#define DM_BASE_HOST_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DM_HOST_ALIGNMENT = 64
};

static inline void *dm_malloc(size_t bytes)
{
    return malloc(bytes);
}

static inline void *dm_calloc(size_t bytes)
{
    return calloc(1, bytes);
}

static inline void dm_free(void *memory)
{
    free(memory);
}

static inline size_t dm_host_memory_total(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static inline size_t dm_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t dm_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* `alignment` is a power of two, and the caller has ruled out overflow. */
static inline size_t dm_round_up(size_t value, size_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/*
 * Memory aligned to DM_HOST_ALIGNMENT; pass `*allocation` to dm_free(). Aligning by hand lets large
 * zeroed blocks come from calloc, which leaves their pages untouched.
 */
static inline void *dm_alloc_aligned(size_t bytes, bool zeroed, void **allocation)
{
    const size_t padded = bytes + DM_HOST_ALIGNMENT - 1;
    *allocation = NULL;
    if (bytes <= PTRDIFF_MAX - DM_HOST_ALIGNMENT) {
        *allocation = zeroed ? dm_calloc(padded) : dm_malloc(padded);
    }
    return (void *)dm_round_up((uintptr_t)*allocation, DM_HOST_ALIGNMENT);
}

#endif
