#include "base/lock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SPINS = 64,
    YIELDS = 16,
    NAP_NS = 100 * 1000,
    MISSED_WAKE_NS = 1000 * 1000
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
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
    sched_yield();
    for (int spin = 0; spin < 4 * SPINS; spin++) {
        relax();
    }
}

void dm_lock_wait(struct dm_lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        int expected = DM_UNLOCKED;
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == DM_UNLOCKED &&
            atomic_compare_exchange_weak(&lock->state, &expected, DM_LOCKED)) {
            return;
        }
        relax();
    }
    while (atomic_exchange(&lock->state, DM_CONTENDED) != DM_UNLOCKED) {
        dm_sleep_while(&lock->state, DM_CONTENDED, MISSED_WAKE_NS / 1e9);
    }
}

/* The kernel only hashes the address, so this is safe after the next owner has freed the lock. */
void dm_lock_wake(struct dm_lock *lock)
{
    syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void dm_back_off(unsigned *round)
{
    if (*round < YIELDS) {
        ++*round;
        sched_yield();
    } else {
        /* Not nanosleep, which is a cancellation point: the caller may hold locks. */
        const struct timespec nap = {.tv_nsec = NAP_NS};
        syscall(SYS_nanosleep, &nap, NULL);
    }
}
