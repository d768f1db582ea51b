/* From a handle and a device to a mapping, and from a range of the handle to one of its window. */
#include "base/host_memory.h"
#include "buffer/mapping.h"
#include "buffer/policy.h"

struct dm_position dm_mapping_position(const struct dm_mapping *mapping, size_t offset)
{
    void *pointer = (void *)((uintptr_t)mapping->address + offset - dm_mapping_offset(mapping));
    const bool is_separate = mapping->storage != DM_NO_STORAGE && mapping->storage != DM_UNIFIED;
    return (struct dm_position){is_separate ? dm_on_device(mapping->device, pointer)
                                            : dm_on_host(pointer),
                                mapping->buffer, offset};
}

struct dm_mapping *dm_mapping_find(struct dm_buffer *buffer, const struct dm_device *device)
{
    struct dm_mapping *mapping = &buffer->first_mapping;
    while (mapping && mapping->device != device) {
        mapping = mapping->next;
    }
    return mapping;
}

struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device)
{
    struct dm_mapping *first = &buffer->first_mapping;
    struct dm_mapping *mapping = first->device ? dm_calloc(sizeof *mapping) : first;
    if (!mapping) {
        return NULL;
    }
    buffer->devices |= UINT64_C(1) << device->id % 64;
    mapping->device = device;
    mapping->buffer = buffer;
    mapping->lock.rank = buffer->policy ? DM_RANK_POLICY_MAPPING : DM_RANK_MAPPING;
    if (mapping != first) {
        mapping->next = first->next;
        first->next = mapping;
    }
    return mapping;
}

void dm_report_not_mapped(const struct dm_view *view, const struct dm_device *device)
{
    const struct dm_buffer *buffer = view->buffer;
    if (buffer->device_only) {
        dm_error_set(DEVMEM_ERR_NOT_MAPPED, "its bytes are on device %d only, not on device %d",
                     buffer->first_mapping.device->id, device->id);
    } else {
        dm_error_set(DEVMEM_ERR_NOT_MAPPED, "it is not mapped on device %d; call %s first",
                     device->id,
                     buffer->policy ? buffer->policy->mapping_call
                     : buffer->first_mapping.borrows && buffer->first_mapping.device == device
                         ? "devmem_map"
                         : "devmem_enter");
    }
}

devmem_status dm_mapping_lock(const devmem_buffer *handle, int id, bool adds,
                              struct dm_locked_mapping *out)
{
    struct dm_buffer *found = NULL;
    devmem_status status = dm_device_get(id, &out->device);
    if (status == DEVMEM_OK) {
        status = dm_buffer_lock(handle, &found);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    /* A resize waits for the mapping's lock, but that would not keep a slice's range valid. */
    const bool is_slice = found->parent != NULL;
    out->view = dm_view_of(found);
    out->use = is_slice ? DM_USE_WORK : DM_USE_PLAIN;
    struct dm_buffer *buffer = out->view.buffer;
    dm_buffer_add_use(buffer, out->use);
    if (is_slice) {
        dm_buffer_unlock(found);
        dm_lock(&buffer->slot.lock);
    }
    out->mapping = dm_mapping_find(buffer, out->device);
    if (!out->mapping && adds && !buffer->device_only && !buffer->policy) {
        out->mapping = dm_mapping_add(buffer, out->device);
        status = out->mapping ? DEVMEM_OK : dm_fail_bookkeeping();
    }
    dm_buffer_unlock(buffer);
    if (out->mapping) {
        dm_lock(&out->mapping->lock);
        out->view.size = is_slice ? out->view.size : buffer->size;
        dm_mapping_reconcile(out->mapping);
    } else if (status != DEVMEM_OK) {
        dm_buffer_let_go(buffer, out->use);
    }
    return status;
}

void dm_mapping_unlock(const struct dm_locked_mapping *locked)
{
    if (locked->mapping) {
        dm_unlock(&locked->mapping->lock);
    }
    dm_buffer_let_go(locked->view.buffer, locked->use);
}

devmem_status dm_view_check_range(const struct dm_view *view, size_t offset, size_t bytes)
{
    if (offset > view->size || bytes > view->size - offset) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "%zu bytes at offset %zu reach past its end; a range is an offset and a "
                       "length, both in bytes",
                       bytes, offset);
    }
    return DEVMEM_OK;
}

void dm_mapping_clip(const struct dm_mapping *mapping, const struct dm_view *view, size_t *offset,
                     size_t *bytes)
{
    const size_t window = dm_mapping_offset(mapping);
    const size_t first = dm_max(window, view->origin);
    const size_t end = dm_min(window + dm_mapping_bytes(mapping), view->origin + view->size);
    *offset = first <= end ? first - view->origin : 0;
    *bytes = first <= end ? end - first : 0;
}

devmem_status dm_mapping_check_range(const struct dm_mapping *mapping, const struct dm_view *view,
                                     size_t offset, size_t bytes)
{
    const devmem_status status = dm_view_check_range(view, offset, bytes);
    size_t first = 0;
    size_t mapped = 0;
    dm_mapping_clip(mapping, view, &first, &mapped);
    if (status == DEVMEM_OK && bytes > 0 && (offset < first || offset + bytes > first + mapped)) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "%zu bytes at offset %zu are not inside its window on device %d, which is "
                       "%zu bytes at offset %zu; enter a larger range",
                       bytes, offset, mapping->device->id, mapped, first);
    }
    return status;
}
