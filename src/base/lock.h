/*
 * A four-byte mutex whose uncontended lock and unlock cost one atomic operation together.
 * All zero is unlocked, so it needs no set-up and no tear-down.
 */
#ifndef DM_BASE_LOCK_H
#define DM_BASE_LOCK_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    DM_UNLOCKED,
    DM_LOCKED,
    DM_CONTENDED
};

struct dm_lock {
    atomic_int state;
};

DM_COLD void dm_lock_wait(struct dm_lock *lock);
DM_COLD void dm_lock_wake(struct dm_lock *lock);

/* Sleeps while the word has that value, for at most `seconds`. It may also return early. */
void dm_sleep_while(atomic_int *word, int value, double seconds);
void dm_wake_all(atomic_int *word);

/* Leaves a thread that waits for a lock the time to wake up and take it. */
void dm_give_way(void);

/* One step of waiting for a rare event by polling. Start `*round` at 0. */
void dm_back_off(unsigned *round);

DM_INLINE bool dm_try_lock(struct dm_lock *lock)
{
    int expected = DM_UNLOCKED;
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, DM_LOCKED,
                                                   memory_order_acquire, memory_order_relaxed);
}

DM_INLINE void dm_lock(struct dm_lock *lock)
{
    if (!dm_try_lock(lock)) {
        dm_lock_wait(lock);
    }
}

/*
 * A load and a store stand in for an exchange. A waiter that arrives between the two misses its
 * wake-up, which only delays it: waiters sleep with a short timeout.
 */
DM_INLINE void dm_unlock(struct dm_lock *lock)
{
    const int state = atomic_load_explicit(&lock->state, memory_order_relaxed);
    atomic_store_explicit(&lock->state, DM_UNLOCKED, memory_order_release);
    if (state == DM_CONTENDED) {
        dm_lock_wake(lock);
    }
}

#endif
