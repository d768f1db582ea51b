#include "transfer/endpoint.h"

#include "buffer/pending.h"
#include "buffer/policy.h"

static devmem_status find(struct dm_endpoint *end)
{
    devmem_status status = dm_place_get(end->place, &end->device);
    if (status == DEVMEM_OK) {
        status = dm_view_use(end->handle, DM_USE_WORK, &end->view);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_buffer *buffer = end->view.buffer;
    end->bytes = end->is_whole ? end->view.size : end->bytes;
    if (end->device && !buffer->policy) {
        dm_lock(&buffer->slot.lock);
        end->mapping = dm_mapping_find(buffer, end->device);
        dm_buffer_unlock(buffer);
    }
    if (end->is_updated && buffer->policy) {
        return dm_fail_has_policy(buffer);
    }
    if (end->is_written && !end->is_updated && buffer->read_only) {
        return dm_fail(DEVMEM_ERR_DIRECTION, "it is read-only, so nothing can be written to it");
    }
    return !end->device && buffer->device_only ? dm_fail_device_only()
                                               : dm_host_bytes_check(&buffer->memory);
}

static devmem_status claim(struct dm_endpoint *end)
{
    const struct dm_view *view = &end->view;
    const devmem_status status = dm_view_check_range(view, end->offset, end->bytes);
    end->position = dm_host_position(view->buffer, view->origin + end->offset);
    if (status != DEVMEM_OK || !view->buffer->policy) {
        return status;
    }
    const struct dm_claim_request request = {.view = view,
                                             .device = end->device,
                                             .offset = end->offset,
                                             .bytes = end->bytes,
                                             .reads = !end->is_written || end->is_also_read,
                                             .writes = end->is_written,
                                             .call = end->outlasts_call ? NULL : &dm_this_call};
    return view->buffer->policy->claim(&request, &end->claim);
}

static void lock_mapping(struct dm_endpoint *end)
{
    if (end && end->mapping) {
        dm_lock(&end->mapping->lock);
        end->is_locked = true;
        dm_mapping_reconcile(end->mapping);
    }
}

/* By address, so that two copies in opposite directions cannot wait for each other. */
static void lock_mappings(struct dm_endpoint *a, struct dm_endpoint *b)
{
    const uintptr_t first = a ? (uintptr_t)a->mapping : 0;
    const uintptr_t second = b ? (uintptr_t)b->mapping : 0;
    lock_mapping(first < second ? a : b);
    if (first != second) {
        lock_mapping(first < second ? b : a);
    }
}

/* Checks the range in a window, and waits for pending work. A policy does its own waiting. */
static devmem_status locate(struct dm_endpoint *end)
{
    const struct dm_view *view = &end->view;
    devmem_status status = DEVMEM_OK;
    if (end->device && !end->claim) {
        if (!dm_mapping_is_mapped(end->mapping)) {
            return dm_fail_not_mapped(view, end->device);
        }
        end->position = dm_mapping_position(end->mapping, end->position.offset);
        status = dm_mapping_check_range(end->mapping, view, end->offset, end->bytes);
    }
    if (status != DEVMEM_OK || end->is_queued || end->claim) {
        return status;
    }
    status = dm_buffer_await(view->buffer);
    return status == DEVMEM_OK && end->mapping ? dm_buffer_await(end->mapping->onto) : status;
}

static devmem_status prepare(struct dm_endpoint *end)
{
    return end->claim ? end->view.buffer->policy->prepare(end->claim, &end->position.address)
                      : DEVMEM_OK;
}

/* Takes one step for each of two ends, either of which may be NULL, unless something has failed. */
static devmem_status for_both(devmem_status status, devmem_status (*step)(struct dm_endpoint *),
                              struct dm_endpoint *first, struct dm_endpoint *second)
{
    struct dm_endpoint *const ends[] = {first, second};
    for (int index = 0; index < 2 && status == DEVMEM_OK; index++) {
        if (ends[index]) {
            status = step(ends[index]);
            ends[index]->is_at_fault = status != DEVMEM_OK;
        }
    }
    return status;
}

devmem_status dm_endpoints_check(struct dm_endpoint *target, struct dm_endpoint *source)
{
    if (target) {
        target->is_written = true;
    }
    devmem_status status = for_both(DEVMEM_OK, find, target, source);
    status = for_both(status, claim, target, source);
    if (status == DEVMEM_OK) {
        lock_mappings(target, source);
    }
    return for_both(status, locate, target, source);
}

devmem_status dm_endpoints_prepare(devmem_status status, struct dm_endpoint *target,
                                   struct dm_endpoint *source)
{
    /*
     * Host bytes that are prepared for writing cannot be written back, so nothing may evict after.
     */
    const bool writes_host = target && !(target->device && target->device->own_memory);
    return writes_host ? for_both(status, prepare, source, target)
                       : for_both(status, prepare, target, source);
}

struct dm_phrase dm_endpoint_describe(const struct dm_endpoint *endpoint)
{
    const struct dm_phrase buffer = dm_buffer_describe(endpoint->view.buffer);
    return endpoint->device ? dm_phrase("%s on device %d", buffer.text, endpoint->place)
                            : dm_phrase("%s on the host", buffer.text);
}

devmem_status dm_endpoints_close(struct dm_endpoint *target, struct dm_endpoint *source,
                                 devmem_status status, struct dm_fence *job)
{
    struct dm_endpoint *const ends[] = {target, source};
    for (int index = 0; index < 2; index++) {
        if (ends[index] && ends[index]->is_locked) {
            dm_unlock(&ends[index]->mapping->lock);
        }
    }
    for (int index = 0; index < 2; index++) {
        struct dm_endpoint *end = ends[index];
        if (end && end->claim) {
            end->view.buffer->policy->end_claim(end->claim, status, job);
        }
        if (end && end->view.buffer) {
            dm_buffer_let_go(end->view.buffer, DM_USE_WORK);
        }
        if (end && end->is_at_fault) {
            dm_buffer_add_to_error(end->handle);
            if (target && source) {
                dm_error_add_subject(end->is_written ? "the destination" : "the source");
            }
        }
    }
    return status;
}
