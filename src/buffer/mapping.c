/*
 * Giving a window its storage, and taking it away.
 *
 * To the runtime associated storage is present for good, so all that `enter data` and `exit data`
 * could do for it is copy. `update` does that in a third of the time, and allocates nothing.
 */
#include "buffer/mapping.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/claims.h"
#include "devices/emulation.h"
#include "devices/loss.h"
#include "devices/plugin_link.h"
#include "memory/pool.h"

static unsigned char *window_start(const struct dm_mapping *mapping)
{
    return (unsigned char *)mapping->window.start;
}

static devmem_status fail_foreign_overlap(const struct dm_device *device, unsigned char *host,
                                          size_t bytes)
{
    return dm_fail(DEVMEM_ERR_OVERLAP,
                   "some of its host bytes %p to %p are mapped on device %d by the program's own "
                   "OpenMP directives; end that mapping first, or enter the buffer before it",
                   (void *)host, (void *)(host + bytes), device->id);
}

devmem_status dm_associate(const struct dm_device *device, unsigned char *host, size_t bytes,
                           void *address)
{
    return dm_runtime_associate(device, host, bytes, address)
               ? DEVMEM_OK
               : fail_foreign_overlap(device, host, bytes);
}

/* Runs a cell of the matrix on a window that is not associated. */
static void run_directive(const struct dm_mapping *mapping, enum dm_action action,
                          devmem_direction direction)
{
    struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    if (bytes == 0) {
        return;
    }
    /* Without the plugin, libgomp would exit over the free that ends a mapping on a lost device. */
    if (action == DM_EXIT && !dm_direction_copies(direction) && !device->has_plugin &&
        dm_device_proves_lost(device)) {
        return;
    }
    const uint64_t start = dm_trace_begin();
    dm_run_directive(device, action, direction, window_start(mapping), bytes);
    if (device->own_memory && dm_direction_copies(direction)) {
        const enum dm_way way = action == DM_ENTER ? DM_UPLOAD : DM_DOWNLOAD;
        dm_device_count_copy(device, way, bytes);
        if (start) {
            dm_trace_update(start, mapping, way, window_start(mapping), bytes);
        }
    }
}

devmem_status dm_mapping_run_checked_update(const struct dm_mapping *mapping, enum dm_way way,
                                            unsigned char *host, size_t bytes)
{
    struct dm_device *device = mapping->device;
    const devmem_status status = dm_run_directive(
        device, DM_UPDATE, way == DM_UPLOAD ? DEVMEM_TO : DEVMEM_FROM, host, bytes);
    if (status == DEVMEM_OK && device->own_memory) {
        dm_device_count_copy(device, way, bytes);
    }
    return status;
}

devmem_status dm_mapping_copy_traced(const struct dm_mapping *mapping, enum dm_way way,
                                     unsigned char *host, size_t bytes)
{
    const uint64_t start = dm_trace_now();
    const devmem_status status = dm_mapping_copy_untraced(mapping, way, host, bytes);
    if (status == DEVMEM_OK) {
        dm_trace_update(start, mapping, way, host, bytes);
    }
    return status;
}

static devmem_status copy_window(const struct dm_mapping *mapping, enum dm_way way)
{
    return dm_mapping_copy(mapping, way, window_start(mapping), dm_mapping_bytes(mapping));
}

/*
 * Ends the mapping, or as much of it as an enter has made. In a forked child and during exit the
 * device is out of reach, and its pool with it.
 */
DM_INLINE void forget(struct dm_mapping *mapping)
{
    if (dm_tracing()) {
        dm_trace_unmap(mapping);
    }
    if (dm_likely(dm_registry_is_running())) {
        if (mapping->storage == DM_ASSOCIATED || mapping->storage == DM_UNIFIED) {
            dm_runtime_disassociate(mapping->device, window_start(mapping));
        } else if (mapping->storage == DM_DIRECTIVES) {
            dm_pool_discharge(mapping->device->pool, dm_mapping_bytes(mapping));
        }
        if (mapping->block) {
            dm_pool_free(mapping->device->pool, mapping->block);
        }
    }
    if (mapping->storage != DM_DEVICE_ONLY) {
        dm_claim_park(mapping);
        if (mapping->lender) {
            dm_buffer_let_go(mapping->lender, DM_USE_HOLD);
            mapping->lender = NULL;
        }
    }
    mapping->block = NULL;
    mapping->storage = DM_UNMAPPED;
}

