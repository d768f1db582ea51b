/*
 * A mapping's storage and copies. The caller holds the mapping's lock, and has checked direction,
 * range and state: given anything else, a directive does nothing or ends the process.
 */
#ifndef DM_BUFFER_MAPPING_H
#define DM_BUFFER_MAPPING_H

#include "buffer/trace.h"
#include "devices/registry.h"
#include "devices/runtime.h"
#include "memory/pinned.h"

static inline bool dm_mapping_is_mapped(const struct dm_mapping *mapping)
{
    return mapping && mapping->storage != DM_UNMAPPED;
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

/* Whether the window has bytes of its own, that copies keep in step with the host's. */
static inline bool dm_mapping_is_separate(const struct dm_mapping *mapping)
{
    return mapping->storage != DM_NO_STORAGE && mapping->storage != DM_UNIFIED;
}

/* The device address of the byte at `offset` in the buffer. */
static inline unsigned char *dm_mapping_address(const struct dm_mapping *mapping, size_t offset)
{
    return (unsigned char *)((uintptr_t)mapping->address + offset - dm_mapping_offset(mapping));
}

/* The part of the window that lies in the view, counted from the start of the view. */
void dm_mapping_clip(const struct dm_mapping *mapping, const struct dm_view *view, size_t *offset,
                     size_t *bytes);

/* Whether a range of the view is inside it and, unless it is empty, inside the window. */
devmem_status dm_mapping_check_range(const struct dm_mapping *mapping, const struct dm_view *view,
                                     size_t offset, size_t bytes);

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

/* Makes the record. NULL if the host is out of memory. Hold the buffer. */
struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device);

DM_COLD void dm_report_not_mapped(const struct dm_view *view, const struct dm_device *device);
#define dm_fail_not_mapped(view, device)                                                           \
    (dm_report_not_mapped(view, device), (devmem_status)DEVMEM_ERR_NOT_MAPPED)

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
 * Locks the handle's record for the device, which an enter makes if need be. A buffer that is not
 * mapped is an error unless the mapping is DM_OPTIONAL; then `*out` may be NULL.
 */
enum dm_need {
    DM_FOR_ENTER,
    DM_FOR_MATRIX,
    DM_REQUIRED,
    DM_OPTIONAL
};
devmem_status dm_mapping_lock(const devmem_buffer *handle, struct dm_device *device,
                              enum dm_need need, struct dm_view *view, struct dm_mapping **out);

/* The program's own `exit data` can end a mapping that the directives own. If so, ours ends too. */
void dm_mapping_reconcile(struct dm_mapping *mapping);

static inline bool dm_direction_copies(devmem_direction direction)
{
    return direction <= DEVMEM_TOFROM;
}

/* The same under the GPU plugin, which reports a failed copy where libgomp would exit. */
devmem_status dm_mapping_run_checked_update(const struct dm_mapping *mapping, enum dm_way way,
                                            unsigned char *host, size_t bytes);

DM_INLINE devmem_status dm_mapping_copy_untraced(const struct dm_mapping *mapping, enum dm_way way,
                                                 unsigned char *host, size_t bytes)
{
    struct dm_device *device = mapping->device;
    if (dm_directive_can_copy(device, way) && !dm_crosses_pinned_edge(host, bytes)) {
        return dm_mapping_run_checked_update(mapping, way, host, bytes);
    }
    unsigned char *address = mapping->address + ((uintptr_t)host - mapping->window.start);
    return way == DM_UPLOAD ? dm_runtime_copy(device, way, address, host, bytes)
                            : dm_runtime_copy(device, way, host, address, bytes);
}

DM_COLD devmem_status dm_mapping_copy_traced(const struct dm_mapping *mapping, enum dm_way way,
                                             unsigned char *host, size_t bytes);

/* Copies a part of the window that is not empty, and counts it. */
DM_INLINE devmem_status dm_mapping_copy(const struct dm_mapping *mapping, enum dm_way way,
                                        unsigned char *host, size_t bytes)
{
    return dm_tracing() ? dm_mapping_copy_traced(mapping, way, host, bytes)
                        : dm_mapping_copy_untraced(mapping, way, host, bytes);
}

/* With `onto`, which is held, that is the storage; a mapping that needs it takes a hold of its own.
 */
devmem_status dm_mapping_enter(struct dm_mapping *mapping, devmem_direction direction,
                               size_t offset, size_t bytes, const struct dm_view *onto);

devmem_status dm_mapping_exit(struct dm_mapping *mapping, devmem_direction direction);

/* Tells the runtime that `address` is the device copy of the host range. */
devmem_status dm_associate(const struct dm_device *device, unsigned char *host, size_t bytes,
                           void *address);

/* Waits for the calls that hold one of the mappings of a buffer whose handle has been revoked. */
void dm_mappings_quiesce(struct dm_buffer *buffer);

/* Ends every mapping of a buffer that nothing uses any more, and frees their records. */
void dm_mappings_destroy(struct dm_buffer *buffer);

#endif
