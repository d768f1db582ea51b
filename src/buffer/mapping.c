/*
 * A window's storage is of one of four kinds:
 *   none         the window is empty, and the runtime never hears of it
 *   the host's   the device shares the host's memory
 *   a block      from the pool, and associated with the window
 *   its own      allocated and freed by the directives, while the pool is off
 *
 * To the runtime an associated block is present for good, so all that `enter data` and `exit data`
 * could do for it is copy. `update` does that in a third of the time, and allocates nothing.
 */
#include "buffer/mapping.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/claims.h"
#include "memory/pool.h"

static struct dm_mapping *add_record(struct dm_buffer *buffer, struct dm_device *device)
{
    struct dm_mapping *first = &buffer->first_mapping;
    struct dm_mapping *mapping = first->serves ? dm_calloc(sizeof *mapping) : first;
    if (!mapping) {
        return NULL;
    }
    mapping->device = device;
    mapping->buffer = buffer;
    atomic_store_explicit(&mapping->serves, device, memory_order_release);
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

static devmem_status fail_foreign_overlap(const struct dm_mapping *mapping)
{
    return dm_fail(DEVMEM_ERR_OVERLAP,
                   "some of its host bytes %p to %p are mapped on device %d by the program's own "
                   "OpenMP directives; end that mapping first, or enter the buffer before it",
                   (void *)mapping->window.start, (void *)mapping->window.end, mapping->device->id);
}

/* Runs a cell of the matrix on storage that is no block, and so is the directives' business. */
static void run_directive(const struct dm_call *call, const struct dm_mapping *mapping,
                          enum dm_action action, devmem_direction direction)
{
    struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    if (bytes == 0) {
        return;
    }
    device->module->directives[action][direction](device->id, window_start(mapping), bytes);
    if (device->own_memory && dm_direction_copies(direction)) {
        dm_device_count_copy(call, device, action == DM_ENTER ? DM_UPLOAD : DM_DOWNLOAD, bytes);
    }
}

static devmem_status copy_window(const struct dm_call *call, const struct dm_mapping *mapping,
                                 enum dm_way way)
{
    return dm_mapping_copy(call, mapping, way, window_start(mapping), dm_mapping_bytes(mapping));
}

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
    if (dm_direction_copies(direction)) {
        status = copy_window(call, mapping, DM_UPLOAD);
    } else if (device->hardware->freshen) {
        device->hardware->freshen(mapping->address, bytes);
    }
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
    const devmem_status status = dm_pool_admit(pool, bytes);
    if (status == DEVMEM_OK) {
        run_directive(call, mapping, DM_ENTER, direction);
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
        run_directive(call, mapping, DM_ENTER, direction);
        return DEVMEM_OK;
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
    const uintptr_t start = (uintptr_t)mapping->buffer->host + offset;
    devmem_status status = dm_claim(mapping, start, start + bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = enter_claimed(call, mapping, direction);
    if (status == DEVMEM_OK) {
        mapping->mapped = true;
    } else {
        dm_claim_park(mapping);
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
    dm_claim_park(mapping);
    mapping->mapped = false;
}

static bool is_in_place(const struct dm_mapping *mapping, size_t offset)
{
    unsigned char *host = window_start(mapping) + offset;
    return dm_runtime_is_present(mapping->device, host) &&
           dm_runtime_translate(mapping->device, host) == mapping->address + offset;
}

/* The program's own `exit data` can end a mapping that has no block. If it has, ours ends too. */
static void reconcile(struct dm_mapping *mapping)
{
    if (mapping->mapped && directives_own_storage(mapping) &&
        !(is_in_place(mapping, 0) && is_in_place(mapping, dm_mapping_bytes(mapping) - 1))) {
        dm_log(DEVMEM_LOG_WARNING,
               "the program's own `target exit data` has unmapped %s from device %d; use "
               "devmem_exit instead",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
        forget(mapping);
    }
}

static devmem_status lock_any(const struct dm_call *call, const devmem_buffer *handle,
                              struct dm_device *device, bool add, struct dm_mapping **out)
{
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(call, handle, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    *out = dm_mapping_find(buffer, device);
    if (!*out && add) {
        *out = add_record(buffer, device);
    }
    if (*out) {
        dm_lock(&(*out)->lock);
    }
    dm_buffer_unlock(buffer);
    return !*out && add ? dm_fail_bookkeeping() : DEVMEM_OK;
}

devmem_status dm_mapping_lock(const struct dm_call *call, const devmem_buffer *handle,
                              struct dm_device *device, bool add, struct dm_mapping **out)
{
    *out = dm_mapping_lock_first(handle, device->id);
    const devmem_status status = *out ? DEVMEM_OK : lock_any(call, handle, device, add, out);
    if (*out && !(*out)->block) {
        reconcile(*out);
    }
    return status;
}

devmem_status dm_mapping_exit(const struct dm_call *call, struct dm_mapping *mapping,
                              devmem_direction direction)
{
    devmem_status status = DEVMEM_OK;
    if (!mapping->block) {
        run_directive(call, mapping, DM_EXIT, direction);
    } else if (dm_direction_copies(direction)) {
        status = copy_window(call, mapping, DM_DOWNLOAD);
    }
    if (status == DEVMEM_OK) {
        forget(mapping);
    }
    return status;
}

static void destroy(const struct dm_call *call, struct dm_mapping *mapping)
{
    dm_lock(&mapping->lock);
    if (dm_registry_is_running()) {
        reconcile(mapping);
    }
    if (mapping->mapped) {
        /* In a forked child and during exit the device is out of reach, and its pool with it. */
        if (dm_registry_is_running()) {
            if (!mapping->block) {
                run_directive(call, mapping, DM_EXIT, DEVMEM_DELETE);
            }
            forget(mapping);
        } else {
            dm_claim_park(mapping);
            mapping->block = NULL;
            mapping->mapped = false;
        }
        dm_log(DEVMEM_LOG_INFO, "unmapped %s from device %d, copying nothing back",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
    }
    dm_claim_drop(mapping);
    atomic_store_explicit(&mapping->serves, NULL, memory_order_relaxed);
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
    if (first->serves) {
        destroy(call, first);
    }
}
