/*
 * libgomp has two faults here, which this file works round.
 *
 * A thread that waits for a dependence, as each target construct with `depend` does, may run a
 * detached task meanwhile, and then ends it without waiting for its event. So such a task waits for
 * that itself.
 *
 * And threads that sleep at a barrier do not notice an event that a thread outside their team
 * fulfils. So a small task stays in their queue until then. It keeps no thread from other tasks.
 */
#include "devices/task_events.h"

#include "base/host_memory.h"
#include "devices/runtime.h"

#include <execinfo.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>

struct dm_task_event {
    atomic_int references;
    atomic_int is_fulfilled;
};

static atomic_int fulfilments, watchers, turns_since_nap;

struct dm_task_event *dm_task_event_make(void)
{
    struct dm_task_event *event = dm_calloc(sizeof *event);
    if (event) {
        event->references = 2;
    }
    return event;
}

static void drop(struct dm_task_event *event)
{
    if (--event->references == 0) {
        dm_free(event);
    }
}

void dm_task_event_fulfill(struct dm_task_event *event, uintptr_t handle)
{
    omp_fulfill_event((omp_event_handle_t)handle);
    if (event) {
        event->is_fulfilled = true;
        dm_wake_all(&event->is_fulfilled);
        turns_since_nap = 0;
        fulfilments++;
        dm_wake_all(&fulfilments);
        drop(event);
    }
}

static void wait_and_drop(struct dm_task_event *event)
{
    while (!event->is_fulfilled) {
        dm_sleep_while(&event->is_fulfilled, false, INFINITY);
    }
    drop(event);
}

/* The place in libgomp that calls a task's function while it waits for a dependence. */
static void *caller_in_wait;

static void find_caller_in_wait(void)
{
#pragma omp parallel num_threads(1)
    {
#pragma omp task depend(out : caller_in_wait)
        caller_in_wait = __builtin_return_address(0);
#pragma omp taskwait depend(in : caller_in_wait)
    }
}

static bool runs_in_wait_for_dependence(void)
{
    enum {
        FRAMES = 64
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_caller_in_wait);
    void *frames[FRAMES];
    const int count = backtrace(frames, FRAMES);
    bool does = false;
    for (int index = 0; index < count; index++) {
        does |= frames[index] == caller_in_wait;
    }
    return does;
}

/* It naps only when every watcher has had a turn, which shows that the queue has nothing else. */
/* NOLINTNEXTLINE(misc-no-recursion): a turn that runs at once makes no other */
static void take_turn(struct dm_task_event *event)
{
    static const double NAP = 2e-4;
    static DM_THREAD_LOCAL bool is_making_task;
    const int seen = fulfilments;
    if (is_making_task || event->is_fulfilled) { /* libgomp has too many tasks to defer another */
        wait_and_drop(event);
        watchers--;
        return;
    }
    if (turns_since_nap++ > watchers) {
        turns_since_nap = 0;
        dm_sleep_while(&fulfilments, seen, NAP);
    }
    is_making_task = true;
#pragma omp task firstprivate(event)
    take_turn(event);
    is_making_task = false;
}

void dm_task_event_watch(struct dm_task_event *event)
{
    if (!DM_LIBOMPTARGET && runs_in_wait_for_dependence()) {
        wait_and_drop(event);
    } else if (DM_LIBOMPTARGET || omp_get_level() == 0) {
        drop(event);
    } else {
        watchers++;
        take_turn(event);
    }
}
