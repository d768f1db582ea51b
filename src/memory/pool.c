#include "memory/pool.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trace.h"
#include "devices/runtime.h"

#define MIB ((size_t)1 << 20)

static const size_t SLAB_STEP = 2 * MIB; /* a GPU's page size */
static const size_t SHELF_USE_MIN = 32 * MIB;
static const size_t SHARED_SLAB_MAX = 64 * MIB;
static const size_t REQUEST_MAX = SIZE_MAX / 4; /* sums of a few sizes cannot overflow */

static size_t surplus(size_t have, size_t need)
{
    return have > need ? have - need : 0;
}

/* ---- The books. The caller holds `lock`. ---- */

static void count_use(struct dm_pool *pool, size_t size)
{
    pool->in_use += size;
    pool->peak_in_use = dm_max(pool->peak_in_use, pool->in_use);
}

static void count_reservation(struct dm_pool *pool, size_t size)
{
    pool->reserved += size;
    pool->peak_reserved = dm_max(pool->peak_reserved, pool->reserved);
    pool->device_allocations++;
}

static void count_return(struct dm_pool *pool, size_t size)
{
    pool->reserved -= size;
    pool->device_frees++;
}

static void mark_idle(struct dm_pool *pool, struct dm_block *block)
{
    struct dm_slab *slab = block->slab;
    slab->idle_block = block;
    pool->idle += block->size;
    /* One that can never be kept goes first, so that it does not push out the others. */
    if (block->size > pool->idle_limit) {
        TAILQ_INSERT_HEAD(&pool->idle_slabs, slab, idle_link);
    } else {
        TAILQ_INSERT_TAIL(&pool->idle_slabs, slab, idle_link);
    }
}

static void mark_busy(struct dm_pool *pool, struct dm_slab *slab, size_t size)
{
    pool->idle -= size;
    TAILQ_REMOVE(&pool->idle_slabs, slab, idle_link);
}

static bool has_too_much_idle(const struct dm_pool *pool, size_t keep)
{
    return pool->idle > 0 &&
           (pool->idle > dm_min(keep, pool->idle_limit) || pool->reserved > pool->limit ||
            !atomic_load_explicit(&pool->enabled, memory_order_relaxed));
}

static struct dm_arena *arena_for(struct dm_pool *pool, size_t size)
{
    size_t index = 0;
    for (size_t most = MIB; size > most && index < DM_ARENAS - 1; most *= 8) {
        index++;
    }
    return &pool->arenas[index];
}

static bool take(struct dm_pool *pool, struct dm_block *block, size_t size)
{
    struct dm_slab *slab = block->slab;
    const size_t idle_size = dm_block_is_whole_slab(block) ? block->size : 0;
    if (!dm_heap_take(&slab->arena->heap, block, size)) {
        return false;
    }
    if (idle_size) {
        mark_busy(pool, slab, idle_size);
    }
    count_use(pool, size);
    return true;
}

static void give_back(struct dm_pool *pool, struct dm_block *block)
{
    const struct dm_slab *slab = block->slab;
    block = dm_heap_give_back(&slab->arena->heap, block);
    if (dm_block_is_whole_slab(block)) {
        mark_idle(pool, block);
    }
}

/* Only a large, busy pool gains from the shelf, and in any other it would keep slabs from idling.
 */
static bool uses_shelf(const struct dm_pool *pool)
{
    return pool->in_use >= dm_max(SHELF_USE_MIN, pool->reserved / 2) &&
           pool->limit >= pool->reserved &&
           atomic_load_explicit(&pool->enabled, memory_order_relaxed);
}

static void clear_shelf(struct dm_pool *pool)
{
    for (uint32_t bin = 0; pool->shelf.total > 0; bin++) {
        while (pool->shelf.counts[bin] > 0) {
            give_back(pool, dm_shelf_take(&pool->shelf, bin));
        }
    }
}

/* ---- Dealing with the device. The caller holds `growth`. ---- */

static void release(const struct dm_pool *pool, const struct dm_slab *slab, size_t size)
{
    if (slab->watched_pages) {
        dm_watch_unmap(slab->watched_pages, 2 * size);
    }
    dm_runtime_free(pool->device, slab->allocation);
}

