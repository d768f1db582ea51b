#include "buffer/pending.h"

#include "base/host_memory.h"
#include "devices/emulation.h"
#include "memory/room.h"

struct dm_lock dm_work_lock;

static uint64_t last_serial;
static TAILQ_HEAD(, dm_work) all_work = TAILQ_HEAD_INITIALIZER(all_work); /* oldest first */
static struct dm_intervals busy_buffers;

void dm_work_add_buffer(struct dm_work *work, struct dm_buffer *buffer)
{
    if (!buffer) {
        return;
    }
    dm_buffer_add_use(buffer, DM_USE_WORK);
    buffer->queued_exits += work->is_exit;
    dm_lock(&dm_work_lock);
    struct dm_pending *entry = &work->entries[work->entry_count++];
    *entry = (struct dm_pending){buffer, work, entry, entry};
    if (!work->serial) {
        work->serial = ++last_serial;
        TAILQ_INSERT_TAIL(&all_work, work, link);
    }
    if (buffer->pending) {
        entry->next = buffer->pending;
        entry->previous = buffer->pending->previous;
        entry->previous->next = entry->next->previous = entry;
    } else {
        buffer->pending = entry;
        buffer->busy.start = (uintptr_t)buffer->host;
        buffer->busy.end = buffer->host ? buffer->busy.start + buffer->size : 0;
        if (buffer->busy.start < buffer->busy.end) {
            dm_intervals_add(&busy_buffers, &buffer->busy);
        }
    }
    buffer->may_have_work = true;
    dm_unlock(&dm_work_lock);
}

/*
 * The fence of some work on the buffer from before `serial` that is not in `queue`, or NULL. What
 * joined the list after the work with that serial is not before it.
 */
static struct dm_fence *find_earlier(const struct dm_buffer *buffer, uint64_t serial,
                                     const void *queue)
{
    struct dm_fence *fence = NULL;
    dm_lock(&dm_work_lock);
    for (const struct dm_pending *entry = buffer->pending;
         entry && !fence && entry->work->serial != serial;
         entry = entry->next == buffer->pending ? NULL : entry->next) {
        if (entry->work->serial < serial && entry->work->queue != queue) {
            fence = dm_fence_share(&entry->work->fence);
        }
    }
    dm_unlock(&dm_work_lock);
    return fence;
}

static void wait_for_earlier(const struct dm_buffer *buffer, uint64_t serial, const void *queue)
{
    for (struct dm_fence *fence = NULL; (fence = find_earlier(buffer, serial, queue));) {
        dm_fence_wait(fence);
        dm_fence_drop(fence);
    }
}

/* If the list ahead of the entry is long, this says true without searching all of it. */
static bool may_follow_another_queue(const struct dm_pending *own)
{
    enum {
        LONGEST_SEARCH = 256
    };
    dm_lock(&dm_work_lock);
    const struct dm_pending *entry = own->buffer->pending;
    for (int seen = 0;
         entry != own && entry->work->queue == own->work->queue && seen < LONGEST_SEARCH; seen++) {
        entry = entry->next;
    }
    dm_unlock(&dm_work_lock);
    return entry != own;
}

static struct dm_failure *unreported_failure(const struct dm_buffer *buffer)
{
    dm_lock(&dm_work_lock);
    struct dm_failure *failure =
        buffer->failure && !buffer->failure->reported ? dm_failure_share(buffer->failure) : NULL;
    dm_unlock(&dm_work_lock);
    return failure;
}

bool dm_work_must_wait(const struct dm_work *work)
{
    bool must = false;
    for (size_t index = 0; work->is_exit && index < work->entry_count && !must; index++) {
        must = may_follow_another_queue(&work->entries[index]) ||
               dm_buffer_has_failure(work->entries[index].buffer);
    }
    return must;
}

struct dm_failure *dm_work_wait_for_others(const struct dm_work *work)
{
    struct dm_failure *failure = NULL;
    for (size_t index = 0; work->is_exit && index < work->entry_count; index++) {
        wait_for_earlier(work->entries[index].buffer, work->serial, work->queue);
        failure = failure ? failure : unreported_failure(work->entries[index].buffer);
    }
    return failure;
}

/* Gives true if that was the buffer's last use. */
static bool remove_entry(struct dm_pending *entry, struct dm_failure *failure)
{
    struct dm_buffer *buffer = entry->buffer;
    dm_lock(&dm_work_lock);
    entry->work->is_finishing = true;
    buffer->queued_exits -= entry->work->is_exit;
    entry->previous->next = entry->next;
    entry->next->previous = entry->previous;
    if (buffer->pending == entry) {
        buffer->pending = entry->next == entry ? NULL : entry->next;
    }
    if (!buffer->pending && buffer->busy.start < buffer->busy.end) {
        dm_intervals_remove(&busy_buffers, &buffer->busy);
    }
    if (failure) {
        dm_failure_drop(buffer->failure);
        buffer->failure = dm_failure_share(failure);
    }
    /* Under the lock, so that a call which finds the list empty also finds the use gone. */
    const bool was_last = dm_buffer_remove_use(buffer, DM_USE_WORK);
    dm_unlock(&dm_work_lock);
    return was_last;
}

