/* A pool's creation, settings and statistics: the calls of <devmem/pool.h>. */
#include <devmem/pool.h>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/settings.h"
#include "devices/emulation.h"
#include "devices/registry.h"
#include "devices/runtime.h"
#include "memory/pool.h"

#include <pthread.h>

struct limit_setting {
    const char *variable;
    bool is_set;
    struct dm_amount amount;
};

static bool enabled_by_default;
static struct limit_setting limit = {.variable = "DEVMEM_POOL_LIMIT"};
static struct limit_setting idle_limit = {.variable = "DEVMEM_POOL_IDLE_LIMIT"};

static void read_settings(void)
{
    enabled_by_default = dm_setting_switch("DEVMEM_POOL", true);
    limit.is_set = dm_setting_device_limit(limit.variable, DM_GRANULE, &limit.amount);
    idle_limit.is_set = dm_setting_device_limit(idle_limit.variable, 0, &idle_limit.amount);
}

/* The setting in bytes, for a device of `total` bytes. A total of 0 is one that is unknown. */
static size_t limit_for(const struct limit_setting *setting, int device, size_t total,
                        size_t fallback)
{
    if (setting->is_set && setting->amount.is_percentage && total == 0) {
        dm_log(DEVMEM_LOG_ERROR,
               "%s is ignored for device %d: it is a percentage, and the device does not report "
               "how much memory it has; give a size, such as 4G",
               setting->variable, device);
        return fallback;
    }
    return setting->is_set ? dm_amount_bytes(setting->amount, total) : fallback;
}

/* By device id, since the GPU plugin opens a pool before the registry knows its device. */
static _Atomic(struct dm_pool *) pools[DM_DEVICES_MAX];

static struct dm_pool *make(const struct dm_device *description,
                            struct dm_device_allocator allocator)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    struct dm_pool *pool = dm_calloc(sizeof *pool);
    if (!pool) {
        return NULL;
    }
    pool->slabs.provider = &dm_device_provider;
    pool->slabs.provider_lock.rank = DM_RANK_PROVIDER;
    pool->growth.rank = DM_RANK_POOL_GROWTH;
    pool->allocator = allocator;
    pool->description = description;
    const bool is_checked = dm_is_checked(description->id);
    pool->enabled = enabled_by_default && !is_checked;
    pool->is_watched = dm_is_watched && description->info.takes_host_addresses && !is_checked;
    for (size_t index = 0; index < DM_ARENAS; index++) {
        pool->arenas[index].heap.spread = pool->is_watched;
        pool->arenas[index].account = &pool->buffers;
    }
    pool->small_program_blocks.account = pool->large_program_blocks.account = &pool->program;
    pool->headroom = description->headroom;
    size_t free_bytes = 0;
    size_t total = 0;
    const bool known = dm_device_query_memory(description, &free_bytes, &total);
    const size_t assumed_total = known ? total : 4096 * DM_MIB;
    total = known ? total : 0;
    pool->limit = limit_for(&limit, description->id, total, DEVMEM_NO_LIMIT);
    pool->slabs.idle_limit = limit_for(&idle_limit, description->id, total, assumed_total / 4);
    pool->stale_limit = assumed_total / 32;
    pool->free_when_asked = known ? free_bytes : SIZE_MAX;
    TAILQ_INIT(&pool->slabs.idle_slabs);
    return pool;
}

struct dm_pool *dm_pool_open(const struct dm_device *description,
                             struct dm_device_allocator allocator)
{
    struct dm_pool *pool = pools[description->id];
    struct dm_pool *made = pool ? NULL : make(description, allocator);
    if (made && atomic_compare_exchange_strong(&pools[description->id], &pool, made)) {
        return made;
    }
    dm_free(made);
    return pool;
}

static void *allocate_through_openmp(void *device, size_t bytes)
{
    return dm_runtime_allocate(device, bytes);
}

static void free_through_openmp(void *device, void *address)
{
    dm_runtime_free(device, address);
}

