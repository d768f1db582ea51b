/*
 * Enter, update and exit, now or on a queue. A queued one changes the mapping now, and copies
 * later.
 */
#include "base/log.h"
#include "buffer/matrix.h"
#include "memory/room.h"
#include "transfer/queue.h"

/* One call's work on a mapping that it has locked and checked. */
struct task {
    struct dm_request request;
    struct dm_mapping *mapping;
    size_t offset;          /* of the range, in the buffer */
    struct dm_queue *queue; /* NULL to copy now */
    struct dm_job *job;     /* the same */
};

static devmem_status await(const struct dm_mapping *mapping)
{
    const devmem_status status = dm_buffer_await(mapping->buffer);
    return status == DEVMEM_OK ? dm_buffer_await(mapping->onto) : status;
}

/* Copies the range if the direction says so, or leaves that to the job. */
static devmem_status copy_range(const struct task *task)
{
    const struct dm_request *request = &task->request;
    struct dm_mapping *mapping = task->mapping;
    const bool uploads = request->action == DM_ENTER || request->direction == DEVMEM_TO;
    const struct dm_position here = dm_host_position(mapping->buffer, task->offset);
    const struct dm_position there = dm_mapping_position(mapping, task->offset);
    struct dm_copy copy = {.to = uploads ? there : here,
                           .from = uploads ? here : there,
                           .bytes = dm_direction_copies(request->direction) ? request->bytes : 0,
                           .may_use_directive = !task->job};
    /* Nothing can have been attached in a mapping that has just been made. */
    const devmem_status status =
        request->action == DM_ENTER ? DEVMEM_OK : dm_copy_make_update(&copy, mapping, !task->job);
    if (status != DEVMEM_OK || !task->job) {
        return status == DEVMEM_OK ? dm_copy_now(&copy) : status;
    }
    task->job->copy = copy;
    dm_work_add_buffer(&task->job->work, mapping->buffer);
    dm_work_add_buffer(&task->job->work, mapping->onto);
    return DEVMEM_OK;
}

static devmem_status enter(const struct task *task)
{
    const struct dm_request *request = &task->request;
    struct dm_mapping *mapping = task->mapping;
    devmem_status status = DEVMEM_OK;
    if (!task->job || mapping->has_queued_exit || mapping->buffer->queued_exits > 0) {
        mapping->has_queued_exit = false;
        status = dm_buffer_await(mapping->buffer);
    }
    if (status == DEVMEM_OK && request->onto) {
        status = dm_buffer_await(request->onto->buffer);
    }
    struct dm_enter window = {task->job ? DEVMEM_ALLOC : request->direction, task->offset,
                              request->bytes, request->onto, false};
    if (status == DEVMEM_OK) {
        status = dm_mapping_enter(mapping, &window);
    }
    if (status == DEVMEM_OK && (task->job || !window.was_uploaded)) {
        status = copy_range(task);
        if (status != DEVMEM_OK) {
            dm_mapping_exit(mapping, DEVMEM_DELETE);
        }
    }
    return status;
}

static devmem_status update(const struct task *task)
{
    const devmem_status status = task->job ? DEVMEM_OK : await(task->mapping);
    return status == DEVMEM_OK ? copy_range(task) : status;
}

static devmem_status exit_now(const struct task *task)
{
    struct dm_mapping *mapping = task->mapping;
    devmem_direction direction = task->request.direction;
    devmem_status status = await(mapping);
    if (status == DEVMEM_OK && dm_direction_copies(direction) &&
        !dm_mapping_directive_can_copy(mapping)) {
        status = copy_range(task);
        direction = DEVMEM_RELEASE;
    }
    if (status == DEVMEM_OK) {
        dm_mapping_exit(mapping, direction);
    }
    return status;
}

static devmem_status exit_later(struct task task)
{
    struct dm_mapping *mapping = task.mapping;
    if (mapping->storage == DM_DIRECTIVES) { /* which cannot be unmapped without being freed */
        dm_fence_wait(task.queue->last);
        if (dm_direction_copies(task.request.direction)) {
            task.job->made_download = (const void *)mapping->window.start;
            task.job->made_bytes = dm_mapping_bytes(mapping);
            task.job->made_for = mapping->buffer;
        }
        task.job = NULL;
        const devmem_status status = exit_now(&task);
        mapping->buffer->may_have_work = true;
        return status;
    }
    struct dm_work *work = &task.job->work;
    work->is_exit = true;
    work->device = mapping->device;
    const devmem_status status = copy_range(&task);
    if (status == DEVMEM_OK) {
        work->block = mapping->block;
        mapping->block = NULL;
        mapping->has_queued_exit = true;
        dm_mapping_exit(mapping, DEVMEM_DELETE);
    }
    return status;
}

