/* Telling the program that a queue has reached a point: by a call, or by an OpenMP event. */
#include "base/host_memory.h"
#include "devices/emulation.h"
#include "devices/task_events.h"
#include "transfer/queue.h"

struct notification {
    struct dm_deferred deferred;
    devmem_queue_fn function; /* NULL for an event, which is then the context */
    void *context;
    uintptr_t event_handle;
    struct dm_fence *fence; /* its own job's, which lasts until the callbacks have run */
};

static void notify(struct dm_deferred *deferred)
{
    const struct notification notification = *DM_CONTAINER(deferred, struct notification, deferred);
    dm_free(deferred);
    dm_emulator_note_wait(notification.fence);
    if (notification.function) {
        notification.function(notification.context, dm_failure_report(notification.fence->failure));
    } else {
        dm_task_event_fulfill(notification.context, notification.event_handle);
    }
}

static devmem_status submit(const devmem_queue *handle, devmem_queue_fn function, void *context,
                            uintptr_t event_handle)
{
    struct dm_queue *queue = NULL;
    struct dm_job *job = NULL;
    struct notification *notification = NULL;
    devmem_status status = dm_queue_lock(handle, &queue);
    if (status == DEVMEM_OK) {
        status = dm_job_make(queue, &job);
    }
    if (status == DEVMEM_OK) {
        notification = dm_malloc(sizeof *notification);
        status = notification ? DEVMEM_OK : dm_fail_bookkeeping();
    }
    if (status == DEVMEM_OK) {
        *notification = (struct notification){
            {NULL, notify}, function, context, event_handle, &job->work.fence};
        job->callbacks = &notification->deferred;
    }
    dm_job_submit(queue, job, status);
    return dm_queue_unlock(queue, status);
}

devmem_status devmem_queue_call(devmem_queue *queue, devmem_queue_fn function, void *context)
{
    dm_call_begin(__func__);
    return dm_call_end(function ? submit(queue, function, context, 0) : dm_fail_null("function"));
}

devmem_status devmem_queue_fulfill(devmem_queue *queue, uintptr_t event)
{
    dm_call_begin(__func__);
    if (!event) {
        return dm_call_end(dm_fail(DEVMEM_ERR_ARGUMENT,
                                   "the event is 0; give the variable of a task's `detach` "
                                   "clause, from inside that task"));
    }
    struct dm_task_event *pending = dm_task_event_make();
    const devmem_status status =
        dm_call_end(pending ? submit(queue, NULL, pending, event) : dm_fail_bookkeeping());
    if (status != DEVMEM_OK) {
        dm_task_event_fulfill(pending, event);
    }
    if (pending) {
        dm_task_event_watch(pending);
    }
    return status;
}
