#include "memory/program_blocks.h"

#include "base/host_memory.h"

#include <assert.h>

static const size_t SMALL_BLOCK_MAX = DM_GPU_PAGE / 32;

/* Asking for the free memory costs far less than the frees of this much that the pool has saved. */
static const size_t UNCHECKED_IDLE_MAX = 128 * DM_GPU_PAGE;

enum {
    STALE_AFTER = 8 /* new slabs */
};

struct record {
    struct dm_interval bytes; /* exactly those that the program asked for */
    struct dm_block *block;
};

static bool is_small(size_t size)
{
    return size <= SMALL_BLOCK_MAX;
}

/* ---- The caller holds the slabs' lock ---- */

/* A large block takes a whole slab, and only one that is as many pages long and within 3%. */
static struct dm_block *reuse_large(struct dm_pool *pool, size_t size)
{
    struct dm_arena *arena = &pool->large_program_blocks;
    const size_t most = dm_min(dm_round_up(size, DM_GPU_PAGE), size + size / 32);
    struct dm_block *block = dm_heap_find_exactly(&arena->heap, size);
    block = block && block->size <= most ? block : NULL;
    /* From a page up, the heap's choice may be a page too long where another slab is not. */
    if (!block && (pool->buffers.idle > 0 || size >= DM_GPU_PAGE)) {
        block = dm_slabs_adopt_idle(&pool->slabs, arena, size, most, false);
    }
    return block && dm_slabs_take(&pool->slabs, block, block->size) ? block : NULL;
}

static struct dm_block *reuse_small(struct dm_pool *pool, size_t size)
{
    struct dm_arena *arena = &pool->small_program_blocks;
    struct dm_block *block = dm_heap_find_exactly(&arena->heap, size);
    if (!block && pool->buffers.idle > 0) {
        block = dm_slabs_adopt_idle(&pool->slabs, arena, size, DM_GPU_PAGE, false);
    }
    return block && dm_slabs_take(&pool->slabs, block, size) ? block : NULL;
}

static size_t all_reserved(const struct dm_pool *pool)
{
    return pool->buffers.reserved + pool->program.reserved;
}

/* The device's free memory, if only the pool has allocated or freed since it was asked. */
static size_t estimate_free(const struct dm_pool *pool)
{
    return pool->free_when_asked == SIZE_MAX
               ? SIZE_MAX
               : dm_surplus(pool->free_when_asked + pool->reserved_when_asked, all_reserved(pool));
}

/* Other libraries and processes cannot take memory back, so they are left as much as lies idle. */
static bool crowds_out_others(const struct dm_pool *pool)
{
    return pool->program.idle > estimate_free(pool);
}

static bool is_crowding(const struct dm_slab_pool *slabs, const struct dm_slab *slab, size_t unused)
{
    (void)unused;
    const struct dm_pool *pool = (const struct dm_pool *)slabs;
    return slab->arena->account == &pool->program && crowds_out_others(pool);
}

static bool has_much_idle(const struct dm_pool *pool)
{
    return pool->program.idle > dm_max(pool->program.peak_in_use, pool->stale_limit);
}

/*
 * An array whose size keeps changing leaves slabs that nothing will fit again. They are told from
 * those that a time step needs by having lain idle while several new ones were allocated.
 */
static bool is_stale(const struct dm_slab_pool *slabs, const struct dm_slab *slab, size_t unused)
{
    (void)unused;
    const struct dm_pool *pool = (const struct dm_pool *)slabs;
    return slab->arena == &pool->large_program_blocks && has_much_idle(pool) &&
           pool->program.allocations - slab->idle_since >= STALE_AFTER + 2 * slab->period;
}

/*
 * A long time step would lose each of its slabs as stale, just before it needs that size again. So
 * a size that has been allocated before notes how long ago that was, and may lie idle for longer.
 */
static void note_period(struct dm_pool *pool, struct dm_slab *slab)
{
    const uint64_t now = pool->program.allocations;
    for (uint64_t age = 1; age < DM_RECENT_SIZES && slab->period == 0; age++) {
        if (pool->recent_sizes[(now - age) % DM_RECENT_SIZES] == slab->size) {
            slab->period = age;
        }
    }
    pool->recent_sizes[now % DM_RECENT_SIZES] = slab->size;
}

