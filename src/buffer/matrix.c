/* Enter, update and exit: everything that is checked before a directive may run. */
#include "buffer/matrix.h"

#include "base/log.h"
#include "buffer/exported.h"
#include "buffer/mapping.h"

#define BIT(direction) (1U << (direction))

static const struct {
    const char *name;
    unsigned directions;
    const char *accepted;
} actions[DM_ACTIONS] = {
    [DM_ENTER] = {"enter", BIT(DEVMEM_TO) | BIT(DEVMEM_TOFROM) | BIT(DEVMEM_ALLOC),
                  "to, tofrom or alloc"},
    [DM_UPDATE] = {"update", BIT(DEVMEM_TO) | BIT(DEVMEM_FROM), "to or from"},
    [DM_EXIT] = {"exit",
                 BIT(DEVMEM_FROM) | BIT(DEVMEM_TOFROM) | BIT(DEVMEM_RELEASE) | BIT(DEVMEM_DELETE),
                 "from, tofrom, release or delete"},
};

DM_COLD static struct dm_phrase direction_name(devmem_direction direction)
{
    static const char *const names[] = {"to", "from", "tofrom", "alloc", "release", "delete"};
    return direction >= DEVMEM_TO && direction <= DEVMEM_DELETE
               ? dm_phrase("%s", names[direction - DEVMEM_TO])
               : dm_phrase("%d", (int)direction);
}

static inline enum dm_way way_of(devmem_direction update)
{
    return update == DEVMEM_TO ? DM_UPLOAD : DM_DOWNLOAD;
}

DM_INLINE devmem_status check_direction(enum dm_action action, devmem_direction direction)
{
    if ((unsigned)direction > DEVMEM_DELETE || !(actions[action].directions & BIT(direction))) {
        return dm_fail(DEVMEM_ERR_DIRECTION, "%s takes the direction %s, not %s",
                       actions[action].name, actions[action].accepted,
                       direction_name(direction).text);
    }
    return DEVMEM_OK;
}

devmem_status dm_check_direction(enum dm_action action, devmem_direction direction)
{
    return check_direction(action, direction);
}

/* Leaves the copy of a range of the window to the request's work. */
static void copy_later(const struct dm_mapping *mapping, const struct dm_view *view,
                       const struct dm_request *request)
{
    struct dm_work *work = request->work;
    const size_t offset = view->origin + request->offset;
    const bool uploads = request->action == DM_ENTER || request->direction == DEVMEM_TO;
    if (dm_direction_copies(request->direction) && dm_mapping_is_separate(mapping)) {
        const struct dm_address here = dm_on_host(view->buffer->host + offset);
        const struct dm_address there =
            dm_on_device(mapping->device, dm_mapping_address(mapping, offset));
        work->to = uploads ? there : here;
        work->from = uploads ? here : there;
        work->target = work->source = (struct dm_spot){view->buffer, offset};
        work->bytes = request->bytes;
        work->host_is_pinned = dm_host_bytes_are_pinned(&view->buffer->memory);
    }
    dm_work_attach(work, view->buffer);
    dm_work_attach(work, mapping->lender);
}

static devmem_status exit_later(struct dm_mapping *mapping, const struct dm_view *view,
                                const struct dm_request *request)
{
    struct dm_work *work = request->work;
    if (mapping->storage == DM_DIRECTIVES) { /* which cannot be unmapped without being freed */
        dm_fence_wait(work->predecessor);
        const devmem_status status = dm_buffer_await(view->buffer);
        return status == DEVMEM_OK ? dm_mapping_exit(mapping, request->direction) : status;
    }
    copy_later(mapping, view, request);
    work->is_exit = mapping->was_exited_later = true;
    work->device = mapping->device;
    work->block = mapping->block;
    mapping->device->queued_frees += work->block != NULL;
    mapping->block = NULL;
    return dm_mapping_exit(mapping, DEVMEM_DELETE);
}

DM_INLINE devmem_status enter(struct dm_mapping *mapping, const struct dm_view *view,
                              struct dm_request *request)
{
    if (!request->has_range) {
        request->bytes = view->size;
    }
    devmem_status status = dm_view_check_range(view, request->offset, request->bytes);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (dm_mapping_is_mapped(mapping)) {
        return dm_fail(DEVMEM_ERR_ALREADY_MAPPED,
                       "it is already mapped on device %d%s; use devmem_update to send new "
                       "contents, or devmem_exit first",
                       mapping->device->id,
                       view->size < view->buffer->size ? ", where all slices share one mapping"
                                                       : "");
    }
    if (request->onto && request->onto->size < request->bytes) {
        return dm_fail(DEVMEM_ERR_RANGE, "the storage has only %zu bytes", request->onto->size);
    }
    if (!request->work || mapping->was_exited_later) {
        mapping->was_exited_later = false;
        status = dm_buffer_await(view->buffer);
    }
    if (status == DEVMEM_OK && request->onto) {
        status = dm_buffer_await(request->onto->buffer);
    }
    if (status == DEVMEM_OK) {
        status = dm_mapping_enter(mapping, request->work ? DEVMEM_ALLOC : request->direction,
                                  view->origin + request->offset, request->bytes, request->onto);
    }
    if (status == DEVMEM_OK && request->work) {
        copy_later(mapping, view, request);
    }
    return status;
}

