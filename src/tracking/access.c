/*
 * Accesses. One is entered, which claims its range and holds the buffer on its device; prepared,
 * which may fail but changes no contents; committed, which cannot fail; and left.
 */
#include "base/host_memory.h"
#include "devices/registry.h"
#include "tracking/tracker.h"

static struct dm_handle_table table;
static const struct dm_handle_kind dm_accesses = {&table, sizeof(struct dm_access), 'a',
                                                  DM_RANK_SHORT};

DM_INLINE devmem_status lock_tracked(const devmem_buffer *handle, int place, struct dm_view *view,
                                     struct dm_device **device)
{
    devmem_status status = dm_place_get(place, device);
    if (status == DEVMEM_OK) {
        status = dm_view_lock(handle, view);
    }
    if (status == DEVMEM_OK && !view->buffer->tracked) {
        dm_buffer_unlock(view->buffer);
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "it was not made with DEVMEM_TRACKED");
    }
    return status;
}

devmem_status dm_tracked_lock(const devmem_buffer *handle, int place, struct dm_view *view,
                              struct dm_device **device)
{
    return lock_tracked(handle, place, view, device);
}

void dm_access_free_spare(struct dm_tracker *tracker)
{
    if (tracker->spare) {
        dm_handle_free(&dm_accesses, &tracker->spare->slot);
    }
}

/* ---- Finding conflicts. The buffer is locked. ---- */

enum {
    LONGEST_SEARCH = 16 /* accesses that are compared one by one */
};

static struct dm_intervals *index_for(struct dm_tracker *tracker, const struct dm_access *access)
{
    return access->mode & DEVMEM_WRITE ? &tracker->writers : &tracker->readers;
}

static const struct dm_access *access_of(const struct dm_interval *span)
{
    return span ? (const void *)((const char *)span - offsetof(struct dm_access, indexed)) : NULL;
}

/* Indexes the newest access, or at first all of them. */
__attribute__((noinline)) static void index_accesses(struct dm_tracker *tracker)
{
    const struct dm_access *end = tracker->is_indexed ? tracker->accesses->next : NULL;
    for (struct dm_access *access = tracker->accesses; access != end; access = access->next) {
        if (access->range.start < access->range.end) {
            access->indexed.start = access->range.start;
            access->indexed.end = access->range.end;
            dm_intervals_add(index_for(tracker, access), &access->indexed);
        }
    }
    tracker->is_indexed = true;
}

__attribute__((noinline)) static void unindex(struct dm_tracker *tracker, struct dm_access *access)
{
    if (access->range.start < access->range.end) {
        dm_intervals_remove(index_for(tracker, access), &access->indexed);
    }
    tracker->is_indexed = tracker->access_count > 0;
}

static bool is_outside_group(const struct dm_interval *span, const void *group)
{
    return !group || access_of(span)->group != group;
}

DM_INLINE const struct dm_access *find_conflict(const struct dm_tracker *tracker,
                                                struct dm_range range, devmem_access_mode mode,
                                                const void *group)
{
    if (dm_likely(!tracker->is_indexed)) {
        const struct dm_access *other = tracker->accesses;
        while (other &&
               !(((mode | other->mode) & DEVMEM_WRITE) && (!group || other->group != group) &&
                 dm_max(range.start, other->range.start) < dm_min(range.end, other->range.end))) {
            other = other->next;
        }
        return other;
    }
    const struct dm_interval *span =
        dm_intervals_find(&tracker->writers, range.start, range.end, is_outside_group, group);
    if (!span && (mode & DEVMEM_WRITE)) {
        span =
            dm_intervals_find(&tracker->readers, range.start, range.end, is_outside_group, group);
    }
    return access_of(span);
}

DM_INLINE devmem_status check_conflicts(const struct dm_tracker *tracker, struct dm_range range,
                                        devmem_access_mode mode, const void *group)
{
    const struct dm_access *other = find_conflict(tracker, range, mode, group);
    if (!other) {
        return DEVMEM_OK;
    }
    const struct dm_device *device = other->site->device;
    return dm_fail(
        DEVMEM_ERR_BUSY, "bytes %zu to %zu are open for %s on %s; end that access or export first",
        other->range.start, other->range.end, other->mode & DEVMEM_WRITE ? "writing" : "reading",
        device ? dm_phrase("device %d", device->id).text : "the host");
}

