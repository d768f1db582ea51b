#include "base/fence.h"

#include "base/call.h"
#include "base/host_memory.h"

#include <assert.h>
#include <time.h>

/* For when the host has no memory. One with no references is free. */
static struct dm_failure spares[32];

static struct dm_failure *take_spare(void)
{
    for (size_t index = 0; index < sizeof spares / sizeof *spares; index++) {
        unsigned none = 0;
        if (atomic_compare_exchange_strong(&spares[index].references, &none, 1)) {
            return &spares[index];
        }
    }
    return NULL;
}

static bool is_spare(const struct dm_failure *failure)
{
    return (uintptr_t)failure - (uintptr_t)spares < sizeof spares;
}

struct dm_failure *dm_failure_capture(void)
{
    /* Only a copy fails after its call, and only this status says that it may be partly made. */
    static struct dm_failure last_resort = {
        .references = 1, .error = {DEVMEM_ERR_DEVICE, "the host had no memory to say why"}};
    struct dm_failure *failure = dm_calloc(sizeof *failure);
    failure = failure ? failure : take_spare();
    if (!failure) {
        last_resort.reported = false;
        return dm_failure_share(&last_resort);
    }
    failure->references = 1;
    failure->reported = false;
    failure->error = dm_error_save();
    return failure;
}

struct dm_failure *dm_failure_copy(const struct dm_failure *failure)
{
    if (!failure) {
        return NULL;
    }
    dm_error_restore(&failure->error);
    return dm_failure_capture();
}

struct dm_failure *dm_failure_share(struct dm_failure *failure)
{
    if (failure) {
        failure->references++;
    }
    return failure;
}

void dm_failure_drop(struct dm_failure *failure)
{
    if (failure && --failure->references == 0 && !is_spare(failure)) {
        dm_free(failure);
    }
}

devmem_status dm_failure_report(const struct dm_failure *failure)
{
    return failure ? dm_fail(failure->error.status, "queued work failed: %s", failure->error.text)
                   : DEVMEM_OK;
}

struct dm_fence *dm_fence_share(struct dm_fence *fence)
{
    if (fence) {
        fence->references++;
    }
    return fence;
}

void dm_fence_drop(struct dm_fence *fence)
{
    if (fence && --fence->references == 0) {
        dm_failure_drop(fence->failure);
        dm_free(fence);
    }
}

bool dm_fence_has_reached(const struct dm_fence *fence, enum dm_progress stage)
{
    return !fence || fence->progress >= (int)stage;
}

void dm_fence_signal(struct dm_fence *fence, enum dm_progress stage)
{
    assert(!dm_fence_has_reached(fence, stage));
    fence->progress = (int)stage;
    if (fence->has_waiter) {
        dm_wake_all(&fence->progress);
    }
}

double dm_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool dm_fence_wait_until(struct dm_fence *fence, enum dm_progress stage, double deadline)
{
    assert(dm_may_wait_for_work());
    /* A callback may need any lock, and may wait for a pause to end. */
    assert(stage < DM_CALLBACKS_DONE || (dm_holds_no_lock() && !dm_this_call.is_counted));
    for (int seen = 0; fence && (seen = fence->progress) < (int)stage;) {
        const double left = deadline - dm_now();
        if (left <= 0) {
            return false;
        }
        fence->has_waiter = true;
        dm_sleep_while(&fence->progress, seen, left);
    }
    return true;
}
