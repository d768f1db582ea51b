#include "transfer/copy.h"

#include "base/host_memory.h"
#include "buffer/trace.h"
#include "devices/counted.h"
#include "devices/fast_path.h"
#include "devices/runtime.h"
#include "memory/pinned.h"
#include "transfer/staging.h"

#include <assert.h>
#include <string.h>

enum {
    /* Below this, two copies through the host beat the many that an overlap takes on a device. */
    DIRECT_STEP_MIN = 1 << 20,
    /* Needs no allocation, so that a copy through the host cannot fail for want of memory. */
    ON_STACK = 4096,
};

static const struct dm_position *host_end(const struct dm_copy *copy)
{
    return copy->to.address.device ? &copy->from : &copy->to;
}

static const struct dm_position *device_end(const struct dm_copy *copy)
{
    return copy->to.address.device ? &copy->to : &copy->from;
}

static enum dm_way way_of(const struct dm_copy *copy)
{
    return !copy->from.address.device ? DM_UPLOAD
           : !copy->to.address.device ? DM_DOWNLOAD
                                      : DM_WITHIN;
}

/* Of an update, whose two sides have the same shape. */
static size_t span_of(const struct dm_copy *copy)
{
    return copy->shape ? copy->shape->span[DM_TO_SIDE] : copy->bytes;
}

static size_t distance_of(const struct dm_copy *copy)
{
    const uintptr_t to = (uintptr_t)copy->to.address.pointer;
    const uintptr_t from = (uintptr_t)copy->from.address.pointer;
    return to > from ? to - from : from - to;
}

static enum dm_route route_between_devices(const struct dm_copy *copy, bool streams)
{
    const bool is_within = copy->to.address.device == copy->from.address.device;
    if (is_within && distance_of(copy) < copy->bytes) {
        return distance_of(copy) >= DIRECT_STEP_MIN ? DM_ROUTE_IN_STEPS : DM_ROUTE_THROUGH_HOST;
    }
    if (dm_can_copy_natively(copy->to.address, copy->from.address)) {
        return streams ? DM_ROUTE_STREAM : DM_ROUTE_NATIVE;
    }
    return is_within ? DM_ROUTE_RUNTIME : DM_ROUTE_THROUGH_HOST;
}

/* The driver refuses a range that is partly pinned, and a directive would then end the process. */
static bool suits_directive(const struct dm_copy *copy)
{
    return copy->may_use_directive &&
           dm_directive_can_copy(device_end(copy)->address.device, way_of(copy)) &&
           !dm_crosses_pinned_edge(host_end(copy)->address.pointer, span_of(copy));
}

enum dm_route dm_choose_route(const struct dm_copy *copy, const struct dm_device *streaming)
{
    const struct dm_address to = copy->to.address;
    const struct dm_address from = copy->from.address;
    const bool streams = streaming && (to.device == streaming || from.device == streaming);
    if (copy->bytes > 0 && (copy->shape || copy->attached)) {
        return DM_ROUTE_IN_PARTS;
    }
    if (copy->bytes == 0 || (to.device == from.device && to.pointer == from.pointer)) {
        return DM_ROUTE_NONE;
    }
    if (!to.device == !from.device) {
        return to.device ? route_between_devices(copy, streams) : DM_ROUTE_HOST;
    }
    if (streams && dm_can_copy_natively(to, from)) {
        const struct dm_buffer *buffer = host_end(copy)->buffer;
        return buffer && dm_host_bytes_are_pinned(&buffer->memory) ? DM_ROUTE_STREAM
                                                                   : DM_ROUTE_STAGED;
    }
    return suits_directive(copy) ? DM_ROUTE_DIRECTIVE : DM_ROUTE_RUNTIME;
}

struct dm_copy dm_copy_part(const struct dm_copy *copy, size_t offset, size_t bytes)
{
    struct dm_copy part = *copy;
    part.to.address = dm_address_plus(copy->to.address, offset);
    part.from.address = dm_address_plus(copy->from.address, offset);
    part.to.offset += offset;
    part.from.offset += offset;
    part.bytes = bytes;
    return part;
}

devmem_status dm_copy_run_in_steps(const struct dm_copy *copy, size_t step,
                                   devmem_status (*run)(const struct dm_copy *part, void *context),
                                   void *context)
{
    const bool backwards = copy->to.address.device == copy->from.address.device &&
                           copy->to.address.pointer > copy->from.address.pointer;
    devmem_status status = DEVMEM_OK;
    for (size_t done = 0; done < copy->bytes && status == DEVMEM_OK; done += step) {
        const size_t length = dm_min(step, copy->bytes - done);
        const struct dm_copy part =
            dm_copy_part(copy, backwards ? copy->bytes - done - length : done, length);
        status = run(&part, context);
    }
    return status;
}

/* NOLINTBEGIN(misc-no-recursion): each route hands its parts to a simpler one */

/* Goes by way of the host memory at `chunk`, if there is any. */
static devmem_status run_step(const struct dm_copy *part, void *chunk)
{
    if (!chunk) {
        return dm_copy_run(part);
    }
    const devmem_status status = dm_move(dm_on_host(chunk), part->from.address, part->bytes);
    return status == DEVMEM_OK ? dm_move(part->to.address, dm_on_host(chunk), part->bytes) : status;
}

static devmem_status run_through_host(const struct dm_copy *copy)
{
    unsigned char small[ON_STACK];
    struct dm_staging staging = {0};
    void *chunk =
        copy->bytes > sizeof small ? dm_staging_any_chunk(&staging, copy->to.address.device) : NULL;
    const devmem_status status = dm_copy_run_in_steps(copy, chunk ? DM_STAGING_CHUNK : sizeof small,
                                                      run_step, chunk ? chunk : small);
    dm_staging_release(&staging, NULL);
    return status;
}

