/*
 * Which tracked buffers are on a device, and evicting them.
 *
 * A device lists its residents by time of use. A use only stamps the site; the list is put right
 * when an eviction meets a site that is listed under an older time. One that an access holds is
 * parked at the end, so that later evictions need not pass it again.
 */
#include "base/log.h"
#include "buffer/mapping.h"
#include "buffer/pending.h"
#include "memory/pool.h"
#include "tracking/tracker.h"

static struct dm_lock lists_lock; /* taken after a buffer's, so buffers are only tried under it */

static struct dm_site *site_of(struct dm_interval *listed)
{
    return listed ? (void *)((char *)listed - offsetof(struct dm_site, listed)) : NULL;
}

static void list(struct dm_site *site, uint64_t time)
{
    site->listed.start = time;
    do {
        site->listed.end = site->listed.start + 1;
    } while (dm_intervals_insert(&site->device->residents, &site->listed) && ++site->listed.start);
}

static void relist(struct dm_site *site, uint64_t time)
{
    dm_intervals_remove(&site->device->residents, &site->listed);
    list(site, time);
}

void dm_unpark(struct dm_site *site)
{
    dm_lock(&lists_lock);
    relist(site, site->last_used);
    dm_unlock(&lists_lock);
}

static bool is_listed(const struct dm_site *site)
{
    return site->is_resident && site->address.device && site->buffer->size > 0;
}

void dm_unlist(struct dm_site *site)
{
    if (is_listed(site)) {
        dm_lock(&lists_lock);
        dm_intervals_remove(&site->device->residents, &site->listed);
        dm_unlock(&lists_lock);
    }
    site->is_resident = false;
}

static devmem_status map(struct dm_mapping *mapping, size_t size, struct dm_address *address)
{
    dm_lock(&mapping->lock);
    const devmem_status status = dm_mapping_is_mapped(mapping)
                                     ? DEVMEM_OK
                                     : dm_mapping_enter(mapping, DEVMEM_ALLOC, 0, size, NULL);
    *address = dm_on_device(mapping->device, mapping->address);
    dm_unlock(&mapping->lock);
    if (status == DEVMEM_ERR_DEVICE_MEMORY && !dm_pool_could_hold(mapping->device->pool, size)) {
        return dm_fail(DEVMEM_ERR_DEVICE_MEMORY,
                       "it is larger than device %d and its pool limit allow, and a tracked buffer "
                       "is resident whole; use a pipeline (<devmem/pipeline.h>) or smaller buffers",
                       mapping->device->id);
    }
    return status;
}

devmem_status dm_make_resident(struct dm_site *site)
{
    struct dm_buffer *buffer = site->buffer;
    if (!site->mapping) {
        site->mapping = dm_mapping_add(buffer, site->device);
    }
    struct dm_mapping *mapping = site->mapping;
    if (!mapping) {
        return dm_fail_bookkeeping();
    }
    struct dm_address address;
    dm_buffer_unlock(buffer);
    const devmem_status status = map(mapping, buffer->size, &address);
    dm_lock(&buffer->slot.lock);
    if (status == DEVMEM_OK && !site->is_resident) {
        site->is_resident = true;
        site->address = address;
        dm_site_touch(site);
        if (is_listed(site)) {
            dm_lock(&lists_lock);
            list(site, site->last_used);
            dm_unlock(&lists_lock);
        }
    }
    return status;
}

