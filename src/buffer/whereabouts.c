/* Asking where a buffer is mapped. */
#include "buffer/mapping.h"

struct window {
    bool mapped;
    size_t offset, bytes;
    unsigned char *address;
};

/* Leaves `*out` alone if the buffer is not mapped, which is an error if it is `required` to be. */
static devmem_status read_window(const struct dm_call *call, const devmem_buffer *handle, int id,
                                 bool required, struct window *out)
{
    struct dm_device *device = NULL;
    struct dm_mapping *mapping = NULL;
    devmem_status status = dm_device_get(call, id, &device);
    if (status == DEVMEM_OK) {
        status = dm_mapping_lock(call, handle, device, false, &mapping);
    }
    if (mapping) {
        if (mapping->mapped) {
            *out = (struct window){true, dm_mapping_offset(mapping), dm_mapping_bytes(mapping),
                                   mapping->address};
        }
        dm_unlock(&mapping->lock);
    }
    return status == DEVMEM_OK && required && !out->mapped ? dm_fail_not_mapped(device) : status;
}

bool devmem_is_mapped(const devmem_buffer *buffer, int device)
{
    struct dm_call *call = dm_call_begin(__func__);
    struct window window = {0};
    dm_buffer_call_end(call, buffer, read_window(call, buffer, device, false, &window));
    return window.mapped;
}

devmem_status devmem_mapped_range(const devmem_buffer *buffer, int device, size_t *offset,
                                  size_t *bytes)
{
    struct dm_call *call = dm_call_begin(__func__);
    struct window window = {0};
    const devmem_status status = read_window(call, buffer, device, true, &window);
    if (offset) {
        *offset = window.offset;
    }
    if (bytes) {
        *bytes = window.bytes;
    }
    return dm_buffer_call_end(call, buffer, status);
}

static devmem_status device_pointer(const struct dm_call *call, const devmem_buffer *handle, int id,
                                    size_t offset, void **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    struct window window = {0};
    const devmem_status status = read_window(call, handle, id, true, &window);
    if (status != DEVMEM_OK || (window.bytes == 0 && offset == window.offset)) {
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
    struct dm_call *call = dm_call_begin(__func__);
    return dm_buffer_call_end(call, buffer, device_pointer(call, buffer, device, offset, out));
}
