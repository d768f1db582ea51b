#include "interop/mpi/range.h"

static devmem_status choose_place(struct dm_mpi_range *range, int place)
{
    int home = DEVMEM_PLACE_HOST;
    const bool is_apart = place != DEVMEM_PLACE_HOST && devmem_device_has_own_memory(place);
    const devmem_status status = is_apart ? DEVMEM_OK : devmem_buffer_place(range->slice, &home);
    range->place = place;
    range->is_on_host = !is_apart && home == DEVMEM_PLACE_HOST;
    return status;
}

/* For a receive an empty access holds the buffer in place, and gives the address. */
static devmem_status open_tracked(struct dm_mpi_range *range, int place, size_t bytes, bool writes)
{
    size_t stale = 0;
    devmem_status status = devmem_stale_bytes(range->slice, place, 0, 0, &stale); /* checks it */
    if (status == DEVMEM_OK && !writes) {
        /* Where the host has current bytes, they need no download. */
        status = devmem_stale_bytes(range->slice, DEVMEM_PLACE_HOST, 0, bytes, &stale);
        place = stale ? place : DEVMEM_PLACE_HOST;
    }
    if (status == DEVMEM_OK) {
        status = choose_place(range, place);
    }
    if (status == DEVMEM_OK) {
        status = devmem_access_begin(range->slice, place, writes ? DEVMEM_WRITE : DEVMEM_READ, 0,
                                     writes ? 0 : bytes, &range->accesses[0]);
    }
    if (status != DEVMEM_OK || bytes == 0) {
        return status;
    }
    range->address = devmem_access_address(range->accesses[0]);
    return range->is_on_host
               ? DEVMEM_OK
               : devmem_buffer_adopt(place, range->address, bytes, 1, 0, &range->alias);
}

devmem_status dm_mpi_range_open(struct dm_mpi_range *range, const devmem_mpi_message *message,
                                bool writes)
{
    const int place = message->place;
    *range = (struct dm_mpi_range){0};
    devmem_status status =
        devmem_buffer_slice(message->buffer, message->offset, message->bytes, &range->slice);
    if (status != DEVMEM_OK) {
        return status;
    }
    range->is_tracked = devmem_buffer_is_tracked(range->slice);
    if (range->is_tracked) {
        return open_tracked(range, place, message->bytes, writes);
    }
    /* An empty copy makes the checks of a real one, and waits for the buffer's pending work. */
    status = writes ? devmem_write(message->buffer, place, message->offset, 0, NULL)
                    : devmem_read(message->buffer, place, message->offset, 0, NULL);
    if (status == DEVMEM_OK) {
        status = choose_place(range, place);
    }
    return status == DEVMEM_OK ? devmem_buffer_address(range->slice, place, &range->address)
                               : status;
}

devmem_status dm_mpi_range_begin_writing(struct dm_mpi_range *range, size_t bytes)
{
    return devmem_access_begin(range->slice, range->place, DEVMEM_WRITE, 0, bytes,
                               &range->accesses[1]);
}

void dm_mpi_range_close(struct dm_mpi_range *range)
{
    devmem_buffer_destroy(range->alias);
    devmem_access_end_all(range->accesses, 2);
    devmem_buffer_destroy(range->slice);
}