void dm_pool_shed(struct dm_pool *pool, size_t keep)
{
    dm_lock(&pool->lock);
    if (keep < SIZE_MAX || !uses_shelf(pool)) {
        clear_shelf(pool);
    }
    while (has_too_much_idle(pool, keep)) {
        struct dm_slab *slab = TAILQ_FIRST(&pool->idle_slabs);
        struct dm_arena *arena =
            slab->arena; /* NOLINT: mark_busy() unlinks a slab before its free */
        const size_t size = slab->idle_block->size;
        mark_busy(pool, slab, size);
        dm_heap_remove(&arena->heap, slab->idle_block);
        count_return(pool, size);
        arena->reserved -= size;
        if (arena->reserved == 0) {
            dm_heap_shrink(&arena->heap);
        }
        dm_unlock(&pool->lock);
        release(pool, slab, size);
        dm_free(slab);
        dm_trace_slab("return", pool->device->id, size);
        dm_log(DEVMEM_LOG_DEBUG, "device %d: returned a slab of %s", pool->device->id,
               dm_size(size).text);
        dm_lock(&pool->lock);
    }
    dm_unlock(&pool->lock);
}

/* The host's free memory says little, as it leaves out the caches that it would drop. */
static bool query_free(const struct dm_pool *pool, size_t *free_bytes)
{
    size_t total = 0;
    return !pool->device->is_host && dm_device_query_memory(pool->device, free_bytes, &total);
}

/* What the limit and the headroom still allow. */
struct room {
    size_t bytes;
    bool includes_headroom; /* false if the device does not report its free memory */
};

static struct room measure_room(struct dm_pool *pool)
{
    dm_lock(&pool->lock);
    struct room room = {.bytes = surplus(pool->limit, pool->reserved)};
    dm_unlock(&pool->lock);
    size_t free_bytes = 0;
    room.includes_headroom = query_free(pool, &free_bytes);
    if (room.includes_headroom) {
        room.bytes = dm_min(room.bytes, surplus(free_bytes, pool->headroom));
    }
    return room;
}

static bool can_allocate(const struct dm_device *device, size_t bytes)
{
    void *trial = dm_runtime_allocate(device, bytes);
    if (trial) {
        dm_runtime_free(device, trial);
    }
    return trial != NULL;
}

/* An allocation with `size` aligned bytes in it, or NULL if there is no room. */
static void *reserve(struct dm_pool *pool, struct room room, size_t size)
{
    const struct dm_device *device = pool->device;
    const size_t padding = device->hardware->alignment >= DM_GRANULE ? 0 : DM_GRANULE - 1;
    void *allocation = size <= room.bytes ? dm_runtime_allocate(device, size + padding) : NULL;
    if (allocation && !room.includes_headroom && pool->headroom > 0 &&
        !can_allocate(device, pool->headroom)) {
        dm_runtime_free(device, allocation);
        return NULL;
    }
    return allocation;
}

static devmem_status fail_full(struct dm_pool *pool, size_t bytes)
{
    dm_lock(&pool->lock);
    const size_t in_use = pool->in_use;
    const size_t reserved = pool->reserved;
    dm_unlock(&pool->lock);
    if (pool->limit != SIZE_MAX &&
        dm_round_up(dm_min(bytes, REQUEST_MAX), DM_GRANULE) > surplus(pool->limit, reserved)) {
        return dm_fail(
            DEVMEM_ERR_DEVICE_MEMORY,
            "%zu bytes would take device %d past its pool limit of %s, with %s in use and "
            "%s reserved; exit or destroy other buffers, or raise the limit (DEVMEM_POOL_LIMIT, "
            "devmem_pool_set_limit)",
            bytes, pool->device->id, dm_size(pool->limit).text, dm_size(in_use).text,
            dm_size(reserved).text);
    }
    size_t free_bytes = 0;
    const bool known = query_free(pool, &free_bytes);
    return dm_fail(
        DEVMEM_ERR_DEVICE_MEMORY,
        "device %d has no room for %zu bytes: %s is free, %s must stay free for kernel "
        "launches, and devmem has %s in use and %s reserved; exit or destroy other buffers, or "
        "ask for less",
        pool->device->id, bytes, known ? dm_size(free_bytes).text : "too little",
        dm_size(pool->headroom).text, dm_size(in_use).text, dm_size(reserved).text);
}