/* The site has no open access, and the buffer no pending work. */
static devmem_status evict(struct dm_site *site)
{
    devmem_status status = dm_registry_check_usable();
    if (status == DEVMEM_OK) {
        status = dm_write_back(site);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_ranges_move(&site->current, NULL, &site->buffer->tracker->spares);
    dm_unlist(site);
    /* With no access open there, its holder can only be a query, which waits for nothing. */
    dm_lock(&site->mapping->lock);
    dm_mapping_exit(site->mapping, DEVMEM_DELETE);
    dm_unlock(&site->mapping->lock);
    site->device->evictions++;
    dm_log(DEVMEM_LOG_INFO, "evicted %s from device %d", dm_buffer_describe(site->buffer).text,
           site->device->id);
    return DEVMEM_OK;
}

enum hold {
    FREE,
    HELD_BRIEFLY,
    HELD
};

/*
 * Another thread's copy ends by itself. So does its write on the host that has not been counted
 * yet, which a write-back could overwrite; this thread's own has not begun.
 */
static enum hold find_hold(const struct dm_site *site)
{
    const struct dm_tracker *tracker = site->buffer->tracker;
    enum hold hold = FREE;
    for (const struct dm_access *access = tracker->accesses; access; access = access->next) {
        const bool is_others = access->thread != &dm_this_call;
        if (access->site == site && !(access->group && is_others)) {
            return HELD;
        }
        if (access->site == site ||
            (is_others && !access->is_committed && (access->mode & DEVMEM_WRITE) &&
             access->site->bytes == &tracker->host)) {
            hold = HELD_BRIEFLY;
        }
    }
    return hold;
}

struct survey {
    bool may_change; /* something is in use only for the moment */
    size_t held_count, held_bytes;
    struct dm_phrase first_held;
};

/* The least recently used site that can leave, with its buffer locked; or NULL. */
static struct dm_site *choose_victim(struct dm_device *device, struct survey *survey)
{
    struct dm_site *site = NULL;
    dm_lock(&lists_lock);
    for (uint64_t time = 0; (site = site_of(dm_intervals_first_from(&device->residents, time)));) {
        struct dm_buffer *buffer = site->buffer;
        time = site->listed.end;
        if (!dm_try_lock(&buffer->slot.lock)) {
            survey->may_change = true;
            continue;
        }
        const enum hold hold = buffer->uses == 0 ? HELD_BRIEFLY : find_hold(site);
        if (hold == HELD && !dm_site_is_parked(site)) {
            relist(site, DM_PARKED + site->listed.start);
        } else if (hold != FREE || dm_buffer_has_pending(buffer)) {
            survey->may_change |= hold != HELD;
            if (survey->held_count++ == 0) {
                survey->first_held = dm_buffer_describe(buffer);
            }
            survey->held_bytes += buffer->size;
        } else if (site->last_used > site->listed.start) {
            relist(site, site->last_used);
        } else {
            break;
        }
        dm_buffer_unlock(buffer);
    }
    dm_unlock(&lists_lock);
    return site;
}

enum dm_reclaimed dm_reclaim(struct dm_device *device)
{
    struct survey survey = {0};
    struct dm_site *site = choose_victim(device, &survey);
    if (!site) {
        if (survey.held_count > 0) {
            dm_error_append(
                "Nothing can be evicted: %zu tracked buffer(s) with an open access or pending work "
                "hold %s, among them %s; manual mappings and device-only buffers hold the rest",
                survey.held_count, dm_size(survey.held_bytes).text, survey.first_held.text);
        } else {
            dm_error_append(
                "Nothing can be evicted: manual mappings and device-only buffers hold it");
        }
        return survey.may_change ? DM_RECLAIM_LATER : DM_RECLAIMED_NOTHING;
    }
    /* A failure of its pending work is left for the buffer's own next call to report. */
    dm_tracker_count_arrivals(site->buffer);
    const devmem_status status = evict(site);
    dm_buffer_unlock(site->buffer);
    return status == DEVMEM_OK ? DM_RECLAIMED : DM_RECLAIM_FAILED;
}

devmem_status dm_evict_on_request(struct dm_site *site)
{
    if (!site || !site->is_resident) {
        return DEVMEM_OK;
    }
    if (find_hold(site) != FREE) {
        return dm_fail(DEVMEM_ERR_BUSY, "an open access holds it on device %d", site->device->id);
    }
    const devmem_status status = dm_tracker_settle(site->buffer);
    return status == DEVMEM_OK ? evict(site) : status;
}

devmem_status devmem_evict(devmem_buffer *buffer, int device)
{
    dm_call_begin(__func__);
    struct dm_view view;
    struct dm_device *found = NULL;
    devmem_status status = dm_device_get(device, &found);
    if (status == DEVMEM_OK) {
        status = dm_tracked_lock(buffer, device, &view, &found);
    }
    if (status == DEVMEM_OK) {
        status = dm_evict_on_request(dm_site_find(view.buffer, found));
        dm_buffer_unlock(view.buffer);
    }
    return dm_buffer_call_end(buffer, status);
}
