#include "buffer/pending.h"

#include "memory/pool.h"

static struct dm_lock lock; /* guards every buffer's list and failure; taken last */
static uint64_t last_serial;

void dm_work_attach(struct dm_work *work, struct dm_buffer *buffer)
{
    struct dm_pending *entry = &work->uses[work->uses[0].buffer != NULL];
    atomic_fetch_add(&buffer->uses, DM_USE_PIN);
    *entry = (struct dm_pending){buffer, work, entry, entry};
    dm_lock(&lock);
    if (!work->serial) {
        work->serial = ++last_serial;
    }
    if (buffer->pending) {
        entry->next = buffer->pending;
        entry->previous = buffer->pending->previous;
        entry->previous->next = entry->next->previous = entry;
    } else {
        buffer->pending = entry;
    }
    buffer->awaited = true;
    dm_unlock(&lock);
}

/* The fence of some work on the buffer from before `serial` that is not in `queue`, or NULL. */
static struct dm_fence *find_earlier(const struct dm_buffer *buffer, uint64_t serial,
                                     const void *queue)
{
    struct dm_fence *fence = NULL;
    dm_lock(&lock);
    for (const struct dm_pending *entry = buffer->pending; entry && !fence;
         entry = entry->next == buffer->pending ? NULL : entry->next) {
        if (entry->work->serial < serial && entry->work->queue != queue) {
            fence = dm_fence_share(&entry->work->fence);
        }
    }
    dm_unlock(&lock);
    return fence;
}

static void wait_for_earlier(const struct dm_buffer *buffer, uint64_t serial, const void *queue)
{
    for (struct dm_fence *fence = NULL; (fence = find_earlier(buffer, serial, queue));) {
        dm_fence_wait(fence);
        dm_fence_drop(fence);
    }
}

bool dm_work_must_wait(const struct dm_work *work)
{
    struct dm_fence *fence =
        work->is_exit ? find_earlier(work->uses[0].buffer, work->serial, work->queue) : NULL;
    const bool must = fence != NULL;
    dm_fence_drop(fence);
    return must;
}

void dm_work_wait_for_others(const struct dm_work *work)
{
    if (work->is_exit) {
        wait_for_earlier(work->uses[0].buffer, work->serial, work->queue);
    }
}

/* Gives true if that was the buffer's last use. The pin goes with the entry, for a resize's sake.
 */
static bool detach(struct dm_pending *entry, struct dm_failure *failure)
{
    struct dm_buffer *buffer = entry->buffer;
    dm_lock(&lock);
    entry->previous->next = entry->next;
    entry->next->previous = entry->previous;
    if (buffer->pending == entry) {
        buffer->pending = entry->next == entry ? NULL : entry->next;
    }
    if (failure) {
        dm_failure_drop(buffer->failure);
        buffer->failure = dm_failure_share(failure);
    }
    /* Stays set, so that the next synchronous call takes this lock and finds the pin gone. */
    const bool was_last = atomic_fetch_sub(&buffer->uses, DM_USE_PIN) == DM_USE_PIN;
    dm_unlock(&lock);
    return was_last;
}

void dm_work_finish(struct dm_call *call, struct dm_work *work)
{
    if (work->block) {
        dm_pool_free(work->device->pool, work->block);
    }
    if (work->lender) {
        dm_buffer_let_go(call, work->lender, DM_USE_HOLD);
    }
    for (int index = 0; index < 2 && work->uses[index].buffer; index++) {
        if (detach(&work->uses[index], work->fence.failure)) {
            dm_buffer_end(call, work->uses[index].buffer);
        }
    }
}

void dm_buffer_drain(struct dm_buffer *buffer)
{
    dm_lock(&lock);
    const uint64_t next_serial = last_serial + 1;
    dm_unlock(&lock);
    wait_for_earlier(buffer, next_serial, NULL);
}

devmem_status dm_buffer_await_slowly(struct dm_buffer *buffer)
{
    dm_buffer_drain(buffer);
    dm_lock(&lock);
    struct dm_failure *failure = buffer->failure;
    buffer->failure = NULL;
    buffer->awaited = buffer->pending != NULL;
    dm_unlock(&lock);
    const devmem_status status =
        failure && !failure->reported ? dm_failure_report(failure) : DEVMEM_OK;
    dm_failure_drop(failure);
    return status;
}
