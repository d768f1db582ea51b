/*
 * The calls that begin and end the program's accesses, and those that ask about a tracked buffer.
 */
#include "memory/room.h"
#include "tracking/tracker.h"

devmem_status dm_access_check_mode(devmem_access_mode mode)
{
    if (mode < DEVMEM_READ || mode > DEVMEM_READ_WRITE) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%d is not a mode; they are DEVMEM_READ, DEVMEM_WRITE and DEVMEM_READ_WRITE",
                       (int)mode);
    }
    return DEVMEM_OK;
}

/* Succeeds with a hold on the buffer, which goes with the access. */
static devmem_status claim(const devmem_access_request *request, devmem_access **out)
{
    struct dm_view view;
    struct dm_claim_request range = {.view = &view,
                                     .offset = request->offset,
                                     .bytes = request->bytes,
                                     .reads = request->mode & DEVMEM_READ,
                                     .writes = request->mode & DEVMEM_WRITE};
    devmem_status status = dm_access_check_mode(request->mode);
    if (status == DEVMEM_OK) {
        status = dm_tracked_use(request->buffer, request->place, DM_USE_HOLD, &view, &range.device);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    status = view.buffer->read_only && range.writes
                 ? dm_fail(DEVMEM_ERR_DIRECTION, "it is read-only, so it cannot be written")
                 : dm_view_check_range(&view, range.offset, range.bytes);
    void *access = NULL;
    if (status == DEVMEM_OK) {
        status = dm_claim(&range, &access);
    }
    if (status != DEVMEM_OK) {
        dm_buffer_let_go(view.buffer, DM_USE_HOLD);
    }
    *out = access;
    return status;
}

static void end(struct dm_access *access)
{
    struct dm_buffer *buffer = access->replica->tracker->buffer;
    dm_claim_end(access, DEVMEM_ERR_CANCELLED, NULL); /* a write that has not counted never will */
    dm_buffer_let_go(buffer, DM_USE_HOLD);
}

/* Until the end, `out` holds the records themselves. `*at` is the request that failed. */
static devmem_status try_to_begin(const devmem_access_request *requests, size_t count,
                                  devmem_access **out, size_t *at)
{
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < count && status == DEVMEM_OK; index++) {
        status = claim(&requests[ *at = index], &out[index]);
    }
    for (size_t index = 0; index < count && status == DEVMEM_OK; index++) {
        struct dm_access *access = (struct dm_access *)out[ *at = index];
        struct dm_address address;
        status = dm_claim_prepare(access, &address);
        access->address = address.pointer;
    }
    for (size_t index = 0; index < count && out[index]; index++) {
        struct dm_access *access = (struct dm_access *)out[index];
        if (status == DEVMEM_OK) {
            dm_claim_commit(access);
        } else {
            end(access);
        }
        out[index] = status == DEVMEM_OK ? dm_handle_publish(&access->slot) : NULL;
    }
    return status;
}

devmem_status devmem_access_begin(devmem_buffer *buffer, int place, devmem_access_mode mode,
                                  size_t offset, size_t bytes, devmem_access **out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = NULL;
    const devmem_access_request request = {buffer, place, mode, offset, bytes};
    size_t at = 0;
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, try_to_begin(&request, 1, out, &at));
    return dm_buffer_call_end(buffer, status);
}

devmem_status devmem_access_begin_all(const devmem_access_request *requests, size_t count,
                                      devmem_access **out)
{
    dm_call_begin(__func__);
    for (size_t index = 0; out && index < count; index++) {
        out[index] = NULL;
    }
    if (count > 0 && (!requests || !out)) {
        return dm_call_end(dm_fail_null(out ? "requests" : "out"));
    }
    size_t at = 0;
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, try_to_begin(requests, count, out, &at));
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(requests[at].buffer);
        dm_error_add_subject(dm_phrase("request %zu", at).text);
    }
    return dm_call_end(status);
}

void *devmem_access_address(const devmem_access *access)
{
    const struct dm_access *found = (struct dm_access *)dm_handle_peek(&dm_accesses, access);
    void *address = found ? found->address : NULL;
    if (!found || !dm_handle_names(&found->slot, access)) {
        dm_call_begin(__func__);
        dm_handle_report_bad(&dm_accesses, access, "access");
        dm_call_end(DEVMEM_ERR_HANDLE);
        return NULL;
    }
    return address;
}

