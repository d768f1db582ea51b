/* Mapping, syncing and unmapping a struct together with what its members point to. */
#include "base/host_memory.h"
#include "buffer/creation.h"
#include "buffer/mapping.h"
#include "devices/runtime.h"
#include "memory/room.h"
#include "transfer/by_address.h"

#include <devmem/map.h>

/* The struct itself, or the data of one pointer. */
struct part {
    struct dm_span span;
    const devmem_member *member; /* NULL for the struct */
    const unsigned char *pointer;
    bool is_attached; /* or, in a map, has been by this call */
};

struct call {
    enum dm_action action;
    devmem_direction direction;
    struct dm_device *device;
    const devmem_member *members;
    bool has_struct;
    struct part *parts;
    size_t count;
    const struct part *at_fault;
};

static size_t pointers_of(const devmem_member *member)
{
    return member->stride ? member->count : 1;
}

/* Whether the part's bytes go that way, which is DEVMEM_TO or DEVMEM_FROM. */
static bool is_copied(const struct call *call, const struct part *part, devmem_direction way)
{
    const int own = part->member ? part->member->direction : 0;
    return dm_direction_copies(call->direction) &&
           (own == 0 || own == (int)way || own == DEVMEM_TOFROM);
}

/* ---- Listing the parts ---- */

static devmem_status check_member(const devmem_member *member)
{
    size_t reach = 0;
    if (member->direction != 0 &&
        (member->direction < DEVMEM_TO || member->direction > DEVMEM_ALLOC)) {
        return dm_fail(DEVMEM_ERR_DIRECTION,
                       "its direction is %d, and must be 0, to, from, tofrom or alloc",
                       member->direction);
    }
    if (member->stride % sizeof(void *) || (member->count > 1 && !member->stride)) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "its stride of %zu bytes does not lead from one pointer to the next",
                       member->stride);
    }
    if (pointers_of(member) == 0) {
        return DEVMEM_OK;
    }
    devmem_status status = dm_check_pointer_address(member->pointer);
    if (status == DEVMEM_OK && member->stride) {
        status = dm_check_size(member->count, member->stride, &reach);
    }
    return status == DEVMEM_OK ? dm_check_memory(member->pointer, reach, "pointer") : status;
}

static devmem_status add_parts(struct call *call, const devmem_member *member)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < pointers_of(member) && status == DEVMEM_OK; index++) {
        const unsigned char *pointer =
            (const unsigned char *)member->pointer + index * member->stride;
        struct dm_span span = {call->device, dm_pointer_value(pointer), member->bytes, NULL};
        if (member->lengths && member->bytes > 0) {
            status = dm_check_size(member->lengths[index], member->bytes, &span.bytes);
        }
        if (status == DEVMEM_OK && span.host && span.bytes > 0) {
            status = dm_check_memory(span.host, span.bytes, "pointer");
            call->parts[call->count++] = (struct part){span, member, pointer, false};
        }
    }
    return status;
}

static void name_member(const struct call *call, const devmem_member *member,
                        const unsigned char *pointer)
{
    const size_t index = (size_t)(member - call->members);
    dm_error_add_subject(
        pointer && member->stride
            ? dm_phrase("member %zu, pointer %zu", index,
                        (size_t)(pointer - (const unsigned char *)member->pointer) / member->stride)
                  .text
            : dm_phrase("member %zu", index).text);
}

static devmem_status list_parts(struct call *call, struct dm_span whole, size_t member_count)
{
    size_t most = 1;
    for (size_t index = 0; index < member_count; index++) {
        const devmem_status status = check_member(&call->members[index]);
        if (status != DEVMEM_OK) {
            name_member(call, &call->members[index], NULL);
            return status;
        }
        most = dm_min(most + pointers_of(&call->members[index]), PTRDIFF_MAX / sizeof *call->parts);
    }
    call->parts = dm_malloc(most * sizeof *call->parts);
    if (!call->parts) {
        return dm_fail_bookkeeping();
    }
    call->has_struct = whole.bytes > 0;
    if (call->has_struct) {
        call->parts[call->count++] = (struct part){.span = whole};
    }
    for (size_t index = 0; index < member_count; index++) {
        const devmem_status status = add_parts(call, &call->members[index]);
        if (status != DEVMEM_OK) {
            name_member(call, &call->members[index], NULL);
            return status;
        }
    }
    return DEVMEM_OK;
}

/* ---- The steps ---- */

/* Takes a step for each part whose pointer is mapped. It asks once about all the pointers of a
 * member. */
static devmem_status
for_pointers(struct call *call, devmem_status (*step)(const struct dm_pointer_run *, struct part *))
{
    devmem_status status = DEVMEM_OK;
    for (size_t first = call->has_struct, end = first; first < call->count && status == DEVMEM_OK;
         first = end) {
        const struct part *parts = call->parts;
        for (; end < call->count && parts[end].member == parts[first].member; end++) {
        }
        if (!call->has_struct && !dm_runtime_is_present(call->device, parts[first].pointer)) {
            continue;
        }
        struct dm_pointer_run run;
        call->at_fault = &parts[first];
        status = dm_pointers_examine(
            call->device, parts[first].pointer,
            (size_t)(parts[end - 1].pointer - parts[first].pointer) + sizeof(void *), &run);
        for (size_t index = first; index < end && status == DEVMEM_OK; index++) {
            call->at_fault = &parts[index];
            status = step(&run, &call->parts[index]);
        }
        dm_attached_drop(run.attached);
    }
    return status;
}

