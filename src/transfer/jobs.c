/* A job's way through its queue. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "devices/loss.h"
#include "transfer/queue.h"

#include <sys/prctl.h>

/*
 * The thread may spin for copies of this many bytes, which take a few milliseconds at most. Behind
 * more, or behind work of unknown length, it sleeps, and the time that it takes to wake is slight.
 */
static const size_t SHORT_WAIT_BYTES = (size_t)64 << 20;

struct dm_job *dm_job_make(struct dm_queue *queue)
{
    struct dm_job *job = dm_calloc(sizeof *job);
    if (job) {
        job->work.fence.references = 1;
        job->work.queue = queue;
        job->work.predecessor = queue->last;
        job->function = dm_this_call.function;
    }
    return job;
}

static enum dm_route choose_route(const struct dm_queue *queue, const struct dm_work *work)
{
    if (work->bytes == 0) {
        return DM_ROUTE_NONE;
    }
    if (!queue->stream ||
        (work->to.device != queue->device && work->from.device != queue->device) ||
        !dm_is_native(work->to) || !dm_is_native(work->from) ||
        dm_addresses_overlap(work->to, work->bytes, work->from, work->bytes)) {
        return DM_ROUTE_PORTABLE;
    }
    return (work->to.device && work->from.device) || work->host_is_pinned ? DM_ROUTE_STREAM
                                                                          : DM_ROUTE_STAGED;
}

static devmem_status follow_runtime_at(const struct dm_queue *queue, struct dm_job *job,
                                       struct dm_address end)
{
    if (dm_runtime_is_idle(end.device)) {
        return dm_native_prepare(end);
    }
    job->follows_other_work = true;
    return dm_stream_follow_runtime(queue->device, queue->stream, end.device);
}

/*
 * At submission, since by the time that the job runs the runtime's stream may hold a kernel, which
 * the copy is meant to overlap.
 */
static devmem_status follow_runtime(struct dm_queue *queue, struct dm_job *job)
{
    const struct dm_address ends[] = {job->work.to, job->work.from};
    devmem_status status = DEVMEM_OK;
    for (int end = 0; end < 2 && status == DEVMEM_OK; end++) {
        struct dm_device *device = ends[end].device;
        if (!device || !device->fast) {
            continue;
        }
        if (job->route == DM_ROUTE_PORTABLE) {
            status = dm_runtime_settle(ends[end]);
        } else if (job->route == DM_ROUTE_STREAM || job->route == DM_ROUTE_STAGED) {
            const bool done = end == 1 && device == ends[0].device;
            status = done ? DEVMEM_OK : follow_runtime_at(queue, job, ends[end]);
        }
    }
    return status;
}

/* Its share of the backlog. It is capped, so that the sum cannot overflow. */
static size_t weight_of(const struct dm_job *job)
{
    return dm_min(job->follows_other_work ? SIZE_MAX : job->work.bytes, SHORT_WAIT_BYTES + 1);
}

/* Marks the end of the stream. `unlisted` is the job's weight if the backlog lacks it yet. */
static devmem_status mark(struct dm_queue *queue, struct dm_job *job, size_t unlisted)
{
    dm_lock(&queue->lock);
    job->wait_kind = queue->may_spin && queue->backlog + unlisted <= SHORT_WAIT_BYTES
                         ? DM_WAIT_SHORT
                         : DM_WAIT_LONG;
    size_t *spares = &queue->spare_marker_counts[job->wait_kind];
    if (*spares > 0) {
        job->marker = queue->spare_markers[job->wait_kind][--*spares];
    }
    dm_unlock(&queue->lock);
    return job->wait_kind == DM_WAIT_LONG
               ? dm_marker_record_sleeping(queue->device, &job->marker, queue->stream)
               : dm_marker_record(queue->device, &job->marker, queue->stream);
}

static devmem_status begin_on_stream(struct dm_queue *queue, const struct dm_job *job)
{
    const struct dm_work *work = &job->work;
    if (job->route == DM_ROUTE_PREFETCH) {
        return dm_stream_prefetch(queue->device, queue->stream, work->from.pointer, work->bytes,
                                  work->to.device);
    }
    return job->route == DM_ROUTE_STREAM
               ? dm_stream_copy(queue->device, queue->stream, work->to, work->from, work->bytes)
               : DEVMEM_OK;
}

static devmem_status put_on_stream(struct dm_queue *queue, struct dm_job *job, size_t unlisted)
{
    devmem_status status = begin_on_stream(queue, job);
    if (status == DEVMEM_OK) {
        status = mark(queue, job, unlisted);
    }
    job->is_on_stream = status == DEVMEM_OK;
    return status;
}

static bool suits_stream(const struct dm_queue *queue, const struct dm_job *job)
{
    return queue->stream && job->route != DM_ROUTE_STAGED && job->route != DM_ROUTE_PORTABLE;
}

