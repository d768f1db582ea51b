#include "buffer/overlaps.h"

#include "devices/registry.h"

/* Each is guarded by its device's lock. Borrowed windows may overlap anything. */
static struct dm_intervals windows[DM_DEVICES_MAX], borrowed[DM_DEVICES_MAX];

static struct dm_lock look_ups[DM_DEVICES_MAX];

__attribute__((constructor(101))) static void rank_locks(void)
{
    for (size_t id = 0; id < DM_DEVICES_MAX; id++) {
        look_ups[id].rank = DM_RANK_LOOK_UP;
    }
}

static const struct dm_mapping *mapping_of(const struct dm_interval *window)
{
    return DM_CONTAINER(window, struct dm_mapping, window);
}

devmem_status dm_window_add(struct dm_mapping *mapping, uintptr_t start, size_t bytes, bool checks)
{
    struct dm_device *device = mapping->device;
    struct dm_intervals *table = &windows[device->id];
    devmem_status status = DEVMEM_OK;
    dm_lock(&device->lock);
    const struct dm_interval *next = checks && bytes ? dm_intervals_first_from(table, start) : NULL;
    if (next && next->start < start + bytes) {
        status = dm_fail(DEVMEM_ERR_OVERLAP,
                         "its host bytes %p to %p overlap %s, which has %p to %p mapped on "
                         "device %d; exit that buffer first, or use it for both",
                         (void *)start, (void *)(start + bytes),
                         dm_buffer_describe(mapping_of(next)->buffer).text, (void *)next->start,
                         (void *)next->end, device->id);
    } else {
        mapping->window.start = start;
        mapping->window.end = start + bytes;
        if (bytes > 0) {
            dm_intervals_add(table, &mapping->window);
        }
        device->mappings++;
    }
    dm_unlock(&device->lock);
    /* A look-up that has not seen this window must end before the runtime hears of it. */
    if (look_ups[device->id].state) {
        dm_lock(&look_ups[device->id]);
        dm_unlock(&look_ups[device->id]);
    }
    return status;
}

void dm_window_remove(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    if (mapping->window.start < mapping->window.end) {
        dm_intervals_remove(&(mapping->borrows ? borrowed : windows)[device->id], &mapping->window);
    }
    device->mappings--;
    dm_unlock(&device->lock);
}

bool dm_is_in_window(struct dm_device *device, uintptr_t address)
{
    dm_lock(&device->lock);
    const bool is_inside = dm_intervals_at(&windows[device->id], address);
    dm_unlock(&device->lock);
    return is_inside;
}

void dm_window_borrow(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    mapping->borrows = true;
    mapping->window.start = (uintptr_t)mapping->buffer->host;
    mapping->window.end = mapping->window.start + mapping->buffer->size;
    dm_lock(&device->lock);
    if (mapping->buffer->size > 0) {
        dm_intervals_add(&borrowed[device->id], &mapping->window);
    }
    device->mappings++;
    dm_unlock(&device->lock);
}

static bool is_entering(const struct dm_interval *window, const void *wanted)
{
    return mapping_of(window)->is_entering == *(const bool *)wanted;
}

/* Of the windows that are being entered, or of the others. */
static struct dm_window_sighting look_among(struct dm_device *device, uintptr_t start, size_t bytes,
                                            bool entering)
{
    struct dm_window_sighting seen = {.presence = DM_ABSENT};
    dm_lock(&device->lock);
    const struct dm_interval *window =
        dm_intervals_find(&windows[device->id], start, start + bytes, is_entering, &entering);
    if (window) {
        seen.presence =
            window->start <= start && start + bytes <= window->end ? DM_INSIDE : DM_PARTLY_PRESENT;
        seen.start = (const unsigned char *)window->start;
        seen.has_policy = mapping_of(window)->buffer->policy;
    }
    dm_unlock(&device->lock);
    return seen;
}

struct dm_window_sighting dm_look_for_window(struct dm_device *device, uintptr_t start,
                                             size_t bytes)
{
    return look_among(device, start, bytes, false);
}

bool dm_windows_try_to_freeze(struct dm_device *device, uintptr_t start, size_t bytes)
{
    dm_lock(&look_ups[device->id]);
    const bool is_quiet = look_among(device, start, bytes, true).presence == DM_ABSENT;
    if (!is_quiet) {
        dm_unlock(&look_ups[device->id]);
    }
    return is_quiet;
}

void dm_windows_thaw(const struct dm_device *device)
{
    dm_unlock(&look_ups[device->id]);
}

bool dm_has_borrowed_windows(struct dm_device *device)
{
    dm_lock(&device->lock);
    const bool has = borrowed[device->id].root;
    dm_unlock(&device->lock);
    return has;
}

static bool has_exports(const struct dm_interval *window, const void *unused)
{
    (void)unused;
    return mapping_of(window)->exports > 0;
}

bool dm_has_borrowed_exports(struct dm_device *device, uintptr_t start, size_t bytes)
{
    dm_lock(&device->lock);
    const bool has =
        dm_intervals_find(&borrowed[device->id], start, start + bytes, has_exports, NULL);
    dm_unlock(&device->lock);
    return has;
}

struct search {
    const struct dm_buffer *after;
    struct dm_buffer **next;
};

static bool note_if_next(const struct dm_interval *window, const void *argument)
{
    const struct search *search = argument;
    struct dm_buffer *buffer = mapping_of(window)->buffer;
    if (buffer->may_have_work && !buffer->policy && (uintptr_t)buffer > (uintptr_t)search->after &&
        (!*search->next || (uintptr_t)buffer < (uintptr_t)*search->next)) {
        *search->next = buffer;
    }
    return false;
}

struct dm_buffer *dm_next_buffer_with_work(struct dm_device *device, uintptr_t start, size_t bytes,
                                           const struct dm_buffer *after)
{
    struct dm_buffer *next = NULL;
    dm_lock(&device->lock);
    do { /* one that is ending has no work */
        const struct search search = {next ? next : after, &next};
        next = NULL;
        dm_intervals_find(&windows[device->id], start, start + bytes, note_if_next, &search);
        dm_intervals_find(&borrowed[device->id], start, start + bytes, note_if_next, &search);
    } while (next && !dm_buffer_try_use(next));
    dm_unlock(&device->lock);
    return next;
}
