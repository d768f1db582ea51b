/*
 * Sharing out the arena's addresses. A slot's pages lie between guards that grow with it. An ended
 * block's slot waits for a while, so that a pointer to it still faults.
 */
#include "plugin/checker/blocks.h"

#include <string.h>

enum {
    LEAST_GUARD = 60 << 10,
    MOST_WAITING = 16,       /* small slots of each size */
    WAITING_BYTES = 2 << 20, /* larger ones wait in smaller numbers, but at least one does */
    MOST_KEPT_BYTES = 512 << 20,
    CELL_HEADER = 16,
};

static size_t slot_bytes(unsigned size)
{
    return (size_t)DM_GRANULE << size;
}

static size_t guard_bytes(unsigned size)
{
    return slot_bytes(size) / 8 > LEAST_GUARD ? slot_bytes(size) / 8 : LEAST_GUARD;
}

static struct dm_checked *take_free(unsigned size)
{
    struct dm_shared *shared = dm_arena.shared;
    struct dm_checked *block = dm_block_numbered(shared->free_slots[size].first);
    shared->free_slots[size].first = block->next_free;
    shared->free_slots[size].count--;
    shared->kept_bytes -= block->kept_bytes;
    return block;
}

static struct dm_checked *take_new(unsigned size)
{
    struct dm_shared *shared = dm_arena.shared;
    struct dm_checked *block = &dm_arena.blocks[shared->block_count++];
    block->slot = dm_arena.start + shared->used;
    block->slot_size = size;
    block->pages_end = block->slot + slot_bytes(size) - guard_bytes(size);
    for (size_t granule = 0; granule < (size_t)1 << size; granule++) {
        dm_arena.owners[shared->used / DM_GRANULE + granule] = dm_block_number(block);
    }
    shared->used += slot_bytes(size);
    return block;
}

struct dm_checked *dm_slot_take(size_t bytes)
{
    unsigned size = 0;
    while (size < DM_SLOT_SIZES && slot_bytes(size) - 2 * guard_bytes(size) < bytes) {
        size++;
    }
    if (size == DM_SLOT_SIZES) {
        return NULL;
    }
    const size_t waiting = dm_arena.shared->free_slots[size].count;
    const bool has_room = slot_bytes(size) <= dm_arena.size - dm_arena.shared->used;
    const bool has_waited =
        waiting > MOST_WAITING || (waiting > 1 && waiting * slot_bytes(size) > WAITING_BYTES);
    struct dm_checked *block = has_waited || (waiting > 0 && !has_room) ? take_free(size)
                               : has_room                               ? take_new(size)
                                                                        : NULL;
    if (block) {
        block->pages = dm_page_start(block->pages_end - bytes);
        const size_t used = (size_t)(block->pages_end - block->pages);
        if (block->kept_bytes > used) {
            dm_arena_discard(block->pages_end - block->kept_bytes, block->kept_bytes - used);
        }
        block->kept_bytes = used;
    }
    return block;
}

/* Its pages are kept within a limit, since a program that maps in a loop will want them again. */
void dm_slot_give_back(struct dm_checked *block)
{
    struct dm_shared *shared = dm_arena.shared;
    if (shared->kept_bytes + block->kept_bytes > MOST_KEPT_BYTES) {
        dm_arena_discard(block->pages, block->kept_bytes);
        block->kept_bytes = 0;
    }
    shared->kept_bytes += block->kept_bytes;
    block->next_free = 0;
    if (shared->free_slots[block->slot_size].count++ == 0) {
        shared->free_slots[block->slot_size].first = dm_block_number(block);
    } else {
        dm_block_numbered(shared->free_slots[block->slot_size].last)->next_free =
            dm_block_number(block);
    }
    shared->free_slots[block->slot_size].last = dm_block_number(block);
}

/* ---- Cells ---- */

struct cell {
    size_t bytes; /* 0 while it is free */
    unsigned char *next_free;
};

_Static_assert(sizeof(struct cell) == CELL_HEADER, "the bytes follow at once");

/* Unless the emulator is preloaded, small mappings are packed with the arguments. */
static size_t cell_bytes(void)
{
    return CELL_HEADER + (dm_is_preloaded ? 2048 : 256);
}

static struct cell *cell_at(const void *address)
{
    const size_t offset = dm_arena_offset(address);
    return offset < dm_arena.shared->cells_used
               ? (void *)(dm_arena.open + offset - offset % cell_bytes())
               : NULL;
}

void *dm_cell_take(size_t bytes)
{
    struct dm_shared *shared = dm_arena.shared;
    if (bytes > cell_bytes() - CELL_HEADER ||
        (!shared->free_cells && shared->cells_used + cell_bytes() > dm_arena.cell_zone)) {
        return NULL;
    }
    unsigned char *start = shared->free_cells;
    if (start) {
        shared->free_cells = cell_at(start)->next_free;
    } else {
        start = dm_arena.start + shared->cells_used;
        shared->cells_used += cell_bytes();
    }
    cell_at(start)->bytes = bytes;
    memset(dm_open_address(start + CELL_HEADER), dm_fresh_byte(), bytes);
    return start + CELL_HEADER;
}

size_t dm_cell_room(const void *address)
{
    const struct cell *cell = cell_at(address);
    const size_t offset = cell ? dm_arena_offset(address) % cell_bytes() - CELL_HEADER : 0;
    return cell && offset < cell->bytes ? cell->bytes - offset : 0;
}

size_t dm_cell_give_back(void *address)
{
    struct cell *cell = cell_at(address);
    const size_t bytes = cell && dm_cell_room(address) == cell->bytes ? cell->bytes : 0;
    if (bytes > 0) {
        *cell = (struct cell){0, dm_arena.shared->free_cells};
        dm_arena.shared->free_cells = (unsigned char *)address - CELL_HEADER;
    }
    return bytes;
}
