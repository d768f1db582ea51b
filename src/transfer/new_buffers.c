/* The calls that create a buffer with bytes of its own, and give it its first contents. */
#include "buffer/creation.h"
#include "memory/room.h"
#include "transfer/endpoint.h"

struct order {
    int place;
    size_t count, element_size;
    unsigned flags;
    const struct dm_position *contents; /* or NULL */
};

static devmem_status initialise(const struct dm_buffer *buffer, const struct order *order)
{
    const struct dm_position start = buffer->device_only
                                         ? dm_mapping_position(&buffer->first_mapping, 0)
                                         : dm_host_position(buffer, 0);
    if (order->contents) {
        return dm_copy_now(
            &(struct dm_copy){.to = start, .from = *order->contents, .bytes = buffer->size});
    }
    if (!buffer->first_mapping.block) {
        return DEVMEM_OK;
    }
    if (order->flags & DEVMEM_UNINITIALIZED) {
        dm_device_freshen(buffer->first_mapping.device, start.address.pointer, buffer->size);
        return DEVMEM_OK;
    }
    return dm_fill(start.address, buffer->size, "", 1);
}

static devmem_status make(struct dm_device *device, size_t size, const struct order *order,
                          devmem_buffer **out)
{
    struct dm_buffer *buffer = NULL;
    const unsigned flags = order->flags | (order->contents ? DEVMEM_UNINITIALIZED : 0);
    devmem_status status = dm_buffer_make(device, size, order->element_size, flags, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = initialise(buffer, order);
    if (status == DEVMEM_OK) {
        *out = dm_buffer_publish(buffer);
    } else {
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
    }
    return status;
}

static devmem_status make_clone(struct dm_device *device, struct order order,
                                struct dm_endpoint source, devmem_buffer **out)
{
    devmem_status status = dm_endpoints_open(NULL, &source);
    if (status == DEVMEM_OK) {
        order.element_size = source.view.element_size;
        order.contents = &source.position;
        status = make(device, source.view.size, &order, out);
    }
    return dm_endpoints_close(NULL, &source, status, NULL);
}

/* `source` is a clone's, or NULL. */
static devmem_status create(const char *function, const struct order *order,
                            const struct dm_endpoint *source, devmem_buffer **out)
{
    dm_call_begin(function);
    const unsigned known_flags = dm_flags_at(order->place, order->flags) |
                                 (order->contents || source ? 0 : DEVMEM_UNINITIALIZED);
    struct dm_device *device = NULL;
    size_t size = 0;
    devmem_status status = dm_check_new_buffer(order->count, order->element_size, order->flags,
                                               known_flags, out, &size);
    if (status == DEVMEM_OK && order->contents) {
        status = dm_check_memory(order->contents->address.pointer, size, "data");
    }
    if (status == DEVMEM_OK) {
        status = dm_home_for(order->place, order->flags, &device);
    }
    if (status == DEVMEM_OK) {

        DM_WITH_ROOM(status, source ? make_clone(device, *order, *source, out)
                                    : make(device, size, order, out));
    }
    return dm_call_end(status);
}

devmem_status devmem_buffer_create(size_t count, size_t element_size, unsigned flags,
                                   devmem_buffer **out)
{
    return create(__func__, &(struct order){DEVMEM_PLACE_HOST, count, element_size, flags, NULL},
                  NULL, out);
}

devmem_status devmem_buffer_create_on(int place, size_t count, size_t element_size, unsigned flags,
                                      devmem_buffer **out)
{
    return create(__func__, &(struct order){place, count, element_size, flags, NULL}, NULL, out);
}

devmem_status devmem_buffer_create_from(int place, const void *data, size_t count,
                                        size_t element_size, unsigned flags, devmem_buffer **out)
{
    const struct dm_position contents = {.address = dm_on_host(data)};
    return create(__func__, &(struct order){place, count, element_size, flags, &contents}, NULL,
                  out);
}

devmem_status devmem_buffer_clone(int place, devmem_buffer *source, int source_place,
                                  unsigned flags, devmem_buffer **out)
{
    const struct dm_endpoint whole = {.handle = source, .place = source_place, .is_whole = true};
    return create(__func__, &(struct order){place, 0, 1, flags, NULL}, &whole, out);
}
