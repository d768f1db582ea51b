/*
 * A mapping's storage and copies. The caller holds the mapping's lock, and has checked direction,
 * range and state: given anything else, a directive does nothing or ends the process.
 */
#ifndef DM_BUFFER_MAPPING_H
#define DM_BUFFER_MAPPING_H

#include "buffer/buffer.h"
#include "devices/registry.h"
#include "devices/runtime.h"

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
    while (mapping && mapping->serves != device) {
        mapping = mapping->next;
    }
    return mapping;
}

#define dm_fail_not_mapped(device)                                                                 \
    dm_fail(DEVMEM_ERR_NOT_MAPPED, "it is not mapped on device %d; call devmem_enter first",       \
            (device)->id)

/*
 * The buffer's first mapping, locked, if the handle is live and that mapping is on the device; else
 * NULL. The record lies in the slot, which is never freed, so it can be locked first and checked
 * afterwards, without the buffer's lock.
 */
DM_INLINE struct dm_mapping *dm_mapping_lock_first(const devmem_buffer *handle, int id)
{
    struct dm_buffer *buffer = (struct dm_buffer *)dm_handle_peek(&dm_buffers, handle);
    const struct dm_device *device = buffer ? buffer->first_mapping.serves : NULL;
    if (dm_likely(device && device->id == id)) {
        dm_lock(&buffer->first_mapping.lock);
        if (dm_likely(dm_handle_names(&buffer->slot, handle))) {
            return &buffer->first_mapping;
        }
        dm_unlock(&buffer->first_mapping.lock);
    }
    return NULL;
}

/*
 * Locks the buffer's record for the device. If there is none, `add` makes it; otherwise the call
 * succeeds with NULL.
 */
devmem_status dm_mapping_lock(const struct dm_call *call, const devmem_buffer *handle,
                              struct dm_device *device, bool add, struct dm_mapping **out);

static inline bool dm_direction_copies(devmem_direction direction)
{
    return direction <= DEVMEM_TOFROM;
}

/* Copies a part of the window that is not empty, and counts it. */
DM_INLINE devmem_status dm_mapping_copy(const struct dm_call *call,
                                        const struct dm_mapping *mapping, enum dm_way way,
                                        unsigned char *host, size_t bytes)
{
    struct dm_device *device = mapping->device;
    if (dm_likely(!device->directives_may_be_skipped)) {
        if (dm_likely(device->own_memory)) {
            dm_device_count_copy(call, device, way, bytes);
        }
        const devmem_direction direction = way == DM_UPLOAD ? DEVMEM_TO : DEVMEM_FROM;
        device->module->directives[DM_UPDATE][direction](device->id, host, bytes);
        return DEVMEM_OK;
    }
    return dm_runtime_copy(call, device, way, host,
                           mapping->address + ((uintptr_t)host - mapping->window.start), bytes);
}

devmem_status dm_mapping_enter(const struct dm_call *call, struct dm_mapping *mapping,
                               devmem_direction direction, size_t offset, size_t bytes);

devmem_status dm_mapping_exit(const struct dm_call *call, struct dm_mapping *mapping,
                              devmem_direction direction);

/* Ends every mapping of a buffer whose handle has been revoked, and frees their records. */
void dm_mappings_destroy(const struct dm_call *call, struct dm_buffer *buffer);

#endif
