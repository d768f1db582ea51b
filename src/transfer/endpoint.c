#include "transfer/endpoint.h"

#include "buffer/pending.h"
#include "buffer/tracking.h"

static devmem_status blame(struct dm_endpoint *endpoint, devmem_status status)
{
    endpoint->is_at_fault = status != DEVMEM_OK;
    return status;
}

static devmem_status pin(struct dm_endpoint *endpoint)
{
    devmem_status status = dm_place_get(endpoint->place, &endpoint->device);
    if (status == DEVMEM_OK) {
        status = dm_view_lock(endpoint->handle, &endpoint->view);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_buffer *buffer = endpoint->view.buffer;
    atomic_fetch_add(&buffer->uses, DM_USE_PIN);
    if (buffer->tracked) {
        dm_tracking.touch(buffer, endpoint->device);
    }
    endpoint->mapping =
        endpoint->device && !buffer->tracked ? dm_mapping_find(buffer, endpoint->device) : NULL;
    dm_buffer_unlock(buffer);
    if (endpoint->mirrors_host && buffer->tracked) {
        return dm_fail_tracked();
    }
    if (endpoint->is_written && !endpoint->mirrors_host && buffer->read_only) {
        return dm_fail(DEVMEM_ERR_DIRECTION, "it is read-only, so nothing can be written to it");
    }
    return !endpoint->device && buffer->device_only ? dm_fail_device_only()
                                                    : dm_host_bytes_check(&buffer->memory);
}

static void lock(struct dm_endpoint *endpoint)
{
    if (endpoint->mapping) {
        dm_lock(&endpoint->mapping->lock);
        endpoint->is_locked = true;
        dm_mapping_reconcile(endpoint->mapping);
    }
}

/* A tracked buffer's access does the waiting. */
static devmem_status await(struct dm_endpoint *endpoint)
{
    struct dm_buffer *buffer = endpoint->view.buffer;
    return endpoint->is_queued || buffer->tracked
               ? DEVMEM_OK
               : blame(endpoint, dm_mapping_await(buffer, endpoint->mapping));
}

devmem_status dm_endpoints_open(struct dm_endpoint *first, struct dm_endpoint *second)
{
    first->group = first;
    devmem_status status = blame(first, pin(first));
    if (status == DEVMEM_OK && second) {
        second->group = first;
        status = blame(second, pin(second));
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!second || second->mapping == first->mapping) {
        lock(first);
    } else {
        /* By address, so that two copies in opposite directions cannot wait for each other. */
        const bool in_order = (uintptr_t)first->mapping < (uintptr_t)second->mapping;
        lock(in_order ? first : second);
        lock(in_order ? second : first);
    }
    status = await(first);
    return status == DEVMEM_OK && second ? await(second) : status;
}

devmem_status dm_endpoint_claim(struct dm_endpoint *endpoint, size_t offset, size_t bytes,
                                struct dm_address *out)
{
    const struct dm_view *view = &endpoint->view;
    if (view->buffer->tracked) {
        const devmem_access_mode write = endpoint->has_gaps ? DEVMEM_READ_WRITE : DEVMEM_WRITE;
        devmem_status status = dm_view_check_range(view, offset, bytes);
        if (status == DEVMEM_OK) {
            status =
                dm_tracking.open(view, endpoint->device, endpoint->is_written ? write : DEVMEM_READ,
                                 offset, bytes, endpoint->group, &endpoint->access);
        }
        return blame(endpoint, status);
    }
    if (!endpoint->device) {
        *out = dm_address_plus(dm_on_host(view->buffer->host), view->origin + offset);
        return blame(endpoint, dm_view_check_range(view, offset, bytes));
    }
    if (!dm_mapping_is_mapped(endpoint->mapping)) {
        return blame(endpoint, dm_fail_not_mapped(view, endpoint->device));
    }
    unsigned char *address = dm_mapping_address(endpoint->mapping, view->origin + offset);
    *out = dm_mapping_is_separate(endpoint->mapping) ? dm_on_device(endpoint->device, address)
                                                     : dm_on_host(address);
    return blame(endpoint, dm_mapping_check_range(endpoint->mapping, view, offset, bytes));
}

devmem_status dm_endpoint_prepare(struct dm_endpoint *endpoint, struct dm_address *out)
{
    return endpoint->access ? blame(endpoint, dm_tracking.prepare(endpoint->access, out))
                            : DEVMEM_OK;
}

devmem_status dm_endpoints_prepare(struct dm_endpoint *target, struct dm_address *to,
                                   struct dm_endpoint *source, struct dm_address *from)
{
    const devmem_status status = dm_endpoint_prepare(target, to);
    return status == DEVMEM_OK ? dm_endpoint_prepare(source, from) : status;
}

devmem_status dm_endpoint_locate(struct dm_endpoint *endpoint, size_t offset, size_t bytes,
                                 struct dm_address *out)
{
    const devmem_status status = dm_endpoint_claim(endpoint, offset, bytes, out);
    return status == DEVMEM_OK ? dm_endpoint_prepare(endpoint, out) : status;
}

struct dm_phrase dm_endpoint_describe(const struct dm_endpoint *endpoint)
{
    const struct dm_phrase buffer = dm_buffer_describe(endpoint->view.buffer);
    return endpoint->device ? dm_phrase("%s on device %d", buffer.text, endpoint->place)
                            : dm_phrase("%s on the host", buffer.text);
}

devmem_status dm_endpoints_close(struct dm_endpoint *first, struct dm_endpoint *second,
                                 devmem_status status)
{
    struct dm_endpoint *const ends[] = {first, second};
    const size_t count = second ? 2 : 1;
    for (size_t index = 0; index < count; index++) {
        if (ends[index]->is_locked) {
            dm_unlock(&ends[index]->mapping->lock);
        }
    }
    for (size_t index = 0; index < count; index++) {
        if (ends[index]->access) {
            dm_tracking.close(ends[index]->access, status == DEVMEM_OK);
        }
        if (ends[index]->view.buffer) {
            dm_buffer_let_go(ends[index]->view.buffer, DM_USE_PIN);
        }
        if (ends[index]->is_at_fault) {
            dm_buffer_add_to_error(ends[index]->handle);
            if (second) {
                dm_error_add_subject(ends[index]->is_written ? "the destination" : "the source");
            }
        }
    }
    return status;
}
