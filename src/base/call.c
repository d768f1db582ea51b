#include "base/call.h"

#include "base/error.h"
#include "base/log.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>

DM_THREAD_LOCAL struct dm_call dm_this_call;

/* Each counted call holds this for reading. A pause, or a call that is alone, is the writer. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static atomic_int background[DM_BACKGROUND_KINDS];
static atomic_int background_waiters;
static atomic_bool has_begun_exit;

static struct dm_lock *held_across_fork[4]; /* in the order of their ranks */
static size_t held_count;

static void begin(const char *function, bool is_counted)
{
    dm_this_call.function = function;
    if (dm_this_call.depth++ == 0) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &dm_this_call.cancellation);
        dm_this_call.is_counted = is_counted;
        if (dm_this_call.is_counted) {
            pthread_rwlock_rdlock(&calls);
        }
    }
}

void dm_call_begin(const char *function)
{
    begin(function, true);
}

void dm_call_begin_uncounted(const char *function)
{
    begin(function, false);
}

bool dm_call_try_counting(void)
{
    dm_this_call.is_counted = pthread_rwlock_tryrdlock(&calls) == 0;
    return dm_this_call.is_counted;
}

void dm_call_stop_counting(void)
{
    if (dm_this_call.is_counted) {
        pthread_rwlock_unlock(&calls);
    }
    dm_this_call.is_counted = dm_this_call.is_alone = false;
}

void dm_call_be_alone(void)
{
    assert(dm_this_call.is_counted && dm_holds_no_lock());
    if (!dm_this_call.is_alone) {
        pthread_rwlock_unlock(&calls);
        pthread_rwlock_wrlock(&calls);
        dm_this_call.is_alone = true;
    }
}

devmem_status dm_call_end(devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s: %s", devmem_status_name(status), devmem_last_error());
    }
    if (--dm_this_call.depth > 0) {
        return status;
    }
    dm_call_stop_counting();
    const int cancellation = dm_this_call.cancellation;
    if (dm_this_call.deferred) {
        dm_run_deferred(dm_call_take_deferred());
    }
    pthread_setcancelstate(cancellation, NULL);
    return status;
}

/* ---- Callbacks ---- */

void dm_call_defer(struct dm_deferred *work, void (*run)(struct dm_deferred *))
{
    *work = (struct dm_deferred){dm_this_call.deferred, run};
    dm_this_call.deferred = work;
}

struct dm_deferred *dm_call_take_deferred(void)
{
    struct dm_deferred *newest = dm_this_call.deferred;
    dm_this_call.deferred = NULL;
    return newest;
}

void dm_run_deferred(struct dm_deferred *newest)
{
    assert(dm_this_call.depth == 0 && dm_holds_no_lock());
    struct dm_deferred *oldest = NULL;
    while (newest) {
        struct dm_deferred *work = newest;
        newest = work->next;
        work->next = oldest;
        oldest = work;
    }
    /* A callback's own calls must not overwrite the error that this call is about to return. */
    const struct dm_error error = dm_error_save();
    const bool was_in_callback = dm_this_call.is_in_callback;
    dm_this_call.is_in_callback = true;
    while (oldest) {
        struct dm_deferred *work = oldest;
        oldest = work->next;
        work->run(work);
    }
    dm_this_call.is_in_callback = was_in_callback;
    dm_error_restore(&error);
}

/* ---- Fork and exit ---- */

bool dm_background_begin(enum dm_background kind)
{
    const bool is_counted = kind == DM_BACKGROUND_JOB || !has_begun_exit;
    background[kind] += is_counted;
    return is_counted;
}

void dm_background_end(enum dm_background kind)
{
    if (--background[kind] == 0 && background_waiters > 0) {
        dm_wake_all(&background[kind]);
    }
}

static void wait_for_background(enum dm_background kind)
{
    background_waiters++;
    for (int count = 0; (count = background[kind]) > 0;) {
        dm_sleep_while(&background[kind], count, INFINITY);
    }
    background_waiters--;
}

/* Inside a call the driver may fork and the runtime may exit, with any lock of devmem's held. */
static bool can_pause(void)
{
    return dm_this_call.depth == 0;
}

static void pause_calls(void)
{
    pthread_rwlock_wrlock(&calls);
    wait_for_background(DM_BACKGROUND_JOB);
}

void dm_calls_finish(void (*shut_down)(void))
{
    if (!can_pause()) {
        shut_down();
        return;
    }
    /* The last jobs may leave callbacks, and those may make calls. */
    if (!dm_this_call.is_in_callback) {
        pause_calls();
        has_begun_exit = true; /* other threads could otherwise add callbacks for ever */
        pthread_rwlock_unlock(&calls);
        wait_for_background(DM_BACKGROUND_CALLBACKS);
    }
    pause_calls();
    shut_down();
    pthread_rwlock_unlock(&calls);
}

void dm_calls_hold_across_fork(struct dm_lock *lock)
{
    assert(held_count < sizeof held_across_fork / sizeof(struct dm_lock *));
    size_t place = held_count++;
    for (; place > 0 && held_across_fork[place - 1]->rank > lock->rank; place--) {
        held_across_fork[place] = held_across_fork[place - 1];
    }
    held_across_fork[place] = lock;
}

static void before_fork(void)
{
    if (can_pause()) {
        pause_calls();
        for (size_t index = 0; index < held_count; index++) {
            dm_lock(held_across_fork[index]);
        }
    }
}

static void unlock_after_fork(void)
{
    for (size_t index = 0; can_pause() && index < held_count; index++) {
        dm_unlock(held_across_fork[index]);
    }
}

static void after_fork_in_parent(void)
{
    unlock_after_fork();
    if (can_pause()) {
        pthread_rwlock_unlock(&calls);
    }
}

/* The child has one thread. It has no queued work, and runs none of its parent's callbacks. */
static void after_fork_in_child(void)
{
    after_fork_in_parent();
    calls = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    dm_this_call.is_counted = false;
    background[DM_BACKGROUND_JOB] = background[DM_BACKGROUND_CALLBACKS] = 0;
}

__attribute__((constructor(101))) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
