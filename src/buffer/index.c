#include "buffer/index.h"

#include "devices/registry.h"

#include <devmem/copy.h>

static bool is_kept; /* changes only in a call that is alone */
static struct dm_lock lock;

/*
 * Each place has a set for each power of two of size. In a single set, small buffers that miss an
 * address would keep a search from ruling out the large ones that hold it.
 */
enum {
    SIZE_CLASSES = 64
};
static struct dm_intervals indexes[1 + DM_DEVICES_MAX][SIZE_CLASSES];

static struct dm_intervals *indexes_at(const struct dm_device *device)
{
    return indexes[device ? 1 + device->id : 0];
}

/* NULL if the buffer belongs in none. */
static struct dm_intervals *index_of(const struct dm_buffer *buffer)
{
    return is_kept && !buffer->parent && !buffer->is_private && buffer->size > 0
               ? indexes_at(buffer->device_only ? buffer->first_mapping.device : NULL) +
                     (63 - __builtin_clzll(buffer->size))
               : NULL;
}

void dm_index_add(struct dm_buffer *buffer)
{
    struct dm_intervals *index = index_of(buffer);
    if (index) {
        buffer->indexed.start =
            (uintptr_t)(buffer->device_only ? buffer->first_mapping.address : buffer->host);
        buffer->indexed.end = buffer->indexed.start + buffer->size;
        dm_lock(&lock);
        dm_intervals_add(index, &buffer->indexed);
        dm_unlock(&lock);
    }
}

void dm_index_remove(struct dm_buffer *buffer)
{
    struct dm_intervals *index = index_of(buffer);
    if (index) {
        dm_lock(&lock);
        dm_intervals_remove(index, &buffer->indexed);
        dm_unlock(&lock);
    }
}

static void start_keeping(void)
{
    dm_call_be_alone();
    if (is_kept) {
        return;
    }
    is_kept = true;
    for (size_t number = 0; number < dm_buffers.table->used; number++) {
        struct dm_buffer *buffer = (struct dm_buffer *)dm_handle_slot(&dm_buffers, number);
        if (buffer->slot.valid_as) {
            dm_index_add(buffer);
        }
    }
}

static devmem_status find(uintptr_t address, int place, devmem_buffer **out, size_t *offset)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (dm_call_is_nested()) {
        return dm_fail_nested();
    }
    if (!is_kept) {
        start_keeping();
    }
    struct dm_device *device = NULL;
    const devmem_status status = dm_place_get(place, &device);
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_lock(&lock);
    const struct dm_interval *found = NULL;
    for (int size_class = 0; size_class < SIZE_CLASSES && !found; size_class++) {
        found = dm_intervals_at(&indexes_at(device)[size_class], address);
    }
    if (found) {
        *out = (devmem_buffer *)DM_CONTAINER(found, struct dm_buffer, indexed)->slot.handle;
        *offset = address - found->start;
    }
    dm_unlock(&lock);
    return DEVMEM_OK;
}

devmem_status devmem_buffer_find(const void *address, int place, devmem_buffer **out,
                                 size_t *offset)
{
    dm_call_begin(__func__);
    size_t found_at = 0;
    const devmem_status status = find((uintptr_t)address, place, out, &found_at);
    if (offset) {
        *offset = found_at;
    }
    return dm_call_end(status);
}
