/*
 * Giving a window its storage, and taking it away.
 *
 * To the runtime associated storage is present for good, so all that `enter data` and `exit data`
 * could do for it is copy. `update` does that in a third of the time, and allocates nothing.
 */
#include "buffer/mapping.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "base/object_file.h"
#include "buffer/borrowing.h"
#include "buffer/overlaps.h"
#include "buffer/trace.h"
#include "devices/emulation.h"
#include "devices/loss.h"
#include "devices/runtime.h"
#include "memory/pinned.h"
#include "memory/pool.h"

#include <assert.h>

static unsigned char *window_start(const struct dm_mapping *mapping)
{
    return (unsigned char *)mapping->window.start;
}

static devmem_status fail_foreign_overlap(const struct dm_device *device, unsigned char *host,
                                          size_t bytes)
{
    return dm_fail(DEVMEM_ERR_OVERLAP,
                   "some of its host bytes %p to %p are mapped on device %d by the program's own "
                   "OpenMP directives or by devmem_map; end that mapping first, enter the buffer "
                   "before it, or use devmem_buffer_borrow",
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
    /* Without the plugin, libgomp would exit over the free that ends a mapping on a lost device. */
    if (bytes == 0 || (action == DM_EXIT && !dm_direction_copies(direction) &&
                       !device->has_plugin && dm_device_proves_lost(device))) {
        return;
    }
    const uint64_t start = dm_trace_begin();
    dm_run_directive(device, action, direction, window_start(mapping), bytes);
    if (device->own_memory && dm_direction_copies(direction)) {
        const bool uploads = action == DM_ENTER;
        const struct dm_position here =
            dm_host_position(mapping->buffer, dm_mapping_offset(mapping));
        const struct dm_position there = dm_mapping_position(mapping, here.offset);
        dm_device_count_copy(device, uploads ? DM_UPLOAD : DM_DOWNLOAD, bytes);
        dm_trace_copy(start, uploads ? &there : &here, uploads ? &here : &there, bytes, 0, true);
    }
}

/* Only an update can report a failed copy, and only under the GPU plugin. */
bool dm_mapping_directive_can_copy(const struct dm_mapping *mapping)
{
    const struct dm_device *device = mapping->device;
    return mapping->storage == DM_NO_STORAGE ||
           (mapping->storage == DM_DIRECTIVES && !mapping->is_declared && !device->has_plugin &&
            !device->avoids_directives &&
            !dm_crosses_pinned_edge(window_start(mapping), dm_mapping_bytes(mapping)));
}

/*
 * Ends the mapping, or as much of it as an enter has made. In a forked child and during exit the
 * device is out of reach, and its pool with it.
 */
static void forget(struct dm_mapping *mapping)
{
    if (dm_tracing()) {
        dm_trace_unmap(mapping);
    }
    if (dm_registry_is_running()) {
        if (mapping->storage == DM_ASSOCIATED || mapping->storage == DM_UNIFIED) {
            dm_runtime_disassociate(mapping->device, window_start(mapping));
        } else if (mapping->storage == DM_DIRECTIVES) {
            dm_pool_discharge(dm_pool_of(mapping->device), dm_mapping_bytes(mapping));
        }
        if (mapping->block) {
            dm_pool_free(dm_pool_of(mapping->device), mapping->block);
        }
    }
    if (mapping->storage != DM_DEVICE_ONLY) {
        dm_window_remove(mapping);
        dm_attachments_reset(&mapping->attachments);
    }
    if (mapping->onto) {
        dm_buffer_let_go(mapping->onto, DM_USE_HOLD);
    }
    mapping->onto = NULL;
    mapping->block = NULL;
    mapping->is_declared = false;
    mapping->storage = DM_UNMAPPED;
}

static void set_storage(struct dm_mapping *mapping, enum dm_storage storage, void *address)
{
    mapping->storage = storage;
    mapping->address = address;
    if (dm_tracing()) {
        dm_trace_map(mapping);
    }
}

static devmem_status enter_at(struct dm_mapping *mapping, enum dm_storage storage, void *address)
{
    const devmem_status status =
        dm_associate(mapping->device, window_start(mapping), dm_mapping_bytes(mapping), address);
    if (status == DEVMEM_OK) {
        set_storage(mapping, storage, address);
    }
    return status;
}

static devmem_status enter_on_block(struct dm_mapping *mapping, devmem_direction direction)
{
    const size_t bytes = dm_mapping_bytes(mapping);
    const devmem_status status = dm_pool_allocate(mapping->device, bytes, &mapping->block);
    if (status != DEVMEM_OK) {
        return status;
    }
    void *address = (void *)mapping->block->address;
    if (!dm_direction_copies(direction)) {
        dm_device_freshen(mapping->device, address, bytes);
    }
    return enter_at(mapping, DM_ASSOCIATED, address);
}

static void enter_by_directive(struct dm_mapping *mapping, enum dm_storage storage,
                               struct dm_enter *enter)
{
    set_storage(mapping, storage, enter->bytes ? window_start(mapping) : NULL);
    enter->was_uploaded = dm_mapping_directive_can_copy(mapping);
    run_directive(mapping, DM_ENTER, enter->was_uploaded ? enter->direction : DEVMEM_ALLOC);
}

static devmem_status let_directive_allocate(struct dm_mapping *mapping, struct dm_enter *enter)
{
    struct dm_pool *pool = dm_pool_of(mapping->device);
    const devmem_status status = dm_pool_admit(pool, enter->bytes);
    if (status == DEVMEM_OK) {
        enter_by_directive(mapping, DM_DIRECTIVES, enter);
        dm_pool_admitted(pool);
        mapping->address = dm_runtime_translate(mapping->device, window_start(mapping));
    }
    return status;
}

static devmem_status give_storage(struct dm_mapping *mapping, struct dm_enter *enter)
{
    struct dm_device *device = mapping->device;
    const struct dm_view *onto = enter->onto;
    if (enter->bytes == 0 || !device->own_memory) {
        enter_by_directive(mapping, DM_NO_STORAGE, enter);
        return DEVMEM_OK;
    }
    if (!onto && mapping->buffer->memory.unified_with == device) {
        return enter_at(mapping, DM_UNIFIED, window_start(mapping));
    }
    struct dm_pool *pool = NULL;
    devmem_status status = dm_pool_get(device, &pool);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!onto && (pool->enabled || device->avoids_directives)) {
        return enter_on_block(mapping, enter->direction);
    }
    /* A directive would join another mapping, and so would an association at that one's address. */
    if (!dm_runtime_is_unmapped(device, window_start(mapping), enter->bytes)) {
        return fail_foreign_overlap(device, window_start(mapping), enter->bytes);
    }
    if (onto) {
        return enter_at(mapping, DM_ASSOCIATED, onto->buffer->first_mapping.address + onto->origin);
    }
    return let_directive_allocate(mapping, enter);
}

