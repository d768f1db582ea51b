/* Which pending work comes after which, and which of it each kind of wait ends. */
#include "plugin/checker/exact/work.h"
#include "plugin/checker/findings.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPEND_IN = 1, /* in an omp_depend_t */
    MOST_GROUPS = 4,
};

struct dm_work dm_pending[DM_MOST_PENDING];
atomic_size_t dm_pending_count;
atomic_ulong dm_pending_changes;
DM_THREAD_LOCAL struct dm_work *dm_current_work;

DM_MUTEX(lock)
static atomic_ulong last_serial, barriers;
static DM_THREAD_LOCAL unsigned long group_marks[MOST_GROUPS];
static DM_THREAD_LOCAL unsigned group_depth;

void dm_pending_lock(void)
{
    pthread_mutex_lock(&lock);
}

void dm_pending_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A set of entries. */
typedef bool entries[DM_MOST_PENDING];

static void add_with_predecessors(entries set, const struct dm_work *work)
{
    set[work - dm_pending] = true;
    for (size_t index = 0; index < DM_MOST_PENDING; index++) {
        set[index] |= work->follows[index];
    }
}

/* An entry that is still running stays, but has no bytes any more. */
static void retire(const entries set)
{
    struct dm_used_range hull = {0};
    for (size_t index = 0; index < DM_MOST_PENDING; index++) {
        struct dm_work *work = &dm_pending[index];
        if (!set[index] || !work->serial) {
            continue;
        }
        dm_work_unwatch(work);
        if (work->host_hull.start) {
            hull.start = hull.start && hull.start < work->host_hull.start ? hull.start
                                                                          : work->host_hull.start;
            hull.end = hull.end > work->host_hull.end ? hull.end : work->host_hull.end;
        }
        work->range_count = 0;
        if (!work->is_running) {
            free(work->dependences);
            *work = (struct dm_work){.ranges = work->ranges, .range_room = work->range_room};
            dm_pending_count--;
        }
    }
    for (struct dm_work *work = dm_pending; work < dm_pending + DM_MOST_PENDING; work++) {
        for (size_t index = 0; work->serial && index < DM_MOST_PENDING; index++) {
            work->follows[index] &= dm_pending[index].serial != 0;
        }
        if (work->host_hull.start < hull.end && hull.start < work->host_hull.end) {
            dm_work_watch(work);
        }
    }
    dm_pending_changes++;
}

/* Retires the work that passes the test, and all that it came after. */
static void await(bool (*test)(const struct dm_work *, const void *), const void *argument)
{
    if (dm_pending_count == 0) {
        return;
    }
    entries set = {false};
    bool has_any = false;
    dm_pending_lock();
    for (const struct dm_work *work = dm_pending; work < dm_pending + DM_MOST_PENDING; work++) {
        if (work->serial && test(work, argument)) {
            add_with_predecessors(set, work);
            has_any = true;
        }
    }
    /* A task's wait tells nothing new, to the rest of the program, about what the task follows. */
    for (size_t index = 0; dm_current_work && index < DM_MOST_PENDING; index++) {
        set[index] &= !dm_current_work->follows[index] && dm_current_work != &dm_pending[index];
    }
    if (has_any) {
        retire(set);
    }
    dm_pending_unlock();
}

/* A new entry, which comes after whatever this thread's own work does. NULL if all are running. */
static struct dm_work *begin(const void *site)
{
    struct dm_work *work = NULL;
    for (struct dm_work *entry = dm_pending; entry < dm_pending + DM_MOST_PENDING; entry++) {
        work = !entry->is_running && (!work || entry->serial < work->serial) ? entry : work;
    }
    if (!work) {
        return NULL;
    }
    if (work->serial) {
        entries oldest = {false};
        oldest[work - dm_pending] = true;
        retire(oldest);
    }
    work->serial = ++last_serial;
    work->site = site;
    dm_pending_count++;
    dm_pending_changes++;
    for (const struct dm_work *outer = dm_pending; outer < dm_pending + DM_MOST_PENDING; outer++) {
        const bool is_outer =
            dm_current_work ? outer == dm_current_work : outer->is_running && !outer->site;
        for (size_t index = 0; is_outer && index < DM_MOST_PENDING; index++) {
            work->follows[index] |= outer->follows[index];
        }
    }
    return work;
}

/* ---- OpenMP's tasks ---- */

/* libgomp's list begins with counts, in a short form or a long one, and may end with objects. */
static size_t count_dependences(void **depend)
{
    return depend ? (size_t)(depend[0] ? depend[0] : depend[1]) : 0;
}

static struct dm_dependence dependence_at(void **depend, size_t index)
{
    if (depend[0]) {
        return (struct dm_dependence){depend[2 + index], index < (size_t)depend[1]};
    }
    const size_t outs = (size_t)depend[2] + (size_t)depend[3];
    if (index < outs + (size_t)depend[4]) {
        return (struct dm_dependence){depend[5 + index], index < outs};
    }
    void *const *object = depend[5 + index];
    return (struct dm_dependence){object[0], (uintptr_t)object[1] != DEPEND_IN};
}

static bool is_child(const struct dm_work *work, const void *unused)
{
    (void)unused;
    return !work->job.queue && pthread_equal(work->thread, pthread_self()) &&
           work->parent == (dm_current_work ? dm_current_work->serial : 0);
}

