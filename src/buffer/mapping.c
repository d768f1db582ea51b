/*
 * A window's storage is of one of four kinds:
 *   none         the window is empty, and the runtime never hears of it
 *   the host's   the device shares the host's memory
 *   a block      from the pool, and associated with the window
 *   its own      allocated and freed by the directives, while the pool is off
 */
#include "buffer/mapping.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "devices/runtime.h"
#include "memory/pool.h"

struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device)
{
    struct dm_mapping *first = &buffer->first_mapping;
    struct dm_mapping *mapping = first->device ? dm_calloc(sizeof *mapping) : first;
    if (!mapping) {
        return NULL;
    }
    mapping->device = device;
    mapping->buffer = buffer;
    if (mapping != first) {
        mapping->next = first->next;
        first->next = mapping;
    }
    return mapping;
}

static unsigned char *window_start(const struct dm_mapping *mapping)
{
    return (unsigned char *)mapping->window.start;
}

static bool directives_own_storage(const struct dm_mapping *mapping)
{
    return !mapping->block && mapping->device->own_memory && dm_mapping_bytes(mapping) > 0;
}

/* ---- The device's table of mapped host ranges ---- */

static devmem_status fail_overlap(const struct dm_mapping *mapping,
                                  const struct dm_interval *window)
{
    const struct dm_mapping *other =
        (const void *)((const char *)window - offsetof(struct dm_mapping, window));
    return dm_fail(DEVMEM_ERR_OVERLAP,
                   "its host bytes %p to %p overlap %s, which has %p to %p mapped on device %d; "
                   "exit that buffer first, or use it for both",
                   (void *)mapping->window.start, (void *)mapping->window.end,
                   dm_buffer_describe(other->buffer).text, (void *)window->start,
                   (void *)window->end, mapping->device->id);
}

static devmem_status fail_foreign_overlap(const struct dm_mapping *mapping)
{
    return dm_fail(DEVMEM_ERR_OVERLAP,
                   "some of its host bytes %p to %p are mapped on device %d by the program's own "
                   "OpenMP directives; end that mapping first, or enter the buffer before it",
                   (void *)mapping->window.start, (void *)mapping->window.end, mapping->device->id);
}

static devmem_status claim(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    const struct dm_interval *other = dm_mapping_bytes(mapping) > 0
                                          ? dm_intervals_insert(&device->mapped, &mapping->window)
                                          : NULL;
    const devmem_status status = other ? fail_overlap(mapping, other) : DEVMEM_OK;
    device->mappings += !other;
    dm_unlock(&device->lock);
    return status;
}

static void unclaim(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    if (dm_mapping_bytes(mapping) > 0) {
        dm_intervals_remove(&device->mapped, &mapping->window);
    }
    device->mappings--;
    dm_unlock(&device->lock);
}

/* ---- Directives ---- */

/* Runs one cell of the matrix on part of the window, and counts what it copies. */
static inline devmem_status run(const struct dm_call *call, const struct dm_mapping *mapping,
                                enum dm_action action, devmem_direction direction,
                                unsigned char *host, size_t bytes)
{
    if (bytes == 0) {
        return DEVMEM_OK;
    }
    struct dm_device *device = mapping->device;
    const bool copies = direction <= DEVMEM_TOFROM && device->own_memory;
    const enum dm_way way = action == DM_ENTER || direction == DEVMEM_TO ? DM_UPLOAD : DM_DOWNLOAD;
    if (!device->directives_may_be_skipped) {
        device->module->directives[action][direction](device->id, host, bytes);
    } else if (copies) {
        unsigned char *address = mapping->address + (host - window_start(mapping));
        const devmem_status status = dm_runtime_copy(device, way, host, address, bytes);
        if (status != DEVMEM_OK) {
            return status;
        }
    }
    if (copies) {
        dm_device_count_copy(call, device, way, bytes);
    }
    return DEVMEM_OK;
}

static devmem_status run_on_window(const struct dm_call *call, const struct dm_mapping *mapping,
                                   enum dm_action action, devmem_direction direction)
{
    return run(call, mapping, action, direction, window_start(mapping), dm_mapping_bytes(mapping));
}

/* ---- Storage ---- */

static void detach_block(struct dm_mapping *mapping)
{
    dm_runtime_disassociate(mapping->device, window_start(mapping));
    dm_pool_free(mapping->device->pool, mapping->block);
    mapping->block = NULL;
}

static devmem_status enter_on_block(const struct dm_call *call, struct dm_mapping *mapping,
                                    struct dm_pool *pool, devmem_direction direction)
{
    const struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    struct dm_block *block = NULL;
    devmem_status status = dm_pool_allocate(pool, bytes, &block);
    if (status != DEVMEM_OK) {
        return status;
    }
    mapping->address = (unsigned char *)block->address;
    if (!dm_runtime_associate(device, window_start(mapping), bytes, mapping->address)) {
        dm_pool_free(pool, block);
        return fail_foreign_overlap(mapping);
    }
    mapping->block = block;
    if (direction == DEVMEM_ALLOC && device->hardware->freshen) {
        device->hardware->freshen(mapping->address, bytes);
    }
    status = run_on_window(call, mapping, DM_ENTER, direction);
    if (status != DEVMEM_OK) {
        detach_block(mapping);
    }
    return status;
}

