/* Long copies that a queue's thread makes piece by piece. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "transfer/queue.h"

enum {
    PORTABLE_CHUNK = 2 << 20
};

devmem_status dm_copy_in_chunks(const struct dm_work *work)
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
        status =
            dm_move(dm_address_plus(work->to, offset), dm_address_plus(work->from, offset), length);
    }
    /* The runtime's upload may still be in flight, and the queue's stream would not wait for it. */
    if (status == DEVMEM_OK && work->to.device && work->to.device->fast) {
        status = dm_runtime_settle(work->to);
    }
    return status;
}

struct stager {
    struct dm_queue *queue;
};

static devmem_status stage_on_queues_thread(const struct dm_staged_copy *copy, void *context)
{
    const struct stager *stager = context;
    if (dm_staging_prepare(&stager->queue->staging, copy->device)) {
        return dm_stage_on_this_thread(copy, &stager->queue->staging);
    }
    return dm_copy_in_chunks(
        &(struct dm_work){.to = copy->to, .from = copy->from, .bytes = copy->bytes});
}

devmem_status dm_stage(struct dm_queue *queue, const struct dm_work *work)
{
    /* The user's own work on the stream may write the host bytes that an upload will read. */
    const devmem_status status = dm_stream_wait(queue->device, queue->stream);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_staged_copy copy = {queue->device, queue->stream, work->to, work->from,
                                        work->bytes};
    struct stager stager = {queue};
    size_t staged = 0;
    return dm_staging_may_help(copy.bytes)
               ? dm_copy_the_faster_way(&copy, DM_STAGING_OR_ONE_THREAD, stage_on_queues_thread,
                                        &stager, &staged)
               : stage_on_queues_thread(&copy, &stager);
}
