/* A device as the provider of its pool's slabs. */
#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trace.h"
#include "memory/pool.h"

static void note(const struct dm_pool *pool, const char *event, const char *verb, size_t size)
{
    dm_trace_slab(event, pool->description->id, size);
    dm_log(DEVMEM_LOG_DEBUG, "device %d: %s a slab of %s", pool->description->id, verb,
           dm_size(size).text);
}

/* The blocks of a watched pool lie, with their red zones, in pages of the host's instead. */
static devmem_status obtain(struct dm_slab_pool *slabs, struct dm_slab *slab)
{
    const struct dm_pool *pool = (struct dm_pool *)slabs;
    /* The program's own blocks need no more alignment than the device gives by itself. */
    const bool must_align =
        slab->arena->account == &pool->buffers && pool->description->info.alignment < DM_GRANULE;
    slab->allocation = pool->allocator.allocate(pool->allocator.context,
                                                slab->size + (must_align ? DM_GRANULE - 1 : 0));
    if (!slab->allocation) {
        return DEVMEM_ERR_DEVICE_MEMORY;
    }
    const void *start = pool->is_watched ? dm_watch_map(2 * slab->size) : slab->allocation;
    if (!start) {
        pool->allocator.free(pool->allocator.context, slab->allocation);
        return DEVMEM_ERR_HOST_MEMORY;
    }
    slab->addresses.start = dm_round_up((uintptr_t)start, must_align ? DM_GRANULE : 1);
    note(pool, "reserve", "reserved", slab->size);
    return DEVMEM_OK;
}

static void release(struct dm_slab_pool *slabs, const struct dm_slab *slab)
{
    const struct dm_pool *pool = (struct dm_pool *)slabs;
    if (pool->is_watched) {
        dm_watch_unmap((void *)slab->addresses.start, 2 * slab->size);
    }
    pool->allocator.free(pool->allocator.context, slab->allocation);
    note(pool, "return", "returned", slab->size);
}

const struct dm_provider dm_device_provider = {obtain, release};

/* The host's free memory says little, as it leaves out the caches that it would drop. */
bool dm_pool_query_memory(const struct dm_pool *pool, size_t *free_bytes, size_t *total_bytes)
{
    return !pool->description->is_host &&
           dm_device_query_memory(pool->description, free_bytes, total_bytes);
}

void dm_pool_free_stacks(struct dm_pool *pool)
{
    if (pool->allocator.free_stacks) {
        pool->allocator.free_stacks(pool->allocator.context);
    }
}

bool dm_pool_can_allocate(struct dm_pool *pool, size_t bytes)
{
    dm_lock(&pool->slabs.provider_lock);
    void *trial = pool->allocator.allocate(pool->allocator.context, bytes);
    if (trial) {
        pool->allocator.free(pool->allocator.context, trial);
    }
    dm_unlock(&pool->slabs.provider_lock);
    return trial != NULL;
}