/*
 * A `declare target` variable has its place on the device already, or with `link` can get one only
 * from a directive, so the runtime refuses to associate it. Its directives do not copy.
 */
static devmem_status give_storage_or_use_declared(struct dm_mapping *mapping,
                                                  struct dm_enter *enter)
{
    struct dm_error earlier;
    dm_error_save_to(&earlier);
    const devmem_status status = give_storage(mapping, enter);
    if (status != DEVMEM_ERR_OVERLAP || enter->onto ||
        !dm_is_declared_target(window_start(mapping), enter->bytes)) {
        return status;
    }
    dm_error_restore(&earlier);
    if (mapping->block) {
        dm_pool_free(dm_pool_of(mapping->device), mapping->block);
        mapping->block = NULL;
    }
    mapping->is_declared = true;
    return let_directive_allocate(mapping, enter);
}

devmem_status dm_mapping_enter(struct dm_mapping *mapping, struct dm_enter *enter)
{
    assert(!dm_mapping_is_mapped(mapping) && !mapping->block && !mapping->onto);
    const struct dm_buffer *buffer = mapping->buffer;
    const uintptr_t start = (uintptr_t)buffer->host + enter->offset;
    atomic_store_explicit(&mapping->is_entering, true, memory_order_relaxed);
    devmem_status status = dm_window_add(mapping, start, enter->bytes, true);
    if (status != DEVMEM_OK) {
        mapping->is_entering = false;
        return status;
    }
    dm_attachments_reset(&mapping->attachments);
    if (enter->onto) {
        mapping->onto = enter->onto->buffer;
        dm_buffer_add_use(mapping->onto, DM_USE_HOLD);
    }
    const bool checked = dm_is_checked(mapping->device->id);
    if (checked) {
        /* A policy lets the copies differ on purpose, so the checker is not to compare them. */
        dm_emulator.expect(buffer->policy ? NULL : (void *)start, enter->bytes,
                           dm_buffer_quoted_name(buffer).text);
    }
    status = give_storage_or_use_declared(mapping, enter);
    if (checked) {
        dm_emulator.expect(NULL, 0, NULL);
    }
    if (status != DEVMEM_OK) {
        forget(mapping);
    }
    atomic_store_explicit(&mapping->is_entering, false, memory_order_release);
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
    if (mapping->borrows) {
        dm_borrowed_refresh(mapping);
    } else if (mapping->storage == DM_DIRECTIVES &&
               !(is_in_place(mapping, 0) && is_in_place(mapping, dm_mapping_bytes(mapping) - 1))) {
        dm_log(DEVMEM_LOG_WARNING,
               "the program's own `target exit data` has unmapped %s from device %d; use "
               "devmem_exit instead",
               dm_buffer_describe(mapping->buffer).text, mapping->device->id);
        forget(mapping);
    }
}

void dm_mapping_exit(struct dm_mapping *mapping, devmem_direction direction)
{
    assert(dm_mapping_is_mapped(mapping));
    if ((mapping->storage == DM_DIRECTIVES || mapping->storage == DM_NO_STORAGE) &&
        dm_registry_is_running()) {
        run_directive(mapping, DM_EXIT, mapping->is_declared ? DEVMEM_RELEASE : direction);
    }
    forget(mapping);
}

void dm_mappings_destroy(struct dm_buffer *buffer)
{
    for (struct dm_mapping *mapping = &buffer->first_mapping, *next = NULL; mapping;
         mapping = next) {
        if (mapping->borrows) {
            dm_window_remove(mapping);
            mapping->storage = DM_UNMAPPED;
        } else if (dm_registry_is_running()) {
            dm_mapping_reconcile(mapping);
        }
        if (dm_mapping_is_mapped(mapping)) {
            dm_mapping_exit(mapping, DEVMEM_DELETE);
            if (!buffer->device_only) {
                dm_log(DEVMEM_LOG_INFO, "unmapped %s from device %d, copying nothing back",
                       dm_buffer_describe(buffer).text, mapping->device->id);
            }
        }
        next = mapping->next;
        if (mapping != &buffer->first_mapping) {
            dm_free(mapping);
        }
    }
}