static devmem_status apply(struct task *task, const devmem_buffer *handle, int id)
{
    struct dm_request *request = &task->request;
    struct dm_locked_mapping locked;
    devmem_status status = dm_check_direction(request->action, request->direction);
    if (status == DEVMEM_OK) {
        status = dm_mapping_lock(handle, id, request->action == DM_ENTER, &locked);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    status = dm_check_request(&locked, request);
    task->mapping = locked.mapping;
    task->offset = locked.view.origin + request->offset;
    if (status == DEVMEM_OK) {
        status = request->action == DM_ENTER    ? enter(task)
                 : request->action == DM_UPDATE ? update(task)
                 : task->job                    ? exit_later(*task)
                                                : exit_now(task);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s%s: %s, device %d, %zu bytes at offset %zu",
               task->job ? "queued " : "", dm_request_describe(request).text,
               dm_buffer_describe(locked.view.buffer).text, id, request->bytes, task->offset);
    }
    dm_mapping_unlock(&locked);
    return status;
}

/* Inlined, so that the request is built in place: a copy of it costs a tenth of a small update. */
static inline __attribute__((always_inline)) devmem_status
perform(const char *function, const devmem_buffer *handle, int id, struct dm_request request)
{
    dm_call_begin(function);
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, apply(&(struct task){.request = request}, handle, id));
    return dm_buffer_call_end(handle, status);
}

static devmem_status try_to_submit(const devmem_queue *queue, const devmem_buffer *handle,
                                   struct dm_request request)
{
    struct task task = {.request = request};
    devmem_status status = dm_queue_lock(queue, &task.queue);
    if (status == DEVMEM_OK) {
        status = dm_job_make(task.queue, &task.job);
    }
    if (status == DEVMEM_OK) {
        status = apply(&task, handle, task.queue->device->id);
        if (status != DEVMEM_OK) {
            dm_buffer_add_to_error(handle);
        }
    }
    dm_job_submit(task.queue, task.job, status);
    return dm_queue_unlock(task.queue, status);
}

static devmem_status submit(const char *function, const devmem_queue *queue,
                            const devmem_buffer *handle, struct dm_request request)
{
    dm_call_begin(function);
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, try_to_submit(queue, handle, request));
    return dm_call_end(status);
}

static struct dm_request whole(enum dm_action action, devmem_direction direction)
{
    return (struct dm_request){.action = action, .direction = direction};
}

static struct dm_request part(enum dm_action action, devmem_direction direction, size_t offset,
                              size_t bytes)
{
    return (struct dm_request){action, direction, true, offset, bytes, NULL};
}

devmem_status devmem_enter(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device, whole(DM_ENTER, direction));
}

devmem_status devmem_enter_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                 size_t offset, size_t bytes)
{
    return perform(__func__, buffer, device, part(DM_ENTER, direction, offset, bytes));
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
        struct task task = {.request = {.action = DM_ENTER, .direction = direction, .onto = &onto}};
        status = apply(&task, buffer, onto.buffer->first_mapping.device->id);
    } else {
        status = dm_fail(DEVMEM_ERR_ARGUMENT, "the storage is not a device-only buffer");
    }
    dm_buffer_let_go(onto.buffer, DM_USE_HOLD);
    return dm_buffer_call_end(buffer, status);
}

devmem_status devmem_update(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device, whole(DM_UPDATE, direction));
}

devmem_status devmem_update_range(devmem_buffer *buffer, int device, devmem_direction direction,
                                  size_t offset, size_t bytes)
{
    return perform(__func__, buffer, device, part(DM_UPDATE, direction, offset, bytes));
}

devmem_status devmem_exit(devmem_buffer *buffer, int device, devmem_direction direction)
{
    return perform(__func__, buffer, device, whole(DM_EXIT, direction));
}

devmem_status devmem_queue_enter(devmem_queue *queue, devmem_buffer *buffer,
                                 devmem_direction direction)
{
    return submit(__func__, queue, buffer, whole(DM_ENTER, direction));
}

devmem_status devmem_queue_enter_range(devmem_queue *queue, devmem_buffer *buffer,
                                       devmem_direction direction, size_t offset, size_t bytes)
{
    return submit(__func__, queue, buffer, part(DM_ENTER, direction, offset, bytes));
}

devmem_status devmem_queue_update(devmem_queue *queue, devmem_buffer *buffer,
                                  devmem_direction direction)
{
    return submit(__func__, queue, buffer, whole(DM_UPDATE, direction));
}

devmem_status devmem_queue_update_range(devmem_queue *queue, devmem_buffer *buffer,
                                        devmem_direction direction, size_t offset, size_t bytes)
{
    return submit(__func__, queue, buffer, part(DM_UPDATE, direction, offset, bytes));
}

devmem_status devmem_queue_exit(devmem_queue *queue, devmem_buffer *buffer,
                                devmem_direction direction)
{
    return submit(__func__, queue, buffer, whole(DM_EXIT, direction));
}
