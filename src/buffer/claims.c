#include "buffer/claims.h"

static struct dm_mapping *mapping_of(struct dm_interval *window)
{
    return (void *)((char *)window - offsetof(struct dm_mapping, window));
}

static void take_out(struct dm_mapping *mapping)
{
    if (mapping->in_table) {
        dm_intervals_remove(&mapping->device->mapped, &mapping->window);
        mapping->in_table = false;
    }
}

static devmem_status put_in(struct dm_mapping *mapping)
{
    struct dm_interval *window = NULL;
    while ((window = dm_intervals_insert(&mapping->device->mapped, &mapping->window))) {
        struct dm_mapping *other = mapping_of(window);
        if (other->claimed) {
            return dm_fail(DEVMEM_ERR_OVERLAP,
                           "its host bytes %p to %p overlap %s, which has %p to %p mapped on "
                           "device %d; exit that buffer first, or use it for both",
                           (void *)mapping->window.start, (void *)mapping->window.end,
                           dm_buffer_describe(other->buffer).text, (void *)window->start,
                           (void *)window->end, mapping->device->id);
        }
        take_out(other);
    }
    mapping->in_table = true;
    return DEVMEM_OK;
}

DM_INLINE devmem_status claim(struct dm_mapping *mapping, uintptr_t start, uintptr_t end,
                              bool regardless)
{
    struct dm_device *device = mapping->device;
    devmem_status status = DEVMEM_OK;
    dm_lock(&device->lock);
    if (!mapping->in_table || mapping->window.start != start || mapping->window.end != end) {
        take_out(mapping);
        mapping->window.start = start;
        mapping->window.end = end;
        status = start < end ? put_in(mapping) : DEVMEM_OK;
    }
    mapping->claimed = status == DEVMEM_OK || regardless;
    device->mappings += mapping->claimed;
    dm_unlock(&device->lock);
    return status;
}

devmem_status dm_claim(struct dm_mapping *mapping, uintptr_t start, uintptr_t end)
{
    return claim(mapping, start, end, false);
}

void dm_claim_fresh_memory(struct dm_mapping *mapping, uintptr_t start, uintptr_t end)
{
    claim(mapping, start, end, true);
}

bool dm_is_claimed(struct dm_device *device, uintptr_t address)
{
    dm_lock(&device->lock);
    struct dm_interval *window = dm_intervals_first_from(&device->mapped, address);
    const bool claimed = window && window->start <= address && mapping_of(window)->claimed;
    dm_unlock(&device->lock);
    return claimed;
}

void dm_claim_park(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    mapping->claimed = false;
    device->mappings--;
    dm_unlock(&device->lock);
}

void dm_claim_drop(struct dm_mapping *mapping)
{
    struct dm_device *device = mapping->device;
    dm_lock(&device->lock);
    take_out(mapping);
    dm_unlock(&device->lock);
}
