#include "base/fence.h"

#include "base/host_memory.h"
#include "base/lock.h"

#include <time.h>

enum {
    PENDING,
    AWAITED,
    DONE
};

struct dm_failure *dm_failure_capture(void)
{
    static struct dm_failure without_memory = {
        .references = 1, .error = {DEVMEM_ERR_HOST_MEMORY, "the host had no memory to say why"}};
    struct dm_failure *failure = dm_calloc(sizeof *failure);
    if (!failure) {
        without_memory.reported = false;
        return dm_failure_share(&without_memory);
    }
    failure->references = 1;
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
    if (failure && --failure->references == 0) {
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

bool dm_fence_is_done(const struct dm_fence *fence)
{
    return !fence || fence->state == DONE;
}

void dm_fence_signal(struct dm_fence *fence)
{
    if (atomic_exchange(&fence->state, DONE) == AWAITED) {
        dm_wake_all(&fence->state);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool dm_fence_wait_for(struct dm_fence *fence, double seconds)
{
    const double deadline = dm_fence_is_done(fence) ? 0 : now() + seconds;
    while (!dm_fence_is_done(fence)) {
        const double left = deadline - now();
        if (left <= 0) {
            return false;
        }
        int pending = PENDING;
        atomic_compare_exchange_strong(&fence->state, &pending, AWAITED);
        dm_sleep_while(&fence->state, AWAITED, left);
    }
    return true;
}
