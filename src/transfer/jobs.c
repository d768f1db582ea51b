/* A job's way through its queue. */
#include "base/host_memory.h"
#include "buffer/trace.h"
#include "devices/emulation.h"
#include "devices/fast_path.h"
#include "devices/loss.h"
#include "transfer/queue.h"

#include <string.h>
#include <sys/prctl.h>

/*
 * The thread may spin for copies of this many bytes, which take a few milliseconds at most. Behind
 * more, or behind work of unknown length, it sleeps, and the time that it takes to wake is slight.
 */
static const size_t SHORT_WAIT_BYTES = (size_t)64 << 20;

static bool uses_stream(const struct dm_job *job)
{
    return job->route == DM_ROUTE_STREAM || job->route == DM_ROUTE_STAGED;
}

/* Whether the queue's thread must make the copy, and not merely wait for it. */
static bool needs_thread(const struct dm_job *job)
{
    return job->route != DM_ROUTE_NONE && job->route != DM_ROUTE_STREAM;
}

static devmem_status follow_runtime_at(const struct dm_queue *queue, struct dm_job *job,
                                       struct dm_address end)
{
    if (dm_runtime_is_idle(end.device)) {
        return DEVMEM_OK;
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
    const struct dm_address ends[] = {job->copy.to.address, job->copy.from.address};
    devmem_status status = DEVMEM_OK;
    for (int end = 0; end < 2 && status == DEVMEM_OK; end++) {
        struct dm_device *device = ends[end].device;
        if (!device || !device->fast || job->route == DM_ROUTE_NONE) {
            continue;
        }
        if (!uses_stream(job)) {
            status = dm_runtime_settle(ends[end]);
        } else {
            const bool done = end == 1 && device == ends[0].device;
            status = done ? DEVMEM_OK : follow_runtime_at(queue, job, ends[end]);
        }
    }
    return status;
}

/* Its share of the backlog. It is capped, so that the sum cannot overflow. */
static size_t weight_of(const struct dm_job *job)
{
    return dm_min(job->follows_other_work ? SIZE_MAX : job->copy.bytes, SHORT_WAIT_BYTES + 1);
}

/* Marks the end of the stream. `unlisted` is the job's weight if the backlog lacks it yet. */
static devmem_status mark(struct dm_queue *queue, struct dm_job *job, size_t unlisted)
{
    dm_lock(&dm_work_lock);
    job->wait_kind = queue->may_spin && queue->backlog + unlisted <= SHORT_WAIT_BYTES
                         ? DM_WAIT_SHORT
                         : DM_WAIT_LONG;
    size_t *spares = &queue->spare_marker_counts[job->wait_kind];
    if (*spares > 0) {
        job->marker = queue->spare_markers[job->wait_kind][--*spares];
    }
    dm_unlock(&dm_work_lock);
    return dm_marker_record(queue->device, &job->marker, queue->stream,
                            job->wait_kind == DM_WAIT_SHORT);
}

static devmem_status begin_on_stream(struct dm_queue *queue, const struct dm_job *job)
{
    const struct dm_copy *copy = &job->copy;
    if (job->is_prefetch) {
        return dm_stream_prefetch(queue->device, queue->stream, copy->from.address.pointer,
                                  copy->bytes, copy->to.address.device);
    }
    return job->route == DM_ROUTE_STREAM
               ? dm_stream_copy(queue->device, queue->stream, copy->to.address, copy->from.address,
                                copy->bytes)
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
    return queue->stream && !needs_thread(job);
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
    dm_lock(&queue->stream_lock);
    dm_lock(&dm_work_lock);
    const bool is_next = !queue->first_delayed && !queue->failure && !queue->is_failing;
    dm_unlock(&dm_work_lock);
    const devmem_status status =
        is_next && is_ready(queue, job) ? put_on_stream(queue, job, weight_of(job)) : DEVMEM_OK;
    dm_unlock(&queue->stream_lock);
    return status;
}

static bool has_fast_path(struct dm_address address)
{
    return address.device && address.device->fast;
}

/* A failure here is the job's, for a wait to report, and not the submitting call's. */
static void hand_to_driver(struct dm_queue *queue, struct dm_job *job)
{
    const struct dm_error earlier = dm_error_save();
    if (queue->stream) {
        dm_context_begin(queue->device);
    }
    if (follow_runtime(queue, job) != DEVMEM_OK || try_to_begin(queue, job) != DEVMEM_OK) {
        job->work.fence.failure = dm_failure_capture();
        dm_error_restore(&earlier);
    }
    if (queue->stream) {
        dm_context_end(queue->device);
    }
}

static devmem_status allocate(struct dm_queue *queue, struct dm_job **out)
{
    struct dm_job *job = *out = dm_calloc(sizeof *job);
    if (!job) {
        return dm_fail_bookkeeping();
    }
    job->work.fence.references = 1;
    job->work.queue = queue;
    job->function = dm_this_call.function;
    return DEVMEM_OK;
}

/* Pipelines and MPI order their own copies, so only the program's have bytes to race with. */
static void tell_checker(const struct dm_queue_checks *checks, const struct dm_job *job)
{
    static const char prefix[] = "devmem_queue_";
    const bool is_programs =
        dm_this_call.depth == 1 && strncmp(job->function, prefix, sizeof prefix - 1) == 0;
    struct dm_queued_copy copy = {.job = &job->work.fence,
                                  .queue = job->work.queue,
                                  .awaited = job->awaited,
                                  .follows_buffers = job->work.is_exit,
                                  .to = job->copy.to.address.pointer,
                                  .from = job->copy.from.address.pointer};
    copy.bytes = is_programs && !job->copy.shape && copy.to != copy.from ? job->copy.bytes : 0;
    if (job->made_download) {
        copy.to = job->made_download;
        copy.bytes = is_programs ? job->made_bytes : 0;
        copy.buffers[0] = job->made_for;
    }
    for (size_t index = 0; index < job->work.entry_count; index++) {
        copy.buffers[index] = job->work.entries[index].buffer;
    }
    checks->submitted(&copy);
}

struct dm_fence *dm_job_submit(struct dm_queue *queue, struct dm_job *job, devmem_status status)
{
    if (status != DEVMEM_OK || !job) {
        dm_free(job);
        return NULL;
    }
    const struct dm_queue_checks *checks = dm_emulator.queue_checks;
    if (checks) {
        tell_checker(checks, job);
    }
    job->route = job->is_prefetch
                     ? DM_ROUTE_NONE
                     : dm_choose_route(&job->copy, queue->stream ? queue->device : NULL);
    job->follows_other_work = queue->stream_was_shared;
    if (queue->stream || has_fast_path(job->copy.to.address) ||
        has_fast_path(job->copy.from.address)) {
        hand_to_driver(queue, job);
    }
    struct dm_fence *previous = queue->last;
    dm_background_begin(DM_BACKGROUND_JOB);
    dm_lock(&dm_work_lock);
    queue->last = dm_fence_share(&job->work.fence);
    queue->stream_was_shared = false;
    if (!job->is_on_stream && !queue->first_delayed) {
        queue->first_delayed = job;
    }
    queue->backlog += weight_of(job);
    dm_job_list_append(&queue->jobs, job);
    dm_unlock(&dm_work_lock);
    dm_fence_drop(previous);
    return queue->last;
}

devmem_status dm_queue_cover_stream(struct dm_queue *queue)
{
    struct dm_job *job = NULL;
    const devmem_status status = queue->stream_was_shared ? allocate(queue, &job) : DEVMEM_OK;
    dm_job_submit(queue, job, status);
    return status;
}

devmem_status dm_job_make(struct dm_queue *queue, struct dm_job **out)
{
    const devmem_status status = dm_queue_cover_stream(queue);
    return status == DEVMEM_OK ? allocate(queue, out) : status;
}

/* ---- The thread ---- */

static devmem_status wait_for_stream(const struct dm_queue *queue)
{
    return queue->stream ? dm_stream_wait(queue->device, queue->stream) : DEVMEM_OK;
}

/* The delayed job that is next for the stream, once `begun`, if there is one, has gone onto it. */
static struct dm_job *next_delayed(struct dm_queue *queue, const struct dm_job *begun)
{
    dm_lock(&dm_work_lock);
    if (begun) {
        queue->first_delayed = begun->next;
    }
    struct dm_job *job = queue->failure ? NULL : queue->first_delayed;
    dm_unlock(&dm_work_lock);
    return job;
}

/*
 * Puts the delayed jobs that are ready onto the stream. `cleared`, if there is one, is the first,
 * and has nothing left to wait for. A failure stays with its job until that has its turn.
 */
static void begin_delayed(struct dm_queue *queue, struct dm_job *cleared)
{
    struct dm_job *job = cleared ? cleared : next_delayed(queue, NULL);
    if (!job || (!cleared && !is_ready(queue, job))) {
        return;
    }
    const char *function = dm_this_call.function;
    dm_context_begin(queue->device);
    do {
        dm_this_call.function = job->function;
        if (put_on_stream(queue, job, 0) != DEVMEM_OK) {
            job->work.fence.failure = dm_failure_capture();
            break;
        }
        job = next_delayed(queue, job);
    } while (job && is_ready(queue, job));
    dm_context_end(queue->device);
    dm_this_call.function = function;
}

static devmem_status run_part(const struct dm_copy *part, void *is_first)
{
    if (!*(bool *)is_first) {
        dm_give_way(); /* the runtime's device lock is not fair, and a launch needs it */
    }
    *(bool *)is_first = false;
    return dm_copy_run(part);
}

/* In parts, so that a kernel launch waits for one part and not for the whole copy. */
static devmem_status run_without_stream(const struct dm_copy *copy)
{
    bool is_first = true;
    devmem_status status = dm_copy_run_in_steps(copy, DM_STAGING_CHUNK, run_part, &is_first);
    /* The runtime's upload may still be in flight, and the queue's stream would not wait for it. */
    if (status == DEVMEM_OK && has_fast_path(copy->to.address)) {
        status = dm_runtime_settle(copy->to.address);
    }
    return status;
}

static devmem_status stage_on_this_thread(struct dm_stream stream, const struct dm_copy *copy,
                                          void *staging)
{
    return dm_staging_prepare(staging, stream.device)
               ? dm_stage_on_this_thread(stream, copy, staging)
               : run_without_stream(copy);
}

static devmem_status stage(struct dm_queue *queue, const struct dm_copy *copy)
{
    const struct dm_stream stream = {queue->device, queue->stream};
    size_t staged = 0;
    return dm_staging_may_help(copy->bytes)
               ? dm_copy_the_faster_way(stream, copy, DM_STAGING_OR_ONE_THREAD,
                                        stage_on_this_thread, &queue->staging, &staged)
               : stage_on_this_thread(stream, copy, &queue->staging);
}

/* Makes a copy that cannot go onto the stream, and waits for it. */
static devmem_status move(struct dm_queue *queue, struct dm_job *job)
{
    devmem_status status = DEVMEM_OK;
    if (job->follows_other_work) { /* a wait for the stream would spin */
        status = mark(queue, job, 0);
        status = status == DEVMEM_OK ? dm_marker_wait(queue->device, job->marker) : status;
    }
    if (status != DEVMEM_OK || !needs_thread(job)) {
        return status;
    }
    /* The program's own work on the stream may write the bytes that this copy will read. */
    status = wait_for_stream(queue);
    if (status != DEVMEM_OK) {
        return status;
    }
    return job->route == DM_ROUTE_STAGED ? stage(queue, &job->copy)
                                         : run_without_stream(&job->copy);
}

/*
 * Waits for what a delayed job must follow. Gives the failure that stops it from running, if any.
 */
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
    dm_lock(&dm_work_lock);
    if (!failure) {
        failure = dm_failure_share(queue->failure);
    }
    dm_unlock(&dm_work_lock);
    return !failure && dm_device_check_not_lost(queue->device) != DEVMEM_OK ? dm_failure_capture()
                                                                            : failure;
}