/* A null address stands for omp_all_memory. */
static bool is_depended_on(const struct dm_work *work, const void *list)
{
    void **depend = (void **)list;
    for (size_t index = 0; is_child(work, NULL) && index < count_dependences(depend); index++) {
        const struct dm_dependence later = dependence_at(depend, index);
        for (const struct dm_dependence *earlier = work->dependences;
             earlier < work->dependences + work->dependence_count; earlier++) {
            if ((later.is_out || earlier->is_out) &&
                (later.address == earlier->address || !later.address || !earlier->address)) {
                return true;
            }
        }
    }
    return false;
}

struct dm_strand dm_races_begin_task(void **depend, const void *site)
{
    const struct dm_strand outer = {dm_current_work};
    const size_t count = count_dependences(depend);
    struct dm_dependence *dependences = calloc(count + 1, sizeof *dependences);
    dm_pending_lock();
    struct dm_work *work = dependences ? begin(site) : NULL;
    if (work) {
        for (const struct dm_work *other = dm_pending; other < dm_pending + DM_MOST_PENDING;
             other++) {
            if (other->serial && is_depended_on(other, depend)) {
                add_with_predecessors(work->follows, other);
            }
        }
        for (size_t index = 0; index < count; index++) {
            dependences[index] = dependence_at(depend, index);
        }
        work->is_running = true;
        work->thread = pthread_self();
        work->parent = outer.work ? outer.work->serial : 0;
        work->level = omp_get_level();
        work->barriers = barriers;
        work->dependences = dependences;
        work->dependence_count = count;
        dm_current_work = work;
    } else {
        free(dependences);
    }
    dm_pending_unlock();
    return outer;
}

void dm_races_end_task(struct dm_strand outer)
{
    dm_pending_lock();
    if (dm_current_work != outer.work) {
        dm_current_work->is_running = false;
    }
    dm_current_work = outer.work;
    dm_pending_changes++;
    dm_pending_unlock();
}

bool dm_races_is_in_task(void)
{
    return dm_current_work != NULL;
}

unsigned long dm_races_serial(void)
{
    return last_serial;
}

static bool is_task_since(const struct dm_work *work, const void *serial)
{
    return !work->job.queue && work->serial > *(const unsigned long *)serial;
}

void dm_races_await_since(unsigned long serial)
{
    await(is_task_since, &serial);
}

void dm_races_await_dependences(void **depend)
{
    await(is_depended_on, depend);
}

void dm_races_await_children(void)
{
    await(is_child, NULL);
}

/* Groups that are nested too deeply take the mark of the last that has one. */
void dm_races_begin_group(void)
{
    if (group_depth < MOST_GROUPS) {
        group_marks[group_depth] = last_serial;
    }
    group_depth++;
}

void dm_races_end_group(void)
{
    group_depth -= group_depth > 0;
    dm_races_await_since(group_marks[group_depth < MOST_GROUPS ? group_depth : MOST_GROUPS - 1]);
}

/*
 * A fast thread may start new work before a slow one has left the barrier, so each piece of work
 * notes how many barriers had been passed.
 */
unsigned long dm_races_enter_barrier(void)
{
    return barriers;
}

static bool is_before_barrier(const struct dm_work *work, const void *mark)
{
    return !work->job.queue && work->level >= omp_get_level() &&
           work->barriers <= *(const unsigned long *)mark;
}

void dm_races_leave_barrier(unsigned long mark)
{
    await(is_before_barrier, &mark);
    atomic_compare_exchange_strong(&barriers, &(unsigned long){mark}, mark + 1);
}

/* ---- devmem's queues ---- */

static bool uses_buffer(const struct dm_work *work, const void *buffer)
{
    bool uses = false;
    for (size_t index = 0; buffer && index < sizeof work->job.buffers / sizeof(void *); index++) {
        uses |= work->job.buffers[index] == buffer;
    }
    return uses;
}

static bool precedes_job(const struct dm_work *work, const struct dm_queued_copy *job)
{
    bool precedes =
        work->job.queue == job->queue || (job->awaited && work->job.job == job->awaited);
    for (size_t index = 0; job->follows_buffers && index < sizeof job->buffers / sizeof(void *);
         index++) {
        precedes |= uses_buffer(work, job->buffers[index]);
    }
    return precedes;
}

static void submitted(const struct dm_queued_copy *job)
{
    const void *site = job->bytes ? dm_call_site() : NULL;
    dm_pending_lock();
    struct dm_work *work = begin(site);
    for (struct dm_work *other = dm_pending; work && other < dm_pending + DM_MOST_PENDING;
         other++) {
        if (other->job.queue && precedes_job(other, job)) {
            add_with_predecessors(work->follows, other);
        }
        /* An earlier job's address has been given to this one. */
        other->job.job = other->job.job == job->job ? NULL : other->job.job;
    }
    struct dm_work *outer = dm_current_work;
    if (work) {
        work->job = *job;
        work->is_running = true;
        dm_current_work = work;
    }
    dm_pending_unlock();
    if (work && site && job->from) {
        dm_races_check(&(struct dm_use){DM_BY_COPY, job->from, job->bytes, false, site, false});
    }
    if (work && site) {
        dm_races_check(&(struct dm_use){DM_BY_COPY, job->to, job->bytes, true, site, false});
    }
    dm_races_end_task((struct dm_strand){outer});
}

static bool is_awaited_job(const struct dm_work *work, const void *job_or_buffer)
{
    return work->job.job == job_or_buffer || uses_buffer(work, job_or_buffer);
}

static void awaited(const void *job_or_buffer)
{
    await(is_awaited_job, job_or_buffer);
}

const struct dm_queue_checks dm_queue_races = {submitted, awaited};
