/*
 * The callbacks of queued work. They run on a thread of their own, after their job has been
 * signalled as done, so whatever they do or wait for, the queue goes on.
 */
#include "base/host_memory.h"
#include "transfer/queue.h"

#include <sys/prctl.h>

static void finish(struct dm_job *job)
{
    dm_fence_drop(job->awaited);
    dm_fence_signal(&job->work.fence, DM_CALLBACKS_DONE);
    dm_fence_drop(&job->work.fence);
}

/* A job with no callbacks must still follow those of earlier jobs, and of its event. */
void dm_job_complete(struct dm_queue *queue, struct dm_job *job)
{
    dm_lock(&dm_work_lock);
    const bool is_handed_over = job->callbacks || queue->for_callbacks->first ||
                                !dm_fence_has_reached(job->awaited, DM_CALLBACKS_DONE);
    if (is_handed_over) {
        job->delays_exit = dm_background_begin(DM_BACKGROUND_CALLBACKS);
        dm_fence_signal(&job->work.fence, DM_WORK_DONE);
        dm_job_list_append(queue->for_callbacks, job);
    }
    dm_unlock(&dm_work_lock);
    if (!is_handed_over) {
        finish(job);
    }
}

void *dm_run_callbacks(void *list)
{
    prctl(PR_SET_NAME, "devmem callback");
    const pid_t process = getpid();
    for (struct dm_job *job = NULL; (job = dm_job_list_wait(list));) {
        dm_fence_wait_until(job->awaited, DM_CALLBACKS_DONE, INFINITY);
        dm_run_deferred(job->callbacks);
        if (getpid() != process) { /* a callback has forked, and the rest are the parent's */
            return NULL;
        }
        dm_lock(&dm_work_lock);
        dm_job_list_remove_first(list);
        dm_unlock(&dm_work_lock);
        if (job->delays_exit) {
            dm_background_end(DM_BACKGROUND_CALLBACKS);
        }
        finish(job);
    }
    dm_free(list);
    return NULL;
}