/*
 * Nothing may still be using the memory that a failed job gives up. A stream skips the copies
 * behind a failed one only until it has been waited for, so first this stops others from being
 * added.
 */
static void drain_after_failure(struct dm_queue *queue)
{
    dm_lock(&queue->stream_lock);
    dm_lock(&dm_work_lock);
    queue->is_failing = true;
    dm_unlock(&dm_work_lock);
    dm_unlock(&queue->stream_lock);
    wait_for_stream(queue);
}

/* Gives the job's own failure, or that of the event that it waited for. */
static struct dm_failure *run(struct dm_queue *queue, struct dm_job *job)
{
    if (queue->stream) {
        dm_context_keep(queue->device);
        begin_delayed(queue, NULL);
    }
    struct dm_failure *failure = job->is_on_stream ? NULL : wait_for_turn(queue, job);
    const uint64_t start = dm_trace_begin();
    if (!failure && !job->is_on_stream && suits_stream(queue, job)) {
        begin_delayed(queue, job);
        failure = job->work.fence.failure;
    }
    if (!failure && (job->is_on_stream ? dm_marker_wait(queue->device, job->marker)
                                       : move(queue, job)) != DEVMEM_OK) {
        failure = dm_failure_capture();
    }
    if (failure) {
        drain_after_failure(queue);
    } else if (!job->is_prefetch) {
        dm_trace_copy(start, &job->copy.to, &job->copy.from, job->copy.bytes, 0,
                      !job->is_on_stream);
    }
    return failure;
}

