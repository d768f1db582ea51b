/* Queued work, as the buffers that it uses see it. */
#ifndef DM_BUFFER_PENDING_H
#define DM_BUFFER_PENDING_H

#include "base/fence.h"
#include "buffer/buffer.h"

#include <sys/queue.h>

/*
 * Guards every list of queued work, here and in the queues. Waits take no other lock, and a fork
 * holds this one, so they need not be counted calls.
 */
extern struct dm_lock dm_work_lock;

/* A piece of work's entry in one buffer's list, which is circular and oldest first. */
struct dm_pending {
    struct dm_buffer *buffer;
    struct dm_work *work;
    struct dm_pending *previous, *next;
};

struct dm_work {
    struct dm_fence fence;
    const void *queue;
    uint64_t serial; /* work waits only for work with a lower one, so no waits form a circle */
    TAILQ_ENTRY(dm_work) link;
    bool is_finishing;

    /* An exit runs after all that came before on its buffer, and then frees the block. */
    bool is_exit;
    struct dm_block *block;
    struct dm_device *device;

    struct dm_pending entries[4]; /* two buffers, and those whose storage they are mapped onto */
    size_t entry_count;
};

/* Gives the work a use of the buffer, of which the caller has one too. NULL is fine. */
void dm_work_add_buffer(struct dm_work *work, struct dm_buffer *buffer);

/*
 * Whether an exit may have other queues' work to wait for; and the wait, which gives a failure of
 * that work, since the exit must then not download.
 */
bool dm_work_must_wait(const struct dm_work *work);
struct dm_failure *dm_work_wait_for_others(const struct dm_work *work);

/* Frees what the work held, and leaves its failure, if any, with its buffers. */
void dm_work_finish(struct dm_work *work);

/* Whether work has failed since the last dm_buffer_await(), reported or not. */
bool dm_buffer_has_failure(const struct dm_buffer *buffer);

/* Waits for the work that is pending on the buffer now. */
void dm_buffer_drain(struct dm_buffer *buffer);

/* Waits for the work now pending, on any device, on buffers that have some of these bytes. */
void dm_drain_host_range(const void *host, size_t bytes);

/* The same as dm_buffer_drain(), and then reports a failure of that work, once. NULL is fine. */
devmem_status dm_buffer_await(struct dm_buffer *buffer);

#endif
