/*
 * A buffer and its mappings.
 *
 * The buffer's lock is held only briefly. A mapping's lock is held for a whole enter, update or
 * exit, so calls on one buffer run in parallel when they name different devices. It is taken after
 * the buffer's, and keeps the buffer alive by itself, because a destroy locks every mapping in
 * turn.
 */
#ifndef DM_BUFFER_BUFFER_H
#define DM_BUFFER_BUFFER_H

#include "base/error.h"
#include "base/handles.h"
#include "base/text.h"
#include "devices/device.h"

/* A buffer's place on one device. Once made it stays with the buffer, mapped or not. */
struct dm_mapping {
    /* `device`, for finding the record with no lock; NULL while the first record is unused. */
    _Atomic(struct dm_device *) serves;
    struct dm_device *device;
    struct dm_mapping *next;
    struct dm_lock lock;
    bool mapped;
    bool claimed, in_table;    /* guarded by the device's lock */
    struct dm_interval window; /* host addresses; written under the device's lock too */
    unsigned char *address;    /* of the window on the device */
    struct dm_block *block;    /* NULL where the pool does not own the storage */
    struct dm_buffer *buffer;
};

struct dm_buffer {
    struct dm_slot slot;
    unsigned char *host;
    size_t size;
    size_t element_size;
    bool read_only;
    bool wrapped;
    struct dm_mapping first_mapping;
    devmem_release_fn release;
    void *context; /* the callback's, or the allocation that the buffer owns */
    char *name;    /* written under both the buffer's lock and the lock of all names */
};

extern struct dm_handle_table dm_buffer_table;

static const struct dm_handle_kind dm_buffers = {&dm_buffer_table, sizeof(struct dm_buffer), 'b'};

DM_COLD void dm_buffer_report_bad_handle(const devmem_buffer *handle);

DM_INLINE devmem_status dm_buffer_lock(const struct dm_call *call, const devmem_buffer *handle,
                                       struct dm_buffer **out)
{
    if (dm_call_is_nested(call)) {
        return dm_fail_nested();
    }
    *out = (struct dm_buffer *)dm_handle_lock(&dm_buffers, handle);
    if (!*out) {
        dm_buffer_report_bad_handle(handle);
        return DEVMEM_ERR_HANDLE;
    }
    return DEVMEM_OK;
}

static inline void dm_buffer_unlock(struct dm_buffer *buffer)
{
    dm_unlock(&buffer->slot.lock);
}

/* The buffer in messages: its name or else its handle, and its size. */
struct dm_phrase dm_buffer_describe(const struct dm_buffer *buffer);

/* Replaces the name with `name`, which may be NULL, and frees the old one. Hold the buffer. */
void dm_buffer_swap_name(struct dm_buffer *buffer, char *name);

DM_COLD void dm_buffer_add_to_error(const struct dm_call *call, const devmem_buffer *handle);

/* Ends a call on a buffer that is no longer locked, naming the buffer if the call failed. */
DM_INLINE devmem_status dm_buffer_call_end(struct dm_call *call, const devmem_buffer *handle,
                                           devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(call, handle);
    }
    return dm_call_end(call, status);
}

#endif
