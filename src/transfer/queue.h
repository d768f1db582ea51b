/*
 * A queue, and its two threads.
 *
 * Where the device has streams, a job that needs no staging and has nothing to wait for goes onto
 * the stream as it is submitted, and the queue's thread only sees it finish. Any other job is
 * delayed, and so are those behind it. The thread runs it, and then puts as many of them onto the
 * stream as can go. The second thread runs the callbacks that finished jobs leave.
 */
#ifndef DM_TRANSFER_QUEUE_H
#define DM_TRANSFER_QUEUE_H

#include "buffer/pending.h"
#include "transfer/copy.h"
#include "transfer/staging.h"

#include <devmem/queue.h>

#include <pthread.h>

enum dm_wait_kind {
    DM_WAIT_SHORT, /* may spin */
    DM_WAIT_LONG,  /* sleeps */
    DM_WAIT_KINDS
};

struct dm_job {
    struct dm_work work;
    const char *function; /* that submitted it */
    struct dm_copy copy;
    bool is_prefetch; /* of the unified bytes at `copy.from`, to the device of `copy.to` */
    enum dm_route route;
    struct dm_fence *awaited; /* an event's */
    bool is_on_stream;
    void *marker;                /* after it, if it is on the stream */
    enum dm_wait_kind wait_kind; /* the marker's */
    bool follows_other_work;     /* the runtime's or the program's, which may take any time */
    struct dm_deferred *callbacks;
    bool delays_exit; /* until those have run */
    struct dm_job *next;
    /* An exit that had to download at once. To the checker that is still queued work. */
    const void *made_download;
    size_t made_bytes;
    struct dm_buffer *made_for;
};

/*
 * Jobs for a thread, in order. dm_work_lock guards it. A job stays first until it is finished with.
 */
struct dm_job_list {
    struct dm_job *first, *last;
    bool is_closed; /* so the thread ends once the list is empty */
    atomic_int is_asleep;
};

enum {
    DM_SPARE_MARKERS = 32
};

struct dm_queue {
    struct dm_slot slot; /* its lock is held for a whole submission */
    struct dm_device *device;
    void *stream;  /* NULL on the portable path */
    bool may_spin; /* not where the thread shares its only core with the program */
    pthread_t thread, callback_thread;
    struct dm_job_list *for_callbacks; /* the second thread's, which may outlive the queue */
    struct dm_staging staging;         /* the first thread's own */

    /*
     * These are written under the slot's lock and dm_work_lock, so either is enough to read them.
     */
    struct dm_fence *last;
    bool stream_was_shared; /* since the last job, so it may hold the program's own work */

    /* A submission holds this from its decision to put a job onto the stream until it has. */
    struct dm_lock stream_lock;

    /* dm_work_lock guards the rest. */
    bool is_failing; /* the first job has failed, but `failure` does not say so yet */
    struct dm_job_list jobs;
    struct dm_job *first_delayed; /* it and those after it are not on the stream */
    size_t backlog;               /* the sum of the jobs' weights */
    struct dm_failure *failure;
    void *spare_markers[DM_WAIT_KINDS][DM_SPARE_MARKERS];
    size_t spare_marker_counts[DM_WAIT_KINDS];
};

extern const struct dm_handle_kind dm_queues;

/* ---- queue.c ---- */

/* Succeeds with the queue's slot locked. After a failure `*out` is NULL. */
devmem_status dm_queue_lock(const devmem_queue *handle, struct dm_queue **out);

/* It takes NULL, and gives `status`. */
devmem_status dm_queue_unlock(struct dm_queue *queue, devmem_status status);

/* ---- waits.c ---- */

/* A whole call, which waits as devmem_queue_wait() does, but leaves any failure unreported. */
void dm_queue_wait_quietly(const char *function, const devmem_queue *handle);

/* ---- jobs.c. The first three need the slot locked. ---- */

/* Makes `queue->last` cover any work that the program has put on the stream. */
devmem_status dm_queue_cover_stream(struct dm_queue *queue);

/* An empty job. */
devmem_status dm_job_make(struct dm_queue *queue, struct dm_job **out);

/*
 * Frees the job, which may be NULL, if `status` is a failure. Otherwise submits it, and gives its
 * fence, which lasts until the next submission. From here on a failure goes to whoever waits.
 */
struct dm_fence *dm_job_submit(struct dm_queue *queue, struct dm_job *job, devmem_status status);

void *dm_queue_run(void *argument);

/* ---- job_list.c. The first two need dm_work_lock. ---- */

void dm_job_list_append(struct dm_job_list *list, struct dm_job *job);
void dm_job_list_remove_first(struct dm_job_list *list);
void dm_job_list_close(struct dm_job_list *list);

/* Waits for a job, and leaves it in the list. NULL once the list is closed and empty. */
struct dm_job *dm_job_list_wait(struct dm_job_list *list);

/* ---- callbacks.c ---- */

/* Signals a finished job, and hands the callbacks that it left to the second thread. */
void dm_job_complete(struct dm_queue *queue, struct dm_job *job);

/* The second thread. It frees its list when it ends. */
void *dm_run_callbacks(void *list);

#endif
