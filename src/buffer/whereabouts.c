/* Asking where a buffer's bytes are. */
#include "buffer/mapping.h"
#include "buffer/overlaps.h"
#include "devices/runtime.h"

#include <devmem/copy.h>

/* The mapped part of a handle. */
struct window {
    bool mapped;
    bool is_empty; /* as opposed to lying elsewhere in a slice's parent */
    size_t offset, bytes;
    size_t size; /* of the handle */
    unsigned char *address;
};

/* Leaves `*out` alone if the buffer is not mapped, which is an error if it `must_be_mapped`. */
static devmem_status read_window(const devmem_buffer *handle, int id, bool must_be_mapped,
                                 struct window *out)
{
    struct dm_locked_mapping locked;
    devmem_status status = dm_mapping_lock(handle, id, false, &locked);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_view *view = &locked.view;
    if (dm_mapping_is_mapped(locked.mapping)) {
        out->mapped = true;
        out->size = view->size;
        out->is_empty = view->size == 0 || dm_mapping_bytes(locked.mapping) == 0;
        dm_mapping_clip(locked.mapping, view, &out->offset, &out->bytes);
        if (out->bytes > 0) {
            out->address =
                dm_mapping_position(locked.mapping, view->origin + out->offset).address.pointer;
        }
    } else if (must_be_mapped) {
        status = dm_fail_not_mapped(view, locked.device);
    }
    dm_mapping_unlock(&locked);
    return status;
}

bool devmem_is_mapped(const devmem_buffer *buffer, int device)
{
    dm_call_begin(__func__);
    struct window window = {0};
    dm_buffer_call_end(buffer, read_window(buffer, device, false, &window));
    return window.mapped;
}

devmem_status devmem_mapped_range(const devmem_buffer *buffer, int device, size_t *offset,
                                  size_t *bytes)
{
    dm_call_begin(__func__);
    struct window window = {0};
    const devmem_status status = read_window(buffer, device, true, &window);
    if (offset) {
        *offset = window.offset;
    }
    if (bytes) {
        *bytes = window.bytes;
    }
    return dm_buffer_call_end(buffer, status);
}

static devmem_status device_pointer(const devmem_buffer *handle, int id, size_t offset, void **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    struct window window = {0};
    const devmem_status status = read_window(handle, id, true, &window);
    if (status != DEVMEM_OK || (window.is_empty && offset == window.offset)) {
        return status;
    }
    if (offset < window.offset || offset - window.offset >= window.bytes) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "offset %zu is not inside its window on device %d, which is %zu bytes at "
                       "offset %zu",
                       offset, id, window.bytes, window.offset);
    }
    *out = window.address + (offset - window.offset);
    return DEVMEM_OK;
}

devmem_status devmem_device_pointer(const devmem_buffer *buffer, int device, size_t offset,
                                    void **out)
{
    dm_call_begin(__func__);
    return dm_buffer_call_end(buffer, device_pointer(buffer, device, offset, out));
}

static devmem_status host_address(const devmem_buffer *handle, void **out)
{
    struct dm_buffer *buffer = NULL;
    devmem_status status = dm_buffer_lock(handle, &buffer);
    if (status == DEVMEM_OK) {
        status = buffer->device_only ? dm_fail_device_only()
                                     : dm_host_bytes_check(&dm_view_of(buffer).buffer->memory);
        *out = status == DEVMEM_OK ? buffer->host : NULL;
        dm_buffer_unlock(buffer);
    }
    return status;
}

void *devmem_buffer_data(const devmem_buffer *buffer)
{
    dm_call_begin(__func__);
    void *data = NULL;
    dm_buffer_call_end(buffer, host_address(buffer, &data));
    return data;
}

static devmem_status address_at(const devmem_buffer *handle, int place, void **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (place == DEVMEM_PLACE_HOST) {
        return host_address(handle, out);
    }
    struct window window = {0};
    const devmem_status status = read_window(handle, place, true, &window);
    if (window.bytes != window.size) {
        return dm_fail(DEVMEM_ERR_RANGE, "device %d has only %zu bytes of it, at offset %zu", place,
                       window.bytes, window.offset);
    }
    *out = window.address;
    return status;
}

devmem_status devmem_buffer_address(const devmem_buffer *buffer, int place, void **out)
{
    dm_call_begin(__func__);
    return dm_buffer_call_end(buffer, address_at(buffer, place, out));
}

devmem_status devmem_buffer_place(const devmem_buffer *buffer, int *out)
{
    dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    const devmem_status status = out ? dm_buffer_lock(buffer, &found) : dm_fail_null("out");
    if (status == DEVMEM_OK) {
        *out = found->device_only ? dm_view_of(found).buffer->first_mapping.device->id
                                  : DEVMEM_PLACE_HOST;
        dm_buffer_unlock(found);
    } else if (out) {
        *out = 0;
    }
    return dm_buffer_call_end(buffer, status);
}

bool devmem_is_present(const void *host, int device)
{
    dm_call_begin(__func__);
    struct dm_device *found = NULL;
    const devmem_status status = dm_device_get(device, &found);
    /* To the runtime, everything is present where memory is shared. */
    const bool present = status == DEVMEM_OK && host &&
                         (found->own_memory ? dm_runtime_is_present(found, host)
                                            : dm_is_in_window(found, (uintptr_t)host));
    dm_call_end(status);
    return present;
}
