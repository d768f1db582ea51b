#include "buffer/borrowing.h"

#include "buffer/creation.h"
#include "buffer/mapping.h"
#include "buffer/overlaps.h"
#include "buffer/pending.h"

#include <devmem/copy.h>
#include <devmem/map.h>

enum dm_presence dm_look_up_range(struct dm_device *device, const unsigned char *host, size_t bytes,
                                  unsigned char **address)
{
    return dm_crosses_window_edge(device, (uintptr_t)host, bytes)
               ? DM_PARTLY_PRESENT
               : dm_counted_look_up(device, host, bytes, address);
}

devmem_status dm_check_presence(enum dm_presence presence, const struct dm_device *device,
                                const void *host, size_t bytes)
{
    if (presence == DM_ABSENT) {
        return dm_fail(DEVMEM_ERR_NOT_MAPPED,
                       "the %zu bytes at %p are not mapped on device %d; map them first, with "
                       "devmem_map or a directive",
                       bytes, host, device->id);
    }
    return presence == DM_INSIDE ? DEVMEM_OK
                                 : dm_fail(DEVMEM_ERR_RANGE,
                                           "the %zu bytes at %p are not all in one mapping on "
                                           "device %d; name only bytes that were mapped together",
                                           bytes, host, device->id);
}

/* Each buffer is waited for once, in the order of their records' addresses. */
devmem_status dm_await_range(struct dm_device *device, const void *host, size_t bytes)
{
    devmem_status status = DEVMEM_OK;
    for (struct dm_buffer *buffer = NULL;
         status == DEVMEM_OK &&
         (buffer = dm_next_buffer_with_work(device, (uintptr_t)host, bytes, buffer));) {
        status = dm_buffer_await(buffer);
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
    }
    return status;
}

void dm_borrowed_refresh(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    unsigned char *host = (unsigned char *)mapping->window.start;
    if (bytes == 0 || !device->own_memory) {
        mapping->storage = DM_NO_STORAGE;
        mapping->address = bytes ? host : NULL;
    } else {
        const bool is_inside =
            dm_look_up_range(device, host, bytes, &mapping->address) == DM_INSIDE;
        mapping->storage = is_inside ? DM_BORROWED : DM_UNMAPPED;
    }
}

devmem_status devmem_buffer_borrow(void *host, size_t count, size_t element_size, int device,
                                   unsigned flags, devmem_buffer **out)
{
    dm_call_begin(__func__);
    struct dm_foreign_memory memory = {.place = DEVMEM_PLACE_HOST, .address = host};
    size_t bytes = 0;
    unsigned char *address = NULL;
    devmem_status status =
        dm_check_new_buffer(count, element_size, flags & ~(unsigned)DEVMEM_PINNED, 0, out, &bytes);
    if (status == DEVMEM_OK) {
        status = dm_check_memory(host, bytes, "host");
    }
    if (status == DEVMEM_OK) {
        status = dm_device_get(device, &memory.mapped_on);
    }
    if (status == DEVMEM_OK && bytes > 0 && memory.mapped_on->own_memory) {
        status = dm_check_presence(dm_look_up_range(memory.mapped_on, host, bytes, &address),
                                   memory.mapped_on, host, bytes);
    }
    return dm_call_end(
        status == DEVMEM_OK ? dm_buffer_wrap(&memory, count, element_size, flags, out) : status);
}