static devmem_status end_access(const char *function, devmem_access *access)
{
    if (!access) {
        return DEVMEM_OK;
    }
    dm_call_begin(function);
    struct dm_slot *slot = NULL;
    const devmem_status status = dm_handle_lock_or_fail(&dm_accesses, access, "access", &slot);
    if (status == DEVMEM_OK) {
        dm_handle_revoke(slot);
        dm_unlock(&slot->lock);
        end((struct dm_access *)slot);
    }
    return dm_call_end(status);
}

devmem_status devmem_access_end(devmem_access *access)
{
    return end_access(__func__, access);
}

devmem_status devmem_access_end_all(devmem_access *const *accesses, size_t count)
{
    if (count > 0 && !accesses) {
        dm_call_begin(__func__);
        return dm_call_end(dm_fail_null("accesses"));
    }
    devmem_status last = DEVMEM_OK;
    for (size_t index = 0; index < count; index++) {
        const devmem_status status = end_access(__func__, accesses[index]);
        last = status == DEVMEM_OK ? last : status;
    }
    return last;
}

static devmem_status count_stale(struct dm_tracker *tracker, const struct dm_device *device,
                                 struct dm_range range, size_t *out)
{
    dm_lock(&tracker->lock);
    const devmem_status status = dm_tracker_await(tracker);
    struct dm_replica *replica =
        dm_replica_find(tracker, device && device->own_memory ? device : NULL);
    while (status == DEVMEM_OK && range.start < range.end) {
        struct dm_range piece = range;
        if (!replica || !dm_ranges_run(&replica->current, &piece)) {
            *out += piece.end - piece.start;
        }
        range.start = piece.end;
    }
    dm_unlock(&tracker->lock);
    return status;
}

devmem_status devmem_stale_bytes(const devmem_buffer *buffer, int place, size_t offset,
                                 size_t bytes, size_t *out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = 0;
    struct dm_view view;
    struct dm_device *device = NULL;
    devmem_status status = dm_tracked_use(buffer, place, DM_USE_WORK, &view, &device);
    if (status == DEVMEM_OK) {
        status = dm_view_check_range(&view, offset, bytes);
        if (status == DEVMEM_OK) {
            const struct dm_range range = {view.origin + offset, view.origin + offset + bytes};
            status = count_stale(dm_tracker_of(view.buffer), device, range, out);
        }
        dm_buffer_let_go(view.buffer, DM_USE_WORK);
    }
    return dm_buffer_call_end(buffer, status);
}

/* Sets `*is_in_call` if only another thread's call is in the way. */
static devmem_status try_to_evict(const devmem_buffer *handle, int id, bool *is_in_call)
{
    struct dm_view view;
    struct dm_device *device = NULL;
    devmem_status status = dm_device_get(id, &device); /* refuses the host's place */
    if (status == DEVMEM_OK) {
        status = dm_tracked_use(handle, id, DM_USE_WORK, &view, &device);
    }
    if (status == DEVMEM_OK) {
        struct dm_tracker *tracker = dm_tracker_of(view.buffer);
        dm_lock(&tracker->lock);
        struct dm_replica *replica = dm_replica_find(tracker, device);
        status = dm_evict_on_request(replica);
        *is_in_call = status == DEVMEM_ERR_BUSY && replica->programs_accesses == 0;
        dm_unlock(&tracker->lock);
        dm_buffer_let_go(view.buffer, DM_USE_WORK);
    }
    return status;
}

devmem_status devmem_evict(devmem_buffer *buffer, int device)
{
    dm_call_begin(__func__);
    const struct dm_error earlier = dm_error_save();
    bool is_in_call = false;
    devmem_status status = try_to_evict(buffer, device, &is_in_call);
    if (is_in_call) {
        dm_error_restore(&earlier);
        dm_call_be_alone();
        status = try_to_evict(buffer, device, &is_in_call);
    }
    return dm_buffer_call_end(buffer, status);
}
