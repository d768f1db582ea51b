/*
 * A queue, and its thread.
 *
 * On the fast path, a job that needs no staging and has nothing to wait for goes onto the stream as
 * it is submitted, and the thread only sees it finish. Any other job is held, and so are those
 * behind it. The thread runs it, and then puts as many of them onto the stream as can go.
 */
#ifndef DM_TRANSFER_QUEUE_H
#define DM_TRANSFER_QUEUE_H

#include "buffer/pending.h"
#include "transfer/staging.h"

#include <devmem/queue.h>

#include <pthread.h>

enum dm_route {
    DM_ROUTE_NONE,     /* nothing to move */
    DM_ROUTE_STREAM,   /* one copy on the stream */
    DM_ROUTE_STAGED,   /* pageable memory, through pinned chunks */
    DM_ROUTE_PORTABLE, /* the OpenMP runtime, in chunks */
    DM_ROUTE_PREFETCH, /* of unified memory, to `work.to.device` */
};

enum dm_wait_kind {
    DM_WAIT_SHORT, /* may spin */
    DM_WAIT_LONG,  /* sleeps */
    DM_WAIT_KINDS
};

struct dm_job {
    struct dm_work work;
    const char *function; /* that submitted it */
    enum dm_route route;
    struct dm_fence *awaited; /* an event's */
    bool is_on_stream;
    void *marker;                /* after it, if it is on the stream */
    enum dm_wait_kind wait_kind; /* the marker's */
    bool follows_other_work;     /* the runtime's or the user's, which may take any time */
    struct dm_job *next;
};

enum {
    DM_SPARE_MARKERS = 32
};

struct dm_queue {
    struct dm_slot slot; /* its lock is held for a whole submission */
    struct dm_device *device;
    void *stream; /* NULL on the portable path */
    pthread_t thread;
    bool may_spin; /* not where the thread shares its only core with the program */
    struct dm_fence *last;
    bool stream_was_lent; /* since the last job, so it may hold the user's work */

    struct dm_lock lock;         /* guards what the thread shares */
    struct dm_job *first, **end; /* the jobs that have not finished */
    struct dm_job *first_held;   /* it and those after it are not on the stream */
    size_t backlog;              /* the sum of the jobs' weights */
    struct dm_failure *failure;
    bool stopping;
    atomic_int asleep;
    void *spare_markers[DM_WAIT_KINDS][DM_SPARE_MARKERS];
    size_t spare_marker_counts[DM_WAIT_KINDS];

    struct dm_staging staging; /* the thread's own */
};

/* Succeeds with the queue's slot locked. */
devmem_status dm_queue_lock(const devmem_queue *handle, struct dm_queue **out);

/* Gives `status`. */
static inline devmem_status dm_queue_unlock(struct dm_queue *queue, devmem_status status)
{
    dm_unlock(&queue->slot.lock);
    return status;
}

/* The rest need the slot locked. */

/* Makes `queue->last` cover any work that the user has put on the stream. */
devmem_status dm_queue_cover_stream(struct dm_queue *queue);

/* An empty job, to be submitted or else freed. NULL if the host is out of memory. */
struct dm_job *dm_job_make(struct dm_queue *queue);

/* From here on, a failure is reported to whoever waits. */
void dm_job_submit(struct dm_queue *queue, struct dm_job *job);

/* A public call that submits one job. End it whether or not it began well. */
struct dm_submission {
    struct dm_queue *queue;
    struct dm_job *job;
};
devmem_status dm_submission_begin(const char *function, devmem_queue *handle,
                                  struct dm_submission *out);
devmem_status dm_submission_end(struct dm_submission *submission, devmem_status status);

/* Waits for the fence for at most `seconds`, which is checked. No lock may be held. */
devmem_status dm_await(struct dm_fence *fence, double seconds);

/*
 * For a queue's thread, which must not wait for a lock whose holder may be waiting for the queue:
 * runs `work` after the next job, or in a moment. It may postpone itself again.
 */
void dm_queue_postpone(struct dm_deferred *work, void (*run_work)(struct dm_deferred *));

void *dm_queue_run(void *queue);
void dm_queue_wake(struct dm_queue *queue);

/* Copies between the device and pageable memory, and waits. */
devmem_status dm_stage(struct dm_queue *queue, const struct dm_work *work);

/* Copies through the OpenMP runtime, and waits. */
devmem_status dm_copy_in_chunks(const struct dm_work *work);

#endif