/* Makes a slab of the allocation, and takes `size` bytes of it. A failure frees the allocation. */
static devmem_status adopt(struct dm_pool *pool, struct dm_arena *arena, void *allocation,
                           size_t slab_size, size_t size, struct dm_block **out)
{
    const struct dm_slab made = {.arena = arena,
                                 .allocation = allocation,
                                 .watched_pages =
                                     pool->is_watched ? dm_watch_map(2 * slab_size) : NULL};
    void *start = pool->is_watched ? made.watched_pages : allocation;
    struct dm_slab *slab = start ? dm_malloc(sizeof *slab) : NULL;
    struct dm_block *block = NULL;
    if (slab) {
        *slab = made;
        const uintptr_t address = dm_round_up((uintptr_t)start, DM_GRANULE);
        dm_lock(&pool->lock);
        block = dm_heap_add(&arena->heap, slab, address, slab_size);
        if (block && dm_heap_take(&arena->heap, block, size)) {
            arena->reserved += slab_size;
            count_reservation(pool, slab_size);
            count_use(pool, size);
        } else if (block) {
            dm_heap_remove(&arena->heap, block);
            block = NULL;
        }
        dm_unlock(&pool->lock);
    }
    if (!block) {
        dm_free(slab);
        release(pool, &made, slab_size);
        return dm_fail_bookkeeping();
    }
    dm_trace_slab("reserve", pool->device->id, slab_size);
    dm_log(DEVMEM_LOG_DEBUG, "device %d: reserved a slab of %s", pool->device->id,
           dm_size(slab_size).text);
    *out = block;
    return DEVMEM_OK;
}

/* Sets `*out` if the arena has a suitable block.  */
static devmem_status search(struct dm_pool *pool, struct dm_arena *arena, size_t size,
                            struct dm_block **out)
{
    devmem_status status = DEVMEM_OK;
    dm_lock(&pool->lock);
    clear_shelf(pool);
    struct dm_block *block = dm_heap_find_exactly(&arena->heap, size);
    if (block && pool->in_use + size <= pool->limit) {
        if (take(pool, block, size)) {
            *out = block;
        } else {
            status = dm_fail_bookkeeping();
        }
    }
    dm_unlock(&pool->lock);
    return status;
}

/*
 * Slabs grow with their arena, so that there are few of them and at most a 64th is unused. One
 * takes at most half of the room, and holds a whole number of blocks like this one. While memory is
 * plentiful the size is rounded up instead, so that slightly larger blocks can reuse it.
 */
static size_t choose_slab_size(struct dm_pool *pool, const struct dm_arena *arena, struct room room,
                               size_t size)
{
    dm_lock(&pool->lock);
    const bool plentiful = size <= room.bytes / 2 && pool->reserved < room.bytes / 3;
    dm_unlock(&pool->lock);
    const size_t usual = dm_min(dm_round_up(arena->reserved / 64 + 1, SLAB_STEP), SHARED_SLAB_MAX);
    const size_t wanted = dm_min(usual, room.bytes / 2) / DM_GRANULE * DM_GRANULE;
    if (plentiful && arena == pool->arenas) {
        return dm_max(size, wanted);
    }
    const size_t eighth = (size_t)1 << (63 - __builtin_clzll(size) - 3);
    const size_t unit = dm_max(plentiful ? dm_round_up(size, eighth) : size, DM_GRANULE);
    return dm_max(wanted / unit, 1) * unit;
}

