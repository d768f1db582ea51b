#include "handle.h"

#include <devmem/access.h>
#include <devmem/map.h>

static bool find(const struct dm_section *section, struct dm_handle *out)
{
    *out = (struct dm_handle){0};
    return devmem_buffer_find(section->start, DEVMEM_PLACE_HOST, &out->buffer, &out->offset) ==
               DEVMEM_OK &&
           out->buffer;
}

bool dm_handle_find_tracked(const struct dm_section *section, struct dm_handle *out)
{
    return find(section, out) && devmem_buffer_is_tracked(out->buffer);
}

devmem_status dm_handle_open(const struct dm_section *section, int place, struct dm_handle *out)
{
    *out = (struct dm_handle){.is_owned = true};
    if (place == DEVMEM_PLACE_HOST) {
        return devmem_buffer_wrap(section->start, section->span, 1, 0, &out->buffer);
    }
    const devmem_status status =
        devmem_buffer_borrow(section->start, section->span, 1, place, 0, &out->buffer);
    /* A managed array, and one that C code has entered, is on the device through its own buffer. */
    return status == DEVMEM_ERR_ALREADY_MAPPED && find(section, out) ? DEVMEM_OK : status;
}

static void leave_memory(void *data, void *context)
{
    (void)data;
    (void)context;
}

void dm_handle_close(const struct dm_handle *handle)
{
    if (handle->is_owned && handle->buffer) {
        /* Without a release callback, the destroy would wait for the queued work. */
        devmem_buffer_set_release(handle->buffer, leave_memory, NULL);
        devmem_buffer_destroy(handle->buffer);
    }
}