/* Whether it could go onto the stream now, if all the jobs before it have. */
static bool is_ready(const struct dm_queue *queue, const struct dm_job *job)
{
    return suits_stream(queue, job) && !job->work.fence.failure &&
           (!job->awaited || (dm_fence_is_done(job->awaited) && !job->awaited->failure)) &&
           !dm_device_is_lost(queue->device) && !dm_work_must_wait(&job->work);
}

static devmem_status try_to_begin(struct dm_queue *queue, struct dm_job *job)
{
    dm_lock(&queue->lock);
    const bool is_next = !queue->first_held && !queue->failure;
    dm_unlock(&queue->lock);
    return is_next && is_ready(queue, job) ? put_on_stream(queue, job, weight_of(job)) : DEVMEM_OK;
}

static bool has_fast_path(struct dm_address address)
{
    return address.device && address.device->fast;
}

/* A failure here is the job's, for a wait to report, and not the submitting call's. */
static void hand_to_driver(struct dm_queue *queue, struct dm_job *job)
{
    const struct dm_error earlier = dm_error_save();
    struct dm_context_scope scope;
    if (queue->stream) {
        dm_context_begin(&scope, queue->device);
    }
    if (follow_runtime(queue, job) != DEVMEM_OK || try_to_begin(queue, job) != DEVMEM_OK) {
        job->work.fence.failure = dm_failure_capture();
        dm_error_restore(&earlier);
    }
    if (queue->stream) {
        dm_context_end();
    }
}

void dm_queue_wake(struct dm_queue *queue)
{
    if (atomic_exchange(&queue->asleep, false)) {
        dm_wake_all(&queue->asleep);
    }
}

void dm_job_submit(struct dm_queue *queue, struct dm_job *job)
{
    if (job->route != DM_ROUTE_PREFETCH) {
        job->route = choose_route(queue, &job->work);
    }
    job->follows_other_work = queue->stream_was_lent;
    if (queue->stream || has_fast_path(job->work.to) || has_fast_path(job->work.from)) {
        hand_to_driver(queue, job);
    }
    dm_fence_drop(queue->last);
    queue->last = dm_fence_share(&job->work.fence);
    queue->stream_was_lent = false;
    dm_background_begin(DM_BACKGROUND_JOB);
    dm_lock(&queue->lock);
    if (!job->is_on_stream && !queue->first_held) {
        queue->first_held = job;
    }
    queue->backlog += weight_of(job);
    *queue->end = job;
    queue->end = &job->next;
    dm_unlock(&queue->lock);
    dm_queue_wake(queue);
}

devmem_status dm_queue_cover_stream(struct dm_queue *queue)
{
    if (queue->stream_was_lent) {
        struct dm_job *job = dm_job_make(queue);
        if (!job) {
            return dm_fail_bookkeeping();
        }
        dm_job_submit(queue, job);
    }
    return DEVMEM_OK;
}

/* ---- The thread ---- */

static devmem_status wait_for_stream(const struct dm_queue *queue)
{
    return queue->stream ? dm_stream_wait(queue->device, queue->stream) : DEVMEM_OK;
}

/* The held job that is next for the stream, once `begun`, if there is one, has gone onto it. */
static struct dm_job *next_held(struct dm_queue *queue, const struct dm_job *begun)
{
    dm_lock(&queue->lock);
    if (begun) {
        queue->first_held = begun->next;
    }
    struct dm_job *job = queue->failure ? NULL : queue->first_held;
    dm_unlock(&queue->lock);
    return job;
}

/*
 * Puts the held jobs that are ready onto the stream. `cleared`, if there is one, is the first, and
 * has nothing left to wait for. A failure stays with its job until that has its turn.
 */
static void release_held(struct dm_queue *queue, struct dm_job *cleared)
{
    struct dm_job *job = cleared ? cleared : next_held(queue, NULL);
    if (!job || (!cleared && !is_ready(queue, job))) {
        return;
    }
    const char *function = dm_this_call.function;
    struct dm_context_scope scope;
    dm_context_begin(&scope, queue->device);
    do {
        dm_this_call.function = job->function;
        if (put_on_stream(queue, job, 0) != DEVMEM_OK) {
            job->work.fence.failure = dm_failure_capture();
            break;
        }
        job = next_held(queue, job);
    } while (job && is_ready(queue, job));
    dm_context_end();
    dm_this_call.function = function;
}

/* Makes a copy that cannot go onto the stream, and waits for it. */
static devmem_status move(struct dm_queue *queue, struct dm_job *job)
{
    devmem_status status = DEVMEM_OK;
    if (job->follows_other_work) { /* a wait for the stream would spin */
        status = mark(queue, job, 0);
        status = status == DEVMEM_OK ? dm_marker_wait(queue->device, job->marker) : status;
    }
    if (status != DEVMEM_OK || (job->route != DM_ROUTE_STAGED && job->route != DM_ROUTE_PORTABLE)) {
        return status;
    }
    if (job->route == DM_ROUTE_STAGED) {
        return dm_stage(queue, &job->work);
    }
    status = wait_for_stream(queue);
    return status == DEVMEM_OK ? dm_copy_in_chunks(&job->work) : status;
}

