/* Telling the program that a queue has reached a point: by a call, or by an OpenMP event. */
#include "base/host_memory.h"
#include "devices/emulation.h"
#include "devices/runtime.h"
#include "transfer/queue.h"

struct notification {
    struct dm_deferred deferred;
    devmem_queue_fn function;
    void *context;
    struct dm_fence *fence; /* its own job's, which lasts until the callbacks have run */
};

static void notify(struct dm_deferred *deferred)
{
    const struct notification notification = *DM_CONTAINER(deferred, struct notification, deferred);
    dm_free(deferred);
    dm_emulator_note_wait(notification.fence);
    notification.function(notification.context, dm_failure_report(notification.fence->failure));
}

static devmem_status submit(const devmem_queue *handle, devmem_queue_fn function, void *context)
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
        *notification = (struct notification){{NULL, notify}, function, context, &job->work.fence};
        job->callbacks = &notification->deferred;
    }
    dm_job_submit(queue, job, status);
    return dm_queue_unlock(queue, status);
}

devmem_status devmem_queue_call(devmem_queue *queue, devmem_queue_fn function, void *context)
{
    dm_call_begin(__func__);
    return dm_call_end(function ? submit(queue, function, context) : dm_fail_null("function"));
}

static void fulfill(void *event, devmem_status status)
{
    (void)status; /* a wait on the queue reports it */
    dm_runtime_fulfill_event((uintptr_t)event);
}

devmem_status devmem_queue_fulfill(devmem_queue *queue, uintptr_t event)
{
    dm_call_begin(__func__);
    if (!event) {
        return dm_call_end(dm_fail(DEVMEM_ERR_ARGUMENT,
                                   "the event is 0; give the variable of a task's `detach` "
                                   "clause, from inside that task"));
    }
    const devmem_status status = dm_call_end(submit(queue, fulfill, (void *)event));
    if (status != DEVMEM_OK) {
        dm_runtime_fulfill_event(event);
    }
    return status;
}
