/*
 * A buffer and its mappings.
 *
 * Whoever works on a buffer has a use of it, from finding its handle until its last lock is let go.
 * The buffer ends with its last use, so ending it needs none of its locks, and any thread may do
 * so.
 *
 * The buffer's lock guards its handle and its list of mappings, and is held for a resize. A
 * mapping's lock is held for a whole enter, update or exit, so calls that name different devices
 * run in parallel.
 */
#ifndef DM_BUFFER_BUFFER_H
#define DM_BUFFER_BUFFER_H

#include "base/error.h"
#include "base/handles.h"
#include "base/intervals.h"
#include "base/text.h"
#include "devices/attachments.h"
#include "memory/host_bytes.h"

enum dm_storage {
    DM_UNMAPPED,
    DM_NO_STORAGE, /* the window is empty, or the device uses the host's bytes */
    DM_ASSOCIATED, /* a block or another buffer's memory, which the runtime knows as the window's */
    DM_UNIFIED,    /* unified memory, which is associated with itself */
    DM_DIRECTIVES, /* allocated and freed by the directives, if the pool is off or cannot serve */
    DM_BORROWED,   /* a mapping that the program has made, with directives or by address */
    DM_DEVICE_ONLY, /* a block or adopted memory, with no host bytes; the window starts at 0 */
};

/* A buffer's record for one device. Once made it stays with the buffer, mapped or not. */
struct dm_mapping {
    struct dm_buffer *buffer;
    struct dm_device *device; /* NULL while the buffer's first record is unused */
    struct dm_mapping *next;
    struct dm_lock lock;
    enum dm_storage storage;
    atomic_uint exports; /* tensors that another library has been given */
    bool borrows;     /* it has a window for good, and storage while the program has that mapped */
    bool is_declared; /* the window is in a `declare target` variable */
    atomic_bool is_entering;   /* it has its window, and may yet fail to get storage */
    bool has_queued_exit;      /* which its queue may not have reached */
    struct dm_interval window; /* host addresses; written under the device's lock too */
    unsigned char *address;    /* of the window on the device */
    struct dm_block *block;    /* NULL where the pool does not own the storage */
    struct dm_buffer *onto;    /* the device-only buffer that it was entered onto */
    struct dm_attachments attachments;
};

enum dm_use {
    DM_USE_HOLD, /* a slice, access or export, or a mapping onto it, which the program must end */
    DM_USE_WORK, /* a call or a queued job that needs its size and addresses to stay as they are */
    DM_USE_PLAIN /* its handle, or a call that relies on a lock to keep those still */
};

struct dm_buffer {
    struct dm_slot slot;
    unsigned char *host; /* NULL if it is device-only */
    size_t size;
    size_t element_size;
    atomic_int uses;                   /* all of them */
    atomic_uint uses_of[DM_USE_PLAIN]; /* those of the first two kinds */
    atomic_uint queued_exits;          /* that have not finished, on any device */
    atomic_bool has_waiting_destroy;
    atomic_bool may_have_work; /* it has had queued work since it was last waited for */
    bool read_only;
    bool foreign;    /* wrapped or adopted */
    bool imported;   /* so its release callback is a tensor's deleter, and must stay */
    bool is_private; /* a wrapper of devmem's own, which no search finds */
    bool device_only;
    struct dm_mapping first_mapping;
    _Atomic(uint64_t) devices; /* a bit for each that it has a record for, by id modulo 64 */

    const struct dm_policy *policy; /* see policy.h; NULL if the program maps the buffer itself */
    void *policy_state;
    struct dm_buffer *parent; /* of a slice; never a slice itself */
    devmem_release_fn release;
    void *context;
    struct dm_host_bytes memory;
    struct dm_pending *_Atomic pending;
    struct dm_interval busy;    /* its host bytes, while it has pending work */
    struct dm_failure *failure; /* of queued work */
    char *name;                 /* written under both the buffer's lock and the lock of all names */
    union {
        size_t origin;                   /* of a slice in its parent */
        struct dm_interval indexed;      /* while it has its handle */
        struct dm_deferred release_call; /* once it has ended */
    };
};

/* The bytes that a handle names: all of a buffer that is no slice, or a part. */
struct dm_view {
    struct dm_buffer *buffer;
    size_t origin, size, element_size;
};

/* Where a copy reads or writes. The buffer is NULL for plain host memory. */
struct dm_position {
    struct dm_address address;
    const struct dm_buffer *buffer;
    size_t offset;
};

extern const struct dm_handle_kind dm_buffers;

/* Locks the handle's own object, which may be a slice. */
devmem_status dm_buffer_lock(const devmem_buffer *handle, struct dm_buffer **out);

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

devmem_status dm_view_check_range(const struct dm_view *view, size_t offset, size_t bytes);

#define dm_fail_device_only()                                                                      \
    dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is device-only, and has no host bytes; use devmem_read, "  \
                                    "devmem_write or devmem_copy with its device as the place")

/* ---- Uses ---- */

/* Succeeds with a use added to `out->buffer`. */
devmem_status dm_view_use(const devmem_buffer *handle, enum dm_use use, struct dm_view *out);

/* The caller has a use already, or has the live handle locked. */
void dm_buffer_add_use(struct dm_buffer *buffer, enum dm_use use);

/* Adds a plain use to a buffer that was found in some list, unless it is ending. */
bool dm_buffer_try_use(struct dm_buffer *buffer);

/* Ends a use, and the buffer with its last. Neither it nor its mappings may be locked. */
void dm_buffer_let_go(struct dm_buffer *buffer, enum dm_use use);

/* The two halves of that. The first tells whether the use was the last. */
bool dm_buffer_remove_use(struct dm_buffer *buffer, enum dm_use use);
void dm_buffer_end(struct dm_buffer *buffer);

/* ---- Names ---- */

/* The buffer in messages: its name or else its handle, and its size. */
struct dm_phrase dm_buffer_describe(const struct dm_buffer *buffer);

/* As much of its name as fits, or "". */
void dm_buffer_copy_name(const struct dm_buffer *buffer, char *out, size_t size);

/* Empty if it has no name. */
struct dm_phrase dm_buffer_quoted_name(const struct dm_buffer *buffer);

/* The caller has locked the buffer and all its mappings. */
void dm_buffer_set_size(struct dm_buffer *buffer, size_t size);

/* Replaces the name with `name`, which may be NULL, and frees the old one. Lock the buffer. */
void dm_buffer_swap_name(struct dm_buffer *buffer, char *name);

/* Names the buffer in the last error. No buffer or mapping may be locked. */
void dm_buffer_add_to_error(const devmem_buffer *handle);

/* Ends a call on a buffer that is no longer locked, naming the buffer if the call failed. */
devmem_status dm_buffer_call_end(const devmem_buffer *handle, devmem_status status);

#endif
