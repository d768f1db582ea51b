/*
 * A buffer and its mappings.
 *
 * The buffer's lock is held only briefly. A mapping's lock is held for a whole enter, update or
 * exit, so calls on one buffer run in parallel when they name different devices. A mapping is
 * locked only while its buffer is, and keeps the buffer alive after that is unlocked, because a
 * destroy locks every mapping in turn.
 */
#ifndef DM_BUFFER_BUFFER_H
#define DM_BUFFER_BUFFER_H

#include "base/error.h"
#include "base/handles.h"
#include "base/text.h"
#include "devices/device.h"

/* A buffer's place on one device. Once made it stays with the buffer, mapped or not. */
struct dm_mapping {
    struct dm_device *device; /* NULL while the buffer's first record is unused */
    struct dm_mapping *next;
    struct dm_lock lock;
    atomic_bool mapped;        /* also read under the buffer's lock alone */
    struct dm_interval window; /* host addresses */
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

void dm_buffer_report_bad_handle(const devmem_buffer *handle);

static inline devmem_status dm_buffer_lock(const struct dm_call *call, const devmem_buffer *handle,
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

void dm_buffer_add_to_error(const struct dm_call *call, const devmem_buffer *handle);

/* Ends a call on a buffer that is no longer locked, naming the buffer if the call failed. */
static inline devmem_status dm_buffer_call_end(struct dm_call *call, const devmem_buffer *handle,
                                               devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(call, handle);
    }
    return dm_call_end(call, status);
}

#endif
