#include "memory/slabs.h"

#include "base/host_memory.h"

#include <assert.h>

void dm_account_add_use(struct dm_account *account, size_t size)
{
    account->in_use += size;
    account->peak_in_use = dm_max(account->peak_in_use, account->in_use);
}

static void add_reservation(struct dm_account *account, size_t size)
{
    account->reserved += size;
    account->peak_reserved = dm_max(account->peak_reserved, account->reserved);
}

void dm_account_add_allocation(struct dm_account *account, size_t size)
{
    add_reservation(account, size);
    account->allocations++;
}

static void mark_idle(struct dm_slab_pool *pool, struct dm_block *block)
{
    struct dm_slab *slab = block->slab;
    assert(!slab->idle_block && block->is_free && block->size == slab->size);
    slab->idle_block = block;
    slab->idle_since = slab->arena->account->allocations;
    slab->arena->account->idle += slab->size;
    pool->idle += slab->size;
    assert(slab->arena->account->idle <= slab->arena->account->reserved);
    /* One that can never be kept goes first, so that it does not push out the others. */
    if (slab->size > pool->idle_limit) {
        TAILQ_INSERT_HEAD(&pool->idle_slabs, slab, idle_link);
    } else {
        TAILQ_INSERT_TAIL(&pool->idle_slabs, slab, idle_link);
    }
}

static void mark_busy(struct dm_slab_pool *pool, struct dm_slab *slab)
{
    assert(slab->arena->account->idle >= slab->size && pool->idle >= slab->arena->account->idle);
    slab->idle_block = NULL;
    slab->arena->account->idle -= slab->size;
    pool->idle -= slab->size;
    TAILQ_REMOVE(&pool->idle_slabs, slab, idle_link);
}

bool dm_slabs_take(struct dm_slab_pool *pool, struct dm_block *block, size_t size)
{
    struct dm_slab *slab = block->slab;
    assert(!slab->idle_block || slab->idle_block == block);
    if (!dm_heap_take(&slab->arena->heap, block, size)) {
        return false;
    }
    if (slab->idle_block) {
        mark_busy(pool, slab);
    }
    dm_account_add_use(slab->arena->account, size);
    return true;
}

void dm_slabs_give_back(struct dm_slab_pool *pool, struct dm_block *block)
{
    const struct dm_slab *slab = block->slab;
    block = dm_heap_give_back(&slab->arena->heap, block);
    if (dm_block_is_whole_slab(block)) {
        mark_idle(pool, block);
    }
}

/* Makes a slab idle in the arena, in whose heap `block` covers it. */
static void join_arena(struct dm_slab_pool *pool, struct dm_slab *slab, struct dm_block *block,
                       struct dm_arena *arena)
{
    slab->arena = arena;
    arena->reserved += slab->size;
    add_reservation(arena->account, slab->size);
    mark_idle(pool, block);
}

/* The slab is idle. */
static void leave_arena(struct dm_slab_pool *pool, struct dm_slab *slab)
{
    struct dm_arena *arena = slab->arena;
    assert(arena->reserved >= slab->size && arena->account->reserved >= arena->reserved);
    dm_heap_remove(&arena->heap, slab->idle_block);
    mark_busy(pool, slab);
    arena->account->reserved -= slab->size;
    arena->reserved -= slab->size;
    if (arena->reserved == 0) {
        dm_heap_shrink(&arena->heap);
    }
}

struct dm_block *dm_slabs_adopt_idle(struct dm_slab_pool *pool, struct dm_arena *arena,
                                     size_t least, size_t most, bool aligned)
{
    struct dm_slab *best = NULL;
    struct dm_slab *slab = NULL;
    TAILQ_FOREACH(slab, &pool->idle_slabs, idle_link)
    {
        if (slab->size >= least && slab->size <= most && (!best || slab->size < best->size) &&
            (!aligned || slab->addresses.start % DM_GRANULE == 0)) {
            best = slab;
        }
    }
    if (!best || best->arena == arena) {
        return best ? best->idle_block : NULL;
    }
    struct dm_block *block = dm_heap_add(&arena->heap, best, best->addresses.start, best->size);
    if (block) {
        leave_arena(pool, best);
        join_arena(pool, best, block, arena);
    }
    return block;
}

struct dm_slab *dm_slabs_find(struct dm_slab_pool *pool, uintptr_t address)
{
    struct dm_interval *found = dm_intervals_first_from(&pool->slabs, address);
    return found && found->start <= address ? (struct dm_slab *)found : NULL;
}

/* Enters a new slab in the records, and takes its first block. NULL leaves them as they were. */
static struct dm_block *add(struct dm_slab_pool *pool, struct dm_slab *slab, size_t size)
{
    struct dm_arena *arena = slab->arena;
    slab->addresses.end = slab->addresses.start + (slab->size << arena->heap.spread);
    if (dm_intervals_insert(&pool->slabs, &slab->addresses)) {
        return NULL;
    }
    struct dm_block *block = dm_heap_add(&arena->heap, slab, slab->addresses.start, slab->size);
    if (block) {
        join_arena(pool, slab, block, arena);
        if (dm_slabs_take(pool, block, size)) {
            arena->account->allocations++;
            return block;
        }
        leave_arena(pool, slab);
    }
    dm_intervals_remove(&pool->slabs, &slab->addresses);
    return NULL;
}

devmem_status dm_slabs_grow(struct dm_slab_pool *pool, struct dm_arena *arena, size_t slab_size,
                            size_t size, struct dm_block **out)
{
    assert(size > 0 && size <= slab_size);
    struct dm_slab *slab = dm_malloc(sizeof *slab);
    if (!slab) {
        return DEVMEM_ERR_HOST_MEMORY;
    }
    *slab = (struct dm_slab){.size = slab_size, .arena = arena};
    dm_lock(&pool->provider_lock);
    devmem_status status = pool->provider->obtain(pool, slab);
    if (status == DEVMEM_OK) {
        dm_lock(&pool->lock);
        *out = add(pool, slab, size);
        dm_unlock(&pool->lock);
        if (!*out) {
            pool->provider->release(pool, slab);
            status = DEVMEM_ERR_HOST_MEMORY;
        }
    }
    dm_unlock(&pool->provider_lock);
    if (status != DEVMEM_OK) {
        dm_free(slab);
    }
    return status;
}

/* Takes the first idle slab that passes the test out of the records. */
static struct dm_slab *remove_surplus(struct dm_slab_pool *pool, dm_slab_test is_surplus,
                                      size_t argument)
{
    dm_lock(&pool->lock);
    struct dm_slab *slab = TAILQ_FIRST(&pool->idle_slabs);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a slab leaves the list before it is freed */
    while (slab && !is_surplus(pool, slab, argument)) {
        slab = TAILQ_NEXT(slab, idle_link);
    }
    if (slab) {
        slab->arena->account->frees++;
        leave_arena(pool, slab);
        dm_intervals_remove(&pool->slabs, &slab->addresses);
    }
    dm_unlock(&pool->lock);
    return slab;
}

void dm_slabs_shed(struct dm_slab_pool *pool, dm_slab_test is_surplus, size_t argument)
{
    dm_lock(&pool->provider_lock);
    for (struct dm_slab *slab = NULL; (slab = remove_surplus(pool, is_surplus, argument));) {
        pool->provider->release(pool, slab);
        dm_free(slab);
    }
    dm_unlock(&pool->provider_lock);
}
