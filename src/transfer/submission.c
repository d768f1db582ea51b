/* The calls that put work on a queue. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/matrix.h"
#include "buffer/tracking.h"
#include "transfer/endpoint.h"
#include "transfer/queue.h"

devmem_status dm_submission_begin(const char *function, devmem_queue *handle,
                                  struct dm_submission *out)
{
    dm_call_begin(function);
    *out = (struct dm_submission){0};
    devmem_status status = dm_queue_lock(handle, &out->queue);
    if (status == DEVMEM_OK) {
        status = dm_queue_cover_stream(out->queue);
    }
    if (status == DEVMEM_OK) {
        out->job = dm_job_make(out->queue);
        status = out->job ? DEVMEM_OK : dm_fail_bookkeeping();
    }
    return status;
}

devmem_status dm_submission_end(struct dm_submission *submission, devmem_status status)
{
    if (status == DEVMEM_OK && submission->job) {
        dm_job_submit(submission->queue, submission->job);
    } else {
        dm_free(submission->job);
    }
    if (submission->queue) {
        dm_queue_unlock(submission->queue, status);
    }
    return dm_call_end(status);
}

static devmem_status submit(const char *function, devmem_queue *queue, devmem_buffer *buffer,
                            struct dm_request request)
{
    struct dm_submission submission;
    devmem_status status = dm_submission_begin(function, queue, &submission);
    if (status == DEVMEM_OK) {
        request.work = &submission.job->work;
        status = dm_matrix_apply(buffer, submission.queue->device->id, request);
        if (status != DEVMEM_OK) {
            dm_buffer_add_to_error(buffer);
        }
    }
    return dm_submission_end(&submission, status);
}

devmem_status devmem_queue_enter(devmem_queue *queue, devmem_buffer *buffer,
                                 devmem_direction direction)
{
    return submit(__func__, queue, buffer,
                  (struct dm_request){.action = DM_ENTER, .direction = direction});
}

devmem_status devmem_queue_enter_range(devmem_queue *queue, devmem_buffer *buffer,
                                       devmem_direction direction, size_t offset, size_t bytes)
{
    return submit(__func__, queue, buffer,
                  (struct dm_request){DM_ENTER, direction, true, offset, bytes, NULL, NULL});
}

devmem_status devmem_queue_update(devmem_queue *queue, devmem_buffer *buffer,
                                  devmem_direction direction)
{
    return submit(__func__, queue, buffer,
                  (struct dm_request){.action = DM_UPDATE, .direction = direction});
}

devmem_status devmem_queue_update_range(devmem_queue *queue, devmem_buffer *buffer,
                                        devmem_direction direction, size_t offset, size_t bytes)
{
    return submit(__func__, queue, buffer,
                  (struct dm_request){DM_UPDATE, direction, true, offset, bytes, NULL, NULL});
}

devmem_status devmem_queue_exit(devmem_queue *queue, devmem_buffer *buffer,
                                devmem_direction direction)
{
    return submit(__func__, queue, buffer,
                  (struct dm_request){.action = DM_EXIT, .direction = direction});
}

devmem_status devmem_queue_copy(devmem_queue *queue, devmem_buffer *dst, int dst_place,
                                size_t dst_offset, devmem_buffer *src, int src_place,
                                size_t src_offset, size_t bytes)
{
    struct dm_submission submission;
    devmem_status status = dm_submission_begin(__func__, queue, &submission);
    if (status != DEVMEM_OK) {
        return dm_submission_end(&submission, status);
    }
    struct dm_work *work = &submission.job->work;
    struct dm_endpoint target = {
        .handle = dst, .place = dst_place, .is_written = true, .is_queued = true};
    struct dm_endpoint source = {.handle = src, .place = src_place, .is_queued = true};
    status = dm_endpoints_open(&target, &source);
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&target, dst_offset, bytes, &work->to);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&source, src_offset, bytes, &work->from);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoints_prepare(&target, &work->to, &source, &work->from);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "queued copy: %zu bytes from %s to %s", bytes,
               dm_endpoint_describe(&source).text, dm_endpoint_describe(&target).text);
        work->target = dm_spot_in(&target.view, dst_offset);
        work->source = dm_spot_in(&source.view, src_offset);
        work->bytes = bytes;
        work->host_is_pinned =
            dm_host_bytes_are_pinned(&(work->to.device ? &source : &target)->view.buffer->memory);
        dm_work_attach(work, target.view.buffer);
        dm_work_attach(work, source.view.buffer);
        dm_work_attach(work, target.mapping ? target.mapping->lender : NULL);
        dm_work_attach(work, source.mapping ? source.mapping->lender : NULL);
        /* Closing takes the buffers' locks, under which others may already wait for this job. */
        dm_job_submit(submission.queue, submission.job);
        submission.job = NULL;
    }
    return dm_submission_end(&submission, dm_endpoints_close(&target, &source, status));
}

static devmem_status enqueue_copy(void *context, struct dm_buffer *buffer, size_t offset,
                                  struct dm_address to, struct dm_address from, size_t bytes)
{
    const struct dm_submission *submission = context;
    struct dm_job *job = dm_job_make(submission->queue);
    if (!job) {
        return dm_fail_bookkeeping();
    }
    job->work.to = to;
    job->work.from = from;
    job->work.target = job->work.source = (struct dm_spot){buffer, offset};
    job->work.bytes = bytes;
    job->work.host_is_pinned = dm_host_bytes_are_pinned(&buffer->memory);
    dm_work_attach(&job->work, buffer);
    dm_job_submit(submission->queue, job);
    return DEVMEM_OK;
}

static devmem_status prefetch(struct dm_submission *submission, const struct dm_view *view,
                              int place, size_t offset, size_t bytes)
{
    struct dm_device *device = NULL;
    devmem_status status = dm_place_get(place, &device);
    if (status == DEVMEM_OK) {
        status = dm_view_check_range(view, offset, bytes);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    if (view->buffer->tracked) {
        return dm_tracking.prefetch(view, device, offset, bytes, enqueue_copy, submission);
    }
    if (!view->buffer->memory.unified_with) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is neither DEVMEM_MANAGED nor DEVMEM_TRACKED; "
                                               "use devmem_queue_update to move its bytes");
    }
    struct dm_job *job = submission->job;
    if (view->buffer->memory.kind == DM_HOST_CUDA_MANAGED && submission->queue->stream &&
        bytes > 0) {
        job->route = DM_ROUTE_PREFETCH;
        job->work.from = dm_on_host(view->buffer->host + view->origin + offset);
        job->work.to.device = device;
        job->work.bytes = bytes;
    }
    dm_work_attach(&job->work, view->buffer);
    return DEVMEM_OK;
}

devmem_status devmem_queue_prefetch(devmem_queue *queue, devmem_buffer *buffer, int place,
                                    size_t offset, size_t bytes)
{
    struct dm_submission submission;
    struct dm_view view;
    devmem_status status = dm_submission_begin(__func__, queue, &submission);
    if (status == DEVMEM_OK) {
        status = dm_view_use(buffer, DM_USE_PIN, &view);
    }
    if (status == DEVMEM_OK) {
        status = prefetch(&submission, &view, place, offset, bytes);
        dm_buffer_let_go(view.buffer, DM_USE_PIN);
        if (status != DEVMEM_OK) {
            dm_buffer_add_to_error(buffer);
        }
    }
    return dm_submission_end(&submission, status);
}