/* ---- The steps. The buffer is locked. ---- */

DM_INLINE devmem_status enter(const struct dm_view *view, struct dm_device *device,
                              devmem_access_mode mode, size_t offset, size_t bytes,
                              const void *group, struct dm_access **out)
{
    struct dm_buffer *buffer = view->buffer;
    struct dm_tracker *tracker = buffer->tracker;
    const struct dm_range range = {view->origin + offset, view->origin + offset + bytes};
    struct dm_site *site = dm_site_find(buffer, device);
    devmem_status status = check_conflicts(tracker, range, mode, group);
    if (status == DEVMEM_OK && !site) {
        struct dm_site *added = NULL;
        status = dm_site_add(buffer, device, &added);
        site = added;
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_access *access = tracker->spare;
    tracker->spare = NULL;
    if (!access && !(access = (struct dm_access *)dm_handle_allocate(&dm_accesses))) {
        return dm_fail_no_handle("accesses");
    }
    atomic_store_explicit(&access->buffer, buffer, memory_order_relaxed);
    access->site = site;
    access->range = range;
    access->mode = mode;
    access->is_committed = false;
    access->promised = 0;
    access->group = group;
    access->thread = &dm_this_call;
    access->previous = NULL;
    access->next = tracker->accesses;
    if (access->next) {
        access->next->previous = access;
    }
    tracker->accesses = access;
    if (!dm_likely(++tracker->access_count <= LONGEST_SEARCH && !tracker->is_indexed)) {
        index_accesses(tracker);
    }
    site->open++;
    atomic_fetch_add(&buffer->uses, DM_USE_HOLD);
    *out = access;
    return DEVMEM_OK;
}

/* Whether a write there would change nothing about which places are current. */
DM_INLINE bool is_only_here(struct dm_tracker *tracker, struct dm_site *here, struct dm_range range)
{
    for (struct dm_site *site = &tracker->host; site; site = site->next) {
        struct dm_range run = range;
        if (dm_ranges_run(&site->current, &run) != (site == here) || run.end != range.end) {
            return false;
        }
    }
    return true;
}

DM_INLINE devmem_status prepare(struct dm_access *access)
{
    struct dm_site *site = access->site;
    struct dm_tracker *tracker = site->buffer->tracker;
    const struct dm_range range = access->range;
    devmem_status status = dm_likely(site->is_resident) ? DEVMEM_OK : dm_make_resident(site);
    if (status == DEVMEM_OK && site->buffer->awaited) {
        status = dm_tracker_settle(site->buffer);
    }
    atomic_store_explicit(&access->address, dm_address_plus(site->address, range.start).pointer,
                          memory_order_relaxed);
    if (status != DEVMEM_OK || range.start == range.end) {
        return status;
    }
    if ((access->mode & DEVMEM_READ) &&
        !dm_likely(dm_ranges_contain(&site->bytes->current, range))) {
        status = dm_fetch(site, range, NULL, NULL);
    }
    /* A copy's own source may yet be fetched into the range, so its write always has work to do. */
    if (status != DEVMEM_OK || !(access->mode & DEVMEM_WRITE) ||
        (!access->group && is_only_here(tracker, site->bytes, range))) {
        return status;
    }
    const size_t nodes = tracker->site_count + 1;
    if (!dm_spare_nodes_fill(&tracker->spares, nodes)) {
        return dm_fail_bookkeeping();
    }
    tracker->spares.promised += access->promised = nodes;
    return DEVMEM_OK;
}

static void count_write(struct dm_access *access)
{
    struct dm_tracker *tracker = access->site->buffer->tracker;
    tracker->spares.promised -= access->promised;
    for (struct dm_site *site = &tracker->host; site; site = site->next) {
        if (site == access->site->bytes) {
            dm_ranges_add(&site->current, access->range, &tracker->spares);
        } else {
            dm_ranges_remove(&site->current, access->range, &tracker->spares);
        }
    }
    access->promised = 0;
}

DM_INLINE void commit(struct dm_access *access)
{
    if (access->promised) {
        count_write(access);
    }
    access->is_committed = true;
}

/* Unlocks the buffer too. */
DM_INLINE void leave(struct dm_access *access)
{
    struct dm_buffer *buffer = access->site->buffer;
    struct dm_tracker *tracker = buffer->tracker;
    *(access->previous ? &access->previous->next : &tracker->accesses) = access->next;
    if (access->next) {
        access->next->previous = access->previous;
    }
    tracker->access_count--;
    if (!dm_likely(!tracker->is_indexed)) {
        unindex(tracker, access);
    }
    tracker->spares.promised -= access->promised;
    access->site->open--;
    dm_site_touch(access->site);
    if (dm_site_is_parked(access->site)) {
        dm_unpark(access->site);
    }
    dm_handle_revoke(&access->slot);
    if (dm_likely(!tracker->spare && dm_handle_renew(&dm_accesses, &access->slot))) {
        tracker->spare = access;
    } else {
        dm_handle_free(&dm_accesses, &access->slot);
    }
    dm_buffer_unlock(buffer);
    dm_buffer_let_go(buffer, DM_USE_HOLD);
}

/* ---- For copies, prefetches and exports ---- */

devmem_status dm_access_open(const struct dm_view *view, struct dm_device *device,
                             devmem_access_mode mode, size_t offset, size_t bytes,
                             const void *group, struct dm_access **out)
{
    dm_lock(&view->buffer->slot.lock);
    const devmem_status status = enter(view, device, mode, offset, bytes, group, out);
    dm_buffer_unlock(view->buffer);
    return status;
}

devmem_status dm_access_prepare(struct dm_access *access, struct dm_address *address)
{
    dm_lock(&access->site->buffer->slot.lock);
    const devmem_status status = prepare(access);
    *address = dm_address_plus(access->site->address, access->range.start);
    dm_buffer_unlock(access->site->buffer);
    return status;
}

void dm_access_commit(struct dm_access *access)
{
    dm_lock(&access->site->buffer->slot.lock);
    commit(access);
    dm_buffer_unlock(access->site->buffer);
}

void dm_access_close(struct dm_access *access, bool happened)
{
    dm_lock(&access->site->buffer->slot.lock);
    if (happened) {
        commit(access);
        /* Only a copy that was queued has left work pending, since the open waited for the rest. */
        access->site->buffer->tracker->has_queued_write |=
            (access->mode & DEVMEM_WRITE) && access->site->buffer->awaited;
    }
    leave(access);
}

bool dm_access_try_close(struct dm_access *access)
{
    const bool is_locked = dm_try_lock(&access->site->buffer->slot.lock);
    if (is_locked) {
        leave(access);
    }
    return is_locked;
}

devmem_status dm_access_prefetch(const struct dm_view *view, struct dm_device *device,
                                 size_t offset, size_t bytes, dm_enqueue_fn enqueue, void *context)
{
    struct dm_access *access = NULL;
    dm_lock(&view->buffer->slot.lock);
    devmem_status status = enter(view, device, DEVMEM_READ, offset, bytes, NULL, &access);
    if (status != DEVMEM_OK) {
        dm_buffer_unlock(view->buffer);
        return status;
    }
    status = access->site->is_resident ? DEVMEM_OK : dm_make_resident(access->site);
    /* A queued copy's bytes count as current before they are there, so it must finish first. */
    if (status == DEVMEM_OK && view->buffer->tracker->has_queued_write) {
        status = dm_tracker_settle(view->buffer);
    }
    if (status == DEVMEM_OK) {
        status = dm_fetch(access->site, access->range, enqueue, context);
    }
    leave(access);
    return status;
}

/* ---- The public calls ---- */

/* Succeeds with the buffer locked. */
DM_INLINE devmem_status enter_requested(const devmem_access_request *request,
                                        struct dm_access **out)
{
    devmem_status status = dm_access_check_mode(request->mode);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_view view;
    struct dm_device *device = NULL;
    status = lock_tracked(request->buffer, request->place, &view, &device);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = view.buffer->read_only && (request->mode & DEVMEM_WRITE)
                 ? dm_fail(DEVMEM_ERR_DIRECTION, "it is read-only, so it cannot be written")
                 : dm_view_check_range(&view, request->offset, request->bytes);
    if (status == DEVMEM_OK) {
        status = enter(&view, device, request->mode, request->offset, request->bytes, NULL, out);
    }
    if (status != DEVMEM_OK) {
        dm_buffer_unlock(view.buffer);
    }
    return status;
}

/* Unlocks the buffer. */
DM_INLINE devmem_access *publish(struct dm_access *access)
{
    struct dm_buffer *buffer = access->site->buffer;
    commit(access);
    devmem_access *handle = dm_handle_publish(&access->slot);
    dm_buffer_unlock(buffer);
    return handle;
}

devmem_status devmem_access_begin(devmem_buffer *buffer, int place, devmem_access_mode mode,
                                  size_t offset, size_t bytes, devmem_access **out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    *out = NULL;
    struct dm_access *access = NULL;
    devmem_status status =
        enter_requested(&(devmem_access_request){buffer, place, mode, offset, bytes}, &access);
    if (status == DEVMEM_OK) {
        status = prepare(access);
        if (status == DEVMEM_OK) {
            *out = publish(access);
        } else {
            leave(access);
        }
    }
    return dm_buffer_call_end(buffer, status);
}

/* Until the end, `out` holds the records themselves. */
static devmem_status begin_all(const devmem_access_request *requests, size_t count,
                               devmem_access **out)
{
    devmem_status status = DEVMEM_OK;
    size_t at = 0;
    for (; at < count && status == DEVMEM_OK; at++) {
        struct dm_access *access = NULL;
        status = enter_requested(&requests[at], &access);
        if (status == DEVMEM_OK) {
            dm_buffer_unlock(access->site->buffer);
            out[at] = (devmem_access *)access;
        }
    }
    for (size_t index = 0; index < count && status == DEVMEM_OK; at = ++index) {
        struct dm_access *access = (struct dm_access *)out[index];
        dm_lock(&access->site->buffer->slot.lock);
        status = prepare(access);
        dm_buffer_unlock(access->site->buffer);
    }
    for (size_t index = 0; index < count && out[index]; index++) {
        struct dm_access *access = (struct dm_access *)out[index];
        dm_lock(&access->site->buffer->slot.lock);
        out[index] = status == DEVMEM_OK ? publish(access) : (leave(access), NULL);
    }
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(requests[at - 1].buffer);
        dm_error_add_subject(dm_phrase("request %zu", at - 1).text);
    }
    return status;
}

