/*
 * The steps of an access, whether it is the program's or a copy's. It is claimed, which keeps
 * others off its range and the buffer on its device; prepared, which may fail but changes no
 * contents; and ended. The program's write counts when its access begins, and a copy's when the
 * copy has succeeded.
 */
#include "tracking/tracker.h"

#include <assert.h>

static struct dm_handle_table table;
const struct dm_handle_kind dm_accesses = {&table, sizeof(struct dm_access), 'a', DM_RANK_SHORT};

static struct dm_intervals *set_of(const struct dm_access *access)
{
    struct dm_tracker *tracker = access->replica->tracker;
    return access->range.start == access->range.end ? NULL
           : access->writes                         ? &tracker->writers
                                                    : &tracker->readers;
}

static bool is_of_another_call(const struct dm_interval *range, const void *call)
{
    return !call || DM_CONTAINER(range, struct dm_access, range)->call != call;
}

static devmem_status check_conflicts(const struct dm_tracker *tracker,
                                     const struct dm_claim_request *request, size_t start)
{
    const size_t end = start + request->bytes;
    const struct dm_interval *range =
        dm_intervals_find(&tracker->writers, start, end, is_of_another_call, request->call);
    if (!range && request->writes) {
        range = dm_intervals_find(&tracker->readers, start, end, is_of_another_call, request->call);
    }
    if (!range) {
        return DEVMEM_OK;
    }
    const struct dm_access *other = DM_CONTAINER(range, struct dm_access, range);
    const struct dm_device *device = other->replica->device;
    return dm_fail(DEVMEM_ERR_BUSY,
                   "bytes %zu to %zu are open for %s on %s; end that access or export first",
                   range->start, range->end, other->writes ? "writing" : "reading",
                   device ? dm_phrase("device %d", device->id).text : "the host");
}

devmem_status dm_claim(const struct dm_claim_request *request, void **claim)
{
    struct dm_tracker *tracker = dm_tracker_of(request->view->buffer);
    const size_t start = request->view->origin + request->offset;
    struct dm_replica *replica = NULL;
    devmem_status status = dm_replica_lock(tracker, request->device, &replica);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = check_conflicts(tracker, request, start);
    struct dm_access *access =
        status == DEVMEM_OK ? (struct dm_access *)dm_handle_allocate(&dm_accesses) : NULL;
    if (access) {
        access->replica = replica;
        access->range = (struct dm_interval){.start = start, .end = start + request->bytes};
        access->reads = request->reads;
        access->writes = request->writes;
        access->is_prepared = access->is_programs = false;
        access->promised = 0;
        access->call = request->call;
        if (set_of(access)) {
            dm_intervals_add(set_of(access), &access->range);
        }
        dm_replica_count_access(replica, 1);
        *claim = access;
    } else if (status == DEVMEM_OK) {
        status = dm_fail_no_handle("accesses");
    }
    dm_unlock(&tracker->lock);
    return status;
}

/* From its preparation to its end such a copy may be writing, and a write-back could undo that. */
static bool is_copy_to_host(const struct dm_access *access)
{
    return access->call && access->writes &&
           access->replica->holder == &access->replica->tracker->host;
}

static devmem_status prepare(struct dm_access *access)
{
    struct dm_replica *replica = access->replica;
    struct dm_tracker *tracker = replica->tracker;
    const struct dm_range range = {access->range.start, access->range.end};
    devmem_status status = replica->is_resident ? DEVMEM_OK : dm_make_resident(replica);
    if (status == DEVMEM_OK) {
        status = dm_tracker_await(tracker);
    }
    if (status == DEVMEM_OK && access->reads) {
        status = dm_fetch(replica, range, NULL);
    }
    if (status != DEVMEM_OK || !access->writes || range.start == range.end) {
        return status;
    }
    /* Counting the write may need a new range at each place. */
    const size_t nodes = tracker->replica_count + 1;
    if (!dm_spare_nodes_fill(&tracker->spares, nodes)) {
        return dm_fail_bookkeeping();
    }
    tracker->spares.promised += access->promised = nodes;
    return DEVMEM_OK;
}

devmem_status dm_claim_prepare(void *claim, struct dm_address *address)
{
    struct dm_access *access = claim;
    struct dm_tracker *tracker = access->replica->tracker;
    dm_lock(&tracker->lock);
    const devmem_status status = prepare(access);
    access->is_prepared = status == DEVMEM_OK;
    tracker->host_writes += access->is_prepared && is_copy_to_host(access);
    *address = dm_address_plus(access->replica->address, access->range.start);
    dm_unlock(&tracker->lock);
    return status;
}

void dm_claim_commit(struct dm_access *access)
{
    assert(access->is_prepared && !access->call);
    access->is_programs = true;
    access->replica->programs_accesses++;
    if (access->promised) {
        dm_lock(&access->replica->tracker->lock);
        dm_count_write(access, DEVMEM_OK);
        dm_unlock(&access->replica->tracker->lock);
    }
}

void dm_claim_end(void *claim, devmem_status outcome, struct dm_fence *job)
{
    struct dm_access *access = claim;
    struct dm_tracker *tracker = access->replica->tracker;
    dm_lock(&tracker->lock);
    if (access->range.start < access->range.end) {
        dm_intervals_remove(set_of(access), &access->range);
    }
    tracker->host_writes -= access->is_prepared && is_copy_to_host(access);
    access->replica->programs_accesses -= access->is_programs;
    dm_replica_count_access(access->replica, -1);
    if (job && access->promised) {
        access->job = dm_fence_share(job);
        access->next = tracker->queued_writes;
        tracker->queued_writes = access;
    } else {
        dm_count_write(access, outcome);
        dm_handle_free(&dm_accesses, &access->slot);
    }
    dm_unlock(&tracker->lock);
}
