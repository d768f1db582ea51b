/* Creating and destroying queues, and sharing their streams with the program. */
#include "transfer/queue.h"

#include "base/host_memory.h"
#include "base/log.h"
#include "base/threads.h"
#include "devices/fast_path.h"
#include "devices/host_cpus.h"
#include "devices/loss.h"

#include <string.h>

static struct dm_handle_table table;
const struct dm_handle_kind dm_queues = {&table, sizeof(struct dm_queue), 'q', DM_RANK_SUBMISSION};

static devmem_status lock_handle(const devmem_queue *handle, struct dm_queue **out)
{
    return dm_handle_lock_or_fail(&dm_queues, handle, "queue", (struct dm_slot **)out);
}

devmem_status dm_queue_lock(const devmem_queue *handle, struct dm_queue **out)
{
    *out = NULL;
    const devmem_status status = dm_registry_check_usable();
    return status == DEVMEM_OK ? lock_handle(handle, out) : status;
}

devmem_status dm_queue_unlock(struct dm_queue *queue, devmem_status status)
{
    if (queue) {
        dm_unlock(&queue->slot.lock);
    }
    return status;
}

static devmem_status start_threads(struct dm_queue *queue)
{
    queue->for_callbacks = dm_calloc(sizeof *queue->for_callbacks);
    if (!queue->for_callbacks) {
        return dm_fail_bookkeeping();
    }
    cpu_set_t all_cpus;
    const int count = dm_host_cpus(&all_cpus);
    const cpu_set_t *cpus = count > 0 ? &all_cpus : NULL;
    queue->may_spin = count > 1;
    int error = dm_thread_start(&queue->thread, cpus, dm_queue_run, queue);
    if (!error) {
        error =
            dm_thread_start(&queue->callback_thread, cpus, dm_run_callbacks, queue->for_callbacks);
        if (!error) {
            return DEVMEM_OK;
        }
        dm_job_list_close(&queue->jobs);
        pthread_join(queue->thread, NULL);
    }
    dm_free(queue->for_callbacks);
    return dm_fail(DEVMEM_ERR_HOST_MEMORY, "cannot start the queue's threads: %s", strerror(error));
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
    /* What a fork or an exit has left undone stays in the slot, where a leak checker finds it. */
    if (dm_registry_is_running()) {
        memset(&queue->device, 0, sizeof *queue - offsetof(struct dm_queue, device));
        dm_handle_free(&dm_queues, &queue->slot);
    }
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
    struct dm_queue *queue = (struct dm_queue *)dm_handle_allocate(&dm_queues);
    if (!queue) {
        return dm_fail_no_handle("queues");
    }
    queue->device = device;
    queue->stream_lock.rank = DM_RANK_STREAM;
    void *stream = NULL;
    status = device->fast ? dm_stream_create(device, &stream) : DEVMEM_OK;
    if (status == DEVMEM_OK) {
        queue->stream = stream;
        status = start_threads(queue);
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

static devmem_status destroy(const devmem_queue *handle)
{
    struct dm_queue *queue = NULL;
    devmem_status status = lock_handle(handle, &queue);
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_lock(&dm_work_lock);
    dm_handle_revoke(&queue->slot);
    dm_unlock(&dm_work_lock);
    dm_queue_unlock(queue, DEVMEM_OK);
    const bool has_threads = dm_registry_phase != DM_FORKED;
    const pthread_t callback_thread = queue->callback_thread;
    if (has_threads) {
        dm_job_list_close(&queue->jobs);
        pthread_join(queue->thread, NULL);
        dm_job_list_close(queue->for_callbacks);
    }
    if (queue->stream_was_shared && dm_registry_is_running()) {
        status = dm_stream_wait(queue->device, queue->stream);
    }
    if (queue->failure) {
        queue->failure->reported = true;
        status = dm_failure_report(queue->failure);
    }
    dm_log(DEVMEM_LOG_INFO, "destroyed queue %p", (const void *)handle);
    free_queue(queue);
    /* The last callbacks may make calls, so this one must not keep a pause waiting meanwhile. */
    dm_call_stop_counting();
    if (has_threads && dm_this_call.is_in_callback) {
        pthread_detach(callback_thread);
    } else if (has_threads) {
        pthread_join(callback_thread, NULL);
    }
    return status;
}

devmem_status devmem_queue_destroy(devmem_queue *queue)
{
    if (!queue) {
        return DEVMEM_OK;
    }
    dm_queue_wait_quietly(__func__, queue); /* the callbacks may still use the handle */
    dm_call_begin(__func__);
    return dm_call_end(destroy(queue));
}

static devmem_status share_stream(struct dm_queue *queue, void **out)
{
    if (!dm_device_has_cuda_streams(queue->device)) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                       "device %d (%s) has no fast path through CUDA, and so no such stream",
                       queue->device->id, queue->device->name);
    }
    dm_lock(&dm_work_lock);
    const bool is_behind = queue->first_delayed != NULL;
    dm_unlock(&dm_work_lock);
    devmem_status status = dm_device_check_not_lost(queue->device);
    if (status == DEVMEM_OK) {
        dm_fence_wait(is_behind ? queue->last : NULL);
        status = dm_stream_follow_runtime(queue->device, queue->stream, queue->device);
    }
    if (status == DEVMEM_OK) {
        dm_lock(&dm_work_lock);
        queue->stream_was_shared = true;
        dm_unlock(&dm_work_lock);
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
    return dm_call_end(
        dm_queue_unlock(found, status == DEVMEM_OK ? share_stream(found, out) : status));
}