static devmem_status run_between(const struct dm_attached *attached, const struct dm_copy *copy)
{
    const uintptr_t start = (uintptr_t)host_end(copy)->address.pointer;
    devmem_status status = DEVMEM_OK;
    size_t bytes = 0;
    for (uintptr_t at = start;
         status == DEVMEM_OK && dm_next_run_between(attached, &at, start + copy->bytes, &bytes);
         at += bytes) {
        struct dm_copy part = dm_copy_part(copy, at - start, bytes);
        part.attached = NULL;
        part.may_use_directive = false;
        status = dm_copy_run(&part);
    }
    return status;
}

static devmem_status run_directive(const struct dm_copy *copy)
{
    struct dm_device *device = device_end(copy)->address.device;
    const enum dm_way way = way_of(copy);
    const devmem_status status =
        dm_run_directive(device, DM_UPDATE, way == DM_UPLOAD ? DEVMEM_TO : DEVMEM_FROM,
                         host_end(copy)->address.pointer, copy->bytes);
    if (status == DEVMEM_OK) {
        dm_device_count_copy(device, way, copy->bytes);
    }
    return status;
}

static devmem_status run_by_runtime(const struct dm_copy *copy)
{
    const enum dm_way way = way_of(copy);
    const unsigned char *host = host_end(copy)->address.pointer;
    const bool is_split = way != DM_WITHIN && dm_crosses_pinned_edge(host, copy->bytes);
    devmem_status status = DEVMEM_OK;
    for (size_t done = 0, bytes = 0; done < copy->bytes && status == DEVMEM_OK; done += bytes) {
        bytes =
            is_split ? dm_bytes_before_pinned_edge(host + done, copy->bytes - done) : copy->bytes;
        status = dm_runtime_copy(device_end(copy)->address.device, way,
                                 dm_address_plus(copy->to.address, done).pointer,
                                 dm_address_plus(copy->from.address, done).pointer, bytes);
    }
    return status;
}

devmem_status dm_copy_run(const struct dm_copy *copy)
{
    const struct dm_address to = copy->to.address;
    const struct dm_address from = copy->from.address;
    const enum dm_route route = dm_choose_route(copy, NULL);
    switch (route) {
    case DM_ROUTE_HOST:
        memmove(to.pointer, from.pointer, copy->bytes);
        return DEVMEM_OK;
    case DM_ROUTE_DIRECTIVE:
        return run_directive(copy);
    case DM_ROUTE_RUNTIME:
        return run_by_runtime(copy);
    case DM_ROUTE_NATIVE:
        return dm_native_copy(to, from, copy->bytes);
    case DM_ROUTE_IN_STEPS:
        return dm_copy_run_in_steps(copy, distance_of(copy), run_step, NULL);
    case DM_ROUTE_THROUGH_HOST:
        return run_through_host(copy);
    case DM_ROUTE_IN_PARTS:
        return copy->attached && !copy->shape ? run_between(copy->attached, copy)
                                              : dm_copy_run_rows(copy);
    default:
        assert(route == DM_ROUTE_NONE);
        return DEVMEM_OK;
    }
}

devmem_status dm_move(struct dm_address to, struct dm_address from, size_t bytes)
{
    return dm_copy_run(&(struct dm_copy){.to.address = to, .from.address = from, .bytes = bytes});
}

/* NOLINTEND(misc-no-recursion) */

devmem_status dm_copy_now(const struct dm_copy *copy)
{
    const uint64_t start = dm_trace_begin();
    const devmem_status status = dm_copy_run(copy);
    if (start && status == DEVMEM_OK) {
        const enum dm_side side = copy->to.address.device ? DM_TO_SIDE : DM_FROM_SIDE;
        dm_trace_copy(start, &copy->to, &copy->from, copy->bytes,
                      copy->shape ? copy->shape->span[side] : 0, true);
    }
    dm_attached_drop(copy->attached);
    return status;
}

devmem_status dm_copy_make_update(struct dm_copy *copy, struct dm_mapping *mapping,
                                  bool may_use_directive)
{
    const struct dm_address there = device_end(copy)->address;
    copy->may_use_directive = may_use_directive;
    if (!there.device || copy->bytes == 0) {
        return DEVMEM_OK;
    }
    if (mapping->borrows) { /* its window need not begin where the mapping does */
        copy->may_use_directive = false;
        return dm_counted_find_attached(there, host_end(copy)->address.pointer, span_of(copy),
                                        &copy->attached);
    }
    if (there.device->can_ask_for_attached) {
        return dm_ask_for_attached(&mapping->attachments, there.device,
                                   (unsigned char *)mapping->window.start,
                                   dm_mapping_bytes(mapping), &copy->attached);
    }
    /* The directive knows them itself, if it is given the whole mapping. */
    if (suits_directive(copy) && copy->bytes == dm_mapping_bytes(mapping)) {
        return DEVMEM_OK;
    }
    /* It would copy the wrong words of a part. And a part may begin or end inside a pointer. */
    copy->may_use_directive = false;
    const uintptr_t host = (uintptr_t)host_end(copy)->address.pointer;
    const uintptr_t start = dm_max(host - host % sizeof(void *), mapping->window.start);
    const uintptr_t end =
        dm_min(dm_round_up(host + span_of(copy), sizeof(void *)), mapping->window.end);
    const size_t element_size = mapping->buffer->element_size;
    const bool are_structs =
        element_size > 2 * sizeof(double) && element_size % sizeof(void *) == 0;
    return dm_search_for_attached(dm_address_plus(there, start - host), (void *)start, end - start,
                                  are_structs, &copy->attached);
}