DM_INLINE devmem_status enter_at(struct dm_mapping *mapping, unsigned char *address,
                                 devmem_direction direction)
{
    mapping->address = address;
    const devmem_status status =
        dm_associate(mapping->device, window_start(mapping), dm_mapping_bytes(mapping), address);
    if (status != DEVMEM_OK) {
        return status;
    }
    mapping->storage = DM_ASSOCIATED;
    if (dm_tracing()) {
        dm_trace_map(mapping);
    }
    return dm_direction_copies(direction) ? copy_window(mapping, DM_UPLOAD) : DEVMEM_OK;
}

static devmem_status enter_on_block(struct dm_mapping *mapping, devmem_direction direction)
{
    const size_t bytes = dm_mapping_bytes(mapping);
    const devmem_status status = dm_pool_allocate(mapping->device, bytes, &mapping->block);
    if (status != DEVMEM_OK) {
        return status;
    }
    unsigned char *address = (unsigned char *)mapping->block->address;
    if (!dm_direction_copies(direction)) {
        dm_device_freshen(mapping->device, address, bytes);
    }
    return enter_at(mapping, address, direction);
}

/*
 * Whether a mapping that the directives own is copied by a call of its own, which can fail, and not
 * by the directive that makes or ends it.
 */
static bool copies_apart(const struct dm_mapping *mapping, devmem_direction direction)
{
    return dm_direction_copies(direction) &&
           (mapping->device->has_plugin || mapping->device->avoids_directives ||
            dm_crosses_pinned_edge(window_start(mapping), dm_mapping_bytes(mapping)));
}

