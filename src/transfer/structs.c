/* Mapping, syncing and unmapping a struct together with what its members point to. */
#include "buffer/creation.h"
#include "buffer/mapping.h"
#include "devices/runtime.h"
#include "memory/room.h"
#include "transfer/members.h"

#include <string.h>

struct call {
    enum dm_action action;
    devmem_direction direction;
    struct dm_device *device;
    bool has_struct;
    struct dm_parts parts;
    const struct dm_span *at_fault;
};

static void choose_copies(const struct call *call)
{
    const int way = (int)(call->action == DM_ENTER  ? DEVMEM_TO
                          : call->action == DM_EXIT ? DEVMEM_FROM
                                                    : call->direction);
    for (size_t index = 0; index < call->parts.count; index++) {
        struct dm_part *part = &call->parts.all[index];
        const int own = part->member ? part->member->direction : 0;
        part->span.is_copied = dm_direction_copies(call->direction) &&
                               (own == 0 || own == way || own == DEVMEM_TOFROM);
    }
}

/* ---- Pointers ---- */

static bool has_data(const struct dm_part *parts, size_t first, size_t end)
{
    for (; first < end && parts[first].span.bytes == 0; first++) {
    }
    return first < end;
}

/* Takes a step for each pointer that is mapped. It asks once about all the pointers of a member. */
static devmem_status for_pointers(struct call *call,
                                  devmem_status (*step)(const struct call *,
                                                        const struct dm_pointer_run *,
                                                        struct dm_part *))
{
    struct dm_part *parts = call->parts.all;
    devmem_status status = DEVMEM_OK;
    for (size_t first = 0, end = 0; first < call->parts.count && status == DEVMEM_OK; first = end) {
        for (; end < call->parts.count && parts[end].member == parts[first].member; end++) {
        }
        const bool must_be_mapped = call->has_struct && has_data(parts, first, end);
        if (!parts[first].pointer ||
            !(must_be_mapped || dm_counted_is_present(call->device, parts[first].pointer))) {
            continue;
        }
        struct dm_pointer_run run;
        call->at_fault = &parts[first].span;
        status = dm_pointers_examine(
            call->device, parts[first].pointer,
            (size_t)(parts[end - 1].pointer - parts[first].pointer) + sizeof(void *), &run);
        for (size_t index = first; index < end && status == DEVMEM_OK; index++) {
            call->at_fault = &parts[index].span;
            status = parts[index].is_repeat ? DEVMEM_OK : step(call, &run, &parts[index]);
        }
        dm_attached_drop(run.attached);
    }
    return status;
}

static devmem_status attach(const struct call *call, const struct dm_pointer_run *run,
                            struct dm_part *part)
{
    (void)call;
    if (part->span.bytes == 0) {
        return DEVMEM_OK;
    }
    const devmem_status status = dm_pointer_attach(run, part->pointer);
    part->is_attached = status == DEVMEM_OK;
    return status;
}

/* An unmap takes pointers that have been swapped, since each array still has its reference. */
static devmem_status require_attached(const struct call *call, const struct dm_pointer_run *run,
                                      struct dm_part *part)
{
    if (part->span.bytes == 0) {
        return part->value ? DEVMEM_OK : dm_pointer_check_unchanged(run, part->pointer);
    }
    part->is_attached = dm_pointer_is_attached(run, part->pointer);
    /* In a plain list, the pointer itself may have been mapped only after its data. */
    return part->is_attached || !call->has_struct
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_NOT_MAPPED,
                         "the pointer at %p is not attached on device %d; use the "
                         "list that the struct was mapped with",
                         (const void *)part->pointer, run->span.device->id);
}

static devmem_status require_unchanged(const struct call *call, const struct dm_pointer_run *run,
                                       struct dm_part *part)
{
    const devmem_status status = require_attached(call, run, part);
    return status == DEVMEM_OK && part->is_attached ? dm_pointer_check_unchanged(run, part->pointer)
                                                    : status;
}

/* A delete ends the data whatever its count, so a pointer that outlasts it must lose all of its
 * own. */
static devmem_status detach_completely(const struct call *call, const struct dm_part *part)
{
    devmem_status status = DEVMEM_OK;
    for (bool is_attached = true; is_attached && status == DEVMEM_OK;) {
        struct dm_pointer_run run = {0};
        status = dm_pointer_detach(call->device, part->pointer);
        if (status == DEVMEM_OK) {
            status = dm_pointers_examine(call->device, part->pointer, sizeof(void *), &run);
        }
        is_attached = dm_pointer_is_attached(&run, part->pointer) &&
                      dm_counted_translate(call->device, part->value) != part->value;
        dm_attached_drop(run.attached);
    }
    return status;
}

