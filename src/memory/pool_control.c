/* A pool's creation, settings and statistics: the calls of <devmem/pool.h>. */
#include <devmem/pool.h>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/settings.h"
#include "devices/emulation.h"
#include "devices/registry.h"
#include "memory/pool.h"

#include <pthread.h>

static bool enabled_by_default;
static size_t default_limit;

static void read_settings(void)
{
    enabled_by_default = dm_setting_switch("DEVMEM_POOL", true);
    default_limit = dm_setting_size("DEVMEM_POOL_LIMIT", DM_GRANULE, DEVMEM_NO_LIMIT);
}

devmem_status dm_pool_create(struct dm_device *device, struct dm_pool **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    struct dm_pool *pool = dm_calloc(sizeof *pool);
    if (!pool) {
        return dm_fail_bookkeeping();
    }
    pool->device = device;
    pool->enabled = enabled_by_default && !dm_is_checked(device->id);
    pool->is_watched =
        dm_is_watched && device->hardware->takes_host_addresses && !dm_is_checked(device->id);
    for (size_t index = 0; index < DM_ARENAS; index++) {
        pool->arenas[index].heap.spread = pool->is_watched;
    }
    pool->limit = default_limit;
    pool->headroom = device->headroom;
    size_t free_bytes = 0;
    size_t total = 0;
    const bool known = dm_device_query_memory(device, &free_bytes, &total);
    pool->idle_limit = known ? total / 4 : (size_t)1 << 30;
    TAILQ_INIT(&pool->idle_slabs);

    *out = NULL;
    if (atomic_compare_exchange_strong(&device->pool, out, pool)) {
        *out = pool;
    } else {
        dm_free(pool);
    }
    return DEVMEM_OK;
}

static devmem_status find_pool(const struct dm_call *call, int id, struct dm_pool **out)
{
    struct dm_device *device = NULL;
    const devmem_status status = dm_device_get(call, id, &device);
    return status == DEVMEM_OK ? dm_pool_get(device, out) : status;
}

enum change {
    LIMIT,
    IDLE_LIMIT,
    HEADROOM,
    ENABLED,
    TRIM
};

static devmem_status change_pool(const char *function, int id, enum change change, size_t value)
{
    struct dm_call *call = dm_call_begin(function);
    struct dm_pool *pool = NULL;
    const devmem_status status = find_pool(call, id, &pool);
    if (status != DEVMEM_OK) {
        return dm_call_end(call, status);
    }
    size_t keep = SIZE_MAX;
    dm_lock(&pool->growth);
    dm_lock(&pool->lock);
    switch (change) {
    case LIMIT:
        pool->limit = value;
        break;
    case IDLE_LIMIT:
        pool->idle_limit = value;
        break;
    case HEADROOM:
        /* Idle slabs may hold the memory that is now to be left free. */
        keep = value > pool->headroom ? 0 : keep;
        pool->headroom = value;
        break;
    case ENABLED:
        pool->enabled = value;
        break;
    case TRIM:
        keep = value;
        break;
    }
    dm_unlock(&pool->lock);
    dm_pool_shed(pool, keep);
    dm_unlock(&pool->growth);
    return dm_call_end(call, DEVMEM_OK);
}

devmem_status devmem_pool_set_limit(int device, size_t bytes)
{
    return change_pool(__func__, device, LIMIT, bytes);
}

devmem_status devmem_pool_set_idle_limit(int device, size_t bytes)
{
    return change_pool(__func__, device, IDLE_LIMIT, bytes);
}

devmem_status devmem_pool_set_headroom(int device, size_t bytes)
{
    return change_pool(__func__, device, HEADROOM, bytes);
}

devmem_status devmem_pool_set_enabled(int device, bool enabled)
{
    return change_pool(__func__, device, ENABLED, enabled);
}

devmem_status devmem_pool_trim(int device, size_t keep_bytes)
{
    return change_pool(__func__, device, TRIM, keep_bytes);
}

static devmem_pool_stats collect(struct dm_pool *pool)
{
    dm_lock(&pool->lock);
    devmem_pool_stats stats = {
        .in_use = pool->in_use,
        .peak_in_use = pool->peak_in_use,
        .reserved = pool->reserved,
        .peak_reserved = pool->peak_reserved,
        .limit = pool->limit,
        .idle_limit = pool->idle_limit,
        .headroom = pool->headroom,
        .device_allocations = pool->device_allocations,
        .device_frees = pool->device_frees,
    };
    for (size_t index = 0; index < DM_ARENAS; index++) {
        const size_t largest = dm_heap_largest_free(&pool->arenas[index].heap);
        stats.largest_free_block =
            largest > stats.largest_free_block ? largest : stats.largest_free_block;
    }
    dm_unlock(&pool->lock);

    struct dm_device *device = pool->device;
    dm_lock(&device->lock);
    stats.mappings = device->mappings;
    stats.evictions = device->evictions;
    dm_unlock(&device->lock);
    for (size_t seat = 0; seat < DM_SEATS; seat++) {
        const struct dm_traffic *traffic = &device->traffic[seat];
        stats.bytes_to_device += traffic->bytes[DM_UPLOAD];
        stats.bytes_from_device += traffic->bytes[DM_DOWNLOAD];
        stats.copies_to_device += traffic->copies[DM_UPLOAD];
        stats.copies_from_device += traffic->copies[DM_DOWNLOAD];
        stats.bytes_within_device += traffic->bytes[DM_WITHIN];
        stats.copies_within_device += traffic->copies[DM_WITHIN];
    }
    return stats;
}

devmem_status devmem_pool_get_stats(int device, devmem_pool_stats *stats)
{
    struct dm_call *call = dm_call_begin(__func__);
    struct dm_pool *pool = NULL;
    devmem_status status = find_pool(call, device, &pool);
    if (status == DEVMEM_OK) {
        const devmem_pool_stats all = collect(pool);
        status = dm_deliver_struct(stats, &all, sizeof all, "stats");
    }
    return dm_call_end(call, status);
}

devmem_status devmem_pool_available(int device, size_t *out)
{
    struct dm_call *call = dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(call, dm_fail_null("out"));
    }
    struct dm_pool *pool = NULL;
    const devmem_status status = find_pool(call, device, &pool);
    *out = status == DEVMEM_OK ? dm_pool_measure(pool).available : 0;
    return dm_call_end(call, status);
}
