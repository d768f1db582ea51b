/* Which bytes are current where, and moving the stale ones. */
#include "base/host_memory.h"
#include "base/log.h"
#include "tracking/tracker.h"

#include <assert.h>

/*
 * The device that has `piece->start` and reaches furthest, with the piece cut to what it can
 * supply; or NULL, with the piece cut to what none can.
 */
static struct dm_replica *find_device(struct dm_tracker *tracker, const struct dm_replica *excluded,
                                      struct dm_range *piece)
{
    struct dm_replica *best = NULL;
    size_t best_end = piece->start;
    size_t gap_end = piece->end;
    for (struct dm_replica *replica = tracker->host.next; replica; replica = replica->next) {
        struct dm_range run = *piece;
        if (replica == excluded) {
            continue;
        }
        if (!dm_ranges_run(&replica->current, &run)) {
            gap_end = dm_min(gap_end, run.end);
        } else if (run.end > best_end) {
            best = replica;
            best_end = run.end;
        }
    }
    piece->end = best ? best_end : gap_end;
    return best;
}

/* The same among all the other places, of which the host is the cheapest. */
static struct dm_replica *find_source(const struct dm_replica *excluded, struct dm_range *piece)
{
    struct dm_tracker *tracker = excluded->tracker;
    return excluded != &tracker->host && dm_ranges_run(&tracker->host.current, piece)
               ? &tracker->host
               : find_device(tracker, excluded, piece);
}

/* ---- Writes ---- */

/*
 * A copy that failed may have written some bytes. Wherever another place has the old ones, they
 * count; elsewhere each byte is old or new, which is also all that holds if the host has no memory.
 */
static void count_failed_write(struct dm_replica *written, struct dm_range range)
{
    struct dm_spare_nodes *spares = &written->tracker->spares;
    while (range.start < range.end) {
        struct dm_range piece = range;
        if (find_source(written, &piece) && dm_spare_nodes_fill(spares, 1)) {
            dm_ranges_remove(&written->current, piece, spares);
        }
        range.start = piece.end;
    }
}

void dm_count_write(struct dm_access *access, devmem_status outcome)
{
    struct dm_tracker *tracker = access->replica->tracker;
    struct dm_replica *written = access->replica->holder;
    const struct dm_range range = {access->range.start, access->range.end};
    if (access->promised == 0) {
        return;
    }
    tracker->spares.promised -= access->promised;
    access->promised = 0;
    /* A copy that ran out of device memory has not begun. */
    if (access->call && outcome != DEVMEM_OK && outcome != DEVMEM_ERR_DEVICE_MEMORY) {
        count_failed_write(written, range);
    }
    for (struct dm_replica *replica = &tracker->host; outcome == DEVMEM_OK && replica;
         replica = replica->next) {
        (replica == written ? dm_ranges_add : dm_ranges_remove)(&replica->current, range,
                                                                &tracker->spares);
    }
}

void dm_tracker_catch_up(struct dm_tracker *tracker)
{
    if (!tracker->buffer->may_have_work && !tracker->queued_writes) {
        return;
    }
    dm_buffer_drain(tracker->buffer);
    const bool has_failed = dm_buffer_has_failure(tracker->buffer);
    for (struct dm_replica *replica = &tracker->host; replica; replica = replica->next) {
        dm_ranges_move(&replica->arriving, has_failed ? NULL : &replica->current, &tracker->spares);
    }
    /* Their ranges are apart, since each waited for those before it and kept others off its own. */
    while (tracker->queued_writes) {
        struct dm_access *write = tracker->queued_writes;
        tracker->queued_writes = write->next;
        dm_fence_wait(write->job);
        dm_count_write(write, write->job->failure ? DEVMEM_ERR_DEVICE : DEVMEM_OK);
        dm_fence_drop(write->job);
        dm_handle_free(&dm_accesses, &write->slot);
    }
}

devmem_status dm_tracker_await(struct dm_tracker *tracker)
{
    dm_tracker_catch_up(tracker);
    return dm_buffer_await(tracker->buffer);
}

/* ---- Fetches ---- */

static devmem_status submit(struct dm_queue *queue, const struct dm_copy *copy,
                            struct dm_buffer *buffer)
{
    struct dm_job *job = NULL;
    const devmem_status status = dm_job_make(queue, &job);
    if (status == DEVMEM_OK) {
        job->copy = *copy;
        dm_work_add_buffer(&job->work, buffer);
    } else {
        dm_attached_drop(copy->attached);
    }
    dm_job_submit(queue, job, status);
    return status;
}