/* It goes on after a failure, and gives the last. */
static devmem_status detach_all(const struct call *call)
{
    devmem_status last = DEVMEM_OK;
    for (size_t index = 0; index < call->parts.count; index++) {
        struct dm_part *part = &call->parts.all[index];
        const devmem_status status = !part->is_attached ? DEVMEM_OK
                                     : call->direction == DEVMEM_DELETE && !call->has_struct
                                         ? detach_completely(call, part)
                                         : dm_pointer_detach(call->device, part->pointer);
        part->is_attached = false;
        last = status == DEVMEM_OK ? last : status;
    }
    return last;
}

/* ---- The three actions ---- */

/* The list's pointers that lie in a span. Ask for the spans in their order. */
struct pointers_in_span {
    size_t first, end;
};

static void move_to_span(struct pointers_in_span *found, const struct dm_parts *parts,
                         const struct dm_span *span)
{
    const uintptr_t host = (uintptr_t)span->host;
    while (found->first < parts->pointer_count &&
           parts->pointers[found->first] + sizeof(void *) <= host) {
        found->first++;
    }
    found->end = found->first;
    while (found->end < parts->pointer_count && parts->pointers[found->end] < host + span->bytes) {
        found->end++;
    }
}

/* No sync copies a listed pointer, so a NULL one is set here if its mapping has had no upload. */
static devmem_status set_null_pointers(struct call *call)
{
    static void *const null = NULL;
    const struct dm_parts *parts = &call->parts;
    struct pointers_in_span found = {0};
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < parts->span_count && status == DEVMEM_OK; index++) {
        const struct dm_span *span = call->at_fault = parts->spans[index];
        if (!span->is_new || span->is_copied) {
            continue;
        }
        move_to_span(&found, parts, span);
        for (size_t next = found.first; next < found.end && status == DEVMEM_OK; next++) {
            const size_t offset = parts->pointers[next] - (uintptr_t)span->host;
            if (offset < span->bytes && offset + sizeof null <= span->bytes &&
                !dm_pointer_value(span->host + offset)) {
                status = dm_runtime_copy(call->device, DM_UPLOAD, span->address + offset, &null,
                                         sizeof null);
            }
        }
    }
    return status;
}

/* A span that lies in a mapping which this call has made without an upload needs one of its own. */
static devmem_status upload_if_left_out(struct dm_span *span, const struct dm_span *newest)
{
    if (!span->is_copied || !newest || newest->is_copied ||
        span->host >= newest->host + newest->bytes) {
        return DEVMEM_OK;
    }
    const devmem_status status = dm_span_locate(span);
    return status == DEVMEM_OK ? dm_span_sync(span, DEVMEM_TO, NULL, 0) : status;
}

static devmem_status map(struct call *call)
{
    devmem_status status = DEVMEM_OK;
    const struct dm_span *newest = NULL;
    size_t mapped = 0;
    while (mapped < call->parts.span_count && status == DEVMEM_OK) {
        struct dm_span *span = call->parts.spans[mapped];
        call->at_fault = span;
        status = dm_span_map(span);
        if (status == DEVMEM_OK) {
            mapped++;
            newest = span->is_new ? span : newest;
            status = upload_if_left_out(span, newest);
        }
    }
    if (status == DEVMEM_OK) {
        status = set_null_pointers(call);
    }
    if (status == DEVMEM_OK) {
        status = for_pointers(call, attach);
    }
    if (status != DEVMEM_OK) {
        const struct dm_error failure = dm_error_save();
        detach_all(call);
        while (mapped-- > 0) {
            dm_span_release(call->parts.spans[mapped]);
        }
        dm_error_restore(&failure);
    }
    return status;
}

static devmem_status locate_all(struct call *call)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < call->parts.span_count && status == DEVMEM_OK; index++) {
        call->at_fault = call->parts.spans[index];
        status = dm_span_locate(call->parts.spans[index]);
    }
    return status;
}

/* The list's pointers are left out even where they are NULL or have no data, and so are not
 * attached. */
