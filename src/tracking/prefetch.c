/* Moving a range of a tracked or a unified buffer ahead of its use. */
#include "memory/room.h"
#include "tracking/tracker.h"

static devmem_status prefetch_tracked(struct dm_queue *queue,
                                      const struct dm_claim_request *request)
{
    void *claim = NULL;
    devmem_status status = dm_claim(request, &claim);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_access *access = claim;
    struct dm_replica *replica = access->replica;
    dm_lock(&replica->tracker->lock);
    status = replica->is_resident ? DEVMEM_OK : dm_make_resident(replica);
    /* Until a queued write has finished, nobody knows which place has the bytes. */
    if (status == DEVMEM_OK && replica->tracker->queued_writes) {
        status = dm_tracker_await(replica->tracker);
    }
    if (status == DEVMEM_OK) {
        status =
            dm_fetch(replica, (struct dm_range){access->range.start, access->range.end}, queue);
    }
    dm_unlock(&replica->tracker->lock);
    dm_claim_end(claim, status, NULL);
    return status;
}

static devmem_status prefetch_unified(struct dm_queue *queue,
                                      const struct dm_claim_request *request)
{
    struct dm_buffer *buffer = request->view->buffer;
    if (!buffer->memory.unified_with) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is neither DEVMEM_MANAGED nor DEVMEM_TRACKED; "
                                               "use devmem_queue_update to move its bytes");
    }
    struct dm_job *job = NULL;
    const devmem_status status = dm_job_make(queue, &job);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (buffer->memory.kind == DM_HOST_MANAGED && queue->stream && request->bytes > 0) {
        job->is_prefetch = true;
        job->copy = (struct dm_copy){
            .to.address.device = request->device,
            .from = dm_host_position(buffer, request->view->origin + request->offset),
            .bytes = request->bytes};
    }
    dm_work_add_buffer(&job->work, buffer);
    dm_job_submit(queue, job, status);
    return status;
}

static devmem_status prefetch(struct dm_queue *queue, const devmem_buffer *handle, int place,
                              size_t offset, size_t bytes)
{
    struct dm_view view;
    struct dm_claim_request request = {
        .view = &view, .offset = offset, .bytes = bytes, .reads = true, .call = &dm_this_call};
    devmem_status status = dm_view_use(handle, DM_USE_WORK, &view);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = dm_place_get(place, &request.device);
    if (status == DEVMEM_OK) {
        status = dm_view_check_range(&view, offset, bytes);
    }
    if (status == DEVMEM_OK) {
        status = view.buffer->policy ? prefetch_tracked(queue, &request)
                                     : prefetch_unified(queue, &request);
    }
    dm_buffer_let_go(view.buffer, DM_USE_WORK);
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(handle);
    }
    return status;
}

static devmem_status lock_and_prefetch(const devmem_queue *handle, const devmem_buffer *buffer,
                                       int place, size_t offset, size_t bytes)
{
    struct dm_queue *queue = NULL;
    const devmem_status status = dm_queue_lock(handle, &queue);
    return status == DEVMEM_OK
               ? dm_queue_unlock(queue, prefetch(queue, buffer, place, offset, bytes))
               : status;
}

devmem_status devmem_queue_prefetch(devmem_queue *queue, devmem_buffer *buffer, int place,
                                    size_t offset, size_t bytes)
{
    dm_call_begin(__func__);
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, lock_and_prefetch(queue, buffer, place, offset, bytes));
    return dm_call_end(status);
}