static devmem_status grow(struct dm_pool *pool, size_t bytes, struct dm_block **out)
{
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    struct dm_arena *arena = arena_for(pool, size);
    devmem_status status = DEVMEM_OK;
    if (pool->enabled) {
        status = search(pool, arena, size, out);
        if (status != DEVMEM_OK || *out) {
            return status;
        }
        const struct room room = measure_room(pool);
        const size_t slab_size = choose_slab_size(pool, arena, room, size);
        void *allocation = reserve(pool, room, slab_size);
        if (allocation) {
            return adopt(pool, arena, allocation, slab_size, size, out);
        }
    }
    dm_pool_shed(pool, 0);
    void *allocation = reserve(pool, measure_room(pool), size);
    if (allocation) {
        return adopt(pool, arena, allocation, size, size, out);
    }
    for (size_t index = 0; index < DM_ARENAS && status == DEVMEM_OK && !*out; index++) {
        status = search(pool, &pool->arenas[index], size, out);
    }
    return status != DEVMEM_OK || *out ? status : fail_full(pool, bytes);
}

/* ---- Making room ---- */

_Atomic(enum dm_reclaimed (*)(struct dm_device *device)) dm_pool_reclaim;

struct dm_pool_space dm_pool_measure(struct dm_pool *pool)
{
    size_t free_bytes = 0;
    const bool known = query_free(pool, &free_bytes);
    dm_lock(&pool->lock);
    const size_t most = dm_min(
        known ? surplus(free_bytes + pool->reserved, pool->headroom) : SIZE_MAX, pool->limit);
    const struct dm_pool_space space = {most,
                                        most == SIZE_MAX ? most : surplus(most, pool->in_use)};
    dm_unlock(&pool->lock);
    return space;
}

bool dm_pool_could_hold(struct dm_pool *pool, size_t bytes)
{
    return bytes <= REQUEST_MAX && dm_round_up(bytes, DM_GRANULE) <= dm_pool_measure(pool).capacity;
}

static size_t read_in_use(struct dm_pool *pool)
{
    dm_lock(&pool->lock);
    const size_t in_use = pool->in_use;
    dm_unlock(&pool->lock);
    return in_use;
}

/* Calls `attempt` under the `growth` lock, which it keeps if it succeeds, until nothing can leave.
 */
static devmem_status persist(struct dm_pool *pool, size_t bytes, struct dm_block **out,
                             devmem_status (*attempt)(struct dm_pool *, size_t, struct dm_block **))
{
    enum {
        PATIENCE = 50000
    }; /* naps: some seconds, in case what is in use waits for this thread */
    const struct dm_error earlier = dm_error_save();
    for (unsigned round = 0, naps = 0;;) {
        const bool was_leaving = pool->device->queued_frees > 0;
        dm_lock(&pool->growth);
        const size_t in_use = read_in_use(pool);
        const devmem_status status =
            bytes <= REQUEST_MAX ? attempt(pool, bytes, out) : fail_full(pool, bytes);
        if (status == DEVMEM_OK) {
            dm_error_restore(&earlier);
            return status;
        }
        dm_unlock(&pool->growth);
        if (status != DEVMEM_ERR_DEVICE_MEMORY || !dm_pool_could_hold(pool, bytes)) {
            return status;
        }
        enum dm_reclaimed (*reclaim)(struct dm_device *) = dm_pool_reclaim;
        const enum dm_reclaimed result = reclaim ? reclaim(pool->device) : DM_RECLAIMED_NOTHING;
        if (result == DM_RECLAIM_FAILED) {
            return devmem_last_status();
        }
        if (result != DM_RECLAIMED) {
            if ((result != DM_RECLAIM_LATER && !was_leaving && read_in_use(pool) >= in_use) ||
                naps++ == PATIENCE) {
                return status;
            }
            dm_back_off(&round);
        }
    }
}

/* ---- Blocks ---- */

DM_INLINE devmem_status hand_out(const struct dm_pool *pool, struct dm_block *block, size_t bytes,
                                 struct dm_block **out)
{
    *out = block;
    if (pool->is_watched) {
        dm_watch_begin((void *)block->address, bytes);
    }
    return DEVMEM_OK;
}

