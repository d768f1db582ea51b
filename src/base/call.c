#include "base/call.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"

#include <pthread.h>

DM_THREAD_LOCAL struct dm_call dm_this_call;
struct dm_seat dm_seats[DM_SEATS];
atomic_bool dm_calls_paused;

static struct dm_lock pause_lock;
static struct dm_lock *held_across_fork;
static atomic_size_t background_work;
static pthread_key_t seat_key;
static bool have_seat_key;

static void leave_seat(void *seat)
{
    /* Destructors that run after this one may still call devmem. */
    dm_this_call.seat = DM_SHARED_SEAT;
    atomic_store(&((struct dm_seat *)seat)->taken, false);
}

static unsigned take_seat(void)
{
    for (unsigned seat = DM_SHARED_SEAT + 1; have_seat_key && seat < DM_SEATS; seat++) {
        if (atomic_load(&dm_seats[seat].taken) || atomic_exchange(&dm_seats[seat].taken, true)) {
            continue;
        }
        if (pthread_setspecific(seat_key, &dm_seats[seat]) == 0) {
            return seat;
        }
        atomic_store(&dm_seats[seat].taken, false);
        break;
    }
    return DM_SHARED_SEAT;
}

void dm_call_begin_slowly(struct dm_call *call)
{
    call->depth++;
    if (dm_call_is_nested(call)) {
        return;
    }
    if (call->seat == 0) {
        call->seat = take_seat();
    }
    atomic_uint *inside = &dm_seats[call->seat].inside;
    for (atomic_fetch_add(inside, 1); !call->is_background && atomic_load(&dm_calls_paused);
         atomic_fetch_add(inside, 1)) {
        atomic_fetch_sub(inside, 1);
        dm_lock(&pause_lock);
        dm_unlock(&pause_lock);
    }
}

static void run_deferred(struct dm_call *call)
{
    struct dm_deferred *oldest = NULL;
    while (call->deferred) {
        struct dm_deferred *work = call->deferred;
        call->deferred = work->next;
        work->next = oldest;
        oldest = work;
    }
    if (!oldest) {
        return;
    }
    /* A callback's own calls must not overwrite the error that this call is about to return. */
    const struct dm_error error = dm_error_save();
    while (oldest) {
        struct dm_deferred *work = oldest;
        oldest = work->next;
        work->run(work);
    }
    dm_error_restore(&error);
}

void dm_call_end_slowly(struct dm_call *call, devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "%s: %s", devmem_status_name(status), devmem_last_error());
    }
    if (--call->depth == 0) {
        atomic_fetch_sub(&dm_seats[call->seat].inside, 1);
        run_deferred(call);
    }
}

void dm_background_begin(void)
{
    background_work++;
}

void dm_background_end(void)
{
    background_work--;
}

void dm_calls_pause(void)
{
    if (!dm_can_pause()) {
        return;
    }
    dm_lock(&pause_lock);
    atomic_store(&dm_calls_paused, true);
    for (unsigned seat = 0; seat < DM_SEATS; seat++) {
        for (unsigned round = 0; atomic_load(&dm_seats[seat].inside) > 0;) {
            dm_back_off(&round);
        }
    }
    for (unsigned round = 0; background_work > 0;) {
        dm_back_off(&round);
    }
}

void dm_calls_resume(void)
{
    if (dm_can_pause()) {
        atomic_store(&dm_calls_paused, false);
        dm_unlock(&pause_lock);
    }
}

void dm_calls_hold_across_fork(struct dm_lock *lock)
{
    held_across_fork = lock;
}

static void pause_for_fork(void)
{
    dm_calls_pause();
    if (dm_can_pause() && held_across_fork) {
        dm_lock(held_across_fork);
    }
}

static void resume_after_fork(void)
{
    if (dm_can_pause() && held_across_fork) {
        dm_unlock(held_across_fork);
    }
    dm_calls_resume();
}

static void resume_in_child(void)
{
    for (unsigned seat = 0; seat < DM_SEATS; seat++) {
        const bool mine = seat == dm_this_call.seat;
        atomic_store(&dm_seats[seat].inside, mine && dm_this_call.depth > 0);
        atomic_store(&dm_seats[seat].taken, mine);
    }
    resume_after_fork();
}

__attribute__((constructor(101))) static void prepare_calls(void)
{
    have_seat_key = pthread_key_create(&seat_key, leave_seat) == 0;
    pthread_atfork(pause_for_fork, resume_after_fork, resume_in_child);
}
