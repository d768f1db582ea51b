#include "buffer/overlaps.h"

#include "devices/registry.h"

static struct dm_intervals windows[DM_DEVICES_MAX]; /* each is guarded by its device's lock */

devmem_status dm_window_add(struct dm_mapping *mapping, uintptr_t start, size_t bytes, bool checks)
{
    struct dm_device *device = mapping->device;
    struct dm_intervals *table = &windows[device->id];
    devmem_status status = DEVMEM_OK;
    dm_lock(&device->lock);
    const struct dm_interval *next = checks && bytes ? dm_intervals_first_from(table, start) : NULL;
    if (next && next->start < start + bytes) {
        status =
            dm_fail(DEVMEM_ERR_OVERLAP,
                    "its host bytes %p to %p overlap %s, which has %p to %p mapped on "
                    "device %d; exit that buffer first, or use it for both",
                    (void *)start, (void *)(start + bytes),
                    dm_buffer_describe(DM_CONTAINER(next, struct dm_mapping, window)->buffer).text,
                    (void *)next->start, (void *)next->end, device->id);
    } else {
        mapping->window.start = start;
        mapping->window.end = start + bytes;
        if (bytes > 0) {
            dm_intervals_add(table, &mapping->window);
        }
        device->mappings++;
    }
    dm_unlock(&device->lock);
    return status;
}

void dm_window_remove(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    if (mapping->window.start < mapping->window.end) {
        dm_intervals_remove(&windows[device->id], &mapping->window);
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
