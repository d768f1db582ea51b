/*
 * A mapping's storage and copies. The caller holds the mapping's lock, and has checked direction,
 * range and state: given anything else, a directive does nothing or ends the process.
 */
#ifndef DM_BUFFER_MAPPING_H
#define DM_BUFFER_MAPPING_H

#include "buffer/buffer.h"
#include "devices/registry.h"

static inline bool dm_mapping_is_mapped(const struct dm_mapping *mapping)
{
    return atomic_load_explicit(&mapping->mapped, memory_order_acquire);
}

/* The window, counted from the start of the buffer. */
static inline size_t dm_mapping_offset(const struct dm_mapping *mapping)
{
    return mapping->window.start - (uintptr_t)mapping->buffer->host;
}

static inline size_t dm_mapping_bytes(const struct dm_mapping *mapping)
{
    return mapping->window.end - mapping->window.start;
}

/* The buffer's record for the device, or NULL. Hold the buffer. */
static inline struct dm_mapping *dm_mapping_find(struct dm_buffer *buffer,
                                                 const struct dm_device *device)
{
    struct dm_mapping *mapping = &buffer->first_mapping;
    while (mapping && mapping->device != device) {
        mapping = mapping->next;
    }
    return mapping;
}

/* Makes the record. NULL if the host is out of memory. Hold the buffer. */
struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device);

#define dm_fail_not_mapped(device)                                                                 \
    dm_fail(DEVMEM_ERR_NOT_MAPPED, "it is not mapped on device %d; call devmem_enter first",       \
            (device)->id)

/* Succeeds with the buffer's mapping on the device locked, and the buffer unlocked. */
static inline devmem_status dm_mapping_lock(const struct dm_call *call, const devmem_buffer *handle,
                                            struct dm_device *device, bool add,
                                            struct dm_mapping **out)
{
    struct dm_buffer *buffer = NULL;
    const devmem_status status = dm_buffer_lock(call, handle, &buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    struct dm_mapping *mapping = dm_mapping_find(buffer, device);
    if (!mapping && add) {
        mapping = dm_mapping_add(buffer, device);
    }
    if (mapping) {
        dm_lock(&mapping->lock);
    }
    dm_buffer_unlock(buffer);
    if (!mapping) {
        return add ? dm_fail_bookkeeping() : dm_fail_not_mapped(device);
    }
    *out = mapping;
    return DEVMEM_OK;
}

devmem_status dm_mapping_enter(const struct dm_call *call, struct dm_mapping *mapping,
                               devmem_direction direction, size_t offset, size_t bytes);

devmem_status dm_mapping_update(const struct dm_call *call, struct dm_mapping *mapping,
                                devmem_direction direction, size_t offset, size_t bytes);

devmem_status dm_mapping_exit(const struct dm_call *call, struct dm_mapping *mapping,
                              devmem_direction direction);

/* Ends every mapping of a buffer whose handle has been revoked, and frees their records. */
void dm_mappings_destroy(const struct dm_call *call, struct dm_buffer *buffer);

#endif
