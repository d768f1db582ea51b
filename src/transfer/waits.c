/*
 * Events, and waiting for them and for queues. A wait is not a counted call, and takes no lock but
 * dm_work_lock, so no other thread can make it miss its time.
 */
#include "devices/emulation.h"
#include "devices/loss.h"
#include "transfer/queue.h"

struct event {
    struct dm_slot slot;
    struct dm_fence *fence;
};

static struct dm_handle_table table;
static const struct dm_handle_kind events = {&table, sizeof(struct event), 'e', DM_RANK_SHORT};

/* Succeeds with dm_work_lock held, under which both kinds of handle are revoked. */
static devmem_status find(const struct dm_handle_kind *kind, const void *handle,
                          struct dm_slot **out)
{
    if (dm_call_is_nested()) {
        return dm_fail_nested();
    }
    dm_lock(&dm_work_lock);
    *out = dm_handle_peek(kind, handle);
    if (*out) {
        return DEVMEM_OK;
    }
    dm_unlock(&dm_work_lock);
    dm_handle_report_bad(kind, handle, kind == &events ? "event" : "queue");
    return DEVMEM_ERR_HANDLE;
}

static devmem_status check_seconds(double seconds)
{
    return seconds >= 0
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_ARGUMENT, "the time to wait is negative, or not a number");
}

/*
 * A callback could be waiting for itself, and a forked child runs none of its parent's callbacks.
 */
static bool wait_until(struct dm_fence *fence, double deadline)
{
    const bool skips_callbacks = dm_this_call.is_in_callback || dm_registry_phase == DM_FORKED;
    const bool is_done =
        dm_fence_wait_until(fence, skips_callbacks ? DM_WORK_DONE : DM_CALLBACKS_DONE, deadline);
    dm_emulator_note_wait(is_done ? fence : NULL);
    return is_done;
}

#define fail_pending() dm_fail(DEVMEM_ERR_PENDING, "the work has not finished; wait again")

/* ---- Queues ---- */

/* Submits a job behind the program's own work on the stream, unless that would mean waiting. */
static devmem_status try_to_cover_stream(struct dm_queue *queue, const devmem_queue *handle,
                                         bool *has_tried)
{
    devmem_status status = DEVMEM_OK;
    *has_tried = dm_call_try_counting() && dm_try_lock(&queue->slot.lock);
    if (*has_tried) {
        if (dm_handle_names(&queue->slot, handle) && dm_registry_is_running()) {
            status = dm_queue_cover_stream(queue);
        }
        dm_queue_unlock(queue, status);
    }
    dm_call_stop_counting();
    return status;
}

/* The work that a queue has been given so far. */
struct submitted {
    struct dm_fence *fence; /* a reference */
    const struct dm_device *device;
    bool has_finished;
};

static devmem_status wait_for_queue(const devmem_queue *handle, double seconds,
                                    struct submitted *out)
{
    static const double NAP = 1e-4;
    const double deadline = dm_now() + seconds;
    for (bool is_covered = false;;) {
        struct dm_queue *queue = NULL;
        devmem_status status = dm_registry_check_usable();
        if (status == DEVMEM_OK) {
            status = find(&dm_queues, handle, (struct dm_slot **)&queue);
        }
        if (status != DEVMEM_OK) {
            return status;
        }
        is_covered = is_covered || !queue->stream_was_shared;
        *out = (struct submitted){is_covered ? dm_fence_share(queue->last) : NULL, queue->device,
                                  false};
        dm_unlock(&dm_work_lock);
        if (is_covered) {
            out->has_finished = wait_until(out->fence, deadline);
            return DEVMEM_OK;
        }
        status = try_to_cover_stream(queue, handle, &is_covered);
        if (status != DEVMEM_OK || (!is_covered && dm_now() >= deadline)) {
            return status;
        }
        if (!is_covered) {
            static atomic_int never_changes;
            dm_sleep_while(&never_changes, 0, NAP);
        }
    }
}

/* Reports the fence's failure unless another wait has, and lets the queue work again. */
static devmem_status take_failure(const devmem_queue *handle, const struct dm_fence *fence)
{
    if (!fence || !fence->failure) {
        return DEVMEM_OK;
    }
    dm_lock(&dm_work_lock);
    struct dm_queue *queue = (struct dm_queue *)dm_handle_peek(&dm_queues, handle);
    const bool is_taken = queue && queue->failure == fence->failure;
    if (is_taken) {
        fence->failure->reported = true;
        dm_failure_drop(queue->failure); /* the fence has a reference too */
        queue->failure = NULL;
    }
    dm_unlock(&dm_work_lock);
    return dm_failure_report(is_taken || !queue ? fence->failure : NULL);
}

