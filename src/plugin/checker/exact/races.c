#include "plugin/checker/blocks.h"
#include "plugin/checker/exact/host_bytes.h"
#include "plugin/checker/exact/work.h"
#include "plugin/checker/findings.h"

#include <stdlib.h>
#include <string.h>

/* A kernel that strides has a range for each element, and only its first ones are kept. */
enum {
    MOST_RANGES = 2048,
    MERGE_SEARCH = 4,
};

bool dm_races_are_possible(void)
{
    return dm_pending_count > 0;
}

static void watch(const struct dm_used_range *range)
{
    if (!dm_arena_holds(range->start)) {
        dm_host_states_set(range->start, (size_t)(range->end - range->start),
                           DM_HOST_BEING_USED | (range->writes ? DM_HOST_BEING_WRITTEN : 0));
    }
}

void dm_work_watch(const struct dm_work *work)
{
    for (size_t index = 0; index < work->range_count; index++) {
        watch(&work->ranges[index]);
    }
}

void dm_work_unwatch(const struct dm_work *work)
{
    for (const struct dm_used_range *range = work->ranges; range < work->ranges + work->range_count;
         range++) {
        if (!dm_arena_holds(range->start)) {
            dm_host_states_clear(range->start, (size_t)(range->end - range->start),
                                 DM_HOST_BEING_USED | DM_HOST_BEING_WRITTEN);
        }
    }
}

static bool append(struct dm_work *work, struct dm_used_range range)
{
    for (size_t back = 1; back <= MERGE_SEARCH && back <= work->range_count; back++) {
        struct dm_used_range *last = &work->ranges[work->range_count - back];
        if (last->end == range.start && last->writes == range.writes &&
            last->is_atomic == range.is_atomic) {
            last->end = range.end;
            return true;
        }
    }
    if (work->range_count == work->range_room && work->range_room < MOST_RANGES) {
        const size_t room = work->range_room ? 2 * work->range_room : 8;
        struct dm_used_range *grown = realloc(work->ranges, room * sizeof *grown);
        work->ranges = grown ? grown : work->ranges;
        work->range_room = grown ? room : work->range_room;
    }
    if (work->range_count == work->range_room) {
        return false;
    }
    work->ranges[work->range_count++] = range;
    return true;
}

static void add_range(struct dm_work *work, const struct dm_use *use)
{
    const struct dm_used_range range = {use->start, use->start + use->bytes, use->writes,
                                        use->is_atomic};
    struct dm_used_range *hull =
        dm_arena_holds(range.start) ? &work->device_hull : &work->host_hull;
    if (range.start && use->bytes > 0 && append(work, range)) {
        hull->start = hull->start && hull->start < range.start ? hull->start : range.start;
        hull->end = hull->end > range.end ? hull->end : range.end;
        watch(&range);
        dm_pending_changes++;
    }
}

static bool overlaps(const struct dm_used_range *range, const unsigned char *start, size_t bytes)
{
    return range->start < start + bytes && start < range->end;
}

/* A thread that a host task has started is not known as that task's, so it gets its order too. */
static bool is_ordered_after(size_t index)
{
    if (dm_current_work) {
        return dm_current_work == &dm_pending[index] || dm_current_work->follows[index];
    }
    for (const struct dm_work *work = dm_pending; work < dm_pending + DM_MOST_PENDING; work++) {
        if (work->is_running && !work->site && work->follows[index]) {
            return true;
        }
    }
    return false;
}

struct race {
    bool is_found, is_queued, other_writes;
    const void *other_site;
    const unsigned char *address;
};

static struct race find_race(const struct dm_use *use)
{
    for (size_t index = 0, seen = 0; index < DM_MOST_PENDING && seen < dm_pending_count; index++) {
        const struct dm_work *work = &dm_pending[index];
        seen += work->serial != 0;
        if (!work->serial ||
            !(overlaps(&work->host_hull, use->start, use->bytes) ||
              overlaps(&work->device_hull, use->start, use->bytes)) ||
            is_ordered_after(index)) {
            continue;
        }
        for (const struct dm_used_range *range = work->ranges;
             range < work->ranges + work->range_count; range++) {
            if ((use->writes || range->writes) && !(use->is_atomic && range->is_atomic) &&
                overlaps(range, use->start, use->bytes)) {
                return (struct race){true, work->job.queue != NULL, range->writes, work->site,
                                     range->start > use->start ? range->start : use->start};
            }
        }
    }
    return (struct race){0};
}