static struct dm_position position_in(const struct dm_replica *replica, size_t offset)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every replica has its tracker */
    const struct dm_buffer *buffer = replica->tracker->buffer;
    return (struct dm_position){dm_address_plus(replica->address, offset), buffer, offset};
}

/* Describes the copy of a piece between the host and a device. */
static devmem_status describe(const struct dm_replica *to, const struct dm_replica *from,
                              struct dm_range piece, struct dm_copy *copy)
{
    *copy = (struct dm_copy){.to = position_in(to, piece.start),
                             .from = position_in(from, piece.start),
                             .bytes = piece.end - piece.start};
    return to->device && from->device
               ? DEVMEM_OK
               : dm_copy_make_update(copy, to->device ? to->mapping : from->mapping, false);
}

static devmem_status bring(struct dm_replica *to, const struct dm_replica *from,
                           struct dm_range piece, struct dm_queue *queue)
{
    struct dm_tracker *tracker = to->tracker;
    struct dm_copy copy;
    devmem_status status = dm_spare_nodes_fill(&tracker->spares, 1) ? dm_registry_check_usable()
                                                                    : dm_fail_bookkeeping();
    if (status == DEVMEM_OK) {
        status = describe(to, from, piece, &copy);
    }
    if (status == DEVMEM_OK) {
        status = queue ? submit(queue, &copy, tracker->buffer) : dm_copy_now(&copy);
    }
    if (status == DEVMEM_OK) {
        dm_ranges_add(queue ? &to->arriving : &to->current, piece, &tracker->spares);
        dm_log(DEVMEM_LOG_INFO, "%s %zu bytes at offset %zu of %s to %s",
               queue ? "prefetching" : "fetched", copy.bytes, piece.start,
               dm_buffer_describe(tracker->buffer).text,
               to->device ? dm_phrase("device %d", to->device->id).text : "the host");
    }
    return status;
}

/* One device's attached pointers mean nothing on another, so such bytes go by way of the host. */
static devmem_status bring_between_devices(struct dm_replica *to, const struct dm_replica *from,
                                           struct dm_range piece, struct dm_queue *queue)
{
    struct dm_replica *host = &to->tracker->host;
    struct dm_copy down = {0};
    struct dm_copy up = {0};
    devmem_status status = dm_registry_check_usable();
    status = status == DEVMEM_OK ? describe(host, from, piece, &down) : status;
    status = status == DEVMEM_OK ? describe(to, host, piece, &up) : status;
    const bool has_attached = down.attached || up.attached;
    dm_attached_drop(down.attached);
    dm_attached_drop(up.attached);
    if (status == DEVMEM_OK && has_attached) {
        status = bring(host, from, piece, NULL);
    }
    return status == DEVMEM_OK ? bring(to, has_attached ? host : from, piece, queue) : status;
}

devmem_status dm_fetch(struct dm_replica *replica, struct dm_range range, struct dm_queue *queue)
{
    assert(replica->is_resident && !replica->tracker->queued_writes);
    struct dm_replica *to = replica->holder;
    devmem_status status = DEVMEM_OK;
    while (range.start < range.end && status == DEVMEM_OK) {
        struct dm_range piece = range;
        if (!dm_ranges_run(&to->current, &piece) && !dm_ranges_run(&to->arriving, &piece)) {
            const struct dm_replica *from = find_source(to, &piece);
            assert(from); /* every byte is current somewhere */
            status = !from ? dm_fail(DEVMEM_ERR_DEVICE, "no place has its byte %zu", piece.start)
                     : to->device && from->device ? bring_between_devices(to, from, piece, queue)
                                                  : bring(to, from, piece, queue);
        }
        range.start = piece.end;
    }
    return status;
}

devmem_status dm_write_back(struct dm_replica *replica)
{
    struct dm_tracker *tracker = replica->tracker;
    assert(tracker->host_writes == 0 && !tracker->queued_writes);
    devmem_status status = DEVMEM_OK;
    for (struct dm_range rest = {0, tracker->buffer->size};
         rest.start < rest.end && status == DEVMEM_OK;) {
        struct dm_range piece = rest;
        if (dm_ranges_run(&replica->current, &piece) && !find_source(replica, &piece)) {
            status = bring(&tracker->host, replica, piece, NULL);
        }
        rest.start = piece.end;
    }
    return status;
}
