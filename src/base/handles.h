/*
 * A table of objects behind checked handles.
 *
 * A handle is a tag, a generation and a slot index. Slots never move and are never freed, so any
 * handle, however stale, can be looked up with no table lock and then compared under the slot's.
 */
#ifndef DM_BASE_HANDLES_H
#define DM_BASE_HANDLES_H

#include "base/call.h"
#include "base/error.h"
#include "base/lock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(void *) == 8, "handles need 64-bit pointers");

enum {
    DM_HANDLE_INDEX_BITS = 26,
    DM_HANDLE_TAG_SHIFT = 56,
    DM_HANDLES_MAX = 1 << DM_HANDLE_INDEX_BITS,
    DM_HANDLE_CHUNK_SLOTS = 1024,
};

/* The first member of every object in a table. */
struct dm_slot {
    struct dm_lock lock;
    uint32_t next_free;          /* an index plus one; guarded by the table's lock */
    _Atomic(uintptr_t) valid_as; /* the handle that finds the object now, or 0 */
    uintptr_t handle;            /* the handle that the object was given */
};

/* Define one as a zeroed static, and describe it with a constant dm_handle_kind. */
struct dm_handle_table {
    struct dm_lock lock;
    uint32_t first_free; /* an index plus one */
    uint32_t used;
    _Atomic(unsigned char *) chunks[DM_HANDLES_MAX / DM_HANDLE_CHUNK_SLOTS];
    void *allocations[DM_HANDLES_MAX / DM_HANDLE_CHUNK_SLOTS];
};

struct dm_handle_kind {
    struct dm_handle_table *table;
    size_t object_size;
    /* From 1 to 127. It makes a handle an address that faults, and tells the kinds apart. */
    uintptr_t tag;
    enum dm_lock_rank rank; /* of each slot's lock */
};

/*
 * A slot with a new `handle`, which finds nothing until dm_handle_publish(). The rest of the object
 * is zero, or as its last user left it. NULL when the table or the host's memory is exhausted.
 */
struct dm_slot *dm_handle_allocate(const struct dm_handle_kind *kind);

#define dm_fail_no_handle(nouns)                                                                   \
    dm_fail(DEVMEM_ERR_HOST_MEMORY,                                                                \
            "no room for another handle: the host is out of memory, or %d %s exist",               \
            DM_HANDLES_MAX, nouns)

/* `noun` is the kind's name in the API: "buffer", "queue". */
void dm_handle_report_bad(const struct dm_handle_kind *kind, const void *handle, const char *noun);

/* Like dm_handle_lock(), with a status. */
devmem_status dm_handle_lock_or_fail(const struct dm_handle_kind *kind, const void *handle,
                                     const char *noun, struct dm_slot **out);

/* Gives back a slot that was revoked or never published. Allocates nothing. */
void dm_handle_free(const struct dm_handle_kind *kind, struct dm_slot *slot);

static inline void *dm_handle_publish(struct dm_slot *slot)
{
    const uintptr_t handle = slot->handle;
    atomic_store_explicit(&slot->valid_as, handle, memory_order_release);
    return (void *)handle;
}

/* The caller holds the slot's lock. */
static inline void dm_handle_revoke(struct dm_slot *slot)
{
    atomic_store_explicit(&slot->valid_as, 0, memory_order_relaxed);
}

static inline bool dm_handle_has_tag(const struct dm_handle_kind *kind, const void *handle)
{
    return (uintptr_t)handle >> DM_HANDLE_TAG_SHIFT == kind->tag;
}

/* Gives a revoked slot its next handle, unless it has used them all up. */
static inline bool dm_handle_renew(const struct dm_handle_kind *kind, struct dm_slot *slot)
{
    const bool has_next = dm_handle_has_tag(kind, (void *)(slot->handle + DM_HANDLES_MAX));
    slot->handle += has_next ? DM_HANDLES_MAX : 0;
    return has_next;
}

static inline struct dm_slot *dm_handle_slot(const struct dm_handle_kind *kind, size_t index)
{
    unsigned char *chunk = atomic_load_explicit(&kind->table->chunks[index / DM_HANDLE_CHUNK_SLOTS],
                                                memory_order_acquire);
    return chunk ? (void *)(chunk + index % DM_HANDLE_CHUNK_SLOTS * kind->object_size) : NULL;
}

/* Whether `handle` finds the slot's object now. The caller has ruled out NULL. */
static inline bool dm_handle_names(const struct dm_slot *slot, const void *handle)
{
    return atomic_load_explicit(&slot->valid_as, memory_order_acquire) == (uintptr_t)handle;
}

/* The live object that `handle` names, or NULL. With no lock, it may be destroyed at any time. */
static inline struct dm_slot *dm_handle_peek(const struct dm_handle_kind *kind, const void *handle)
{
    struct dm_slot *slot = dm_handle_slot(kind, (uintptr_t)handle % DM_HANDLES_MAX);
    return slot && handle && dm_handle_names(slot, handle) ? slot : NULL;
}

/* The same, with its slot locked. */
static inline struct dm_slot *dm_handle_lock(const struct dm_handle_kind *kind, const void *handle)
{
    struct dm_slot *slot = dm_handle_peek(kind, handle);
    if (slot) {
        dm_lock(&slot->lock);
        if (dm_handle_names(slot, handle)) {
            return slot;
        }
        dm_unlock(&slot->lock);
    }
    return NULL;
}

#endif
