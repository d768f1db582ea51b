#include "memory/pool.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/text.h"
#include "devices/loss.h"
#include "memory/room.h"

#include <assert.h>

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
    const size_t unified = pool->unified_bytes;
    if (unified > 0) {
        dm_lock(&pool->slabs.lock);
        const size_t held = pool->used_by_others + pool->buffers.reserved + pool->program.reserved;
        dm_unlock(&pool->slabs.lock);
        *free_bytes = dm_min(*free_bytes, dm_surplus(total, held + unified));
    }
    return true;
}

/* What the limit and the headroom still allow. */
struct allowance {
    size_t bytes;
    size_t within_limit;
    bool includes_headroom; /* false if the device does not report its free memory */
};

static struct allowance measure_room(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    const size_t within_limit = dm_surplus(pool->limit, pool->buffers.reserved);
    dm_unlock(&pool->slabs.lock);
    size_t free_bytes = 0;
    const bool known = query_free(pool, &free_bytes);
    const size_t on_device = known ? dm_surplus(free_bytes, pool->headroom) : SIZE_MAX;
    return (struct allowance){dm_min(within_limit, on_device), within_limit, known};
}

/* The room once all that is merely kept for later has gone, if `size` needs that. */
static struct allowance clear_room(struct dm_pool *pool, size_t size)
{
    struct allowance room = measure_room(pool);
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
    const size_t unified = pool->unified_bytes;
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
            "%s reserved; unmap or destroy other data, or raise the limit (DEVMEM_POOL_LIMIT, "
            "devmem_pool_set_limit)",
            bytes, pool->device->id, dm_size(pool->limit).text, dm_size(in_use).text,
            dm_size(reserved).text);
    }
    size_t free_bytes = 0;
    const bool known = query_free(pool, &free_bytes);
    const devmem_status status = dm_fail(
        DEVMEM_ERR_DEVICE_MEMORY,
        "device %d has no room for %zu bytes: %s is free, %s must stay free for kernel "
        "launches, and devmem has %s in use and %s reserved; unmap or destroy other data, or "
        "ask for less",
        pool->device->id, bytes, known ? dm_size(free_bytes).text : "too little",
        dm_size(pool->headroom).text, dm_size(in_use).text, dm_size(reserved).text);
    return explain_unified(pool, status);
}