static devmem_status attach(const struct dm_pointer_run *run, struct part *part)
{
    const devmem_status status = dm_pointer_attach(run, part->pointer);
    part->is_attached = status == DEVMEM_OK;
    return status;
}

static devmem_status require_attached(const struct dm_pointer_run *run, struct part *part)
{
    part->is_attached = dm_pointer_is_attached(run, part->pointer);
    return part->is_attached ? DEVMEM_OK
                             : dm_fail(DEVMEM_ERR_NOT_MAPPED,
                                       "the pointer at %p is not attached on device %d; use the "
                                       "list that the struct was mapped with",
                                       (const void *)part->pointer, run->span.device->id);
}

static devmem_direction exit_direction(const struct call *call, const struct part *part)
{
    return call->direction == DEVMEM_DELETE                                ? DEVMEM_DELETE
           : call->action == DM_EXIT && is_copied(call, part, DEVMEM_FROM) ? DEVMEM_FROM
                                                                           : DEVMEM_RELEASE;
}

/*
 * Detaches all, and unmaps the first `count`. It goes backwards, so that where parts share a
 * mapping, the one that made it is the one that downloads. It goes on after a failure, and gives
 * the last.
 */
static devmem_status undo(struct call *call, size_t count)
{
    devmem_status last = DEVMEM_OK;
    for (size_t index = 0; index < call->count; index++) {
        struct part *part = &call->parts[index];
        const devmem_status status =
            part->is_attached ? dm_pointer_detach(call->device, part->pointer) : DEVMEM_OK;
        part->is_attached = false;
        last = status == DEVMEM_OK ? last : status;
    }
    while (count-- > 0) {
        const struct part *part = &call->parts[count];
        /* A delete may have ended a mapping that two parts share. */
        const devmem_status status = dm_runtime_is_present(call->device, part->span.host)
                                         ? dm_span_unmap(&part->span, exit_direction(call, part))
                                         : DEVMEM_OK;
        call->at_fault = status == DEVMEM_OK ? call->at_fault : part;
        last = status == DEVMEM_OK ? last : status;
    }
    return last;
}

static devmem_status map(struct call *call)
{
    devmem_status status = DEVMEM_OK;
    size_t mapped = 0;
    while (mapped < call->count && status == DEVMEM_OK) {
        const struct part *part = call->at_fault = &call->parts[mapped];
        status = dm_span_map(&part->span, is_copied(call, part, DEVMEM_TO));
        mapped += status == DEVMEM_OK;
    }
    if (status == DEVMEM_OK) {
        status = for_pointers(call, attach);
    }
    if (status != DEVMEM_OK) {
        const struct part *at_fault = call->at_fault;
        const struct dm_error failure = dm_error_save();
        undo(call, mapped);
        dm_error_restore(&failure);
        call->at_fault = at_fault;
    }
    return status;
}

static devmem_status check_all(struct call *call)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < call->count && status == DEVMEM_OK; index++) {
        struct part *part = &call->parts[index];
        call->at_fault = part;
        status = dm_span_locate(&part->span);
        if (status == DEVMEM_OK && call->action == DM_EXIT) {
            status = dm_span_check_unmap(&part->span, exit_direction(call, part));
        }
    }
    return status == DEVMEM_OK ? for_pointers(call, require_attached) : status;
}

static devmem_status run(void *argument)
{
    struct call *call = argument;
    if (call->action == DM_ENTER) {
        return map(call);
    }
    devmem_status status = check_all(call);
    if (status == DEVMEM_OK && call->action == DM_EXIT) {
        call->at_fault = NULL;
        return undo(call, call->count);
    }
    for (size_t index = 0; index < call->count && status == DEVMEM_OK; index++) {
        const struct part *part = call->at_fault = &call->parts[index];
        status = is_copied(call, part, call->direction) ? dm_span_sync(&part->span, call->direction)
                                                        : DEVMEM_OK;
    }
    return status;
}

static devmem_status perform(const char *function, struct call call, const void *host, size_t bytes,
                             size_t member_count, int id)
{
    dm_call_begin(function);
    devmem_status status = dm_span_check_call(call.action, call.direction, id, &call.device);
    if (status == DEVMEM_OK) {
        status = call.members || member_count == 0 ? dm_check_memory(host, bytes, "host")
                                                   : dm_fail_null("members");
    }
    if (status == DEVMEM_OK) {
        status = list_parts(
            &call, (struct dm_span){call.device, (unsigned char *)host, bytes, NULL}, member_count);
    }
    if (status == DEVMEM_OK && call.device) {
        DM_WITH_ROOM(status, dm_counted_run(run, &call));
    }
    if (status != DEVMEM_OK && call.at_fault && call.at_fault->member) {
        name_member(&call, call.at_fault->member, call.at_fault->pointer);
    }
    dm_free(call.parts);
    return dm_call_end(status);
}

devmem_status devmem_map_struct(const void *host, size_t bytes, const devmem_member *members,
                                size_t count, int device, devmem_direction direction)
{
    const struct call call = {.action = DM_ENTER, .direction = direction, .members = members};
    return perform(__func__, call, host, bytes, count, device);
}

devmem_status devmem_sync_struct(void *host, size_t bytes, const devmem_member *members,
                                 size_t count, int device, devmem_direction direction)
{
    const struct call call = {.action = DM_UPDATE, .direction = direction, .members = members};
    return perform(__func__, call, host, bytes, count, device);
}

devmem_status devmem_unmap_struct(void *host, size_t bytes, const devmem_member *members,
                                  size_t count, int device, devmem_direction direction)
{
    const struct call call = {.action = DM_EXIT, .direction = direction, .members = members};
    return perform(__func__, call, host, bytes, count, device);
}
