#include "memory/pool.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/text.h"
#include "devices/loss.h"

static const size_t SHARED_SLAB_MAX = 64 * DM_MIB;

/* ---- The books. The caller holds the slabs' lock. ---- */

static bool keeps_too_much(const struct dm_pool *pool, const struct dm_account *account,
                           size_t keep)
{
    /* The limit bounds all of the buffers' slabs, but only the idle ones of the program's. */
    const size_t limited = account == &pool->buffers ? account->reserved : account->idle;
    return account->idle > 0 &&
           (pool->slabs.idle > dm_min(keep, pool->slabs.idle_limit) || limited > pool->limit ||
            !atomic_load_explicit(&pool->enabled, memory_order_relaxed));
}

static bool is_surplus(const struct dm_slab_pool *slabs, const struct dm_slab *slab, size_t keep)
{
    return keeps_too_much((const struct dm_pool *)slabs, slab->arena->account, keep);
}

bool dm_pool_has_too_much_idle(const struct dm_pool *pool)
{
    return keeps_too_much(pool, &pool->buffers, SIZE_MAX) ||
           keeps_too_much(pool, &pool->program, SIZE_MAX);
}

static struct dm_arena *arena_for(struct dm_pool *pool, size_t size)
{
    size_t index = 0;
    for (size_t most = DM_MIB; size > most && index < DM_ARENAS - 1; most *= 8) {
        index++;
    }
    return &pool->arenas[index];
}

void dm_pool_shed(struct dm_pool *pool, size_t keep)
{
    dm_slabs_shed(&pool->slabs, is_surplus, keep);
}

/* ---- Dealing with the device. The caller holds `growth`. ---- */

/*
 * The device's free memory, less what unified buffers will take of it once they are touched. The
 * driver does not say how much of them is on the device now. So this counts up from the other end:
 * the device less the pool, the unified buffers, and what others held before the first of those.
 */
static bool query_free(struct dm_pool *pool, size_t *free_bytes)
{
    size_t total = 0;
    if (!dm_pool_query_memory(pool, free_bytes, &total)) {
        return false;
    }
    const size_t unified = pool->device->unified_bytes;
    if (unified > 0 && pool->device->own_memory) {
        dm_lock(&pool->slabs.lock);
        const size_t held = pool->used_by_others + pool->buffers.reserved + pool->program.reserved;
        dm_unlock(&pool->slabs.lock);
        *free_bytes = dm_min(*free_bytes, dm_surplus(total, held + unified));
    }
    return true;
}

/* What the limit and the headroom still allow. */
struct room {
    size_t bytes;
    size_t within_limit;
    bool includes_headroom; /* false if the device does not report its free memory */
};

static struct room measure_room(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    const size_t within_limit = dm_surplus(pool->limit, pool->buffers.reserved);
    dm_unlock(&pool->slabs.lock);
    size_t free_bytes = 0;
    const bool known = query_free(pool, &free_bytes);
    const size_t on_device = known ? dm_surplus(free_bytes, pool->headroom) : SIZE_MAX;
    return (struct room){dm_min(within_limit, on_device), within_limit, known};
}

/* The room once all that is merely kept for later has gone, if `size` needs that. */
static struct room clear_room(struct dm_pool *pool, size_t size)
{
    struct room room = measure_room(pool);
    if (size > room.bytes) {
        dm_pool_shed(pool, 0);
        room = measure_room(pool);
    }
    if (size > room.bytes && size <= room.within_limit && pool->allocator.free_stacks) {
        dm_pool_free_stacks(pool); /* the headroom has the next launch's */
        room = measure_room(pool);
    }
    return room;
}

static devmem_status explain_unified(const struct dm_pool *pool, devmem_status status)
{
    const size_t unified = pool->device->unified_bytes;
    if (unified > 0) {
        dm_error_append("That counts %s of other unified buffers", dm_size(unified).text);
    }
    return status;
}