/* Sets `*out` if the device has room for the slab. */
static devmem_status add_slab(struct dm_pool *pool, struct dm_arena *arena, struct allowance room,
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
static size_t choose_slab_size(struct dm_pool *pool, const struct dm_arena *arena,
                               struct allowance room, size_t size)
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

static devmem_status grow(struct dm_pool *pool, struct dm_pool_request *request)
{
    const size_t bytes = request->bytes;
    struct dm_block **out = &request->block;
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    struct dm_arena *arena = arena_for(pool, size);
    devmem_status status = DEVMEM_OK;
    if (pool->enabled) {
        status = search(pool, arena, size, out);
        if (status == DEVMEM_OK && !*out) {
            take_over_slab(pool, arena, size, out);
        }
        /*
         * A call that is alone has run short before, and has no memory to spare for larger slabs.
         */
        if (status == DEVMEM_OK && !*out && !dm_this_call.is_alone) {
            const struct allowance room = measure_room(pool);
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

struct dm_pool_space dm_pool_measure(struct dm_pool *pool)
{
    size_t free_bytes = 0;
    dm_lock(&pool->slabs.provider_lock); /* so that each slab counts as either free or reserved */
    const bool known = query_free(pool, &free_bytes);
    dm_lock(&pool->slabs.lock);
    const size_t reachable = free_bytes + pool->buffers.reserved + pool->program.idle;
    const size_t most =
        dm_min(known ? dm_surplus(reachable, pool->headroom) : SIZE_MAX, pool->limit);
    const struct dm_pool_space space = {
        most, most == SIZE_MAX ? most : dm_surplus(most, pool->buffers.in_use)};
    dm_unlock(&pool->slabs.lock);
    dm_unlock(&pool->slabs.provider_lock);
    return space;
}

bool dm_pool_could_hold(struct dm_pool *pool, size_t bytes)
{
    return bytes <= DM_REQUEST_MAX &&
           dm_round_up(bytes, DM_GRANULE) <= dm_pool_measure(pool).capacity;
}

struct dm_shortage dm_pool_shortage(struct dm_pool *pool, const struct dm_pool_request *request)
{
    const size_t size = dm_round_up(request->bytes, DM_GRANULE);
    size_t free_bytes = SIZE_MAX;
    free_bytes = query_free(pool, &free_bytes) ? free_bytes : SIZE_MAX;
    dm_lock(&pool->slabs.lock);
    const size_t over_limit =
        dm_surplus(pool->buffers.reserved + request->outside_slabs + size, pool->limit);
    const size_t over_device =
        dm_surplus(size + dm_min(pool->headroom, DM_REQUEST_MAX), free_bytes);
    /* Where the device does not say what it lacks, one slab at a time is tried. */
    struct dm_shortage shortage = {.slab_bytes = dm_max(dm_max(over_limit, over_device), 1)};
    if (request->is_for_block) {
        shortage.block_size = size;
        shortage.over_limit = dm_surplus(pool->buffers.in_use + size, pool->limit);
    }
    for (size_t index = 0; shortage.over_limit > 0 && index < DM_ARENAS; index++) {
        shortage.has_block |= dm_heap_find_exactly(&pool->arenas[index].heap, size) != NULL;
    }
    dm_unlock(&pool->slabs.lock);
    return shortage;
}

static devmem_status request_memory(struct dm_pool *pool, struct dm_pool_request *request,
                                    devmem_status (*attempt)(struct dm_pool *,
                                                             struct dm_pool_request *))
{
    if (request->bytes <= DM_REQUEST_MAX) {
        return dm_attempt_until_full(pool, request, attempt);
    }
    dm_lock(&pool->growth);
    const devmem_status status = fail_full(pool, request->bytes);
    dm_unlock(&pool->growth);
    return status;
}

/* ---- Blocks ---- */

/* A block of memory that the pool has already, in constant time; or NULL. */
static struct dm_block *take_free_block(struct dm_pool *pool, size_t size)
{
    dm_lock(&pool->slabs.lock);
    struct dm_block *block = pool->buffers.in_use + size <= pool->limit
                                 ? dm_heap_find(&arena_for(pool, size)->heap, size)
                                 : NULL;
    block = block && dm_slabs_take(&pool->slabs, block, size) ? block : NULL;
    dm_unlock(&pool->slabs.lock);
    return block;
}

devmem_status dm_pool_allocate(struct dm_device *device, size_t bytes, struct dm_block **out)
{
    struct dm_pool *pool = NULL;
    struct dm_pool_request request = {.bytes = bytes, .is_for_block = true};
    devmem_status status = dm_pool_get(device, &pool);
    if (status == DEVMEM_OK && bytes <= DM_REQUEST_MAX && pool->enabled) {
        request.block = take_free_block(pool, dm_round_up(bytes, DM_GRANULE));
    }
    if (status == DEVMEM_OK && !request.block) {
        status = request_memory(pool, &request, grow);
        if (status == DEVMEM_OK) {
            dm_unlock(&pool->growth);
        }
    }
    *out = request.block;
    if (*out && pool->is_watched) {
        dm_watch_begin((void *)(*out)->address, bytes);
    }
    return status;
}

bool dm_pool_take_back(struct dm_pool *pool, struct dm_block *block)
{
    if (pool->is_watched) {
        dm_watch_end((void *)block->address, block->size);
    }
    dm_lock(&pool->slabs.lock);
    assert(pool->buffers.in_use >= block->size && pool->buffers.in_use <= pool->buffers.reserved);
    pool->buffers.in_use -= block->size;
    dm_slabs_give_back(&pool->slabs, block);
    const bool has_excess = dm_pool_has_too_much_idle(pool);
    dm_unlock(&pool->slabs.lock);
    return has_excess;
}

void dm_pool_free(struct dm_pool *pool, struct dm_block *block)
{
    if (dm_pool_take_back(pool, block)) {
        dm_pool_shed(pool, SIZE_MAX);
    }
}

void dm_pool_shed_excess(struct dm_pool *pool)
{
    dm_lock(&pool->slabs.lock);
    const bool has_excess = dm_pool_has_too_much_idle(pool);
    dm_unlock(&pool->slabs.lock);
    if (has_excess) {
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

static devmem_status admit(struct dm_pool *pool, struct dm_pool_request *request)
{
    const size_t bytes = request->bytes;
    const size_t size = dm_round_up(bytes, DM_GRANULE);
    const struct allowance room = clear_room(pool, size);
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
    return request_memory(pool, &(struct dm_pool_request){.bytes = bytes}, admit);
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
    if (pool->unified_bytes == 0 && dm_pool_query_memory(pool, &free_bytes, &total)) {
        dm_lock(&pool->slabs.lock);
        pool->used_by_others =
            dm_surplus(total, free_bytes + pool->buffers.reserved + pool->program.reserved);
        dm_unlock(&pool->slabs.lock);
    }
}

static devmem_status find_room(struct dm_pool *pool, struct dm_pool_request *request)
{
    const size_t bytes = request->bytes;
    const size_t with_others = bytes + request->outside_slabs;
    if (with_others > measure_room(pool).within_limit) {
        dm_pool_shed(pool, 0);
    }
    const struct allowance room = clear_room(pool, bytes);
    if (with_others > room.within_limit) {
        return explain_unified(pool, fail_full(pool, with_others));
    }
    note_others(pool);
    return bytes > room.bytes ? fail_full(pool, bytes) : DEVMEM_OK;
}

static devmem_status make_room(struct dm_pool *pool, size_t bytes, size_t outside_slabs)
{
    const devmem_status status = request_memory(
        pool, &(struct dm_pool_request){.bytes = bytes, .outside_slabs = outside_slabs}, find_room);
    if (status == DEVMEM_OK) {
        dm_unlock(&pool->growth);
    }
    return status;
}

devmem_status dm_pool_make_room(struct dm_pool *pool, size_t bytes)
{
    return make_room(pool, bytes, 0);
}

devmem_status dm_pool_check_room(struct dm_device *device, size_t bytes)
{
    struct dm_pool *pool = NULL;
    const devmem_status status = dm_pool_get(device, &pool);
    return status == DEVMEM_OK ? make_room(pool, bytes, pool->unified_bytes) : status;
}
