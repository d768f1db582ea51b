#include "buffer/borrowing.h"

#include "buffer/creation.h"
#include "buffer/mapping.h"
#include "buffer/overlaps.h"
#include "buffer/pending.h"

#include <devmem/copy.h>
#include <devmem/map.h>

bool dm_look_up_try_to_begin(struct dm_device *device, const unsigned char *host, size_t bytes,
                             struct dm_look_up *out)
{
    *out = (struct dm_look_up){0};
    if (!dm_windows_try_to_freeze(device, (uintptr_t)host, bytes)) {
        return false;
    }
    const struct dm_window_sighting window = dm_look_for_window(device, (uintptr_t)host, bytes);
    out->hold.presence = window.presence;
    out->is_window = window.presence == DM_INSIDE;
    out->has_policy = window.has_policy;
    if (out->is_window) {
        out->hold.address = dm_counted_translate(device, host);
        out->hold.start = window.start;
    } else if (out->hold.presence == DM_ABSENT) {
        out->hold = dm_counted_hold(device, host, bytes);
    }
    return true;
}

struct dm_look_up dm_look_up_begin(struct dm_device *device, const unsigned char *host,
                                   size_t bytes)
{
    struct dm_look_up look_up;
    while (!dm_look_up_try_to_begin(device, host, bytes, &look_up)) {
        dm_give_way();
    }
    return look_up;
}

void dm_look_up_end(const struct dm_device *device, const struct dm_look_up *look_up)
{
    dm_counted_let_go(device, &look_up->hold);
    dm_windows_thaw(device);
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

/* Those that are on the device report their failures, in the order of their records' addresses. */
devmem_status dm_await_range(struct dm_device *device, const void *host, size_t bytes)
{
    devmem_status status = DEVMEM_OK;
    dm_drain_host_range(host, bytes);
    for (struct dm_buffer *buffer = NULL;
         status == DEVMEM_OK &&
         (buffer = dm_next_buffer_with_work(device, (uintptr_t)host, bytes, buffer));) {
        status = dm_buffer_await(buffer);
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
    }
    return status;
}

/* It takes no reference, which would keep another thread's last unmap from downloading. */
void dm_borrowed_refresh(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    const size_t bytes = dm_mapping_bytes(mapping);
    unsigned char *host = (unsigned char *)mapping->window.start;
    if (bytes == 0 || !device->own_memory) {
        mapping->storage = DM_NO_STORAGE;
        mapping->address = bytes ? host : NULL;
    } else {
        unsigned char *address = mapping->address = dm_counted_translate(device, host);
        const bool is_inside =
            address && dm_counted_translate(device, host + bytes - 1) == address + bytes - 1 &&
            dm_lent_block_of(address) == dm_lent_block_of(address + bytes - 1) &&
            dm_look_for_window(device, (uintptr_t)host, bytes).presence == DM_ABSENT;
        mapping->storage = is_inside ? DM_BORROWED : DM_UNMAPPED;
    }
}

struct request {
    struct dm_device *device;
    const unsigned char *host;
    size_t bytes;
};

/*
 * A buffer's window cannot be borrowed. An eviction or a queued exit can end it, and neither would
 * wait for the borrower.
 */
static devmem_status check_mapped(void *argument)
{
    const struct request *request = argument;
    const struct dm_look_up found =
        dm_look_up_begin(request->device, request->host, request->bytes);
    dm_look_up_end(request->device, &found);
    return found.is_window
               ? dm_fail(DEVMEM_ERR_ALREADY_MAPPED,
                         "the %zu bytes at %p are on device %d through a buffer; use a slice of "
                         "that, whose handle devmem_buffer_find gives",
                         request->bytes, (const void *)request->host, request->device->id)
               : dm_check_presence(found.hold.presence, request->device, request->host,
                                   request->bytes);
}

devmem_status devmem_buffer_borrow(void *host, size_t count, size_t element_size, int device,
                                   unsigned flags, devmem_buffer **out)
{
    dm_call_begin(__func__);
    struct dm_foreign_memory memory = {.place = DEVMEM_PLACE_HOST, .address = host};
    size_t bytes = 0;
    devmem_status status =
        dm_check_new_buffer(count, element_size, flags & ~(unsigned)DEVMEM_PINNED, 0, out, &bytes);
    if (status == DEVMEM_OK) {
        status = dm_check_memory(host, bytes, "host");
    }
    if (status == DEVMEM_OK) {
        status = dm_device_get(device, &memory.mapped_on);
    }
    if (status == DEVMEM_OK && bytes > 0 && memory.mapped_on->own_memory) {
        status = dm_counted_run(memory.mapped_on, check_mapped,
                                &(struct request){memory.mapped_on, host, bytes});
    }
    return dm_call_end(
        status == DEVMEM_OK ? dm_buffer_wrap(&memory, count, element_size, flags, out) : status);
}
