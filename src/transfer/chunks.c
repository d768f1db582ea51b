/* Long copies that a queue's thread makes piece by piece. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "memory/pinned.h"
#include "transfer/queue.h"

#include <string.h>

enum {
    STAGING_CHUNK = 2 << 20,
    PORTABLE_CHUNK = 2 << 20
};

devmem_status dm_copy_in_chunks(const struct dm_call *call, const struct dm_work *work)
{
    const bool backwards = dm_addresses_overlap(work->to, work->bytes, work->from, work->bytes) &&
                           work->to.pointer > work->from.pointer;
    devmem_status status = DEVMEM_OK;
    for (size_t done = 0; done < work->bytes && status == DEVMEM_OK; done += PORTABLE_CHUNK) {
        if (done > 0) {
            dm_give_way(); /* the runtime's device lock is not fair, and a launch needs it */
        }
        const size_t length = dm_min(PORTABLE_CHUNK, work->bytes - done);
        const size_t offset = backwards ? work->bytes - done - length : done;
        status = dm_move(call, dm_address_plus(work->to, offset),
                         dm_address_plus(work->from, offset), length);
    }
    /* The runtime's upload may still be in flight, and the queue's stream would not wait for it. */
    if (status == DEVMEM_OK && work->to.device && work->to.device->fast) {
        status = dm_runtime_settle(work->to);
    }
    return status;
}

/* The host fills or empties one chunk while the device works on the other. */
static devmem_status stage_through_chunks(const struct dm_call *call, struct dm_queue *queue,
                                          const struct dm_work *work)
{
    const bool uploads = work->to.device != NULL;
    const size_t count = (work->bytes - 1) / STAGING_CHUNK + 1;
    devmem_status status = DEVMEM_OK;
    for (size_t step = 0; step < count + DM_STAGING_CHUNKS && status == DEVMEM_OK; step++) {
        const struct dm_address chunk =
            dm_on_host((void *)queue->staging[step % DM_STAGING_CHUNKS]->address);
        void **marker = &queue->staging_markers[step % DM_STAGING_CHUNKS];
        if (step >= DM_STAGING_CHUNKS) {
            const size_t offset = (step - DM_STAGING_CHUNKS) * STAGING_CHUNK;
            status = dm_marker_wait(queue->device, *marker);
            if (status == DEVMEM_OK && !uploads) {
                memcpy(work->to.pointer + offset, chunk.pointer,
                       dm_min(STAGING_CHUNK, work->bytes - offset));
            }
        }
        if (status != DEVMEM_OK || step >= count) {
            continue;
        }
        const size_t offset = step * STAGING_CHUNK;
        const size_t length = dm_min(STAGING_CHUNK, work->bytes - offset);
        if (uploads) {
            memcpy(chunk.pointer, work->from.pointer + offset, length);
        }
        status = dm_stream_copy(call, queue->device, queue->stream,
                                uploads ? dm_address_plus(work->to, offset) : chunk,
                                uploads ? chunk : dm_address_plus(work->from, offset), length);
        if (status == DEVMEM_OK) {
            status = dm_marker_record(queue->device, marker, queue->stream);
        }
    }
    return status;
}

devmem_status dm_stage(const struct dm_call *call, struct dm_queue *queue,
                       const struct dm_work *work)
{
    /* The user's own work on the stream may write the host bytes that an upload is about to read.
     */
    const devmem_status status = dm_stream_wait(queue->device, queue->stream);
    if (status != DEVMEM_OK) {
        return status;
    }
    for (int index = 0; index < DM_STAGING_CHUNKS; index++) {
        if (!queue->staging[index]) {
            queue->staging[index] = dm_pinned_allocate(call, STAGING_CHUNK);
        }
        if (!queue->staging[index]) {
            return dm_copy_in_chunks(call, work);
        }
    }
    return stage_through_chunks(call, queue, work);
}
