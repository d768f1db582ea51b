/*
 * The frame round every public function: dm_call_begin(), the work, dm_call_end().
 *
 * It names the call for error messages, keeps the thread from being cancelled, and runs callbacks
 * once no lock is held. It also lets fork and exit wait until no thread is inside devmem. So a
 * child never inherits a held lock or a half-made change, and the runtime is never shut down under
 * a copy.
 */
#ifndef DM_BASE_CALL_H
#define DM_BASE_CALL_H

#include "base/compiler.h"
#include "base/lock.h"

#include <devmem.h>

/* A callback of the program's, which is to run when the call has ended. */
struct dm_deferred {
    struct dm_deferred *next;
    void (*run)(struct dm_deferred *self);
};

/* The calling thread's state. */
struct dm_call {
    const char *function;
    struct dm_deferred *deferred; /* newest first */
    unsigned depth;
    int cancellation;       /* the thread's state before the call */
    bool is_counted;        /* a pause waits for this call */
    bool is_alone;          /* see dm_call_be_alone() */
    bool acts_as_directive; /* so the checker is to treat its work as the program's own */
    bool is_background;     /* this is a queue's thread */
    bool is_in_callback;    /* the program makes this call from one of its callbacks */
};

extern DM_THREAD_LOCAL struct dm_call dm_this_call;

void dm_call_begin(const char *function);

/*
 * Begins a call that a pause does not hold up, and does not wait for. Unless it is a job, such a
 * call must use no device, and take only locks that were given to dm_calls_hold_across_fork().
 */
void dm_call_begin_uncounted(const char *function);

/* Has such a call count for a while, unless that would mean waiting. */
bool dm_call_try_counting(void);
void dm_call_stop_counting(void);

/* Returns `status`. */
devmem_status dm_call_end(devmem_status status);

/*
 * Waits until no other counted call is in progress, and keeps them out until this one ends. Queued
 * work goes on meanwhile. The call holds no lock, and nothing that another call could wait for.
 */
void dm_call_be_alone(void);

/* Whether this call is in an exit handler, because the runtime called exit() under another call. */
static inline bool dm_call_is_nested(void)
{
    return dm_this_call.depth > 1;
}

/* ---- Callbacks ---- */

void dm_call_defer(struct dm_deferred *work, void (*run)(struct dm_deferred *));

/* Takes over the call's callbacks, for another thread to run. */
struct dm_deferred *dm_call_take_deferred(void);

/* Runs a list of them, oldest first. This is the only place where devmem calls them. */
void dm_run_deferred(struct dm_deferred *newest);

/* ---- Fork and exit ---- */

/* What a call can leave to other threads. A fork waits for the jobs, and an exit for both. */
enum dm_background {
    DM_BACKGROUND_JOB,
    DM_BACKGROUND_CALLBACKS,
    DM_BACKGROUND_KINDS
};

/* False, and no end is due, for the callbacks of work that was submitted after an exit began. */
bool dm_background_begin(enum dm_background kind);
void dm_background_end(enum dm_background kind);

/* Calls `shut_down` once no call is in progress and the background has finished. */
void dm_calls_finish(void (*shut_down)(void));

/* Has a fork also take this lock, which is used outside counted calls. Call it at load time. */
void dm_calls_hold_across_fork(struct dm_lock *lock);

#endif
