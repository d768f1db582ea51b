#include "base/lock.h"

#include "base/compiler.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef NDEBUG
static const bool checks_order = false;
#else
static const bool checks_order = true;
#endif

enum {
    UNLOCKED,
    LOCKED,
    LOCKED_WITH_WAITERS
};

static DM_THREAD_LOCAL unsigned char held[DM_RANK_LOG - DM_RANK_BY_ADDRESS + 1];
static DM_THREAD_LOCAL bool avoids_long_locks;

static void note_held(const struct dm_lock *lock, int change)
{
    if (checks_order) {
        unsigned char *count = &held[lock->rank - DM_RANK_BY_ADDRESS];
        *count = (unsigned char)(*count + change);
    }
}

static bool holds_none_from(int first)
{
    for (int rank = first; checks_order && rank <= DM_RANK_LOG; rank++) {
        if (held[rank - DM_RANK_BY_ADDRESS] > 0) {
            return false;
        }
    }
    return true;
}

bool dm_holds_no_lock(void)
{
    return holds_none_from(DM_RANK_BY_ADDRESS);
}

bool dm_may_wait_for_work(void)
{
    return holds_none_from(DM_RANK_REGISTRY);
}

void dm_forbid_long_locks(void)
{
    avoids_long_locks = true;
}

void dm_lock(struct dm_lock *lock)
{
    assert(holds_none_from(
        lock->rank + (lock->rank == DM_RANK_MAPPING || lock->rank == DM_RANK_POLICY_MAPPING)));
    assert(!avoids_long_locks || lock->rank >= DM_RANK_REGISTRY);
    if (!dm_try_lock(lock)) {
        while (atomic_exchange_explicit(&lock->state, LOCKED_WITH_WAITERS, memory_order_acquire) !=
               UNLOCKED) {
            syscall(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, LOCKED_WITH_WAITERS, NULL, NULL,
                    0);
        }
        note_held(lock, 1);
    }
}

bool dm_try_lock(struct dm_lock *lock)
{
    int expected = UNLOCKED;
    const bool is_locked = atomic_compare_exchange_strong_explicit(
        &lock->state, &expected, LOCKED, memory_order_acquire, memory_order_relaxed);
    if (is_locked) {
        note_held(lock, 1);
    }
    return is_locked;
}

void dm_unlock(struct dm_lock *lock)
{
    note_held(lock, -1);
    /* The kernel only hashes the address, so the next owner may have freed the lock by then. */
    if (atomic_exchange_explicit(&lock->state, UNLOCKED, memory_order_release) ==
        LOCKED_WITH_WAITERS) {
        syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}

void dm_sleep_while(atomic_int *word, int value, double seconds)
{
    const double bounded = seconds < 1e6 ? seconds : 1e6;
    const struct timespec timeout = {(time_t)bounded,
                                     (long)((bounded - (double)(time_t)bounded) * 1e9)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &timeout, NULL, 0);
}

void dm_wake_all(atomic_int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void dm_give_way(void)
{
    enum {
        PAUSES = 256
    };
    sched_yield();
    for (int pause = 0; pause < PAUSES; pause++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
}