static void free_record(struct dm_pool *pool, struct record *record)
{
    assert(record->bytes.start == record->block->address);
    assert(pool->program.in_use >= record->block->size);
    dm_intervals_remove(&pool->program_blocks, &record->bytes);
    pool->program.in_use -= record->block->size;
    dm_slabs_give_back(&pool->slabs, record->block);
    dm_free(record);
}

static struct record *find_record(struct dm_pool *pool, uintptr_t address)
{
    struct dm_interval *found = dm_intervals_first_from(&pool->program_blocks, address);
    return found && found->start <= address ? (struct record *)found : NULL;
}

/* ---- The caller holds no lock ---- */

static size_t read_idle(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    const size_t idle = pool->slabs.idle;
    dm_unlock(&pool->slabs.lock);
    return idle;
}

/* SIZE_MAX if the device does not say. */
static size_t ask_for_free(struct dm_pool *pool)
{
    size_t free_bytes = 0;
    size_t total = 0;
    if (!dm_pool_query_memory(pool, &free_bytes, &total)) {
        free_bytes = SIZE_MAX;
    }
    dm_lock(&pool->slabs.lock);
    pool->free_when_asked = free_bytes;
    pool->reserved_when_asked = all_reserved(pool);
    pool->least_idle_since_asked = pool->program.idle;
    dm_unlock(&pool->slabs.lock);
    return free_bytes;
}

void dm_pool_leave_free(struct dm_pool *pool, size_t bytes, size_t margin)
{
    if (read_idle(pool) > 0) {
        const size_t free_bytes = ask_for_free(pool);
        if (free_bytes == SIZE_MAX || dm_surplus(free_bytes, bytes) < margin) {
            dm_pool_shed(pool, 0);
        }
    }
}

/* Gives back what a new block of this size should not have to lie beside. Gives what is free. */
static size_t make_room(struct dm_pool *pool, size_t size)
{
    dm_lock(&pool->slabs.lock);
    const size_t idle = pool->slabs.idle;
    const bool may_have_stale = has_much_idle(pool);
    size_t free_bytes = estimate_free(pool);
    /* With little idle, the estimate will do until a sixteenth of the free memory is gone. */
    const bool is_recent =
        idle <= DM_GPU_PAGE && dm_surplus(free_bytes, size) > pool->free_when_asked / 16 * 15;
    dm_unlock(&pool->slabs.lock);
    if (may_have_stale) {
        dm_slabs_shed(&pool->slabs, is_stale, 0);
    }
    free_bytes = is_recent ? free_bytes : ask_for_free(pool);
    if (free_bytes < size + DM_GPU_PAGE + idle) {
        dm_pool_shed(pool, 0);
    }
    /* Without devmem the stacks go at every allocation, and another library may count on that. */
    if (!is_small(size) && free_bytes < size + pool->description->headroom) {
        dm_pool_free_stacks(pool);
    }
    return free_bytes;
}

static devmem_status grow(struct dm_pool *pool, size_t size, struct dm_block **out)
{
    struct dm_arena *arena =
        is_small(size) ? &pool->small_program_blocks : &pool->large_program_blocks;
    const bool has_room_to_spare =
        make_room(pool, size) >= pool->description->headroom + DM_GPU_PAGE;
    dm_lock(&pool->slabs.lock);
    const bool can_keep_page = dm_min(pool->limit, pool->slabs.idle_limit) >= DM_GPU_PAGE;
    dm_unlock(&pool->slabs.lock);
    const size_t slab_size =
        is_small(size) && can_keep_page && has_room_to_spare ? DM_GPU_PAGE : size;
    const devmem_status status = dm_slabs_grow(&pool->slabs, arena, slab_size, size, out);
    if (status != DEVMEM_ERR_DEVICE_MEMORY || (slab_size == size && read_idle(pool) == 0)) {
        return status;
    }
    dm_pool_shed(pool, 0);
    return dm_slabs_grow(&pool->slabs, arena, size, size, out);
}