DM_INLINE devmem_status update_or_exit(struct dm_mapping *mapping, const struct dm_view *view,
                                       struct dm_request *request)
{
    if (view->buffer->read_only &&
        (request->direction == DEVMEM_FROM || request->direction == DEVMEM_TOFROM)) {
        return dm_fail(DEVMEM_ERR_DIRECTION,
                       "it is read-only, so nothing can be downloaded into it; exit with release");
    }
    const size_t window = dm_mapping_bytes(mapping);
    if (!request->has_range) {
        dm_mapping_clip(mapping, view, &request->offset, &request->bytes);
    }
    if (request->action == DM_EXIT && request->bytes != window) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "it covers only %zu of the %zu bytes that are mapped on device %d, and an "
                       "exit takes them all; exit through the parent",
                       request->bytes, window, mapping->device->id);
    }
    /* An update through a slice that lies outside the window must not pass for one that worked. */
    if (!request->has_range && request->bytes == 0 && window > 0) {
        request->offset = 0;
        request->bytes = view->size;
    }
    devmem_status status =
        request->action == DM_EXIT
            ? dm_mapping_check_unexported(mapping)
            : dm_mapping_check_range(mapping, view, request->offset, request->bytes);
    if (status == DEVMEM_OK && !request->work) {
        status = dm_mapping_await(view->buffer, mapping);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    if (request->action == DM_EXIT) {
        return request->work ? exit_later(mapping, view, request)
                             : dm_mapping_exit(mapping, request->direction);
    }
    if (request->work) {
        copy_later(mapping, view, request);
        return DEVMEM_OK;
    }
    if (request->bytes == 0 || mapping->storage == DM_UNIFIED) {
        return DEVMEM_OK;
    }
    return dm_mapping_copy(mapping, way_of(request->direction),
                           view->buffer->host + view->origin + request->offset, request->bytes);
}

/* Inlined into each caller, which then keeps only its own action's checks. */
DM_INLINE devmem_status apply(devmem_buffer *handle, int id, struct dm_request request)
{
    struct dm_device *device = NULL;
    struct dm_mapping *mapping = NULL;
    struct dm_view view;
    devmem_status status = check_direction(request.action, request.direction);
    if (status == DEVMEM_OK) {
        status = dm_device_get(id, &device);
    }
    if (status == DEVMEM_OK) {
        const enum dm_need need = request.action == DM_ENTER ? DM_FOR_ENTER : DM_FOR_MATRIX;
        status = dm_mapping_lock(handle, device, need, &view, &mapping);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    status = mapping->storage == DM_DEVICE_ONLY ? dm_fail_device_only()
             : request.action == DM_ENTER       ? enter(mapping, &view, &request)
                                                : update_or_exit(mapping, &view, &request);
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s%s %s: %s, device %d, %zu bytes at offset %zu",
               request.work ? "queued " : "", actions[request.action].name,
               direction_name(request.direction).text, dm_buffer_describe(view.buffer).text, id,
               request.bytes, view.origin + request.offset);
    }
    dm_unlock(&mapping->lock);
    return status;
}

DM_INLINE devmem_status perform(const char *function, devmem_buffer *handle, int id,
                                struct dm_request request)
{
    dm_call_begin(function);
    return dm_buffer_call_end(handle, apply(handle, id, request));
}

devmem_status dm_matrix_apply(devmem_buffer *handle, int device, struct dm_request request)
{
    return apply(handle, device, request);
}

devmem_status devmem_enter_onto(devmem_buffer *buffer, devmem_buffer *storage,
                                devmem_direction direction)
{
    dm_call_begin(__func__);
    struct dm_view onto;
    devmem_status status = dm_view_use(storage, DM_USE_HOLD, &onto);
    if (status != DEVMEM_OK) {
        dm_error_add_subject("the storage");
        return dm_call_end(status);
    }
    if (onto.buffer->device_only && onto.buffer->read_only) {
        status = dm_fail(DEVMEM_ERR_DIRECTION, "the storage is read-only");
    } else if (onto.buffer->device_only) {
        status = dm_matrix_apply(
            buffer, onto.buffer->first_mapping.device->id,
            (struct dm_request){.action = DM_ENTER, .direction = direction, .onto = &onto});
    } else {
        status = dm_fail(DEVMEM_ERR_ARGUMENT, "the storage is not a device-only buffer");
    }
    dm_buffer_let_go(onto.buffer, DM_USE_HOLD);
    return dm_buffer_call_end(buffer, status);
}

devmem_status devmem_enter(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device,
                   (struct dm_request){DM_ENTER, direction, false, 0, 0, NULL, NULL});
}

devmem_status devmem_enter_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                 size_t offset, size_t bytes)
{
    return perform(__func__, buffer, device,
                   (struct dm_request){DM_ENTER, direction, true, offset, bytes, NULL, NULL});
}

devmem_status devmem_update(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device,
                   (struct dm_request){DM_UPDATE, direction, false, 0, 0, NULL, NULL});
}

devmem_status devmem_update_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                  size_t offset, size_t bytes)
{
    return perform(__func__, buffer, device,
                   (struct dm_request){DM_UPDATE, direction, true, offset, bytes, NULL, NULL});
}

devmem_status devmem_exit(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device,
                   (struct dm_request){DM_EXIT, direction, false, 0, 0, NULL, NULL});
}