/*
 * The compiler maps a loop's variable through a temporary of its own, which it then reads at once,
 * and uses again the next time. Both have the construct's own line.
 */
static bool is_compilers_own(const struct dm_use *use, const struct race *race)
{
    if (race->is_queued || dm_arena_holds(use->start) ||
        use->bytes > (use->by == DM_BY_HOST_CODE ? sizeof(long) : sizeof(int))) {
        return false;
    }
    const struct dm_source_line here = dm_source_of(use->site);
    const struct dm_source_line there = dm_source_of(race->other_site);
    return here.line && here.line == there.line && strcmp(here.file, there.file) == 0;
}

static void report(const struct dm_use *use, const struct race *race)
{
    static const char *const subjects[] = {"host code", "the kernel", "the copy", "the unmapping",
                                           "host code"};
    if (!dm_is_new(DM_RACE, use->site, race->other_site) || is_compilers_own(use, race)) {
        return;
    }
    struct dm_finding finding = {.kind = DM_RACE};
    const struct dm_checked *block = dm_block_near(race->address);
    dm_say(&finding, "%s at ", subjects[use->by]);
    dm_say_place(&finding, "the access", use->site);
    dm_say(&finding, " %s ",
           use->by >= DM_BY_UNMAPPING ? "frees"
           : use->writes              ? "writes"
                                      : "reads");
    if (block) {
        dm_say(&finding, "byte %td of ", race->address - block->start);
        dm_say_block(&finding, block);
    } else {
        dm_say_host_memory(&finding, race->address);
    }
    dm_say(&finding, ", while the %s at ", race->is_queued ? "queued copy" : "`nowait` construct");
    dm_say_place(&finding, "started here", race->other_site);
    dm_say(&finding, " may still be %s it; %s", race->other_writes ? "writing" : "reading",
           race->is_queued ? "wait for the queue or for an event first"
                           : "order them with `taskwait` or `depend`");
    dm_send(&finding);
}

bool dm_races_check(const struct dm_use *use)
{
    if (!dm_races_are_possible() || (dm_arena_holds(use->start) && !dm_block_near(use->start))) {
        return false;
    }
    dm_pending_lock();
    const struct race race = find_race(use);
    if (dm_current_work && dm_current_work->site && use->by < DM_BY_UNMAPPING) {
        add_range(dm_current_work, use);
    }
    dm_pending_unlock();
    if (race.is_found) {
        report(use, &race);
    }
    return race.is_found;
}

/*
 * A task that is ordered after the work may go on to use all its bytes, so a page that is found
 * free of races is remembered.
 */
bool dm_races_check_host(const unsigned char *start, size_t bytes, bool writes, const void *code)
{
    enum {
        KEPT = 2
    };
    static DM_THREAD_LOCAL uintptr_t safe[KEPT];
    static DM_THREAD_LOCAL unsigned long safe_since;
    const unsigned char *page = dm_page_start(start);
    const bool is_in_page = start + bytes <= page + DM_PAGE;
    if (safe_since != dm_pending_changes) {
        safe_since = dm_pending_changes;
        safe[0] = safe[1] = 0;
    }
    if (is_in_page && safe[writes] == (uintptr_t)page) {
        return false;
    }
    const struct dm_use use = {DM_BY_HOST_CODE, start, bytes, writes, code, false};
    dm_pending_lock();
    const struct race race = find_race(&use);
    if (!race.is_found &&
        !find_race(&(struct dm_use){DM_BY_HOST_CODE, page, DM_PAGE, writes, code, false})
             .is_found) {
        safe[writes] = (uintptr_t)page;
    }
    dm_pending_unlock();
    if (race.is_found) {
        report(&use, &race);
    }
    return race.is_found;
}

void dm_races_forget(const unsigned char *start, size_t bytes)
{
    if (!dm_races_are_possible()) {
        return;
    }
    dm_pending_lock();
    for (struct dm_work *work = dm_pending; work < dm_pending + DM_MOST_PENDING; work++) {
        if (!overlaps(dm_arena_holds(start) ? &work->device_hull : &work->host_hull, start,
                      bytes)) {
            continue;
        }
        size_t kept = 0;
        for (size_t index = 0; index < work->range_count; index++) {
            if (!overlaps(&work->ranges[index], start, bytes)) {
                work->ranges[kept++] = work->ranges[index];
            }
        }
        work->range_count = kept;
    }
    dm_pending_unlock();
}