enum dm_program_result dm_program_allocate(struct dm_pool *pool, size_t bytes, void **out)
{
    const bool is_pooled = pool->enabled && bytes > 0 && bytes <= DM_REQUEST_MAX;
    struct record *record = is_pooled ? dm_malloc(sizeof *record) : NULL;
    if (!record) {
        return DM_PROGRAM_UNPOOLED;
    }
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    dm_lock(&pool->slabs.lock);
    pool->program_requests++;
    struct dm_block *block = is_small(size) ? reuse_small(pool, size) : reuse_large(pool, size);
    const enum dm_program_result result = block ? DM_PROGRAM_REUSED : DM_PROGRAM_ALLOCATED;
    if (!block) {
        dm_unlock(&pool->slabs.lock);
        const devmem_status status = grow(pool, size, &block);
        if (status != DEVMEM_OK) {
            dm_free(record);
            return status == DEVMEM_ERR_DEVICE_MEMORY ? DM_PROGRAM_NO_ROOM : DM_PROGRAM_UNPOOLED;
        }
        dm_lock(&pool->slabs.lock);
        note_period(pool, block->slab);
    }
    *record = (struct record){{.start = block->address, .end = block->address + bytes}, block};
    assert(block->size >= bytes && (is_small(size) || dm_block_is_whole_slab(block)));
    assert(!dm_intervals_at(&pool->program_blocks, block->address));
    dm_intervals_add(&pool->program_blocks, &record->bytes);
    dm_unlock(&pool->slabs.lock);
    *out = (void *)block->address;
    return result;
}

enum dm_location dm_program_locate(struct dm_pool *pool, const void *address, size_t bytes)
{
    const uintptr_t start = (uintptr_t)address;
    dm_lock(&pool->slabs.lock);
    const struct record *record = find_record(pool, start);
    const struct dm_slab *slab = record ? NULL : dm_slabs_find(&pool->slabs, start);
    uintptr_t end = start;
    if (record) {
        end = record->bytes.end;
    } else if (slab && slab->arena->account == &pool->buffers) {
        end = slab->addresses.end;
    }
    dm_unlock(&pool->slabs.lock);
    if (!record && !slab) {
        return DM_OUTSIDE_POOL;
    }
    return bytes <= end - start ? DM_IN_BLOCK : DM_OUT_OF_BOUNDS;
}

enum dm_location dm_program_free(struct dm_pool *pool, void *address, bool may_call_driver)
{
    const uintptr_t start = (uintptr_t)address;
    dm_lock(&pool->slabs.lock);
    struct record *record = find_record(pool, start);
    if (!record || record->bytes.start != start) {
        const bool is_in_slab = dm_slabs_find(&pool->slabs, start) != NULL;
        dm_unlock(&pool->slabs.lock);
        return is_in_slab ? DM_OUT_OF_BOUNDS : DM_OUTSIDE_POOL;
    }
    pool->least_idle_since_asked = dm_min(pool->least_idle_since_asked, pool->program.idle);
    free_record(pool, record);
    const bool has_too_much = dm_pool_has_too_much_idle(pool);
    /* The estimate cannot see what others have allocated, so it is trusted only so far. */
    const bool may_crowd = crowds_out_others(pool) ||
                           pool->program.idle - pool->least_idle_since_asked >= UNCHECKED_IDLE_MAX;
    dm_unlock(&pool->slabs.lock);
    if (may_call_driver && has_too_much) {
        dm_pool_shed(pool, SIZE_MAX);
    }
    if (may_call_driver && may_crowd) {
        ask_for_free(pool);
        dm_slabs_shed(&pool->slabs, is_crowding, 0);
    }
    return DM_IN_BLOCK;
}

void dm_program_forget_blocks(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    while (pool->program_blocks.root) {
        free_record(pool, (struct record *)pool->program_blocks.root);
    }
    assert(pool->program.in_use == 0);
    dm_unlock(&pool->slabs.lock);
}
