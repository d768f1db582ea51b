#include "memory/program_blocks.h"

#include "base/host_memory.h"

static const size_t SMALL_BLOCK_MAX = DM_GPU_PAGE / 2;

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
    struct dm_block *block = dm_heap_find(&arena->heap, size);
    if (!block || block->size > most) {
        block = dm_slabs_adopt_idle(&pool->slabs, arena, size, most, false);
    }
    return block && dm_slabs_take(&pool->slabs, block, block->size) ? block : NULL;
}

static struct dm_block *reuse_small(struct dm_pool *pool, size_t size)
{
    struct dm_arena *arena = &pool->small_program_blocks;
    struct dm_block *block = dm_heap_find_exactly(&arena->heap, size);
    if (!block) {
        block = dm_slabs_adopt_idle(&pool->slabs, arena, size, DM_GPU_PAGE, false);
    }
    return block && dm_slabs_take(&pool->slabs, block, size) ? block : NULL;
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

void dm_pool_leave_free(struct dm_pool *pool, size_t bytes, size_t margin)
{
    size_t free_bytes = 0;
    size_t total = 0;
    if (read_idle(pool) > 0 && (!dm_pool_query_memory(pool, &free_bytes, &total) ||
                                dm_surplus(free_bytes, bytes) < margin)) {
        dm_pool_shed(pool, 0);
    }
}

static devmem_status grow(struct dm_pool *pool, size_t size, struct dm_block **out)
{
    struct dm_arena *arena =
        is_small(size) ? &pool->small_program_blocks : &pool->large_program_blocks;
    size_t free_bytes = 0;
    size_t total = 0;
    if (!dm_pool_query_memory(pool, &free_bytes, &total)) {
        free_bytes = SIZE_MAX;
    }
    dm_lock(&pool->slabs.lock);
    const size_t idle = pool->slabs.idle;
    const bool can_keep_page = dm_min(pool->limit, pool->slabs.idle_limit) >= DM_GPU_PAGE;
    dm_unlock(&pool->slabs.lock);

    /* The pool never holds more idle than it leaves free, for other libraries and processes. */
    if (free_bytes < size + DM_GPU_PAGE + idle) {
        dm_pool_shed(pool, 0);
    }
    const bool has_room_to_spare = free_bytes >= pool->hardware->headroom + DM_GPU_PAGE;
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
    }
    *record = (struct record){{.start = block->address, .end = block->address + bytes}, block};
    dm_intervals_insert(&pool->program_blocks, &record->bytes);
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
    dm_intervals_remove(&pool->program_blocks, &record->bytes);
    pool->program.in_use -= record->block->size;
    dm_slabs_give_back(&pool->slabs, record->block);
    const bool shed = may_call_driver && dm_pool_has_too_much_idle(pool);
    dm_unlock(&pool->slabs.lock);
    dm_free(record);
    if (shed) {
        dm_pool_shed(pool, SIZE_MAX);
    }
    return DM_IN_BLOCK;
}