static void retire(struct dm_queue *queue, struct dm_job *job, struct dm_failure *failure)
{
    dm_lock(&dm_work_lock);
    if (!queue->failure) {
        queue->failure = dm_failure_share(failure);
    }
    queue->is_failing = false;
    job->work.fence.failure = dm_failure_share(queue->failure);
    dm_job_list_remove_first(&queue->jobs);
    queue->first_delayed = job->is_on_stream ? queue->first_delayed : job->next;
    queue->backlog -= weight_of(job);
    size_t *spares = &queue->spare_marker_counts[job->wait_kind];
    if (job->marker && *spares < DM_SPARE_MARKERS) {
        queue->spare_markers[job->wait_kind][(*spares)++] = job->marker;
        job->marker = NULL;
    }
    dm_unlock(&dm_work_lock);
    dm_failure_drop(failure);
    dm_marker_destroy(queue->device, job->marker);
    dm_attached_drop(job->copy.attached);
    dm_work_finish(&job->work);
}

void *dm_queue_run(void *argument)
{
    struct dm_queue *queue = argument;
    prctl(PR_SET_NAME, "devmem queue");
    dm_this_call.is_background = true;
    dm_forbid_long_locks();
    for (struct dm_job *job = NULL; (job = dm_job_list_wait(&queue->jobs));) {
        dm_call_begin_uncounted(job->function);
        retire(queue, job, run(queue, job));
        /*
         * A job either comes with a callback or leaves deferred ones behind. Only a job with
         * buffers can leave any.
         */
        job->callbacks = job->callbacks ? job->callbacks : dm_call_take_deferred();
        dm_call_end(DEVMEM_OK);
        dm_job_complete(queue, job);
        dm_background_end(DM_BACKGROUND_JOB);
    }
    return NULL;
}
