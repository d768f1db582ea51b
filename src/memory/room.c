#include "memory/room.h"

#include <assert.h>

bool (*dm_pool_wait_for_a_free)(const struct dm_device *device, uint64_t *newest);

/* The request that has just failed on this thread, if a retry might help. */
static DM_THREAD_LOCAL struct failed_request {
    struct dm_pool *pool;
    size_t call_bytes; /* see dm_evictor.measure_call */
} failed;

devmem_status dm_attempt_until_full(struct dm_pool *pool, struct dm_pool_request *request,
                                    devmem_status (*attempt)(struct dm_pool *,
                                                             struct dm_pool_request *))
{
    const struct dm_error earlier = dm_error_save();
    uint64_t newest = UINT64_MAX;
    for (bool last_try = false;;) {
        dm_lock(&pool->growth);
        const devmem_status status = attempt(pool, request);
        if (status == DEVMEM_OK) {
            failed.pool = NULL;
            dm_error_restore(&earlier);
            return status;
        }
        dm_unlock(&pool->growth);
        /* Even what the device could hold may be misjudged while other calls move slabs. */
        const struct dm_evictor *evictor = pool->evictor;
        failed = (struct failed_request){evictor ? pool : NULL, 0};
        if (status != DEVMEM_ERR_DEVICE_MEMORY || !dm_pool_could_hold(pool, request->bytes)) {
            return status;
        }
        bool has_evicted = false;
        const devmem_status eviction =
            evictor ? evictor->evict(pool, dm_pool_shortage(pool, request), last_try, &has_evicted)
                    : DEVMEM_OK;
        if (eviction != DEVMEM_OK) {
            return eviction;
        }
        if (!has_evicted && last_try) {
            if (evictor && dm_this_call.is_alone) {
                failed.call_bytes = evictor->measure_call(pool->device, request->bytes);
            }
            return status;
        }
        /* Work may have finished since the attempt, so another follows even if none is pending. */
        last_try = last_try || (!has_evicted && !dm_pool_wait_for_a_free(pool->device, &newest));
    }
}

void dm_retry_begin(struct dm_retry *retry)
{
    failed.pool = NULL;
    retry->count = 0;
    dm_error_save_to(&retry->earlier);
}

/*
 * A call's own blocks can split the pool so that its next one fits nowhere. Now that it has let go
 * of them, this makes room for them all together.
 */
static bool make_room_for_call(struct failed_request request)
{
    const struct dm_error failure = dm_error_save();
    const bool has_room =
        request.call_bytes > 0 && dm_pool_make_room(request.pool, request.call_bytes) == DEVMEM_OK;
    dm_error_restore(&failure);
    return has_room;
}

bool dm_retry_for_room(struct dm_retry *retry, devmem_status status)
{
    enum {
        MOST_RETRIES = DEVMEM_EMULATE_MAX /* a call may need one for each device that it names */
    };
    assert(dm_holds_no_lock());
    if (status != DEVMEM_ERR_DEVICE_MEMORY || !failed.pool || retry->count++ == MOST_RETRIES ||
        (dm_this_call.is_alone && !make_room_for_call(failed))) {
        return false;
    }
    failed.pool = NULL;
    dm_call_be_alone();
    dm_error_restore(&retry->earlier);
    return true;
}