devmem_status devmem_access_begin_all(const devmem_access_request *requests, size_t count,
                                      devmem_access **out)
{
    dm_call_begin(__func__);
    for (size_t index = 0; out && index < count; index++) {
        out[index] = NULL;
    }
    if (count > 0 && (!requests || !out)) {
        return dm_call_end(dm_fail_null(out ? "requests" : "out"));
    }
    return dm_call_end(begin_all(requests, count, out));
}

void *devmem_access_address(const devmem_access *access)
{
    const struct dm_access *found = (struct dm_access *)dm_handle_peek(&dm_accesses, access);
    void *address = found ? found->address : NULL;
    if (!found || !dm_handle_names(&found->slot, access)) {
        dm_call_begin(__func__);
        dm_handle_report_bad(&dm_accesses, access, "access");
        dm_call_end(DEVMEM_ERR_HANDLE);
        return NULL;
    }
    return address;
}

/* Slots are never freed, so a stale handle at worst locks some other buffer for a moment. */
DM_INLINE devmem_status end_access(const char *function, devmem_access *access)
{
    if (!access) {
        return DEVMEM_OK;
    }
    dm_call_begin(function);
    if (dm_call_is_nested()) {
        return dm_call_end(dm_fail_nested());
    }
    struct dm_access *found = (struct dm_access *)dm_handle_peek(&dm_accesses, access);
    if (dm_likely(found)) {
        struct dm_buffer *buffer = atomic_load_explicit(&found->buffer, memory_order_relaxed);
        dm_lock(&buffer->slot.lock);
        if (dm_likely(dm_handle_names(&found->slot, access))) {
            leave(found);
            return dm_call_end(DEVMEM_OK);
        }
        dm_buffer_unlock(buffer);
    }
    dm_handle_report_bad(&dm_accesses, access, "access");
    return dm_call_end(DEVMEM_ERR_HANDLE);
}

devmem_status devmem_access_end(devmem_access *access)
{
    return end_access(__func__, access);
}

devmem_status devmem_access_end_all(devmem_access *const *accesses, size_t count)
{
    if (count > 0 && !accesses) {
        dm_call_begin(__func__);
        return dm_call_end(dm_fail_null("accesses"));
    }
    devmem_status last = DEVMEM_OK;
    for (size_t index = 0; index < count; index++) {
        const devmem_status status = end_access(__func__, accesses[index]);
        last = status == DEVMEM_OK ? last : status;
    }
    return last;
}
