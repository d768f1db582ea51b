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

/* It must begin a block from dm_malloc(), which goes with its last reference. */
struct dm_fence {
    atomic_uint references;
    atomic_int state;
    struct dm_failure *failure; /* may be read once it is done */
};

/* A NULL fence is one that is done. */
struct dm_fence *dm_fence_share(struct dm_fence *fence);
void dm_fence_drop(struct dm_fence *fence);
bool dm_fence_is_done(const struct dm_fence *fence);
void dm_fence_signal(struct dm_fence *fence);

/* False if the time ran out. */
bool dm_fence_wait_for(struct dm_fence *fence, double seconds);

static inline void dm_fence_wait(struct dm_fence *fence)
{
    dm_fence_wait_for(fence, INFINITY);
}

#endif
