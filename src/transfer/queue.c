/* Creating, waiting for and destroying queues. */
#include "transfer/queue.h"

#include "base/log.h"
#include "base/threads.h"
#include "devices/fast_path.h"
#include "devices/host_cpus.h"
#include "devices/loss.h"
#include "devices/registry.h"

#include <string.h>

static struct dm_handle_table table;
static const struct dm_handle_kind queues = {&table, sizeof(struct dm_queue), 'q',
                                             DM_RANK_SUBMISSION};

static devmem_status lock_handle(const devmem_queue *handle, struct dm_queue **out)
{
    return dm_handle_lock_or_fail(&queues, handle, "queue", (struct dm_slot **)out);
}

devmem_status dm_queue_lock(const devmem_queue *handle, struct dm_queue **out)
{
    const devmem_status status = dm_registry_check_usable();
    return status == DEVMEM_OK ? lock_handle(handle, out) : status;
}

static devmem_status start_thread(struct dm_queue *queue)
{
    cpu_set_t cpus;
    const int count = dm_host_cpus(&cpus);
    queue->may_spin = count > 1;
    const int error =
        dm_thread_start(&queue->thread, count > 0 ? &cpus : NULL, dm_queue_run, queue);
    return error ? dm_fail(DEVMEM_ERR_HOST_MEMORY, "cannot start the queue's thread: %s",
                           strerror(error))
                 : DEVMEM_OK;
}

static void free_queue(struct dm_queue *queue)
{
    if (queue->stream && dm_registry_is_running()) {
        for (int kind = 0; kind < DM_WAIT_KINDS; kind++) {
            for (size_t index = 0; index < queue->spare_marker_counts[kind]; index++) {
                dm_marker_destroy(queue->device, queue->spare_markers[kind][index]);
            }
        }
        dm_stream_destroy(queue->device, queue->stream);
    }
    dm_staging_release(&queue->staging, dm_registry_is_running() ? queue->device : NULL);
    dm_fence_drop(queue->last);
    dm_failure_drop(queue->failure);
    memset(&queue->device, 0, sizeof *queue - offsetof(struct dm_queue, device));
    dm_handle_free(&queues, &queue->slot);
}

static devmem_status create(int id, devmem_queue **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    struct dm_device *device = NULL;
    devmem_status status = dm_device_get(id, &device);
    if (status == DEVMEM_OK) {
        status = dm_device_check_not_lost(device);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_queue *queue = (struct dm_queue *)dm_handle_allocate(&queues);
    if (!queue) {
        return dm_fail_no_handle("queues");
    }
    queue->device = device;
    queue->end = &queue->first;
    void *stream = NULL;
    status = device->fast ? dm_stream_create(device, &stream) : DEVMEM_OK;
    if (status == DEVMEM_OK) {
        queue->stream = stream;
        status = start_thread(queue);
    }
    if (status != DEVMEM_OK) {
        free_queue(queue);
        return status;
    }
    *out = dm_handle_publish(&queue->slot);
    dm_log(DEVMEM_LOG_INFO, "created queue %p on device %d", (void *)*out, id);
    return DEVMEM_OK;
}

devmem_status devmem_queue_create(int device, devmem_queue **out)
{
    dm_call_begin(__func__);
    return dm_call_end(create(device, out));
}

static devmem_status check_not_own_thread(const struct dm_queue *queue)
{
    return dm_this_call.is_background && pthread_equal(pthread_self(), queue->thread)
               ? dm_fail(DEVMEM_ERR_BUSY, "a callback cannot wait for the queue that it runs on")
               : DEVMEM_OK;
}

static devmem_status destroy(const devmem_queue *handle)
{
    struct dm_queue *queue = NULL;
    devmem_status status = lock_handle(handle, &queue);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = check_not_own_thread(queue);
    if (status != DEVMEM_OK) {
        return dm_queue_unlock(queue, status);
    }
    dm_handle_revoke(&queue->slot);
    dm_queue_unlock(queue, DEVMEM_OK);
    if (dm_registry_phase == DM_FORKED) {
        queue->lock = (struct dm_lock){0}; /* the thread is gone, and may have held it */
    } else {
        dm_lock(&queue->lock);
        queue->stopping = true;
        dm_unlock(&queue->lock);
        dm_queue_wake(queue);
        pthread_join(queue->thread, NULL);
    }
    if (queue->stream_was_lent && dm_registry_is_running()) {
        status = dm_stream_wait(queue->device, queue->stream);
    }
    if (queue->failure) {
        queue->failure->reported = true;
        status = dm_failure_report(queue->failure);
    }
    dm_log(DEVMEM_LOG_INFO, "destroyed queue %p", (const void *)handle);
    free_queue(queue);
    return status;
}

devmem_status devmem_queue_destroy(devmem_queue *queue)
{
    dm_call_begin(__func__);
    return dm_call_end(queue ? destroy(queue) : DEVMEM_OK);
}

devmem_status dm_await(struct dm_fence *fence, double seconds)
{
    if (!(seconds >= 0)) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "the time to wait is negative, or not a number");
    }
    return dm_fence_wait_for(fence, seconds)
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_PENDING, "the work has not finished; wait again");
}

