/* A tracker's life. */
#include "tracking/tracker.h"

#include "base/host_memory.h"

#include <assert.h>

/* With the buffer on the host alone. Needs one spare node. */
static void make_all_current(struct dm_tracker *tracker)
{
    const struct dm_buffer *buffer = tracker->buffer;
    tracker->host.address = dm_on_host(buffer->host);
    dm_ranges_move(&tracker->host.current, NULL, &tracker->spares);
    if (buffer->size > 0) {
        dm_ranges_add(&tracker->host.current, (struct dm_range){0, buffer->size}, &tracker->spares);
    }
}

static devmem_status start(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = dm_calloc(sizeof *tracker);
    if (!tracker || !dm_spare_nodes_fill(&tracker->spares, 1)) {
        dm_free(tracker);
        return dm_fail_bookkeeping();
    }
    tracker->lock.rank = DM_RANK_POLICY;
    tracker->buffer = buffer;
    tracker->host =
        (struct dm_replica){.tracker = tracker, .holder = &tracker->host, .is_resident = true};
    tracker->replica_count = 1;
    make_all_current(tracker);
    buffer->policy_state = tracker;
    return DEVMEM_OK;
}

static void stop(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = dm_tracker_of(buffer);
    assert(!tracker->readers.root && !tracker->writers.root && tracker->host_writes == 0);
    for (struct dm_access *write = tracker->queued_writes, *next = NULL; write; write = next) {
        next = write->next;
        dm_fence_drop(write->job);
        dm_handle_free(&dm_accesses, &write->slot);
    }
    for (struct dm_replica *replica = &tracker->host, *next = NULL; replica; replica = next) {
        next = replica->next;
        dm_replica_forget(replica);
        dm_ranges_move(&replica->current, NULL, &tracker->spares);
        dm_ranges_move(&replica->arriving, NULL, &tracker->spares);
        dm_free(replica == &tracker->host ? NULL : replica);
    }
    dm_spare_nodes_free(&tracker->spares);
    dm_free(tracker);
}

static devmem_status before_resize(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = dm_tracker_of(buffer);
    dm_lock(&tracker->lock);
    devmem_status status = dm_tracker_await(tracker);
    for (struct dm_replica *replica = tracker->host.next; replica && status == DEVMEM_OK;
         replica = replica->next) {
        status = dm_evict_on_request(replica);
    }
    if (status == DEVMEM_OK && !dm_spare_nodes_fill(&tracker->spares, 1)) {
        status = dm_fail_bookkeeping();
    }
    dm_unlock(&tracker->lock);
    return status;
}

static void after_resize(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = dm_tracker_of(buffer);
    dm_lock(&tracker->lock);
    make_all_current(tracker);
    dm_unlock(&tracker->lock);
}

static const struct dm_policy tracking = {
    .flag = DEVMEM_TRACKED,
    .adjective = "tracked",
    .mapping_call = "devmem_access_begin",
    .start = start,
    .stop = stop,
    .before_resize = before_resize,
    .after_resize = after_resize,
    .claim = dm_claim,
    .prepare = dm_claim_prepare,
    .end_claim = dm_claim_end,
};

__attribute__((constructor(101))) static void offer_tracking(void)
{
    dm_buffer_offer_policy(&tracking);
}

devmem_status dm_tracked_use(const devmem_buffer *handle, int place, enum dm_use use,
                             struct dm_view *view, struct dm_device **device)
{
    devmem_status status = dm_place_get(place, device);
    if (status == DEVMEM_OK) {
        status = dm_view_use(handle, use, view);
    }
    if (status == DEVMEM_OK && !view->buffer->policy) {
        dm_buffer_let_go(view->buffer, use);
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "it was not made with DEVMEM_TRACKED");
    }
    return status;
}

struct dm_replica *dm_replica_find(struct dm_tracker *tracker, const struct dm_device *device)
{
    struct dm_replica *replica = &tracker->host;
    while (replica && replica->device != device) {
        replica = replica->next;
    }
    return replica;
}

/* The buffer and the tracker are locked. */
static struct dm_replica *add_replica(struct dm_tracker *tracker, struct dm_device *device)
{
    struct dm_replica *replica = dm_calloc(sizeof *replica);
    struct dm_mapping *mapping = replica ? dm_mapping_add(tracker->buffer, device) : NULL;
    if (!mapping) {
        dm_free(replica);
        return NULL;
    }
    *replica = (struct dm_replica){.tracker = tracker,
                                   .next = tracker->host.next,
                                   .device = device,
                                   .mapping = mapping,
                                   .holder = device->own_memory ? replica : &tracker->host};
    tracker->host.next = replica;
    tracker->replica_count++;
    return replica;
}

devmem_status dm_replica_lock(struct dm_tracker *tracker, struct dm_device *device,
                              struct dm_replica **out)
{
    dm_lock(&tracker->lock);
    *out = dm_replica_find(tracker, device);
    if (*out) {
        return DEVMEM_OK;
    }
    dm_unlock(&tracker->lock);
    dm_lock(&tracker->buffer->slot.lock);
    dm_lock(&tracker->lock);
    *out = dm_replica_find(tracker, device);
    *out = *out ? *out : add_replica(tracker, device);
    dm_buffer_unlock(tracker->buffer);
    if (!*out) {
        dm_unlock(&tracker->lock);
        return dm_fail_bookkeeping();
    }
    return DEVMEM_OK;
}

bool devmem_buffer_is_tracked(const devmem_buffer *buffer)
{
    dm_call_begin(__func__);
    struct dm_buffer *found = NULL;
    const devmem_status status = dm_buffer_lock(buffer, &found);
    const bool is_tracked = status == DEVMEM_OK && dm_view_of(found).buffer->policy;
    if (status == DEVMEM_OK) {
        dm_buffer_unlock(found);
    }
    dm_call_end(status);
    return is_tracked;
}