static devmem_status queue_wait(const char *function, const devmem_queue *handle, double seconds)
{
    dm_call_begin_uncounted(function);
    struct submitted work = {0};
    devmem_status status = wait_for_queue(handle, seconds >= 0 ? seconds : 0, &work);
    if (status == DEVMEM_OK) {
        status = check_seconds(seconds);
    }
    if (status == DEVMEM_OK) {
        status = work.has_finished ? take_failure(handle, work.fence) : fail_pending();
    }
    if (status == DEVMEM_OK) {
        status = dm_device_check_not_lost(work.device);
    }
    dm_fence_drop(work.fence);
    return dm_call_end(status);
}

devmem_status devmem_queue_wait(devmem_queue *queue)
{
    return queue_wait(__func__, queue, INFINITY);
}

devmem_status devmem_queue_wait_for(devmem_queue *queue, double seconds)
{
    return queue_wait(__func__, queue, seconds);
}

void dm_queue_wait_quietly(const char *function, const devmem_queue *handle)
{
    dm_call_begin_uncounted(function);
    const struct dm_error earlier = dm_error_save();
    struct submitted work = {0};
    wait_for_queue(handle, INFINITY, &work);
    dm_fence_drop(work.fence);
    dm_error_restore(&earlier);
    dm_call_end(DEVMEM_OK);
}

bool devmem_queue_is_done(const devmem_queue *queue)
{
    dm_call_begin_uncounted(__func__);
    struct submitted work = {0};
    const devmem_status status = wait_for_queue(queue, 0, &work);
    dm_fence_drop(work.fence);
    dm_call_end(status);
    return work.has_finished;
}

/* ---- Events ---- */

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
    const bool is_over = dm_fence_is_done(queue->last) && !dm_device_is_lost(queue->device) &&
                         (!queue->last || queue->last->failure);
    dm_lock(&dm_work_lock);
    event->fence = is_over && !queue->failure ? NULL : dm_fence_share(queue->last);
    dm_unlock(&dm_work_lock);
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
    return dm_call_end(dm_queue_unlock(found, status == DEVMEM_OK ? record(found, out) : status));
}

/* Gives a reference to the event's fence. A destroy gets the event's own. */
static devmem_status get_fence(const devmem_event *handle, bool destroy, struct dm_fence **out)
{
    struct dm_slot *slot = NULL;
    const devmem_status status = find(&events, handle, &slot);
    if (status != DEVMEM_OK) {
        return status;
    }
    *out = ((struct event *)slot)->fence;
    if (destroy) {
        dm_handle_revoke(slot);
    } else {
        dm_fence_share(*out);
    }
    dm_unlock(&dm_work_lock);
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
    struct dm_job *job = NULL;
    devmem_status status = get_fence(event, false, &fence);
    if (status == DEVMEM_OK) {
        status = dm_queue_lock(queue, &found);
    }
    /* The checker must hear of the order even if the work happens to have finished. */
    if (status == DEVMEM_OK && fence &&
        (!dm_fence_has_reached(fence, DM_CALLBACKS_DONE) || fence->failure ||
         dm_emulator.queue_checks)) {
        status = dm_job_make(found, &job);
    }
    if (job) {
        job->awaited = dm_fence_share(fence);
        dm_job_submit(found, job, status);
    }
    dm_fence_drop(fence);
    return dm_call_end(dm_queue_unlock(found, status));
}

static devmem_status event_wait(const char *function, const devmem_event *event, double seconds)
{
    dm_call_begin_uncounted(function);
    struct dm_fence *fence = NULL;
    devmem_status status = get_fence(event, false, &fence);
    if (status == DEVMEM_OK) {
        status = check_seconds(seconds);
    }
    if (status == DEVMEM_OK && fence) {
        status = wait_until(fence, dm_now() + seconds) ? dm_failure_report(fence->failure)
                                                       : fail_pending();
    }
    dm_fence_drop(fence);
    return dm_call_end(status);
}

devmem_status devmem_event_wait(devmem_event *event)
{
    return event_wait(__func__, event, INFINITY);
}

devmem_status devmem_event_wait_for(devmem_event *event, double seconds)
{
    return event_wait(__func__, event, seconds);
}

bool devmem_event_is_done(const devmem_event *event)
{
    dm_call_begin_uncounted(__func__);
    struct dm_fence *fence = NULL;
    const devmem_status status = get_fence(event, false, &fence);
    const bool done = status == DEVMEM_OK && wait_until(fence, 0);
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
