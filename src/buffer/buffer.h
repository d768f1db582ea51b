/*
 * A buffer and its mappings.
 *
 * The buffer's lock is held only briefly, but for a resize and a tracked buffer's fetches. A
 * mapping's lock is held for a whole enter, update or exit, so calls on one buffer run in parallel
 * when they name different devices. It is taken after the buffer's, and keeps the buffer alive by
 * itself, because a buffer's end locks every mapping in turn. A slice is locked before its parent.
 */
#ifndef DM_BUFFER_BUFFER_H
#define DM_BUFFER_BUFFER_H

#include "base/error.h"
#include "base/handles.h"
#include "base/intervals.h"
#include "base/text.h"
#include "memory/host_bytes.h"

enum dm_storage {
    DM_UNMAPPED,
    DM_NO_STORAGE,  /* the window is empty, or the device uses the host's bytes */
    DM_ASSOCIATED,  /* a block or a lender's memory, which the runtime knows as the window's */
    DM_UNIFIED,     /* unified memory, which is associated with itself */
    DM_DIRECTIVES,  /* allocated and freed by the directives, while the pool is off */
    DM_DEVICE_ONLY, /* a block or adopted memory, with no host bytes; the window starts at 0 */
};

/* A buffer's place on one device. Once made it stays with the buffer, mapped or not. */
struct dm_mapping {
    /* `device`, for finding the record with no lock; NULL while the first record is unused. */
    _Atomic(struct dm_device *) serves;
    struct dm_device *device;
    struct dm_lock lock;
    unsigned char storage;     /* an enum dm_storage */
    bool was_exited_later : 1; /* by a queue, which may not have got to it */
    bool claimed, in_table;    /* guarded by the device's lock */
    unsigned char *address;    /* of the window on the device */
    struct dm_block *block;    /* NULL where the pool does not own the storage */
    struct dm_mapping *next;
    struct dm_interval window; /* host addresses; written under the device's lock too */
    struct dm_buffer *buffer;
    struct dm_buffer *lender; /* the device-only buffer that it was entered onto */
};

/* What keeps a buffer alive. Each is counted in its own bits of dm_buffer.uses. */
#define DM_USE_HOLD UINT64_C(1)        /* a slice, access or export, or a mapping onto it */
#define DM_USE_PIN (UINT64_C(1) << 32) /* a call that is working on it with no lock */
#define DM_USE_OWNER (UINT64_C(1) << 63)

struct dm_buffer {
    struct dm_slot slot;
    unsigned char *host; /* NULL if it is device-only */
    size_t size;
    size_t element_size;
    _Atomic(uint64_t) uses; /* raised only under the buffer's lock, or by another use */
    bool read_only;
    bool foreign;    /* wrapped or adopted */
    bool imported;   /* so its release callback is a tensor's deleter, and must stay */
    bool is_private; /* a wrapper of devmem's own, which no search finds */
    bool device_only;
    bool tracked;
    /* It is device-only and has nothing set below, so its life touches only two cache lines. */
    bool is_bare;
    atomic_bool awaited; /* it has had asynchronous work since it was last waited for */
    struct dm_mapping first_mapping;

    struct dm_tracker *tracker;
    struct dm_buffer *parent; /* of a slice; never a slice itself */
    devmem_release_fn release;
    void *context;
    struct dm_host_bytes memory;
    struct dm_pending *pending;
    struct dm_failure *failure; /* of asynchronous work */
    char *name;                 /* written under both the buffer's lock and the lock of all names */
    union {
        size_t origin;               /* of a slice in its parent */
        struct dm_interval indexed;  /* while it has its handle */
        struct dm_deferred farewell; /* once it has ended */
    };
};

/* The bytes that a handle names: all of a buffer that is no slice, or a part. */
struct dm_view {
    struct dm_buffer *buffer;
    size_t origin, size, element_size;
};

extern struct dm_handle_table dm_buffer_table;

static const struct dm_handle_kind dm_buffers = {&dm_buffer_table, sizeof(struct dm_buffer), 'b',
                                                 DM_RANK_BUFFER};

/* Locks the handle's own object, which may be a slice. */
DM_INLINE devmem_status dm_buffer_lock(const devmem_buffer *handle, struct dm_buffer **out)
{
    if (dm_call_is_nested()) {
        return dm_fail_nested();
    }
    *out = (struct dm_buffer *)dm_handle_lock(&dm_buffers, handle);
    if (!*out) {
        dm_handle_report_bad(&dm_buffers, handle, "buffer");
        return DEVMEM_ERR_HANDLE;
    }
    return DEVMEM_OK;
}

static inline void dm_buffer_unlock(struct dm_buffer *buffer)
{
    dm_unlock(&buffer->slot.lock);
}

static inline struct dm_view dm_view_of(struct dm_buffer *buffer)
{
    return buffer->parent ? (struct dm_view){buffer->parent, buffer->origin, buffer->size,
                                             buffer->element_size}
                          : (struct dm_view){buffer, 0, buffer->size, buffer->element_size};
}

/* Succeeds with `out->buffer` locked. */
devmem_status dm_view_lock(const devmem_buffer *handle, struct dm_view *out);

/* Succeeds with a use added to `out->buffer`, whose size and bytes then stay as they are. */
devmem_status dm_view_use(const devmem_buffer *handle, uint64_t use, struct dm_view *out);

/* Ends a use, and the buffer with its last. Neither it nor its mappings may be locked. */
void dm_buffer_let_go(struct dm_buffer *buffer, uint64_t use);

/* Ends a buffer whose last use has been taken off. */
void dm_buffer_end(struct dm_buffer *buffer);

DM_INLINE devmem_status dm_view_check_range(const struct dm_view *view, size_t offset, size_t bytes)
{
    if (offset > view->size || bytes > view->size - offset) {
        return dm_fail(DEVMEM_ERR_RANGE,
                       "%zu bytes at offset %zu reach past its end; a range is an offset and a "
                       "length, both in bytes",
                       bytes, offset);
    }
    return DEVMEM_OK;
}

#define dm_fail_device_only()                                                                      \
    dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is device-only, and has no host bytes; use devmem_read, "  \
                                    "devmem_write or devmem_copy with its device as the place")

/* The buffer in messages: its name or else its handle, and its size. */
struct dm_phrase dm_buffer_describe(const struct dm_buffer *buffer);

/* As much of its name as fits, or "". */
void dm_buffer_copy_name(const struct dm_buffer *buffer, char *out, size_t size);

/* Empty if it has no name. */
struct dm_phrase dm_buffer_quoted_name(const struct dm_buffer *buffer);

/* Hold the buffer and all its mappings. */
void dm_buffer_set_size(struct dm_buffer *buffer, size_t size);

/* Replaces the name with `name`, which may be NULL, and frees the old one. Hold the buffer. */
void dm_buffer_swap_name(struct dm_buffer *buffer, char *name);

/* Names the buffer in the last error. Nothing may be locked. */
DM_COLD void dm_buffer_add_to_error(const devmem_buffer *handle);

/* Ends a call on a buffer that is no longer locked, naming the buffer if the call failed. */
DM_INLINE devmem_status dm_buffer_call_end(const devmem_buffer *handle, devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_buffer_add_to_error(handle);
    }
    return dm_call_end(status);
}

#endif
