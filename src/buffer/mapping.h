/*
 * A mapping's window and storage. The caller holds the mapping's lock, and has checked direction,
 * range and state: given anything else, a directive does nothing or ends the process.
 */
#ifndef DM_BUFFER_MAPPING_H
#define DM_BUFFER_MAPPING_H

#include "buffer/buffer.h"
#include "devices/registry.h"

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

static inline bool dm_direction_copies(devmem_direction direction)
{
    return direction <= DEVMEM_TOFROM;
}

/* ---- windows.c ---- */

/* The device's copy of the byte at `offset` in the buffer, which may be the host's own byte. */
struct dm_position dm_mapping_position(const struct dm_mapping *mapping, size_t offset);

static inline struct dm_position dm_host_position(const struct dm_buffer *buffer, size_t offset)
{
    return (struct dm_position){dm_address_plus(dm_on_host(buffer->host), offset), buffer, offset};
}

/* The part of the window that lies in the view, counted from the start of the view. */
void dm_mapping_clip(const struct dm_mapping *mapping, const struct dm_view *view, size_t *offset,
                     size_t *bytes);

/* Whether a range of the view is inside it and, unless it is empty, inside the window. */
devmem_status dm_mapping_check_range(const struct dm_mapping *mapping, const struct dm_view *view,
                                     size_t offset, size_t bytes);

/* The buffer's record for the device, or NULL. Lock the buffer. */
struct dm_mapping *dm_mapping_find(struct dm_buffer *buffer, const struct dm_device *device);

/*
 * Makes the record. NULL if the host is out of memory, which the first never is. Lock the buffer.
 */
struct dm_mapping *dm_mapping_add(struct dm_buffer *buffer, struct dm_device *device);

void dm_report_not_mapped(const struct dm_view *view, const struct dm_device *device);
#define dm_fail_not_mapped(view, device)                                                           \
    (dm_report_not_mapped(view, device), (devmem_status)DEVMEM_ERR_NOT_MAPPED)

/* A handle's record for one device, locked, with a use of its buffer. */
struct dm_locked_mapping {
    struct dm_view view;
    struct dm_device *device;
    struct dm_mapping *mapping; /* NULL if the buffer has no record for the device */
    enum dm_use use;
};

/*
 * With `adds`, a host buffer with no policy gets a record if it has none. Unlock after a success.
 */
devmem_status dm_mapping_lock(const devmem_buffer *handle, int id, bool adds,
                              struct dm_locked_mapping *out);
void dm_mapping_unlock(const struct dm_locked_mapping *locked);

/* ---- mapping.c ---- */

/* The program's own `exit data` can end a mapping that the directives own. If so, ours ends too. */
void dm_mapping_reconcile(struct dm_mapping *mapping);

/* Whether the directive that makes or ends this mapping can safely do its copy too. */
bool dm_mapping_directive_can_copy(const struct dm_mapping *mapping);

struct dm_enter {
    devmem_direction direction;
    size_t offset, bytes;       /* in the buffer */
    const struct dm_view *onto; /* the storage, if it is not to be allocated */
    bool was_uploaded;          /* set by dm_mapping_enter(); otherwise the caller uploads */
};

devmem_status dm_mapping_enter(struct dm_mapping *mapping, struct dm_enter *enter);

/* The direction may be one that copies only if dm_mapping_directive_can_copy(). */
void dm_mapping_exit(struct dm_mapping *mapping, devmem_direction direction);

/* Tells the runtime that `address` is the device copy of the host range. */
devmem_status dm_associate(const struct dm_device *device, unsigned char *host, size_t bytes,
                           void *address);

/* Ends every mapping of a buffer that nothing uses any more, and frees their records. */
void dm_mappings_destroy(struct dm_buffer *buffer);

#endif
