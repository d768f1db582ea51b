/*
 * A few freed blocks of each small size, kept whole for the next request of that size. Merging a
 * block and splitting another reads their neighbours' records, which a large pool has long let out
 * of the cache. The caller locks.
 */
#ifndef DM_MEMORY_SHELF_H
#define DM_MEMORY_SHELF_H

#include "memory/heap.h"

enum {
    DM_SHELF_BLOCK_MAX = 256 * 1024,
    DM_SHELF_SIZES = 6 * DM_HEAP_ROW_BINS + 1, /* the heap's bins up to that size */
    DM_SHELF_DEPTH = 4,
};

struct dm_shelf {
    size_t total;
    unsigned char counts[DM_SHELF_SIZES];
    struct dm_block *blocks[DM_SHELF_SIZES][DM_SHELF_DEPTH];
};

/* The least size that the shelf keeps and that is not below `size`: at most 3% more. */
static inline size_t dm_shelf_round(size_t size)
{
    const size_t step = (size_t)DM_GRANULE << dm_heap_shift(size);
    return (size + step - 1) & ~(step - 1);
}

static inline bool dm_shelf_put(struct dm_shelf *shelf, struct dm_block *block, size_t size)
{
    if (size > DM_SHELF_BLOCK_MAX || size != dm_shelf_round(size)) {
        return false;
    }
    const uint32_t bin = dm_heap_bin(size);
    if (shelf->counts[bin] == DM_SHELF_DEPTH) {
        return false;
    }
    shelf->blocks[bin][shelf->counts[bin]++] = block;
    shelf->total++;
    return true;
}

/* A block of that bin, or NULL. */
static inline struct dm_block *dm_shelf_take(struct dm_shelf *shelf, uint32_t bin)
{
    if (shelf->counts[bin] == 0) {
        return NULL;
    }
    shelf->total--;
    return shelf->blocks[bin][--shelf->counts[bin]];
}

#endif
