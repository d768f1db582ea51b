/*
 * The frame round every public function: dm_call_begin(), the work, dm_call_end().
 *
 * It names the call for error messages, runs callbacks once no lock is held, and lets fork and
 * exit wait until no thread is inside devmem. So a child never inherits a held lock or a half-made
 * change, and the runtime is never shut down under a copy.
 */
#ifndef DM_BASE_CALL_H
#define DM_BASE_CALL_H

#include "base/compiler.h"

#include <devmem.h>

#include <stdalign.h>
#include <stdatomic.h>

enum {
    DM_CACHE_LINE = 64,
    /* A thread takes a seat for life. Per-seat data has one writer, so needs no atomic update. */
    DM_SEATS = 256,
    /* Except in this seat, which threads share once the others are taken. */
    DM_SHARED_SEAT = 1,
};

/* Work for the moment when the call has ended and no lock is held, such as a user's callback. */
struct dm_deferred {
    struct dm_deferred *next;
    void (*run)(struct dm_deferred *self);
};

/* The calling thread's state. */
struct dm_call {
    const char *function;
    unsigned seat; /* 0 before the thread's first call */
    unsigned depth;
    bool is_background;           /* a queue's thread */
    struct dm_deferred *deferred; /* newest first */
};

struct dm_seat {
    alignas(DM_CACHE_LINE) atomic_uint inside;
    atomic_bool taken;
};

extern DM_THREAD_LOCAL struct dm_call dm_this_call;
extern struct dm_seat dm_seats[DM_SEATS];
extern atomic_bool dm_calls_paused;

DM_COLD void dm_call_begin_slowly(struct dm_call *call);
DM_COLD void dm_call_end_slowly(struct dm_call *call, devmem_status status);

/*
 * Waits until no thread is inside a call, and keeps them out until the resume. Both do nothing
 * inside a call, where the driver may fork and the runtime may exit: other threads could be waiting
 * for a lock that this one holds.
 */
void dm_calls_pause(void);
void dm_calls_resume(void);

/* Has a fork also take this lock, after its pause. It is for the one lock used outside calls. */
struct dm_lock;
void dm_calls_hold_across_fork(struct dm_lock *lock);

/*
 * Work that a call leaves to a background thread. A pause waits for it too, so those threads are
 * never kept out, and cannot pause others.
 */
void dm_background_begin(void);
void dm_background_end(void);

static inline bool dm_can_pause(void)
{
    return dm_this_call.depth == 0 && !dm_this_call.is_background;
}

/* Whether this call runs in an exit handler, because the runtime called exit() under another one.
 */
static inline bool dm_call_is_nested(const struct dm_call *call)
{
    return call->depth > 1;
}

static inline void dm_call_defer(struct dm_call *call, struct dm_deferred *work,
                                 void (*run)(struct dm_deferred *))
{
    *work = (struct dm_deferred){call->deferred, run};
    call->deferred = work;
}

/* Begins a call that will neither fail nor log, if that needs no waiting; else gives NULL. */
DM_INLINE struct dm_call *dm_call_try_begin(void)
{
    struct dm_call *call = &dm_this_call;
    if (dm_likely(call->depth == 0 && call->seat > DM_SHARED_SEAT)) {
        /* Sequentially consistent: a pausing thread sees this store, or this thread the pause. */
        atomic_store(&dm_seats[call->seat].inside, 1);
        if (dm_likely(!atomic_load(&dm_calls_paused))) {
            call->depth = 1;
            return call;
        }
        atomic_store(&dm_seats[call->seat].inside, 0);
    }
    return NULL;
}

/* Ends a call that dm_call_try_begin() began. */
DM_INLINE void dm_call_end_quietly(struct dm_call *call)
{
    call->depth = 0;
    atomic_store_explicit(&dm_seats[call->seat].inside, 0, memory_order_release);
}

DM_INLINE struct dm_call *dm_call_begin(const char *function)
{
    struct dm_call *call = &dm_this_call;
    call->function = function;
    if (!dm_call_try_begin()) {
        dm_call_begin_slowly(call);
    }
    return call;
}

/* Returns `status`. */
DM_INLINE devmem_status dm_call_end(struct dm_call *call, devmem_status status)
{
    if (status == DEVMEM_OK && call->depth == 1 && call->seat > DM_SHARED_SEAT && !call->deferred) {
        dm_call_end_quietly(call);
    } else {
        dm_call_end_slowly(call, status);
    }
    return status;
}

#endif