/* Gives a reference to the fence of all the work so far, and the queue's device. */
static devmem_status share_last(const devmem_queue *handle, struct dm_fence **out,
                                const struct dm_device **device)
{
    struct dm_queue *queue = NULL;
    devmem_status status = dm_queue_lock(handle, &queue);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = check_not_own_thread(queue);
    if (status == DEVMEM_OK) {
        status = dm_queue_cover_stream(queue);
    }
    *out = dm_fence_share(queue->last);
    *device = queue->device;
    return dm_queue_unlock(queue, status);
}

/* Reports the fence's failure unless another wait has, and lets the queue work again. */
static devmem_status take_failure(const devmem_queue *handle, const struct dm_fence *fence)
{
    struct dm_queue *queue =
        fence && fence->failure ? (struct dm_queue *)dm_handle_lock(&queues, handle) : NULL;
    if (!queue) {
        return dm_failure_report(fence ? fence->failure : NULL);
    }
    dm_lock(&queue->lock);
    struct dm_failure *failure = queue->failure == fence->failure ? queue->failure : NULL;
    if (failure) {
        failure->reported = true;
        queue->failure = NULL;
    }
    dm_unlock(&queue->lock);
    const devmem_status status = dm_failure_report(failure);
    dm_failure_drop(failure);
    return dm_queue_unlock(queue, status);
}

static devmem_status wait_for(const char *function, const devmem_queue *handle, double seconds)
{
    dm_call_begin(function);
    struct dm_fence *fence = NULL;
    const struct dm_device *device = NULL;
    devmem_status status = share_last(handle, &fence, &device);
    if (status == DEVMEM_OK) {
        status = dm_await(fence, seconds);
    }
    if (status == DEVMEM_OK) {
        status = take_failure(handle, fence);
    }
    if (status == DEVMEM_OK) {
        status = dm_device_check_not_lost(device);
    }
    dm_fence_drop(fence);
    return dm_call_end(status);
}

devmem_status devmem_queue_wait(devmem_queue *queue)
{
    return wait_for(__func__, queue, INFINITY);
}

devmem_status devmem_queue_wait_for(devmem_queue *queue, double seconds)
{
    return wait_for(__func__, queue, seconds);
}

bool devmem_queue_is_done(const devmem_queue *queue)
{
    dm_call_begin(__func__);
    struct dm_fence *fence = NULL;
    const struct dm_device *device = NULL;
    const devmem_status status = share_last(queue, &fence, &device);
    const bool done = status == DEVMEM_OK && dm_fence_is_done(fence);
    dm_fence_drop(fence);
    dm_call_end(status);
    return done;
}

static devmem_status lend_stream(struct dm_queue *queue, void **out)
{
    if (!queue->stream) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "device %d (%s) has no fast path, and so no stream",
                       queue->device->id, queue->device->name);
    }
    dm_lock(&queue->lock);
    const bool is_behind = queue->first_held != NULL;
    dm_unlock(&queue->lock);
    devmem_status status = check_not_own_thread(queue);
    if (status == DEVMEM_OK) {
        status = dm_device_check_not_lost(queue->device);
    }
    if (status == DEVMEM_OK) {
        dm_fence_wait(is_behind ? queue->last : NULL);
        status = dm_stream_follow_runtime(queue->device, queue->stream, queue->device);
    }
    if (status == DEVMEM_OK) {
        queue->stream_was_lent = true;
        *out = queue->stream;
    }
    return status;
}

devmem_status devmem_queue_cuda_stream(devmem_queue *queue, void **out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = NULL;
    struct dm_queue *found = NULL;
    const devmem_status status = dm_queue_lock(queue, &found);
    return dm_call_end(status == DEVMEM_OK ? dm_queue_unlock(found, lend_stream(found, out))
                                           : status);
}
