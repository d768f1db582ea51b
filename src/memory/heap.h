/*
 * A constant-time sub-allocator for address ranges that it never touches.
 *
 * Free blocks sit in bins by size, 32 bins to each power of two, and two levels of bitmaps find the
 * first bin that is large enough. Neighbours merge when they are freed. The caller locks.
 */
#ifndef DM_MEMORY_HEAP_H
#define DM_MEMORY_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DM_GRANULE = 256, /* every address and size is a multiple of this */
    DM_HEAP_ROW_BITS = 5,
    DM_HEAP_ROW_BINS = 1 << DM_HEAP_ROW_BITS,
    DM_HEAP_ROWS = 52,
};

struct dm_block {
    uintptr_t address;
    size_t size;
    void *slab;                       /* the caller's, from dm_heap_add() */
    struct dm_block *before, *after;  /* neighbours in the slab */
    struct dm_block *previous, *next; /* in the bin, while it is free */
    uint32_t bin;
    bool is_free;
};

/* All zero is an empty heap. */
struct dm_heap {
    uint64_t rows;
    /*
     * 0, or 1 for red zones: a slab then spans twice its size, and each block is followed by a gap
     * as long as itself. No size counts the gaps, so what fits does not depend on them.
     */
    unsigned char spread;
    uint32_t row_bins[DM_HEAP_ROWS];
    struct dm_block *spare;
    void *chunks;
    struct dm_block *bins[DM_HEAP_ROWS * DM_HEAP_ROW_BINS];
};

/* A bin is a size's leading six bits, as in a floating-point number, whose exponent this is. */
static inline uint32_t dm_heap_shift(size_t size)
{
    return (uint32_t)(63 - __builtin_clzll(size / DM_GRANULE | DM_HEAP_ROW_BINS) -
                      DM_HEAP_ROW_BITS);
}

static inline uint32_t dm_heap_bin(size_t size)
{
    const uint32_t shift = dm_heap_shift(size);
    return shift * DM_HEAP_ROW_BINS + (uint32_t)(size / DM_GRANULE >> shift);
}

static inline bool dm_block_is_whole_slab(const struct dm_block *block)
{
    return !block->before && !block->after;
}

/* Adds a slab, and gives its one free block. NULL if the host is out of memory. */
struct dm_block *dm_heap_add(struct dm_heap *heap, void *slab, uintptr_t address, size_t size);

/* Takes out the slab that this free block wholly covers. */
void dm_heap_remove(struct dm_heap *heap, struct dm_block *block);

/* A free block of at least `size`, in constant time. It can miss one that is under 4% larger. */
struct dm_block *dm_heap_find(const struct dm_heap *heap, size_t size);

/* The same, missing none, in time linear in the blocks of about that size. */
struct dm_block *dm_heap_find_exactly(const struct dm_heap *heap, size_t size);

/* Puts the first `size` bytes of a free block in use. False if the host is out of memory. */
bool dm_heap_take(struct dm_heap *heap, struct dm_block *block, size_t size);

/* Frees a block, and gives the free block that it became part of. Allocates nothing. */
struct dm_block *dm_heap_give_back(struct dm_heap *heap, struct dm_block *block);

/* Frees the end of a block in use, unless the host is out of memory. */
void dm_heap_shorten(struct dm_heap *heap, struct dm_block *block, size_t size);

size_t dm_heap_largest_free(const struct dm_heap *heap);

/* Frees the records of a heap that has no slab left. It stays usable. */
void dm_heap_shrink(struct dm_heap *heap);

#endif