static devmem_status fail_full(struct dm_pool *pool, size_t bytes)
{
    if (dm_device_proves_lost(pool->device) &&
        dm_device_check_not_lost(pool->device) != DEVMEM_OK) {
        return DEVMEM_ERR_DEVICE;
    }
    dm_lock(&pool->slabs.lock);
    const size_t in_use = pool->buffers.in_use;
    const size_t reserved = pool->buffers.reserved;
    dm_unlock(&pool->slabs.lock);
    if (pool->limit != SIZE_MAX && dm_round_up(dm_min(bytes, DM_REQUEST_MAX), DM_GRANULE) >
                                       dm_surplus(pool->limit, reserved)) {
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
    const devmem_status status = dm_fail(
        DEVMEM_ERR_DEVICE_MEMORY,
        "device %d has no room for %zu bytes: %s is free, %s must stay free for kernel "
        "launches, and devmem has %s in use and %s reserved; exit or destroy other buffers, or "
        "ask for less",
        pool->device->id, bytes, known ? dm_size(free_bytes).text : "too little",
        dm_size(pool->headroom).text, dm_size(in_use).text, dm_size(reserved).text);
    return explain_unified(pool, status);
}

/* Sets `*out` if the device has room for the slab. */
static devmem_status add_slab(struct dm_pool *pool, struct dm_arena *arena, struct room room,
                              size_t slab_size, size_t size, struct dm_block **out)
{
    if (slab_size > room.bytes) {
        return DEVMEM_OK;
    }
    if (!room.includes_headroom && pool->headroom > 0 &&
        (pool->headroom > DM_REQUEST_MAX ||
         !dm_pool_can_allocate(pool, slab_size + pool->headroom))) {
        return DEVMEM_OK;
    }
    const devmem_status status = dm_slabs_grow(&pool->slabs, arena, slab_size, size, out);
    return status == DEVMEM_ERR_HOST_MEMORY ? dm_fail_bookkeeping() : DEVMEM_OK;
}

/* Sets `*out` if a slab that the program's own directives have left idle suits. */
static void take_over_slab(struct dm_pool *pool, struct dm_arena *arena, size_t size,
                           struct dm_block **out)
{
    dm_lock(&pool->slabs.lock);
    if (pool->program.idle > 0) {
        const size_t most = dm_min(dm_max(size + size / 8, DM_GPU_PAGE),
                                   dm_surplus(pool->limit, pool->buffers.reserved));
        struct dm_block *block = dm_slabs_adopt_idle(&pool->slabs, arena, size, most, true);
        *out = block && dm_slabs_take(&pool->slabs, block, size) ? block : NULL;
    }
    dm_unlock(&pool->slabs.lock);
}

/* Sets `*out` if the arena has a suitable block.  */
static devmem_status search(struct dm_pool *pool, struct dm_arena *arena, size_t size,
                            struct dm_block **out)
{
    devmem_status status = DEVMEM_OK;
    dm_lock(&pool->slabs.lock);
    struct dm_block *block = dm_heap_find_exactly(&arena->heap, size);
    if (block && pool->buffers.in_use + size <= pool->limit) {
        if (dm_slabs_take(&pool->slabs, block, size)) {
            *out = block;
        } else {
            status = dm_fail_bookkeeping();
        }
    }
    dm_unlock(&pool->slabs.lock);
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
    dm_lock(&pool->slabs.lock);
    const bool plentiful = size <= room.bytes / 2 && pool->buffers.reserved < room.bytes / 3;
    dm_unlock(&pool->slabs.lock);
    const size_t usual =
        dm_min(dm_round_up(arena->reserved / 64 + 1, DM_GPU_PAGE), SHARED_SLAB_MAX);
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
        if (status == DEVMEM_OK && !*out) {
            take_over_slab(pool, arena, size, out);
        }
        if (status == DEVMEM_OK && !*out) {
            const struct room room = measure_room(pool);
            status =
                add_slab(pool, arena, room, choose_slab_size(pool, arena, room, size), size, out);
        }
    }
    if (status == DEVMEM_OK && !*out) {
        dm_pool_shed(pool, 0);
        status = add_slab(pool, arena, clear_room(pool, size), size, size, out);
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
    dm_lock(&pool->slabs.lock);
    const size_t reachable = free_bytes + pool->buffers.reserved + pool->program.idle;
    const size_t most =
        dm_min(known ? dm_surplus(reachable, pool->headroom) : SIZE_MAX, pool->limit);
    const struct dm_pool_space space = {
        most, most == SIZE_MAX ? most : dm_surplus(most, pool->buffers.in_use)};
    dm_unlock(&pool->slabs.lock);
    return space;
}

bool dm_pool_could_hold(struct dm_pool *pool, size_t bytes)
{
    return bytes <= DM_REQUEST_MAX &&
           dm_round_up(bytes, DM_GRANULE) <= dm_pool_measure(pool).capacity;
}

static size_t read_in_use(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    const size_t in_use = pool->buffers.in_use;
    dm_unlock(&pool->slabs.lock);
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
    for (unsigned naps = 0;;) {
        const bool was_leaving = pool->device->queued_frees > 0;
        dm_lock(&pool->growth);
        const size_t in_use = read_in_use(pool);
        const devmem_status status =
            bytes <= DM_REQUEST_MAX ? attempt(pool, bytes, out) : fail_full(pool, bytes);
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
            usleep(100);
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
    if (bytes <= DM_REQUEST_MAX && atomic_load_explicit(&pool->enabled, memory_order_relaxed)) {
        dm_lock(&pool->slabs.lock);
        struct dm_block *block = NULL;
        if (pool->buffers.in_use + size <= pool->limit) {
            block = dm_heap_find(&arena->heap, size);
            block = block && dm_slabs_take(&pool->slabs, block, size) ? block : NULL;
        }
        dm_unlock(&pool->slabs.lock);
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

void dm_pool_free(struct dm_pool *pool, struct dm_block *block)
{
    const size_t size = block->size;
    if (pool->is_watched) {
        dm_watch_end((void *)block->address, size);
    }
    dm_lock(&pool->slabs.lock);
    pool->buffers.in_use -= size;
    dm_slabs_give_back(&pool->slabs, block);
    const bool shed = dm_pool_has_too_much_idle(pool);
    dm_unlock(&pool->slabs.lock);
    if (shed) {
        dm_pool_shed(pool, SIZE_MAX);
    }
}

void dm_pool_shrink(struct dm_pool *pool, struct dm_block *block, size_t bytes)
{
    const struct dm_slab *slab = block->slab;
    dm_lock(&pool->slabs.lock);
    const size_t before = block->size;
    dm_heap_shorten(&slab->arena->heap, block, dm_round_up(bytes, DM_GRANULE));
    pool->buffers.in_use -= before - block->size;
    dm_unlock(&pool->slabs.lock);
}

/* ---- Storage that the directives own ---- */

static devmem_status admit(struct dm_pool *pool, size_t bytes, struct dm_block **unused)
{
    (void)unused;
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    const struct room room = clear_room(pool, size);
    /* The extra granule covers the directive's own padding. */
    const size_t trial = size + DM_GRANULE + (room.includes_headroom ? 0 : pool->headroom);
    if (size > room.bytes || trial < size || !dm_pool_can_allocate(pool, trial)) {
        return fail_full(pool, bytes);
    }
    dm_lock(&pool->slabs.lock);
    dm_account_add_allocation(&pool->buffers, size);
    dm_account_add_use(&pool->buffers, size);
    dm_unlock(&pool->slabs.lock);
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
    dm_lock(&pool->slabs.lock);
    pool->buffers.in_use -= size;
    pool->buffers.reserved -= size;
    pool->buffers.frees++;
    dm_unlock(&pool->slabs.lock);
}

/* Notes what is on the device beside the pool, while no unified buffer can be a part of that. */
static void note_others(struct dm_pool *pool)
{
    size_t free_bytes = 0;
    size_t total = 0;
    if (pool->device->unified_bytes == 0 && dm_pool_query_memory(pool, &free_bytes, &total)) {
        dm_lock(&pool->slabs.lock);
        pool->used_by_others =
            dm_surplus(total, free_bytes + pool->buffers.reserved + pool->program.reserved);
        dm_unlock(&pool->slabs.lock);
    }
}

static devmem_status find_room(struct dm_pool *pool, size_t bytes, struct dm_block **unused)
{
    (void)unused;
    /* Unified buffers are in no slab, so the limit has to be told of them. */
    const size_t with_others = bytes + pool->device->unified_bytes;
    if (with_others > measure_room(pool).within_limit) {
        dm_pool_shed(pool, 0);
    }
    const struct room room = clear_room(pool, bytes);
    if (with_others > room.within_limit) {
        return explain_unified(pool, fail_full(pool, with_others));
    }
    note_others(pool);
    return bytes > room.bytes ? fail_full(pool, bytes) : DEVMEM_OK;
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