void dm_work_finish(struct dm_work *work)
{
    if (work->block) {
        dm_pool_free(dm_pool_of(work->device), work->block);
    }
    for (size_t index = 0; index < work->entry_count; index++) {
        if (remove_entry(&work->entries[index], work->fence.failure)) {
            dm_buffer_end(work->entries[index].buffer);
        }
    }
    if (work->serial) {
        dm_lock(&dm_work_lock);
        TAILQ_REMOVE(&all_work, work, link);
        dm_unlock(&dm_work_lock);
    }
}

/* It does if it is an exit there, or keeps a buffer alive that the program has let go of. */
static bool may_free_memory(const struct dm_work *work, const struct dm_device *device)
{
    bool may = work->is_finishing || (work->is_exit && work->device == device);
    for (size_t index = 0; index < work->entry_count && !may; index++) {
        const struct dm_buffer *buffer = work->entries[index].buffer;
        may = !buffer->slot.valid_as && buffer->uses_of[DM_USE_HOLD] == 0 &&
              ((buffer->devices >> device->id % 64 & 1) || buffer->memory.unified_with == device);
    }
    return may;
}

static bool wait_for_a_free(const struct dm_device *device, uint64_t *newest)
{
    dm_lock(&dm_work_lock);
    *newest = dm_min(*newest, last_serial);
    struct dm_work *work = TAILQ_FIRST(&all_work);
    while (work && work->serial <= *newest && !may_free_memory(work, device)) {
        work = TAILQ_NEXT(work, link);
    }
    struct dm_fence *fence = work && work->serial <= *newest ? dm_fence_share(&work->fence) : NULL;
    dm_unlock(&dm_work_lock);
    const bool has_waited = fence != NULL;
    dm_fence_wait(fence);
    dm_fence_drop(fence);
    return has_waited;
}

__attribute__((constructor)) static void prepare_pending(void)
{
    dm_calls_hold_across_fork(&dm_work_lock);
    dm_pool_wait_for_a_free = wait_for_a_free;
}

bool dm_buffer_has_failure(const struct dm_buffer *buffer)
{
    dm_lock(&dm_work_lock);
    const bool has = buffer->failure != NULL;
    dm_unlock(&dm_work_lock);
    return has;
}

void dm_buffer_drain(struct dm_buffer *buffer)
{
    dm_lock(&dm_work_lock);
    const uint64_t next_serial = last_serial + 1;
    dm_unlock(&dm_work_lock);
    wait_for_earlier(buffer, next_serial, NULL);
    dm_emulator_note_wait(buffer);
}

static bool has_work_up_to(const struct dm_interval *busy, const void *serial)
{
    return DM_CONTAINER(busy, struct dm_buffer, busy)->pending->work->serial <=
           *(const uint64_t *)serial;
}

/* It has a plain use added. */
static struct dm_buffer *find_buffer_with_work(uintptr_t start, size_t bytes, uint64_t *newest)
{
    dm_lock(&dm_work_lock);
    *newest = dm_min(*newest, last_serial);
    const struct dm_interval *busy =
        dm_intervals_find(&busy_buffers, start, start + bytes, has_work_up_to, newest);
    struct dm_buffer *buffer = busy ? DM_CONTAINER(busy, struct dm_buffer, busy) : NULL;
    if (buffer) {
        dm_buffer_add_use(buffer, DM_USE_PLAIN);
    }
    dm_unlock(&dm_work_lock);
    return buffer;
}

void dm_drain_host_range(const void *host, size_t bytes)
{
    uint64_t newest = UINT64_MAX;
    for (struct dm_buffer *buffer = NULL;
         (buffer = find_buffer_with_work((uintptr_t)host, bytes, &newest));) {
        dm_buffer_drain(buffer);
        dm_buffer_let_go(buffer, DM_USE_PLAIN);
    }
}

devmem_status dm_buffer_await(struct dm_buffer *buffer)
{
    if (!buffer || !buffer->may_have_work) {
        return DEVMEM_OK;
    }
    dm_buffer_drain(buffer);
    dm_lock(&dm_work_lock);
    struct dm_failure *failure = buffer->failure;
    buffer->failure = NULL;
    buffer->may_have_work = buffer->pending != NULL;
    dm_unlock(&dm_work_lock);
    const devmem_status status =
        failure && !failure->reported ? dm_failure_report(failure) : DEVMEM_OK;
    dm_failure_drop(failure);
    return status;
}