static devmem_status enter_unpooled(struct dm_mapping *mapping, struct dm_pool *pool,
                                    devmem_direction direction)
{
    const size_t bytes = dm_mapping_bytes(mapping);
    devmem_status status = dm_pool_admit(pool, bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (dm_tracing()) {
        dm_trace_map(mapping);
    }
    const bool apart = copies_apart(mapping, direction);
    run_directive(mapping, DM_ENTER, apart ? DEVMEM_ALLOC : direction);
    dm_pool_admitted(pool);
    mapping->address = dm_runtime_translate(mapping->device, window_start(mapping));
    mapping->storage = DM_DIRECTIVES;
    status = apart ? copy_window(mapping, DM_UPLOAD) : DEVMEM_OK;
    if (status != DEVMEM_OK) {
        run_directive(mapping, DM_EXIT, DEVMEM_DELETE);
    }
    return status;
}

static devmem_status enter_claimed(struct dm_mapping *mapping, devmem_direction direction,
                                   const struct dm_view *onto)
{
    struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    if (onto) {
        mapping->lender = onto->buffer;
        atomic_fetch_add(&onto->buffer->uses, DM_USE_HOLD);
    }
    if (bytes == 0 || !device->own_memory) {
        mapping->address = bytes ? window_start(mapping) : NULL;
        mapping->storage = DM_NO_STORAGE;
        if (dm_tracing()) {
            dm_trace_map(mapping);
        }
        run_directive(mapping, DM_ENTER, direction);
        return DEVMEM_OK;
    }
    if (!onto && mapping->buffer->memory.unified_with == device) {
        const devmem_status status = enter_at(mapping, window_start(mapping), DEVMEM_ALLOC);
        mapping->storage = status == DEVMEM_OK ? DM_UNIFIED : DM_UNMAPPED;
        return status;
    }
    struct dm_pool *pool = NULL;
    const devmem_status status = dm_pool_get(device, &pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!onto &&
        (atomic_load_explicit(&pool->enabled, memory_order_relaxed) || device->avoids_directives)) {
        return enter_on_block(mapping, direction);
    }
    /* A directive would join another mapping, and so would an association at that one's address. */
    if (!dm_runtime_is_unmapped(device, window_start(mapping), bytes)) {
        return fail_foreign_overlap(device, window_start(mapping), bytes);
    }
    return onto ? enter_at(mapping, onto->buffer->first_mapping.address + onto->origin, direction)
                : enter_unpooled(mapping, pool, direction);
}

devmem_status dm_mapping_enter(struct dm_mapping *mapping, devmem_direction direction,
                               size_t offset, size_t bytes, const struct dm_view *onto)
{
    const uintptr_t start = (uintptr_t)mapping->buffer->host + offset;
    devmem_status status = dm_claim(mapping, start, start + bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    const bool checked = dm_is_checked(mapping->device->id);
    if (checked) {
        /* A tracked buffer's copies differ on purpose, so the checker is not to compare them. */
        dm_emulator.expect(mapping->buffer->tracked ? NULL : (void *)start, bytes,
                           dm_buffer_quoted_name(mapping->buffer).text);
    }
    status = enter_claimed(mapping, direction, onto);
    if (checked) {
        dm_emulator.expect(NULL, 0, NULL);
    }
    if (status != DEVMEM_OK) {
        forget(mapping);
    }
    return status;
}

static bool is_in_place(const struct dm_mapping *mapping, size_t offset)
{
    unsigned char *host = window_start(mapping) + offset;
    return dm_runtime_is_present(mapping->device, host) &&
           dm_runtime_translate(mapping->device, host) == mapping->address + offset;
}

void dm_mapping_reconcile(struct dm_mapping *mapping)
{
    if (mapping->storage == DM_DIRECTIVES &&
        !(is_in_place(mapping, 0) && is_in_place(mapping, dm_mapping_bytes(mapping) - 1))) {
        dm_log(DEVMEM_LOG_WARNING,
               "the program's own `target exit data` has unmapped %s from device %d; use "
               "devmem_exit instead",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
        forget(mapping);
    }
}

devmem_status dm_mapping_exit(struct dm_mapping *mapping, devmem_direction direction)
{
    devmem_status status = DEVMEM_OK;
    if (mapping->storage == DM_DIRECTIVES && copies_apart(mapping, direction)) {
        status = copy_window(mapping, DM_DOWNLOAD);
        if (status == DEVMEM_OK) {
            run_directive(mapping, DM_EXIT, DEVMEM_RELEASE);
        }
    } else if (mapping->storage == DM_DIRECTIVES || mapping->storage == DM_NO_STORAGE) {
        run_directive(mapping, DM_EXIT, direction);
    } else if (mapping->storage == DM_ASSOCIATED && dm_direction_copies(direction)) {
        status = copy_window(mapping, DM_DOWNLOAD);
    }
    if (status == DEVMEM_OK) {
        forget(mapping);
    }
    return status;
}

static void unmap_for_good(struct dm_mapping *mapping)
{
    if (dm_registry_is_running()) {
        dm_mapping_reconcile(mapping);
        if (mapping->storage == DM_DIRECTIVES) {
            run_directive(mapping, DM_EXIT, DEVMEM_DELETE);
        }
    }
    if (dm_mapping_is_mapped(mapping)) {
        forget(mapping);
        dm_log(DEVMEM_LOG_INFO, "unmapped %s from device %d, copying nothing back",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
    }
    dm_claim_drop(mapping);
}

DM_INLINE void destroy(struct dm_mapping *mapping)
{
    dm_lock(&mapping->lock);
    if (mapping->storage == DM_DEVICE_ONLY) {
        forget(mapping);
    } else {
        unmap_for_good(mapping);
    }
    atomic_store_explicit(&mapping->serves, NULL, memory_order_relaxed);
    dm_unlock(&mapping->lock);
}

void dm_mappings_quiesce(struct dm_buffer *buffer)
{
    dm_lock(&buffer->slot.lock);
    for (struct dm_mapping *mapping = &buffer->first_mapping; mapping; mapping = mapping->next) {
        dm_lock(&mapping->lock);
        dm_unlock(&mapping->lock);
    }
    dm_buffer_unlock(buffer);
}

void dm_mappings_destroy(struct dm_buffer *buffer)
{
    struct dm_mapping *first = &buffer->first_mapping;
    while (first->next) {
        struct dm_mapping *mapping = first->next;
        destroy(mapping);
        first->next = mapping->next;
        dm_free(mapping);
    }
    if (first->serves) {
        destroy(first);
    }
}
