#include "interop/mpi/range.h"

devmem_status dm_range_begin_access(struct dm_range *range, devmem_access_mode mode, size_t bytes)
{
    const devmem_status status =
        devmem_access_begin(range->slice, range->place, mode, 0, bytes, &range->access);
    if (status != DEVMEM_OK || bytes == 0) {
        return status;
    }
    range->address = devmem_access_address(range->access);
    return range->is_on_host
               ? DEVMEM_OK
               : devmem_buffer_adopt(range->place, range->address, bytes, 1, 0, &range->alias);
}

/* Where the host has current bytes, they need no download. */
static devmem_status open_tracked_source(struct dm_range *range, size_t bytes)
{
    size_t stale = 0;
    const devmem_status status =
        devmem_stale_bytes(range->slice, DEVMEM_PLACE_HOST, 0, bytes, &stale);
    if (stale == 0) {
        range->place = DEVMEM_PLACE_HOST;
        range->is_on_host = true;
    }
    return status == DEVMEM_OK ? dm_range_begin_access(range, DEVMEM_READ, bytes) : status;
}

devmem_status dm_range_open(struct dm_range *range, const devmem_mpi_message *message, bool writes)
{
    const int place = message->place;
    *range = (struct dm_range){.place = place};
    /* An empty copy makes the checks of a real one, and waits for the buffer's pending work. */
    devmem_status status = writes ? devmem_write(message->buffer, place, message->offset, 0, NULL)
                                  : devmem_read(message->buffer, place, message->offset, 0, NULL);
    if (status == DEVMEM_OK) {
        status =
            devmem_buffer_slice(message->buffer, message->offset, message->bytes, &range->slice);
    }
    int home = DEVMEM_PLACE_HOST;
    range->is_on_host = place == DEVMEM_PLACE_HOST;
    if (status == DEVMEM_OK && !range->is_on_host && !devmem_device_has_own_memory(place)) {
        status = devmem_buffer_place(range->slice, &home);
        range->is_on_host = home == DEVMEM_PLACE_HOST;
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    range->is_tracked = devmem_buffer_is_tracked(range->slice);
    if (!range->is_tracked) {
        return devmem_buffer_address(range->slice, place, &range->address);
    }
    return writes ? DEVMEM_OK : open_tracked_source(range, message->bytes);
}

void dm_range_close(struct dm_range *range)
{
    if (range->is_tracked) {
        devmem_buffer_destroy(range->alias);
        devmem_access_end(range->access);
    }
    devmem_buffer_destroy(range->slice);
}
