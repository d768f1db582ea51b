#include "memory/heap.h"

#include "base/host_memory.h"

#include <assert.h>

enum {
    CHUNK_BLOCKS = 255
};

struct dm_block_chunk {
    struct dm_block blocks[CHUNK_BLOCKS];
    void *next; /* its allocation, since a leak checker trusts no pointer into the middle of one */
};

static void put_spare(struct dm_heap *heap, struct dm_block *record)
{
    record->next = heap->spare;
    heap->spare = record;
}

static struct dm_block *get_spare(struct dm_heap *heap)
{
    if (!heap->spare) {
        void *allocation = NULL;
        struct dm_block_chunk *chunk = dm_alloc_aligned(sizeof *chunk, false, &allocation);
        if (!chunk) {
            return NULL;
        }
        chunk->next = heap->chunks;
        heap->chunks = allocation;
        for (size_t index = CHUNK_BLOCKS; index-- > 0;) {
            put_spare(heap, &chunk->blocks[index]);
        }
    }
    struct dm_block *record = heap->spare;
    heap->spare = record->next;
    return record;
}

static void file_in_bin(struct dm_heap *heap, struct dm_block *block)
{
    assert(block->size > 0 && block->size % DM_GRANULE == 0);
    assert(!block->before || !block->before->is_free);
    assert(!block->after || !block->after->is_free);
    const uint32_t bin = dm_heap_bin(block->size);
    block->bin = bin;
    block->is_free = true;
    block->previous = NULL;
    block->next = heap->bins[bin];
    if (block->next) {
        block->next->previous = block;
    }
    heap->bins[bin] = block;
    heap->row_bins[bin / DM_HEAP_ROW_BINS] |= UINT32_C(1) << bin % DM_HEAP_ROW_BINS;
    heap->rows |= UINT64_C(1) << bin / DM_HEAP_ROW_BINS;
}

static void take_from_bin(struct dm_heap *heap, struct dm_block *block)
{
    assert(block->is_free && block->bin == dm_heap_bin(block->size));
    assert(block == (block->previous ? block->previous->next : heap->bins[block->bin]));
    block->is_free = false;
    if (block->next) {
        block->next->previous = block->previous;
    }
    if (block->previous) {
        block->previous->next = block->next;
        return;
    }
    heap->bins[block->bin] = block->next;
    if (!block->next) {
        const uint32_t row = block->bin / DM_HEAP_ROW_BINS;
        heap->row_bins[row] &= ~(UINT32_C(1) << block->bin % DM_HEAP_ROW_BINS);
        if (!heap->row_bins[row]) {
            heap->rows &= ~(UINT64_C(1) << row);
        }
    }
}

struct dm_block *dm_heap_add(struct dm_heap *heap, void *slab, uintptr_t address, size_t size)
{
    struct dm_block *block = get_spare(heap);
    if (block) {
        *block = (struct dm_block){.address = address, .size = size, .slab = slab};
        file_in_bin(heap, block);
    }
    return block;
}

void dm_heap_remove(struct dm_heap *heap, struct dm_block *block)
{
    assert(dm_block_is_whole_slab(block));
    take_from_bin(heap, block);
    put_spare(heap, block);
}

static struct dm_block *first_above(const struct dm_heap *heap, uint32_t bin)
{
    uint32_t row = bin / DM_HEAP_ROW_BINS;
    uint32_t bins = heap->row_bins[row] & ~UINT32_C(1) << bin % DM_HEAP_ROW_BINS;
    if (!bins) {
        const uint64_t rows = heap->rows & ~UINT64_C(1) << row;
        if (!rows) {
            return NULL;
        }
        row = (uint32_t)__builtin_ctzll(rows);
        bins = heap->row_bins[row];
    }
    return heap->bins[row * DM_HEAP_ROW_BINS + (uint32_t)__builtin_ctz(bins)];
}

struct dm_block *dm_heap_find(const struct dm_heap *heap, size_t size)
{
    const uint32_t bin = dm_heap_bin(size);
    struct dm_block *first = heap->bins[bin];
    return first && first->size >= size ? first : first_above(heap, bin);
}

struct dm_block *dm_heap_find_exactly(const struct dm_heap *heap, size_t size)
{
    const uint32_t bin = dm_heap_bin(size);
    for (struct dm_block *block = heap->bins[bin]; block; block = block->next) {
        if (block->size >= size) {
            return block;
        }
    }
    return first_above(heap, bin);
}

/* Makes `rest` the part of the block beyond `size`. */
static void split(const struct dm_heap *heap, struct dm_block *block, size_t size,
                  struct dm_block *rest)
{
    assert(size > 0 && size % DM_GRANULE == 0);
    rest->address = block->address + (size << heap->spread);
    rest->size = block->size - size;
    rest->slab = block->slab;
    rest->is_free = false;
    rest->before = block;
    rest->after = block->after;
    if (rest->after) {
        rest->after->before = rest;
    }
    block->after = rest;
    block->size = size;
}

bool dm_heap_take(struct dm_heap *heap, struct dm_block *block, size_t size)
{
    assert(size <= block->size);
    struct dm_block *rest = block->size > size ? get_spare(heap) : NULL;
    if (block->size > size && !rest) {
        return false;
    }
    take_from_bin(heap, block);
    if (rest) {
        split(heap, block, size, rest);
        file_in_bin(heap, rest);
    }
    return true;
}

/* Neither block is in a bin. */
static void absorb_after(struct dm_heap *heap, struct dm_block *block)
{
    struct dm_block *absorbed = block->after;
    assert(absorbed->before == block && absorbed->slab == block->slab);
    assert(absorbed->address == block->address + (block->size << heap->spread));
    block->size += absorbed->size;
    block->after = absorbed->after;
    if (block->after) {
        block->after->before = block;
    }
    put_spare(heap, absorbed);
}

struct dm_block *dm_heap_give_back(struct dm_heap *heap, struct dm_block *block)
{
    assert(!block->is_free);
    if (block->after && block->after->is_free) {
        take_from_bin(heap, block->after);
        absorb_after(heap, block);
    }
    if (block->before && block->before->is_free) {
        block = block->before;
        take_from_bin(heap, block);
        absorb_after(heap, block);
    }
    file_in_bin(heap, block);
    return block;
}

void dm_heap_shorten(struct dm_heap *heap, struct dm_block *block, size_t size)
{
    assert(!block->is_free);
    struct dm_block *rest = block->size > size ? get_spare(heap) : NULL;
    if (rest) {
        split(heap, block, size, rest);
        dm_heap_give_back(heap, rest);
    }
}

size_t dm_heap_largest_free(const struct dm_heap *heap)
{
    if (!heap->rows) {
        return 0;
    }
    const int row = 63 - __builtin_clzll(heap->rows);
    const int bin = row * DM_HEAP_ROW_BINS + 31 - __builtin_clz(heap->row_bins[row]);
    size_t largest = 0;
    for (const struct dm_block *block = heap->bins[bin]; block; block = block->next) {
        largest = block->size > largest ? block->size : largest;
    }
    return largest;
}

void dm_heap_shrink(struct dm_heap *heap)
{
    assert(heap->rows == 0);
    heap->spare = NULL;
    while (heap->chunks) {
        void *allocation = heap->chunks;
        const struct dm_block_chunk *chunk =
            (void *)dm_round_up((uintptr_t)allocation, DM_HOST_ALIGNMENT);
        heap->chunks = chunk->next;
        dm_free(allocation);
    }
}
