/*
 * Locks, and the order in which they are taken. A build with assertions checks that order.
 *
 * The locks before DM_RANK_REGISTRY may be held while their thread waits for queued work. A queue's
 * thread never takes those, so queued work always finishes, and such a wait always ends.
 */
#ifndef DM_BASE_LOCK_H
#define DM_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* A thread may wait for a lock only if all the locks that it holds come earlier in this list. */
enum dm_lock_rank {
    DM_RANK_BY_ADDRESS = -14, /* a device's, for one whole call of <devmem/map.h> */
    DM_RANK_SUBMISSION,       /* a queue's, for one whole submission */
    DM_RANK_BUFFER,
    DM_RANK_MAPPING, /* a thread may hold several, which it takes in the order of their addresses */
    DM_RANK_POLICY,  /* of the state of a buffer that devmem maps by itself */
    DM_RANK_POLICY_MAPPING, /* the mappings of such a buffer; again, several */
    DM_RANK_REGISTRY,
    DM_RANK_POOL_GROWTH,
    DM_RANK_LOOK_UP, /* a device's, while a look-up keeps buffers from being entered there */
    DM_RANK_STREAM,  /* a queue's, while a submission puts a job onto its stream */
    DM_RANK_DRIVER,  /* a lock that is held across a few calls to a driver */
    DM_RANK_PINNED,
    DM_RANK_PROVIDER,
    DM_RANK_RESIDENTS,
    DM_RANK_SHORT, /* held for a few loads and stores; this is 0, and so the default */
    DM_RANK_NAMES,
    DM_RANK_LOG
};

_Static_assert(DM_RANK_SHORT == 0, "a lock that is all zero must be a short one");

/*
 * All zero is an unlocked lock of DM_RANK_SHORT. Every handle and mapping has one, so it is a futex
 * of four bytes and not a pthread_mutex_t of forty.
 */
struct dm_lock {
    atomic_int state;
    enum dm_lock_rank rank;
};

void dm_lock(struct dm_lock *lock);
void dm_unlock(struct dm_lock *lock);

/* Takes the lock only if it is free, so it may be used in any order. */
bool dm_try_lock(struct dm_lock *lock);

/* These three are for assertions, and know only what a build with assertions has recorded. */
bool dm_holds_no_lock(void);
bool dm_may_wait_for_work(void);
void dm_forbid_long_locks(void); /* on this thread, for good */

/* Sleeps while the word has that value, for at most `seconds`. It may also return early. */
void dm_sleep_while(atomic_int *word, int value, double seconds);
void dm_wake_all(atomic_int *word);

/* Leaves a thread that waits for a lock the time to wake up and take it. */
void dm_give_way(void);

#endif