static devmem_status sync_all(struct call *call)
{
    const struct dm_parts *parts = &call->parts;
    devmem_status status = for_pointers(call, require_unchanged);
    struct pointers_in_span found = {0};
    uintptr_t copied_to = 0;
    for (size_t index = 0; index < parts->span_count && status == DEVMEM_OK; index++) {
        const struct dm_span *span = call->at_fault = parts->spans[index];
        if (span->is_copied && (uintptr_t)span->host + span->bytes > copied_to) {
            copied_to = (uintptr_t)span->host + span->bytes;
            move_to_span(&found, parts, span);
            status = dm_span_sync(span, call->direction, parts->pointers + found.first,
                                  found.end - found.first);
        }
    }
    return status;
}

/* The download may have brought back the device's value of a pointer that was not attached. */
static void restore_pointers(const struct dm_parts *parts)
{
    for (const struct dm_part *part = parts->all; part < parts->all + parts->count; part++) {
        if (part->pointer && dm_pointer_value(part->pointer) != part->value) {
            memcpy((void *)part->pointer, &part->value, sizeof part->value);
        }
    }
}

static bool has_mapped_pointer(const struct call *call)
{
    bool has = false;
    for (size_t index = 0; index < call->parts.pointer_count && !has; index++) {
        has = dm_counted_is_present(call->device, (const void *)call->parts.pointers[index]);
    }
    return has;
}

static devmem_status unmap_all(struct call *call)
{
    struct dm_unmap unmap = {call->parts.spans, call->parts.span_count,
                             call->direction == DEVMEM_DELETE, NULL};
    devmem_status status = for_pointers(call, require_attached);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = dm_unmap_prepare(&unmap);
    if (status == DEVMEM_OK) {
        unmap.at_fault = NULL;
        const struct dm_error earlier = dm_error_save();
        const devmem_status of_detach = detach_all(call);
        status = dm_unmap_run(&unmap);
        /* A failed detach does not matter once its pointer has left the device. */
        if (status == DEVMEM_OK && of_detach != DEVMEM_OK) {
            status = has_mapped_pointer(call) ? of_detach : DEVMEM_OK;
        }
        if (status == DEVMEM_OK) {
            dm_error_restore(&earlier);
        }
        restore_pointers(&call->parts);
    }
    call->at_fault = unmap.at_fault;
    dm_unmap_discard(&unmap);
    return status;
}

static devmem_status run(void *argument)
{
    struct call *call = argument;
    choose_copies(call);
    if (call->action == DM_ENTER) {
        return map(call);
    }
    const devmem_status status = locate_all(call);
    return status != DEVMEM_OK         ? status
           : call->action == DM_UPDATE ? sync_all(call)
                                       : unmap_all(call);
}

static devmem_status perform(const char *function, struct call call, const void *host, size_t bytes,
                             size_t member_count, int id)
{
    dm_call_begin(function);
    devmem_status status = dm_span_check_call(call.action, call.direction, id, &call.device);
    if (status == DEVMEM_OK) {
        status = call.parts.members || member_count == 0 ? dm_check_memory(host, bytes, "host")
                                                         : dm_fail_null("members");
    }
    if (status == DEVMEM_OK) {
        const struct dm_span whole = {
            .device = call.device, .host = (unsigned char *)host, .bytes = bytes};
        call.has_struct = bytes > 0;
        status = dm_parts_list(&call.parts, whole, member_count);
    }
    if (status == DEVMEM_OK && call.device) {
        DM_WITH_ROOM(status, dm_counted_run(call.device, run, &call));
    }
    if (status != DEVMEM_OK) {
        dm_parts_add_to_error(&call.parts, call.at_fault);
    }
    dm_parts_free(&call.parts);
    return dm_call_end(status);
}

devmem_status devmem_map_struct(const void *host, size_t bytes, const devmem_member *members,
                                size_t count, int device, devmem_direction direction)
{
    const struct call call = {.action = DM_ENTER, .direction = direction, .parts.members = members};
    return perform(__func__, call, host, bytes, count, device);
}

devmem_status devmem_sync_struct(void *host, size_t bytes, const devmem_member *members,
                                 size_t count, int device, devmem_direction direction)
{
    const struct call call = {
        .action = DM_UPDATE, .direction = direction, .parts.members = members};
    return perform(__func__, call, host, bytes, count, device);
}

devmem_status devmem_unmap_struct(void *host, size_t bytes, const devmem_member *members,
                                  size_t count, int device, devmem_direction direction)
{
    const struct call call = {.action = DM_EXIT, .direction = direction, .parts.members = members};
    return perform(__func__, call, host, bytes, count, device);
}