struct dm_pool *dm_pool_of(const struct dm_device *device)
{
    return pools[device->id];
}

devmem_status dm_pool_get(struct dm_device *device, struct dm_pool **out)
{
    *out = dm_pool_open(device, (struct dm_device_allocator){allocate_through_openmp,
                                                             free_through_openmp, NULL, device});
    if (*out && !(*out)->device) {
        (*out)->device = device;
    }
    return *out ? DEVMEM_OK : dm_fail_bookkeeping();
}

static devmem_status find_pool(int id, struct dm_pool **out)
{
    struct dm_device *device = NULL;
    const devmem_status status = dm_device_get(id, &device);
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
    dm_call_begin(function);
    struct dm_pool *pool = NULL;
    const devmem_status status = find_pool(id, &pool);
    if (status != DEVMEM_OK) {
        return dm_call_end(status);
    }
    size_t keep = SIZE_MAX;
    dm_lock(&pool->growth);
    dm_lock(&pool->slabs.lock);
    switch (change) {
    case LIMIT:
        pool->limit = value;
        break;
    case IDLE_LIMIT:
        pool->slabs.idle_limit = value;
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
    dm_unlock(&pool->slabs.lock);
    dm_pool_shed(pool, keep);
    if (change == TRIM && keep == 0) {
        dm_pool_free_stacks(pool);
    }
    dm_unlock(&pool->growth);
    return dm_call_end(DEVMEM_OK);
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
    dm_lock(&pool->slabs.lock);
    devmem_pool_stats stats = {
        .in_use = pool->buffers.in_use,
        .peak_in_use = pool->buffers.peak_in_use,
        .reserved = pool->buffers.reserved,
        .peak_reserved = pool->buffers.peak_reserved,
        .limit = pool->limit,
        .idle_limit = pool->slabs.idle_limit,
        .headroom = pool->headroom,
        .device_allocations = pool->buffers.allocations,
        .device_frees = pool->buffers.frees,
        .evictions = pool->evictions,
        .program_in_use = pool->program.in_use,
        .program_reserved = pool->program.reserved,
        .program_requests = pool->program_requests,
        .program_device_allocations = pool->program.allocations,
    };
    for (size_t index = 0; index < DM_ARENAS; index++) {
        const size_t largest = dm_heap_largest_free(&pool->arenas[index].heap);
        stats.largest_free_block =
            largest > stats.largest_free_block ? largest : stats.largest_free_block;
    }
    dm_unlock(&pool->slabs.lock);

    struct dm_device *device = pool->device;
    dm_lock(&device->lock);
    stats.mappings = device->mappings;
    dm_unlock(&device->lock);
    const struct dm_traffic *traffic = &device->traffic;
    stats.bytes_to_device = traffic->bytes[DM_UPLOAD];
    stats.bytes_from_device = traffic->bytes[DM_DOWNLOAD];
    stats.copies_to_device = traffic->copies[DM_UPLOAD];
    stats.copies_from_device = traffic->copies[DM_DOWNLOAD];
    stats.bytes_within_device = traffic->bytes[DM_WITHIN];
    stats.copies_within_device = traffic->copies[DM_WITHIN];
    return stats;
}

devmem_status devmem_pool_get_stats(int device, devmem_pool_stats *stats)
{
    dm_call_begin(__func__);
    struct dm_pool *pool = NULL;
    devmem_status status = find_pool(device, &pool);
    if (status == DEVMEM_OK) {
        const devmem_pool_stats all = collect(pool);
        status = dm_deliver_struct(stats, &all, sizeof all, "stats");
    }
    return dm_call_end(status);
}

devmem_status devmem_pool_available(int device, size_t *out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    struct dm_pool *pool = NULL;
    const devmem_status status = find_pool(device, &pool);
    *out = status == DEVMEM_OK ? dm_pool_measure(pool).available : 0;
    return dm_call_end(status);
}
