/* Moving stale bytes. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/pending.h"
#include "devices/registry.h"
#include "tracking/tracker.h"

devmem_status dm_site_add(struct dm_buffer *buffer, struct dm_device *device, struct dm_site **out)
{
    struct dm_tracker *tracker = buffer->tracker;
    struct dm_site *site = *out = dm_calloc(sizeof *site);
    if (!site) {
        return dm_fail_bookkeeping();
    }
    site->device = device;
    site->buffer = buffer;
    site->bytes = device->own_memory ? site : &tracker->host;
    site->next = tracker->host.next;
    tracker->host.next = site;
    tracker->site_count++;
    return DEVMEM_OK;
}

void dm_tracker_count_arrivals(struct dm_buffer *buffer)
{
    buffer->tracker->has_queued_write = false;
    const bool failed = dm_buffer_has_failure(buffer);
    for (struct dm_site *site = &buffer->tracker->host; site; site = site->next) {
        dm_ranges_move(&site->arriving, failed ? NULL : &site->current, &buffer->tracker->spares);
    }
}

devmem_status dm_tracker_settle(struct dm_buffer *buffer)
{
    dm_buffer_drain(buffer);
    dm_tracker_count_arrivals(buffer);
    return dm_buffer_await(buffer);
}

/*
 * The device that has `piece->start` and reaches furthest, with the piece cut to what it can
 * supply; or NULL, with the piece cut to what none can.
 */
static struct dm_site *find_device(struct dm_tracker *tracker, const struct dm_site *excluded,
                                   struct dm_range *piece)
{
    struct dm_site *best = NULL;
    size_t best_end = piece->start;
    size_t gap_end = piece->end;
    for (struct dm_site *site = tracker->host.next; site; site = site->next) {
        struct dm_range run = *piece;
        if (site == excluded) {
            continue;
        }
        if (!dm_ranges_run(&site->current, &run)) {
            gap_end = dm_min(gap_end, run.end);
        } else if (run.end > best_end) {
            best = site;
            best_end = run.end;
        }
    }
    piece->end = best ? best_end : gap_end;
    return best;
}

static devmem_status bring(struct dm_site *site, const struct dm_site *source,
                           struct dm_range piece, dm_enqueue_fn enqueue, void *context)
{
    struct dm_spare_nodes *spares = &site->buffer->tracker->spares;
    const struct dm_address to = dm_address_plus(site->address, piece.start);
    const struct dm_address from = dm_address_plus(source->address, piece.start);
    const size_t bytes = piece.end - piece.start;
    const struct dm_spot spot = {site->buffer, piece.start};
    devmem_status status =
        dm_spare_nodes_fill(spares, 1) ? dm_registry_check_usable() : dm_fail_bookkeeping();
    if (status == DEVMEM_OK) {
        status = enqueue ? enqueue(context, site->buffer, piece.start, to, from, bytes)
                         : dm_move_traced(to, spot, from, spot, bytes);
    }
    if (status == DEVMEM_OK) {
        dm_ranges_add(enqueue ? &site->arriving : &site->current, piece, spares);
        dm_log(DEVMEM_LOG_INFO, "%s %zu bytes at offset %zu of %s to %s",
               enqueue ? "prefetching" : "fetched", bytes, piece.start,
               dm_buffer_describe(site->buffer).text,
               site->device ? dm_phrase("device %d", site->device->id).text : "the host");
    }
    return status;
}

devmem_status dm_fetch(struct dm_site *site, struct dm_range range, dm_enqueue_fn enqueue,
                       void *context)
{
    site = site->bytes;
    devmem_status status = DEVMEM_OK;
    while (range.start < range.end && status == DEVMEM_OK) {
        struct dm_range piece = range;
        if (!dm_ranges_run(&site->current, &piece) && !dm_ranges_run(&site->arriving, &piece)) {
            struct dm_tracker *tracker = site->buffer->tracker; /* whose host is the cheapest */
            const struct dm_site *source = dm_ranges_run(&tracker->host.current, &piece)
                                               ? &tracker->host
                                               : find_device(tracker, site, &piece);
            status = source ? bring(site, source, piece, enqueue, context)
                            : dm_fail(DEVMEM_ERR_DEVICE, "no place has its byte %zu", piece.start);
        }
        range.start = piece.end;
    }
    return status;
}

devmem_status dm_write_back(struct dm_site *site)
{
    struct dm_tracker *tracker = site->buffer->tracker;
    devmem_status status = DEVMEM_OK;
    for (struct dm_range rest = {0, site->buffer->size};
         rest.start < rest.end && status == DEVMEM_OK;) {
        struct dm_range piece = rest;
        if (dm_ranges_run(&site->current, &piece) &&
            !dm_ranges_run(&tracker->host.current, &piece) && !find_device(tracker, site, &piece)) {
            status = bring(&tracker->host, site, piece, NULL, NULL);
        }
        rest.start = piece.end;
    }
    return status;
}

static devmem_status count_stale(struct dm_buffer *buffer, struct dm_device *device,
                                 struct dm_range range, size_t *out)
{
    const devmem_status status = dm_tracker_settle(buffer);
    struct dm_site *site = dm_site_find(buffer, device && device->own_memory ? device : NULL);
    while (status == DEVMEM_OK && range.start < range.end) {
        struct dm_range piece = range;
        if (!site || !dm_ranges_run(&site->current, &piece)) {
            *out += piece.end - piece.start;
        }
        range.start = piece.end;
    }
    return status;
}

devmem_status devmem_stale_bytes(const devmem_buffer *buffer, int place, size_t offset,
                                 size_t bytes, size_t *out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = 0;
    struct dm_view view;
    struct dm_device *device = NULL;
    devmem_status status = dm_tracked_lock(buffer, place, &view, &device);
    if (status == DEVMEM_OK) {
        status = dm_view_check_range(&view, offset, bytes);
        if (status == DEVMEM_OK) {
            const size_t start = view.origin + offset;
            status = count_stale(view.buffer, device, (struct dm_range){start, start + bytes}, out);
        }
        dm_buffer_unlock(view.buffer);
    }
    return dm_buffer_call_end(buffer, status);
}
