/* Events: handles on fences. */
#include "devices/loss.h"
#include "transfer/queue.h"

struct event {
    struct dm_slot slot;
    struct dm_fence *fence;
};

static struct dm_handle_table table;
static const struct dm_handle_kind events = {&table, sizeof(struct event), 'e', DM_RANK_SHORT};

static devmem_status record(struct dm_queue *queue, devmem_event **out)
{
    const devmem_status status = dm_queue_cover_stream(queue);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct event *event = (struct event *)dm_handle_allocate(&events);
    if (!event) {
        return dm_fail_no_handle("events");
    }
    /* The last job may carry a failure that a wait has since dealt with, unless it lasts. */
    const bool is_over = dm_fence_is_done(queue->last) && !dm_device_is_lost(queue->device);
    dm_lock(&queue->lock);
    event->fence = is_over && !queue->failure ? NULL : dm_fence_share(queue->last);
    dm_unlock(&queue->lock);
    *out = dm_handle_publish(&event->slot);
    return DEVMEM_OK;
}

devmem_status devmem_queue_record(devmem_queue *queue, devmem_event **out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = NULL;
    struct dm_queue *found = NULL;
    const devmem_status status = dm_queue_lock(queue, &found);
    return dm_call_end(status == DEVMEM_OK ? dm_queue_unlock(found, record(found, out)) : status);
}

/* Gives a reference to the event's fence. A destroy gets the event's own. */
static devmem_status get_fence(const devmem_event *handle, bool destroy, struct dm_fence **out)
{
    struct dm_slot *slot = NULL;
    const devmem_status status = dm_handle_lock_or_fail(&events, handle, "event", &slot);
    if (status != DEVMEM_OK) {
        return status;
    }
    *out = ((struct event *)slot)->fence;
    if (destroy) {
        dm_handle_revoke(slot);
    } else {
        dm_fence_share(*out);
    }
    dm_unlock(&slot->lock);
    if (destroy) {
        dm_handle_free(&events, slot);
    }
    return DEVMEM_OK;
}

devmem_status devmem_queue_wait_event(devmem_queue *queue, devmem_event *event)
{
    dm_call_begin(__func__);
    struct dm_fence *fence = NULL;
    struct dm_queue *found = NULL;
    devmem_status status = get_fence(event, false, &fence);
    if (status == DEVMEM_OK) {
        status = dm_queue_lock(queue, &found);
    }
    if (status == DEVMEM_OK) {
        const bool matters = fence && (!dm_fence_is_done(fence) || fence->failure);
        struct dm_job *job = matters ? dm_job_make(found) : NULL;
        if (job) {
            job->awaited = dm_fence_share(fence);
            dm_job_submit(found, job);
        }
        status = dm_queue_unlock(found, matters && !job ? dm_fail_bookkeeping() : DEVMEM_OK);
    }
    dm_fence_drop(fence);
    return dm_call_end(status);
}

static devmem_status wait_for(const char *function, const devmem_event *event, double seconds)
{
    dm_call_begin(function);
    struct dm_fence *fence = NULL;
    devmem_status status = get_fence(event, false, &fence);
    if (status == DEVMEM_OK) {
        status = dm_await(fence, seconds);
    }
    if (status == DEVMEM_OK && fence) {
        status = dm_failure_report(fence->failure);
    }
    dm_fence_drop(fence);
    return dm_call_end(status);
}

devmem_status devmem_event_wait(devmem_event *event)
{
    return wait_for(__func__, event, INFINITY);
}

devmem_status devmem_event_wait_for(devmem_event *event, double seconds)
{
    return wait_for(__func__, event, seconds);
}

bool devmem_event_is_done(const devmem_event *event)
{
    dm_call_begin(__func__);
    struct dm_fence *fence = NULL;
    const devmem_status status = get_fence(event, false, &fence);
    const bool done = status == DEVMEM_OK && dm_fence_is_done(fence);
    dm_fence_drop(fence);
    dm_call_end(status);
    return done;
}

devmem_status devmem_event_destroy(devmem_event *event)
{
    dm_call_begin(__func__);
    struct dm_fence *fence = NULL;
    const devmem_status status = event ? get_fence(event, true, &fence) : DEVMEM_OK;
    dm_fence_drop(fence);
    return dm_call_end(status);
}
