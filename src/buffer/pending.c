#include "buffer/pending.h"

#include "memory/pool.h"

static struct dm_lock lock; /* guards every buffer's list and failure; taken last */
static uint64_t last_serial;

void dm_work_attach(struct dm_work *work, struct dm_buffer *buffer)
{
    if (!buffer) {
        return;
    }
    struct dm_pending *entry = &work->uses[work->use_count++];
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

/*
 * The fence of some work on the buffer from before `serial` that is not in `queue`, or NULL. What
 * joined the list after the work with that serial is not before it.
 */
static struct dm_fence *find_earlier(const struct dm_buffer *buffer, uint64_t serial,
                                     const void *queue)
{
    struct dm_fence *fence = NULL;
    dm_lock(&lock);
    for (const struct dm_pending *entry = buffer->pending;
         entry && !fence && entry->work->serial != serial;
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

/* Behind a long list it says so unseen, which costs less than looking each time. */
static bool may_follow_another_queue(const struct dm_pending *own)
{
    enum {
        LONGEST_SEARCH = 256
    };
    dm_lock(&lock);
    const struct dm_pending *entry = own->buffer->pending;
    for (int seen = 0;
         entry != own && entry->work->queue == own->work->queue && seen < LONGEST_SEARCH; seen++) {
        entry = entry->next;
    }
    dm_unlock(&lock);
    return entry != own;
}

static struct dm_failure *unreported_failure(const struct dm_buffer *buffer)
{
    dm_lock(&lock);
    struct dm_failure *failure =
        buffer->failure && !buffer->failure->reported ? dm_failure_share(buffer->failure) : NULL;
    dm_unlock(&lock);
    return failure;
}

bool dm_work_must_wait(const struct dm_work *work)
{
    bool must = false;
    for (size_t index = 0; work->is_exit && index < work->use_count && !must; index++) {
        must = may_follow_another_queue(&work->uses[index]) ||
               dm_buffer_has_failure(work->uses[index].buffer);
    }
    return must;
}

struct dm_failure *dm_work_wait_for_others(const struct dm_work *work)
{
    struct dm_failure *failure = NULL;
    for (size_t index = 0; work->is_exit && index < work->use_count; index++) {
        wait_for_earlier(work->uses[index].buffer, work->serial, work->queue);
        failure = failure ? failure : unreported_failure(work->uses[index].buffer);
    }
    return failure;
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

void dm_work_finish(struct dm_work *work)
{
    if (work->block) {
        dm_pool_free(work->device->pool, work->block);
        work->device->queued_frees--;
    }
    for (size_t index = 0; index < work->use_count; index++) {
        if (detach(&work->uses[index], work->fence.failure)) {
            dm_buffer_end(work->uses[index].buffer);
        }
    }
}

bool dm_buffer_has_pending(const struct dm_buffer *buffer)
{
    dm_lock(&lock);
    const bool has = buffer->pending != NULL;
    dm_unlock(&lock);
    return has;
}

bool dm_buffer_has_failure(const struct dm_buffer *buffer)
{
    dm_lock(&lock);
    const bool has = buffer->failure != NULL;
    dm_unlock(&lock);
    return has;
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
