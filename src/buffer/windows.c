/* From a handle and a device to a mapping, and from a range of the handle to one of its window. */
#include "base/host_memory.h"
#include "buffer/mapping.h"
#include "buffer/tracking.h"

struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device)
{
    struct dm_mapping *first = &buffer->first_mapping;
    struct dm_mapping *mapping = first->serves ? dm_calloc(sizeof *mapping) : first;
    if (!mapping) {
        return NULL;
    }
    mapping->device = device;
    mapping->buffer = buffer;
    mapping->lock.rank = DM_RANK_MAPPING;
    atomic_store_explicit(&mapping->serves, device, memory_order_release);
    if (mapping != first) {
        mapping->next = first->next;
        first->next = mapping;
    }
    return mapping;
}

void dm_report_not_mapped(const struct dm_view *view, const struct dm_device *device)
{
    if (view->buffer->device_only) {
        dm_error_set(DEVMEM_ERR_NOT_MAPPED, "its bytes are on device %d only, not on device %d",
                     view->buffer->first_mapping.device->id, device->id);
    } else {
        dm_error_set(DEVMEM_ERR_NOT_MAPPED, "it is not mapped on device %d; call %s first",
                     device->id, view->buffer->tracked ? "devmem_access_begin" : "devmem_enter");
    }
}

static devmem_status lock_any(const devmem_buffer *handle, struct dm_device *device,
                              enum dm_need need, struct dm_view *view, struct dm_mapping **out)
{
    devmem_status status = dm_view_lock(handle, view);
    if (status != DEVMEM_OK) {
        return status;
    }
    *out = dm_mapping_find(view->buffer, device);
    if (view->buffer->tracked && need <= DM_FOR_MATRIX) {
        *out = NULL;
        status = dm_fail_tracked();
    } else if (!*out && view->buffer->device_only && need <= DM_FOR_MATRIX) {
        status = dm_fail_device_only();
    } else if (!*out && (need == DM_REQUIRED || need == DM_FOR_MATRIX)) {
        status = dm_fail_not_mapped(view, device);
    } else if (!*out && need == DM_FOR_ENTER) {
        *out = dm_mapping_add(view->buffer, device);
        status = *out ? DEVMEM_OK : dm_fail_bookkeeping();
    }
    if (*out) {
        dm_lock(&(*out)->lock);
    }
    dm_buffer_unlock(view->buffer);
    return status;
}

devmem_status dm_mapping_lock(const devmem_buffer *handle, struct dm_device *device,
                              enum dm_need need, struct dm_view *view, struct dm_mapping **out)
{
    devmem_status status = DEVMEM_OK;
    *out = dm_mapping_lock_first(handle, device->id);
    if (*out && (*out)->buffer->tracked) { /* the general path decides what such a buffer allows */
        dm_unlock(&(*out)->lock);
        *out = NULL;
    }
    if (*out) {
        const struct dm_buffer *buffer = (*out)->buffer;
        *view = (struct dm_view){(*out)->buffer, 0, buffer->size, buffer->element_size};
    } else {
        status = lock_any(handle, device, need, view, out);
    }
    if (*out && (*out)->storage == DM_DIRECTIVES) {
        dm_mapping_reconcile(*out);
    }
    if (*out && (need == DM_REQUIRED || need == DM_FOR_MATRIX) && !dm_mapping_is_mapped(*out)) {
        status = dm_fail_not_mapped(view, device);
        dm_unlock(&(*out)->lock);
        *out = NULL;
    }
    return status;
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