/* Waits for what a held job must follow. Gives the failure that stops it from running, if any. */
static struct dm_failure *wait_for_turn(struct dm_queue *queue, const struct dm_job *job)
{
    struct dm_failure *failure = job->work.fence.failure;
    dm_fence_wait(job->awaited);
    if (job->awaited && !failure) {
        failure = dm_failure_copy(job->awaited->failure);
    }
    struct dm_failure *inherited = dm_work_wait_for_others(&job->work);
    failure = failure ? failure : dm_failure_copy(inherited);
    dm_failure_drop(inherited);
    dm_lock(&queue->lock);
    if (!failure) {
        failure = dm_failure_share(queue->failure);
    }
    dm_unlock(&queue->lock);
    return !failure && dm_device_check_not_lost(queue->device) != DEVMEM_OK ? dm_failure_capture()
                                                                            : failure;
}

/* Gives the job's own failure, or that of the event that it waited for. */
static struct dm_failure *run(struct dm_queue *queue, struct dm_job *job)
{
    if (queue->stream) {
        dm_context_keep(queue->device);
        release_held(queue, NULL);
    }
    struct dm_failure *failure = job->is_on_stream ? NULL : wait_for_turn(queue, job);
    const uint64_t start = dm_trace_begin();
    if (!failure && !job->is_on_stream && suits_stream(queue, job)) {
        release_held(queue, job);
        failure = job->work.fence.failure;
    }
    if (!failure && (job->is_on_stream ? dm_marker_wait(queue->device, job->marker)
                                       : move(queue, job)) != DEVMEM_OK) {
        failure = dm_failure_capture();
    }
    if (failure) {
        wait_for_stream(queue); /* nothing may still be using the memory that the job gives up */
    } else if (start) {
        const struct dm_work *work = &job->work;
        dm_trace_copy(start,
                      &(struct dm_traced_copy){work->to, work->from, work->target, work->source,
                                               work->bytes, 0, job->is_on_stream});
    }
    return failure;
}

static void retire(struct dm_queue *queue, struct dm_job *job, struct dm_failure *failure)
{
    dm_lock(&queue->lock);
    if (!queue->failure) {
        queue->failure = dm_failure_share(failure);
    }
    job->work.fence.failure = dm_failure_share(queue->failure);
    queue->first = job->next;
    queue->end = job->next ? queue->end : &queue->first;
    queue->first_held = job->is_on_stream ? queue->first_held : job->next;
    queue->backlog -= weight_of(job);
    size_t *spares = &queue->spare_marker_counts[job->wait_kind];
    if (job->marker && *spares < DM_SPARE_MARKERS) {
        queue->spare_markers[job->wait_kind][(*spares)++] = job->marker;
        job->marker = NULL;
    }
    dm_unlock(&queue->lock);
    dm_failure_drop(failure);
    dm_marker_destroy(queue->device, job->marker);
    dm_fence_drop(job->awaited);
    dm_work_finish(&job->work);
}

static DM_THREAD_LOCAL struct dm_deferred *postponed;

void dm_queue_postpone(struct dm_deferred *work, void (*run_work)(struct dm_deferred *))
{
    dm_background_begin(DM_BACKGROUND_JOB);
    *work = (struct dm_deferred){postponed, run_work};
    postponed = work;
}

static void run_postponed(void)
{
    struct dm_deferred *next = postponed;
    postponed = NULL;
    while (next) {
        struct dm_deferred *work = next;
        next = work->next;
        work->run(work);
        dm_background_end(DM_BACKGROUND_JOB);
    }
}

/* NULL once the queue is being destroyed and is empty. */
static struct dm_job *next_job(struct dm_queue *queue)
{
    static const double moment = 1e-3;
    for (;;) {
        run_postponed();
        dm_lock(&queue->lock);
        struct dm_job *job = queue->first;
        const bool sleeps = !job && (!queue->stopping || postponed);
        queue->asleep = sleeps;
        dm_unlock(&queue->lock);
        if (!sleeps) {
            return job;
        }
        dm_sleep_while(&queue->asleep, true, postponed ? moment : INFINITY);
    }
}

void *dm_queue_run(void *queue)
{
    prctl(PR_SET_NAME, "devmem queue");
    dm_this_call.is_background = true;
    for (struct dm_job *job = NULL; (job = next_job(queue));) {
        dm_call_begin(job->function);
        retire(queue, job, run(queue, job));
        dm_call_end(DEVMEM_OK);
        dm_fence_signal(&job->work.fence);
        dm_fence_drop(&job->work.fence);
        dm_background_end(DM_BACKGROUND_JOB);
    }
    return NULL;
}
