/*
 * What a request does when the device is full. It evicts what nothing is using, and waits for
 * queued work that will free memory. It never waits for another call, which might be waiting for
 * it. If other calls may be what is in its way, its whole call fails, lets go of everything, and
 * is made again alone.
 */
#ifndef DM_MEMORY_ROOM_H
#define DM_MEMORY_ROOM_H

#include "base/error.h"
#include "memory/pool.h"

/*
 * Makes attempts under the pool's `growth` lock, which it keeps if one succeeds, until nothing more
 * can be freed.
 */
devmem_status dm_attempt_until_full(struct dm_pool *pool, struct dm_pool_request *request,
                                    devmem_status (*attempt)(struct dm_pool *,
                                                             struct dm_pool_request *));

/* Every public call that may take device memory makes its attempts through this. */
#define DM_WITH_ROOM(status, attempt)                                                              \
    do {                                                                                           \
        struct dm_retry retry;                                                                     \
        dm_retry_begin(&retry);                                                                    \
        while (dm_retry_for_room(&retry, (status) = (attempt))) {                                  \
        }                                                                                          \
    } while (0)

struct dm_retry {
    unsigned count;
    struct dm_error earlier; /* which a call that succeeds must leave alone */
};

void dm_retry_begin(struct dm_retry *retry);
bool dm_retry_for_room(struct dm_retry *retry, devmem_status status);

/* ---- What the upper layers hand down ---- */

/*
 * Waits for one piece of queued work that may free memory on the device, or gives false. `*newest`
 * starts as UINT64_MAX, and keeps later calls to the work that the first one found.
 */
extern bool (*dm_pool_wait_for_a_free)(const struct dm_device *device, uint64_t *newest);

struct dm_evictor {
    /*
     * Frees blocks that make up for the shortage, and tells in `*has_evicted` whether it could.
     * Only a `last_try` takes those that queued work is using, and adds to the error what is left.
     */
    devmem_status (*evict)(struct dm_pool *pool, struct dm_shortage shortage, bool last_try,
                           bool *has_evicted);
    /*
     * In a call that is alone and is short of `bytes`: all that it needs on the device, if it
     * also keeps some evictable blocks there. Otherwise 0.
     */
    size_t (*measure_call)(const struct dm_device *device, size_t bytes);
};

#endif
