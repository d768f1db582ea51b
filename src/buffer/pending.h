/* Asynchronous work, as the buffers that it uses see it. */
#ifndef DM_BUFFER_PENDING_H
#define DM_BUFFER_PENDING_H

#include "base/fence.h"
#include "buffer/trace.h"
#include "devices/transfer.h"

/* A piece of work's entry in one buffer's list, which is circular and oldest first. */
struct dm_pending {
    struct dm_buffer *buffer;
    struct dm_work *work;
    struct dm_pending *previous, *next;
};

/* A copy to be made later. It holds addresses, so it never needs a mapping's lock. */
struct dm_work {
    struct dm_fence fence;
    const void *queue;
    struct dm_fence *predecessor; /* in the queue; valid during submission only */
    uint64_t serial;

    struct dm_address to, from;
    struct dm_spot target, source;
    size_t bytes;
    bool host_is_pinned;

    /* An exit's: it runs after all that came before on its buffer, and then frees the storage. */
    bool is_exit;
    struct dm_block *block;
    struct dm_device *device;

    struct dm_pending uses[4]; /* two buffers, and those whose storage they are mapped onto */
    size_t use_count;
};

/* Pins the buffer, which the caller keeps alive meanwhile, until the work has finished. NULL is
 * fine. */
void dm_work_attach(struct dm_work *work, struct dm_buffer *buffer);

/*
 * Whether an exit may have other queues' work to wait for; and the wait, which gives a failure of
 * that work, since the exit must then not download.
 */
bool dm_work_must_wait(const struct dm_work *work);
struct dm_failure *dm_work_wait_for_others(const struct dm_work *work);

/* Frees what the work held, and leaves its failure, if any, with its buffers. */
void dm_work_finish(struct dm_work *work);

bool dm_buffer_has_pending(const struct dm_buffer *buffer);

/* Whether work has failed since the last dm_buffer_await(), reported or not. */
bool dm_buffer_has_failure(const struct dm_buffer *buffer);

/* Waits for the work that is pending on the buffer now. Any lock may be held. */
void dm_buffer_drain(struct dm_buffer *buffer);

DM_COLD devmem_status dm_buffer_await_slowly(struct dm_buffer *buffer);

/* The same, and then reports a failure of that work, once. */
DM_INLINE devmem_status dm_buffer_await(struct dm_buffer *buffer)
{
    return dm_likely(!buffer->awaited) ? DEVMEM_OK : dm_buffer_await_slowly(buffer);
}

/* The same for a buffer and for the storage that its mapping, if any, was entered onto. */
DM_INLINE devmem_status dm_mapping_await(struct dm_buffer *buffer, const struct dm_mapping *mapping)
{
    const devmem_status status = dm_buffer_await(buffer);
    return status == DEVMEM_OK && mapping && mapping->lender ? dm_buffer_await(mapping->lender)
                                                             : status;
}

#endif
