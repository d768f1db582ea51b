/* The completion of asynchronous work, which buffers and events hold and queues signal. */
#ifndef DM_BASE_FENCE_H
#define DM_BASE_FENCE_H

#include "base/error.h"

#include <math.h>
#include <stdatomic.h>

/* An error that came after its call had returned. It is shared, and counted. */
struct dm_failure {
    atomic_uint references;
    atomic_bool reported; /* by a wait on its queue */
    struct dm_error error;
};

/* From this thread's last error. Never NULL. */
struct dm_failure *dm_failure_capture(void);

/* These take NULL. A copy is for another queue, which has yet to report it. */
struct dm_failure *dm_failure_copy(const struct dm_failure *failure);
struct dm_failure *dm_failure_share(struct dm_failure *failure);
void dm_failure_drop(struct dm_failure *failure);

/* Makes it this call's error. NULL is DEVMEM_OK. */
devmem_status dm_failure_report(const struct dm_failure *failure);

/* The stages that queued work passes, in order. */
enum dm_progress {
    DM_WORK_PENDING,
    DM_WORK_DONE,      /* its bytes have moved, and it has let go of its buffers */
    DM_CALLBACKS_DONE, /* the callbacks that it and all earlier work left have run too */
};

/* It must begin a block from dm_malloc(), which goes with its last reference. */
struct dm_fence {
    atomic_uint references;
    atomic_int progress;
    atomic_bool has_waiter;
    struct dm_failure *failure; /* may be read once the work is done */
};

/* A NULL fence has passed every stage. */
struct dm_fence *dm_fence_share(struct dm_fence *fence);
void dm_fence_drop(struct dm_fence *fence);
bool dm_fence_has_reached(const struct dm_fence *fence, enum dm_progress stage);
void dm_fence_signal(struct dm_fence *fence, enum dm_progress stage);

/* The time in seconds, for deadlines. */
double dm_now(void);

/* False if the deadline came first. */
bool dm_fence_wait_until(struct dm_fence *fence, enum dm_progress stage, double deadline);

static inline bool dm_fence_is_done(const struct dm_fence *fence)
{
    return dm_fence_has_reached(fence, DM_WORK_DONE);
}

static inline void dm_fence_wait(struct dm_fence *fence)
{
    dm_fence_wait_until(fence, DM_WORK_DONE, INFINITY);
}

#endif
