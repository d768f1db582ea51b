/*
 * Tracked buffers: which bytes are current where, and who is using them. The tracker's lock guards
 * all of it, and is held while the buffer is mapped and its bytes are fetched.
 */
#ifndef DM_TRACKING_TRACKER_H
#define DM_TRACKING_TRACKER_H

#include "base/ranges.h"
#include "buffer/policy.h"
#include "transfer/queue.h"

#include <devmem/access.h>

/* The buffer's copy on the host, or on a device that it has been on. */
struct dm_replica {
    struct dm_tracker *tracker;
    struct dm_replica *next;
    struct dm_device *device;
    struct dm_mapping *mapping;
    struct dm_address address; /* of the buffer, while it is resident */
    struct dm_replica
        *holder; /* of its bytes: itself, or the host's where the device has no memory */
    struct dm_intervals current;  /* offsets */
    struct dm_intervals arriving; /* prefetched, and current once the buffer's work has succeeded */

    atomic_size_t programs_accesses; /* those of its accesses that have outlasted their calls */

    /* Eviction reads these, so only the functions of eviction.c change them. */
    size_t accesses;
    bool is_resident;
    bool is_leaving; /* some thread has chosen it as a victim */
    struct dm_replica_list *list;
    TAILQ_ENTRY(dm_replica) link;
    struct dm_replica *next_offer, *next_victim;
    struct dm_block *block; /* its storage, unless the directives own that */
};

struct dm_tracker {
    struct dm_lock lock;
    struct dm_buffer *buffer;
    struct dm_replica host; /* the first of the list */
    size_t replica_count;
    struct dm_intervals readers, writers; /* the open accesses that are not empty */
    size_t host_writes;                   /* copies that are writing the host's bytes now */
    struct dm_access *queued_writes;      /* which count once their jobs have succeeded */
    struct dm_spare_nodes spares;
};

/* An access of the program's, or a copy's claim. */
struct dm_access {
    struct dm_slot slot;
    _Atomic(void *) address;
    struct dm_replica *replica;
    struct dm_interval range;
    bool reads, writes;
    bool is_prepared, is_programs;
    size_t promised;      /* spare nodes, while its write has yet to be counted */
    const void *call;     /* see dm_claim_request */
    struct dm_fence *job; /* of a queued write */
    struct dm_access *next;
};

extern const struct dm_handle_kind dm_accesses;

static inline struct dm_tracker *dm_tracker_of(const struct dm_buffer *buffer)
{
    return buffer->policy_state;
}

/* ---- tracker.c ---- */

/* Succeeds with a use of the handle's buffer, which is tracked. */
devmem_status dm_tracked_use(const devmem_buffer *handle, int place, enum dm_use use,
                             struct dm_view *view, struct dm_device **device);

/* NULL if the buffer has never been there. Lock the tracker. */
struct dm_replica *dm_replica_find(struct dm_tracker *tracker, const struct dm_device *device);

/* Makes the replica if need be, and succeeds with the tracker locked. */
devmem_status dm_replica_lock(struct dm_tracker *tracker, struct dm_device *device,
                              struct dm_replica **out);

/* ---- validity.c. Lock the tracker. ---- */

/* Counts the write of a prepared access, if it has one and the outcome is a success. */
void dm_count_write(struct dm_access *access, devmem_status outcome);

/* Waits for the buffer's pending work, and counts what it has written and prefetched. */
void dm_tracker_catch_up(struct dm_tracker *tracker);

/* The same, and then reports a failure of that work. */
devmem_status dm_tracker_await(struct dm_tracker *tracker);

/* Makes the range current at a resident replica; or, with a locked queue, has it arrive there. */
devmem_status dm_fetch(struct dm_replica *replica, struct dm_range range, struct dm_queue *queue);

/* Copies what only this device has to the host. */
devmem_status dm_write_back(struct dm_replica *replica);

/* ---- eviction.c. Lock the tracker. ---- */

/* Counts an access that begins or ends. */
void dm_replica_count_access(struct dm_replica *replica, int change);

devmem_status dm_make_resident(struct dm_replica *replica);

/* `replica` may be NULL. */
devmem_status dm_evict_on_request(struct dm_replica *replica);

/* For a buffer that is ending, which needs no lock. */
void dm_replica_forget(struct dm_replica *replica);

/* ---- claims.c: the policy's functions, which take the lock themselves ---- */

devmem_status dm_claim(const struct dm_claim_request *request, void **claim);
devmem_status dm_claim_prepare(void *claim, struct dm_address *address);
void dm_claim_end(void *claim, devmem_status outcome, struct dm_fence *job);

/* Makes a prepared claim the program's, and counts its write. */
void dm_claim_commit(struct dm_access *access);

/* ---- access.c ---- */

devmem_status dm_access_check_mode(devmem_access_mode mode);

#endif
