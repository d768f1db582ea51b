/*
 * In the exact mode a `nowait` construct runs at once, as OpenMP allows, and so does a task with
 * `depend`. Each counts as pending until the program waits for it. So a race shows in every run.
 */
#include "plugin/checker/tasks.h"

#include "plugin/checker/exact/exact.h"
#include "plugin/checker/exact/races.h"

#include <dlfcn.h>
#include <omp.h>

enum {
    TASK_HAS_DEPEND = 1 << 3,
    TASK_HAS_DETACH = 1 << 13,
};

void GOMP_task(void (*run)(void *), void *data, void (*copy)(void *, void *), long bytes,
               long alignment, bool may_defer, unsigned flags, void **depend, int priority,
               void *detach);

/* A task that waits for a detached one must be deferred, since its creator may fulfil the event. */
static atomic_bool has_detached;

static bool is_watching(void)
{
    return dm_is_exact && dm_kernel_device() < 0;
}

void dm_start_target_task(void (*run)(void *), void *data, size_t bytes, void **depend,
                          const void *site)
{
    const bool runs_now = is_watching() && !(depend && has_detached);
    if (runs_now && depend) { /* others' tasks may run in this wait, and are no part of this one */
        DM_NEXT(GOMP_taskwait_depend)(depend);
    }
    void *on_everything[] = {(void *)1, (void *)1, NULL}; /* as with omp_all_memory */
    void **order = runs_now && !depend && dm_has_lost_depend(site) ? on_everything : depend;
    const struct dm_strand outer =
        runs_now ? dm_races_begin_task(order, site) : (struct dm_strand){0};
    DM_NEXT(GOMP_task)
    (run, data, NULL, (long)bytes, sizeof(void *), !runs_now, depend ? TASK_HAS_DEPEND : 0, depend,
     0, NULL);
    if (runs_now) {
        dm_races_end_task(outer);
    }
}

/* Its order is not followed, so what it depends on counts as finished. */
void dm_order_unchecked_construct(void **depend)
{
    if (depend && is_watching()) {
        dm_races_await_dependences(depend);
    }
}

void GOMP_task(void (*run)(void *), void *data, void (*copy)(void *, void *), long bytes,
               long alignment, bool may_defer, unsigned flags, void **depend, int priority,
               void *detach)
{
    const bool has_depend = flags & TASK_HAS_DEPEND;
    if (!is_watching()) {
        DM_NEXT(GOMP_task)
        (run, data, copy, bytes, alignment, may_defer, flags, depend, priority, detach);
        return;
    }
    if ((flags & TASK_HAS_DETACH) && !atomic_exchange(&has_detached, true)) {
        dm_races_await_since(0);
    }
    const bool is_followed = has_depend && may_defer && !has_detached;
    if (has_depend && !is_followed) {
        dm_races_await_dependences(depend);
    }
    const struct dm_strand outer =
        is_followed ? dm_races_begin_task(depend, NULL) : (struct dm_strand){0};
    const bool runs_now = !has_detached && dm_races_is_in_task();
    DM_NEXT(GOMP_task)
    (run, data, copy, bytes, alignment, may_defer && !runs_now, flags, depend, priority, detach);
    if (is_followed) {
        dm_races_end_task(outer);
    }
}

void GOMP_taskwait_depend(void **depend)
{
    DM_NEXT(GOMP_taskwait_depend)(depend);
    if (is_watching()) {
        dm_races_await_dependences(depend);
    }
}

/* These take up to eleven words, which are passed on untouched, and some give one back. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define PASS_ON(name, before, after)                                                               \
    long name(WORDS);                                                                              \
    long name(WORDS)                                                                               \
    {                                                                                              \
        const bool watches = is_watching();                                                        \
        unsigned long mark = 0;                                                                    \
        if (watches) {                                                                             \
            before;                                                                                \
        }                                                                                          \
        const long result = DM_NEXT(name)(a, b, c, d, e, f, g, h, i, j, k);                        \
        if (watches) {                                                                             \
            after;                                                                                 \
            (void)mark;                                                                            \
        }                                                                                          \
        return result;                                                                             \
    }

#define BARRIER(name) PASS_ON(name, mark = dm_races_enter_barrier(), dm_races_leave_barrier(mark))
#define REGION(name) PASS_ON(name, mark = dm_races_serial(), dm_races_await_since(mark))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
PASS_ON(GOMP_taskwait, , dm_races_await_children())
PASS_ON(GOMP_taskgroup_start, , dm_races_begin_group())
PASS_ON(GOMP_taskgroup_end, , dm_races_end_group())
REGION(GOMP_taskloop)
REGION(GOMP_taskloop_ull)
BARRIER(GOMP_barrier)
BARRIER(GOMP_barrier_cancel)
BARRIER(GOMP_loop_end)
BARRIER(GOMP_loop_end_cancel)
BARRIER(GOMP_sections_end)
BARRIER(GOMP_sections_end_cancel)
REGION(GOMP_parallel)
REGION(GOMP_parallel_reductions)
REGION(GOMP_parallel_sections)
REGION(GOMP_parallel_loop_static)
REGION(GOMP_parallel_loop_dynamic)
REGION(GOMP_parallel_loop_guided)
REGION(GOMP_parallel_loop_runtime)
REGION(GOMP_parallel_loop_nonmonotonic_dynamic)
REGION(GOMP_parallel_loop_nonmonotonic_guided)
REGION(GOMP_parallel_loop_nonmonotonic_runtime)
REGION(GOMP_parallel_loop_maybe_nonmonotonic_runtime)
/* NOLINTEND(bugprone-macro-parentheses) */