devmem_status dm_pool_allocate(struct dm_device *device, size_t bytes, struct dm_block **out)
{
    struct dm_pool *pool = NULL;
    devmem_status status = dm_pool_get(device, &pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    size_t size = dm_round_up(bytes, DM_GRANULE);
    struct dm_arena *arena = arena_for(pool, size);
    if (bytes <= REQUEST_MAX && atomic_load_explicit(&pool->enabled, memory_order_relaxed)) {
        dm_lock(&pool->lock);
        struct dm_block *block = NULL;
        if (size <= DM_SHELF_BLOCK_MAX && uses_shelf(pool)) {
            size = dm_shelf_round(size);
            block = dm_shelf_take(&pool->shelf, dm_heap_bin(size));
        }
        if (block) {
            count_use(pool, size);
        } else if (pool->in_use + size <= pool->limit) {
            block = dm_heap_find(&arena->heap, size);
            block = block && take(pool, block, size) ? block : NULL;
        }
        dm_unlock(&pool->lock);
        if (block) {
            return hand_out(pool, block, bytes, out);
        }
    }
    *out = NULL;
    status = persist(pool, bytes, out, grow);
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_unlock(&pool->growth);
    return hand_out(pool, *out, bytes, out);
}

void dm_pool_free_sized(struct dm_pool *pool, struct dm_block *block, size_t size)
{
    if (pool->is_watched) {
        dm_watch_end((void *)block->address, size);
    }
    dm_lock(&pool->lock);
    pool->in_use -= size;
    if (!uses_shelf(pool)) {
        clear_shelf(pool);
        give_back(pool, block);
    } else if (!dm_shelf_put(&pool->shelf, block, size)) {
        give_back(pool, block);
    }
    const bool shed = has_too_much_idle(pool, SIZE_MAX);
    dm_unlock(&pool->lock);
    if (shed) {
        dm_lock(&pool->growth);
        dm_pool_shed(pool, SIZE_MAX);
        dm_unlock(&pool->growth);
    }
}

void dm_pool_shrink(struct dm_pool *pool, struct dm_block *block, size_t bytes)
{
    const struct dm_slab *slab = block->slab;
    dm_lock(&pool->lock);
    const size_t before = block->size;
    dm_heap_shorten(&slab->arena->heap, block, dm_round_up(bytes, DM_GRANULE));
    pool->in_use -= before - block->size;
    dm_unlock(&pool->lock);
}

/* ---- Storage that the directives own ---- */

static devmem_status admit(struct dm_pool *pool, size_t bytes, struct dm_block **unused)
{
    (void)unused;
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    const struct room room = measure_room(pool);
    /* The extra granule covers the directive's own padding. */
    const size_t trial = size + DM_GRANULE + (room.includes_headroom ? 0 : pool->headroom);
    if (size > room.bytes || trial < size || !can_allocate(pool->device, trial)) {
        return fail_full(pool, bytes);
    }
    dm_lock(&pool->lock);
    count_reservation(pool, size);
    count_use(pool, size);
    dm_unlock(&pool->lock);
    return DEVMEM_OK;
}

devmem_status dm_pool_admit(struct dm_pool *pool, size_t bytes)
{
    return persist(pool, bytes, NULL, admit);
}

void dm_pool_admitted(struct dm_pool *pool)
{
    dm_unlock(&pool->growth);
}

void dm_pool_discharge(struct dm_pool *pool, size_t bytes)
{
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    dm_lock(&pool->lock);
    pool->in_use -= size;
    count_return(pool, size);
    dm_unlock(&pool->lock);
}

static devmem_status find_room(struct dm_pool *pool, size_t bytes, struct dm_block **unused)
{
    (void)unused;
    if (bytes > measure_room(pool).bytes) {
        dm_pool_shed(pool, 0);
    }
    return bytes > measure_room(pool).bytes ? fail_full(pool, bytes) : DEVMEM_OK;
}

devmem_status dm_pool_check_room(struct dm_device *device, size_t bytes)
{
    struct dm_pool *pool = NULL;
    devmem_status status = dm_pool_get(device, &pool);
    if (status == DEVMEM_OK) {
        status = persist(pool, bytes, NULL, find_room);
    }
    if (status == DEVMEM_OK) {
        dm_unlock(&pool->growth);
    }
    return status;
}