static devmem_status enter_unpooled(const struct dm_call *call, struct dm_mapping *mapping,
                                    struct dm_pool *pool, devmem_direction direction)
{
    const size_t bytes = dm_mapping_bytes(mapping);
    if (!dm_runtime_is_unmapped(mapping->device, window_start(mapping), bytes)) {
        return fail_foreign_overlap(mapping);
    }
    devmem_status status = dm_pool_admit(pool, bytes);
    if (status == DEVMEM_OK) {
        status = run_on_window(call, mapping, DM_ENTER, direction);
        dm_pool_admitted(pool);
        mapping->address = dm_runtime_translate(mapping->device, window_start(mapping));
    }
    return status;
}

static devmem_status enter_claimed(const struct dm_call *call, struct dm_mapping *mapping,
                                   devmem_direction direction)
{
    struct dm_device *device = mapping->device;
    if (dm_mapping_bytes(mapping) == 0) {
        mapping->address = NULL;
        return DEVMEM_OK;
    }
    if (!device->own_memory) {
        mapping->address = window_start(mapping);
        return run_on_window(call, mapping, DM_ENTER, direction);
    }
    struct dm_pool *pool = NULL;
    const devmem_status status = dm_pool_get(device, &pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    /* A directive that may be skipped cannot be trusted to allocate. */
    if (atomic_load_explicit(&pool->enabled, memory_order_relaxed) ||
        device->directives_may_be_skipped) {
        return enter_on_block(call, mapping, pool, direction);
    }
    return enter_unpooled(call, mapping, pool, direction);
}

devmem_status dm_mapping_enter(const struct dm_call *call, struct dm_mapping *mapping,
                               devmem_direction direction, size_t offset, size_t bytes)
{
    mapping->window.start = (uintptr_t)mapping->buffer->host + offset;
    mapping->window.end = mapping->window.start + bytes;
    devmem_status status = claim(mapping);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = enter_claimed(call, mapping, direction);
    if (status == DEVMEM_OK) {
        atomic_store_explicit(&mapping->mapped, true, memory_order_release);
    } else {
        unclaim(mapping);
    }
    return status;
}

/* Ends the mapping once its exit directive has run. */
static void forget(struct dm_mapping *mapping)
{
    if (mapping->block) {
        detach_block(mapping);
    } else if (directives_own_storage(mapping)) {
        dm_pool_discharge(mapping->device->pool, dm_mapping_bytes(mapping));
    }
    unclaim(mapping);
    atomic_store_explicit(&mapping->mapped, false, memory_order_release);
}

/* The program's own exit data can end a mapping that the directives own, behind devmem's back. */
static devmem_status check_still_present(struct dm_mapping *mapping)
{
    if (!directives_own_storage(mapping) ||
        dm_runtime_is_present(mapping->device, window_start(mapping))) {
        return DEVMEM_OK;
    }
    forget(mapping);
    return dm_fail(DEVMEM_ERR_NOT_MAPPED,
                   "the program's own `target exit data` has unmapped it from device %d; use "
                   "devmem_exit instead",
                   mapping->device->id);
}

devmem_status dm_mapping_update(const struct dm_call *call, struct dm_mapping *mapping,
                                devmem_direction direction, size_t offset, size_t bytes)
{
    const devmem_status status = mapping->block ? DEVMEM_OK : check_still_present(mapping);
    if (status != DEVMEM_OK || bytes == 0) {
        return status;
    }
    return run(call, mapping, DM_UPDATE, direction, mapping->buffer->host + offset, bytes);
}

devmem_status dm_mapping_exit(const struct dm_call *call, struct dm_mapping *mapping,
                              devmem_direction direction)
{
    devmem_status status = mapping->block ? DEVMEM_OK : check_still_present(mapping);
    if (status == DEVMEM_OK) {
        status = run_on_window(call, mapping, DM_EXIT, direction);
    }
    if (status == DEVMEM_OK) {
        forget(mapping);
    }
    return status;
}

static void destroy(const struct dm_call *call, struct dm_mapping *mapping)
{
    dm_lock(&mapping->lock);
    if (dm_mapping_is_mapped(mapping)) {
        /* In a forked child and during exit the device is out of reach, and its pool with it. */
        if (dm_registry_is_running()) {
            run_on_window(call, mapping, DM_EXIT, DEVMEM_DELETE);
            forget(mapping);
        } else {
            unclaim(mapping);
            mapping->block = NULL;
            mapping->mapped = false;
        }
        dm_log(DEVMEM_LOG_INFO, "unmapped %s from device %d, copying nothing back",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
    }
    dm_unlock(&mapping->lock);
}

void dm_mappings_destroy(const struct dm_call *call, struct dm_buffer *buffer)
{
    struct dm_mapping *first = &buffer->first_mapping;
    while (first->next) {
        struct dm_mapping *mapping = first->next;
        destroy(call, mapping);
        first->next = mapping->next;
        dm_free(mapping);
    }
    if (first->device) {
        destroy(call, first);
        first->device = NULL;
    }
}
