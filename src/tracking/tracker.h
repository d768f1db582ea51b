/*
 * Which bytes of a tracked buffer are current where. The buffer's lock guards all of it, and is
 * held while bytes are fetched, but never while device memory is allocated, which may evict.
 */
#ifndef DM_ACCESS_TRACKER_H
#define DM_ACCESS_TRACKER_H

#include "base/ranges.h"
#include "buffer/tracking.h"
#include "memory/pool.h"

/* The host, or a device that the buffer has been on. */
struct dm_site {
    struct dm_site *next;
    struct dm_device *device;
    struct dm_mapping *mapping;
    struct dm_address address;    /* of the buffer, while it is resident */
    struct dm_site *bytes;        /* itself, or the host's where the device has no memory */
    struct dm_intervals current;  /* offsets */
    struct dm_intervals arriving; /* prefetched, and current once the buffer's work has succeeded */
    size_t open;                  /* accesses */
    bool is_resident;
    uint64_t last_used;
    struct dm_interval listed; /* among the device's residents, at a time no later than that */
    struct dm_buffer *buffer;
};

struct dm_access {
    struct dm_slot slot;
    _Atomic(struct dm_buffer *) buffer; /* whose lock guards the rest */
    _Atomic(void *) address;
    struct dm_site *site;
    struct dm_range range;
    devmem_access_mode mode;
    bool is_committed;
    size_t promised;   /* nodes of the spares */
    const void *group; /* of a copy; NULL for the user's own */
    const struct dm_call *thread;
    struct dm_access *previous, *next;
    struct dm_interval indexed;
};

struct dm_tracker {
    struct dm_site host; /* the first of the list */
    size_t site_count;
    bool has_queued_write;
    struct dm_access *accesses;
    size_t access_count;
    /* From when there are many accesses until there are none, those with bytes are here too. */
    bool is_indexed;
    struct dm_intervals readers, writers;
    struct dm_access *spare; /* saves a visit to the handle table */
    struct dm_spare_nodes spares;
};

/* ---- validity.c ---- */

devmem_status dm_site_add(struct dm_buffer *buffer, struct dm_device *device, struct dm_site **out);

DM_INLINE struct dm_site *dm_site_find(const struct dm_buffer *buffer,
                                       const struct dm_device *device)
{
    struct dm_site *site = &buffer->tracker->host;
    while (site && site->device != device) {
        site = site->next;
    }
    return site;
}

/* Counts what prefetches brought. The buffer has no pending work. */
void dm_tracker_count_arrivals(struct dm_buffer *buffer);

/* Waits for the buffer's pending work, does that, and reports a failure. */
devmem_status dm_tracker_settle(struct dm_buffer *buffer);

/* Makes the range current at a resident site; or, with `enqueue`, has it arrive there. */
devmem_status dm_fetch(struct dm_site *site, struct dm_range range, dm_enqueue_fn enqueue,
                       void *context);

/* Copies what only this device has to the host. */
devmem_status dm_write_back(struct dm_site *site);

/* ---- residency.c ---- */

/* Maps the buffer at a site that has an open access. It lets go of the buffer's lock meanwhile. */
devmem_status dm_make_resident(struct dm_site *site);

/* `site` may be NULL. */
devmem_status dm_evict_on_request(struct dm_site *site);

/* The pool's reclaim callback. */
enum dm_reclaimed dm_reclaim(struct dm_device *device);

/* Takes the site off its device's list of residents. */
void dm_unlist(struct dm_site *site);

/* Later than any time of use. A site stays parked until an access there ends. */
#define DM_PARKED (UINT64_C(1) << 63)

DM_INLINE bool dm_site_is_parked(const struct dm_site *site)
{
    return site->listed.start >= DM_PARKED;
}

DM_COLD void dm_unpark(struct dm_site *site);

DM_INLINE void dm_site_touch(struct dm_site *site)
{
    if (site->device) { /* threads that race here get the same time, which does no harm */
        _Atomic(uint64_t) *clock = &site->device->clock;
        site->last_used = atomic_load_explicit(clock, memory_order_relaxed) + 1;
        atomic_store_explicit(clock, site->last_used, memory_order_relaxed);
    }
}

/* ---- access.c ---- */

DM_INLINE devmem_status dm_access_check_mode(devmem_access_mode mode)
{
    if (mode < DEVMEM_READ || mode > DEVMEM_READ_WRITE) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%d is not a mode; they are DEVMEM_READ, DEVMEM_WRITE and DEVMEM_READ_WRITE",
                       (int)mode);
    }
    return DEVMEM_OK;
}

devmem_status dm_access_open(const struct dm_view *view, struct dm_device *device,
                             devmem_access_mode mode, size_t offset, size_t bytes,
                             const void *group, struct dm_access **out);
devmem_status dm_access_prepare(struct dm_access *access, struct dm_address *address);
void dm_access_commit(struct dm_access *access); /* counts its write now, and leaves it open */
void dm_access_close(struct dm_access *access, bool happened);
/* Closes a committed access, unless that would mean waiting for its buffer's lock. */
bool dm_access_try_close(struct dm_access *access);
devmem_status dm_access_prefetch(const struct dm_view *view, struct dm_device *device,
                                 size_t offset, size_t bytes, dm_enqueue_fn enqueue, void *context);
void dm_access_free_spare(struct dm_tracker *tracker);

/* Succeeds with the view of a tracked buffer locked. */
devmem_status dm_tracked_lock(const devmem_buffer *handle, int place, struct dm_view *view,
                              struct dm_device **device);

#endif
