/* A tracker's life. */
#include "tracking/tracker.h"

#include "base/host_memory.h"
#include "memory/pool.h"

/* With the buffer on the host alone. Needs one node of the spares. */
static void make_all_current(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = buffer->tracker;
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
    tracker->host.buffer = buffer;
    tracker->host.bytes = &tracker->host;
    tracker->host.is_resident = true;
    tracker->site_count = 1;
    buffer->tracker = tracker;
    buffer->tracked = true;
    make_all_current(buffer);
    dm_pool_reclaim = dm_reclaim;
    return DEVMEM_OK;
}

static void clear_site(struct dm_tracker *tracker, struct dm_site *site)
{
    dm_unlist(site);
    dm_ranges_move(&site->current, NULL, &tracker->spares);
    dm_ranges_move(&site->arriving, NULL, &tracker->spares);
}

static void stop(struct dm_buffer *buffer)
{
    struct dm_tracker *tracker = buffer->tracker;
    while (tracker->host.next) {
        struct dm_site *site = tracker->host.next;
        tracker->host.next = site->next;
        clear_site(tracker, site);
        dm_free(site);
    }
    clear_site(tracker, &tracker->host);
    dm_access_free_spare(tracker);
    dm_spare_nodes_free(&tracker->spares);
    dm_free(tracker);
    buffer->tracked = false;
}

static void touch(struct dm_buffer *buffer, const struct dm_device *device)
{
    struct dm_site *site = dm_site_find(buffer, device);
    if (site) {
        dm_site_touch(site);
    }
}

static devmem_status go_home(struct dm_buffer *buffer)
{
    devmem_status status = dm_tracker_settle(buffer);
    for (struct dm_site *site = buffer->tracker->host.next; site && status == DEVMEM_OK;
         site = site->next) {
        status = dm_evict_on_request(site);
    }
    return status != DEVMEM_OK || dm_spare_nodes_fill(&buffer->tracker->spares, 1)
               ? status
               : dm_fail_bookkeeping();
}

const struct dm_tracking dm_tracking = {
    .start = start,
    .stop = stop,
    .touch = touch,
    .open = dm_access_open,
    .prepare = dm_access_prepare,
    .close = dm_access_close,
    .prefetch = dm_access_prefetch,
    .go_home = go_home,
    .resized = make_all_current,
};
