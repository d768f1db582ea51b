/* The rules behind the advice. docs/traces.md states them. */
#include "report_tally.h"

#include <search.h>

enum {
    SMALL_COPY = 4096,
    SMALL_RUN = 16,
    MANY_MAPPINGS = 3,
    /* Smaller variables are often equal by chance, as two counters that start at 0 are. */
    EQUAL_UPLOAD_MIN = 1024,
    SCALAR_MAX = 8
};

static int by_subject(const void *first, const void *second)
{
    const struct finding *a = first;
    const struct finding *b = second;
    int order = compare_numbers(a->kind, b->kind);
    order = order ? order : compare_numbers((uintptr_t)a->row, (uintptr_t)b->row);
    return order ? order : compare_numbers((uintptr_t)a->site, (uintptr_t)b->site);
}

static void add_finding(struct tally *tally, struct finding finding)
{
    struct finding *const *known = tfind(&finding, &tally->findings, by_subject);
    if (known) {
        add_total(&(*known)->total, finding.total);
        return;
    }
    struct finding *added = list_add(&tally->report->findings, report_allocate(sizeof *added));
    *added = finding;
    report_need(tsearch(added, &tally->findings, by_subject));
}

static struct past_upload *past_upload_of(struct tally *tally, uint64_t device, uint64_t hash)
{
    return &tally->uploads[((hash >> 1) + device) % UPLOADS_REMEMBERED];
}

/* ---- The end of a range ---- */

static void count_range(struct tally *tally, const struct range *range, enum advice kind)
{
    add_finding(tally, (struct finding){.kind = kind,
                                        .row = range->row,
                                        .site = range->site,
                                        .other = kind == EQUAL_UPLOAD ? range->other : NULL,
                                        .total = {1, range->bytes, range->time}});
}

/* The copy was needed, or may have been, so what was said of it stands. */
static void settle(struct tally *tally, struct array *array, struct range *range)
{
    if (range->bytes && range->verdict != ADVICE_KINDS) {
        count_range(tally, range, range->verdict);
        if (range->carries_over) {
            add_total(&array->carried.total, (struct total){1, range->bytes, range->time});
            array->carried.row = range->row;
            array->carried.site = range->site;
        }
    }
    range->verdict = ADVICE_KINDS;
    range->awaits_use = false;
}

/* The range's bytes on the device are gone. Gives whether nothing can have read them. */
static bool drop(struct tally *tally, struct array *array, struct range *range)
{
    const bool is_unused = range->awaits_use && tally->trace->sees_kernels &&
                           range->uses == tally->devices[array->device].uses;
    if (!is_unused) {
        settle(tally, array, range);
        return false;
    }
    count_range(tally, range, UNUSED_UPLOAD);
    struct past_upload *past = past_upload_of(tally, array->device, range->hash);
    if (past->array == array->serial) {
        *past = (struct past_upload){0};
    }
    return true;
}

/* ---- Copies ---- */

/* Judges a copy by the last copy of the same range, which had the same bytes. */
static void judge_repeat(const struct range *last, struct range *copy)
{
    if (!copy->uploaded) {
        copy->came_back_unchanged =
            last->came_back_unchanged || (last->uploaded && last->mapping == copy->mapping);
        copy->verdict = last->uploaded && copy->came_back_unchanged ? ROUND_TRIP : ADVICE_KINDS;
    } else if (last->uploaded || last->came_back_unchanged) {
        copy->verdict = SAME_UPLOAD;
    } else {
        copy->verdict = ROUND_TRIP;
        copy->carries_over = last->mapping != copy->mapping;
    }
}

static void compare_with_other_arrays(struct tally *tally, const struct array *array,
                                      struct range *copy)
{
    struct past_upload *past = past_upload_of(tally, array->device, copy->hash);
    if (past->hash != copy->hash || past->device != array->device) {
        *past = (struct past_upload){copy->hash, array->device, array->serial, array->row};
    } else if (past->array != array->serial && copy->verdict == ADVICE_KINDS) {
        copy->verdict = EQUAL_UPLOAD;
        copy->other = past->row;
    }
}

/* Ends the ranges that a copy overlaps, and gives the place of one of them, or NULL. */
static struct range *replace_ranges(struct tally *tally, struct array *array,
                                    const struct event *event, struct range *copy)
{
    const uint64_t end = event->offset + (event->span ? event->span : event->bytes);
    /* At a bare host address, the earlier upload may have gone to another mapping. */
    const bool overwrites = !event->span && (!event->directive || array->is_mapped);
    struct range *place = NULL;
    for (struct range *last = array->ranges; last < array->ranges + RANGES; last++) {
        if (last->offset >= end || event->offset >= last->offset + last->bytes) {
            continue;
        }
        const bool is_repeat = event->hash && last->hash == event->hash &&
                               last->offset == event->offset && last->bytes == event->bytes;
        const bool is_covered = event->offset <= last->offset && last->offset + last->bytes <= end;
        if (!overwrites || !is_covered) {
            settle(tally, array, last);
        }
        if (drop(tally, array, last)) {
            /* With the unused upload gone, this one would stand in its place. */
            copy->verdict = is_repeat ? last->verdict : copy->verdict;
            copy->carries_over = is_repeat && last->carries_over;
            copy->other = last->other;
        } else if (is_repeat) {
            judge_repeat(last, copy);
        }
        *last = (struct range){0};
        place = last;
    }
    return place;
}

static void end_run(struct tally *tally, struct array *array)
{
    if (array->run.count >= SMALL_RUN) {
        add_finding(tally, (struct finding){.kind = SMALL_COPIES,
                                            .row = array->row,
                                            .site = array->run_site,
                                            .total = array->run});
    }
    array->run = (struct total){0};
}

static void extend_run(struct tally *tally, struct array *array, const struct event *event,
                       enum activity activity, const struct site *site)
{
    const uint64_t launches = tally->devices[array->device].launches;
    if (event->bytes >= SMALL_COPY || activity != array->run_activity ||
        launches != array->run_launches) {
        end_run(tally, array);
    }
    if (event->bytes < SMALL_COPY) {
        add_total(&array->run, (struct total){1, event->bytes, event->duration});
    }
    array->run_activity = activity;
    array->run_launches = launches;
    array->run_site = site;
}

void judge_copy(struct tally *tally, struct array *array, const struct event *event,
                enum activity activity)
{
    struct range copy = {.offset = event->offset,
                         .bytes = event->bytes,
                         .hash = event->hash,
                         .mapping = array->mappings,
                         .uses = tally->devices[array->device].uses,
                         .uploaded = activity == UPLOADS,
                         .awaits_use = activity == UPLOADS && (event->hash || !event->directive),
                         .verdict = ADVICE_KINDS,
                         .row = array->row,
                         .site = tally_site(tally, event->site),
                         .time = event->duration};
    array->may_be_unused = false;
    struct range *place = replace_ranges(tally, array, event, &copy);
    /* A scalar that a directive maps costs no more than it would as a kernel's argument. */
    if (copy.verdict == SAME_UPLOAD && array->is_indexed && array->size <= SCALAR_MAX &&
        copy.site == array->mapping_site) {
        copy.verdict = ADVICE_KINDS;
    }
    if (copy.uploaded && copy.hash && copy.bytes >= EQUAL_UPLOAD_MIN) {
        compare_with_other_arrays(tally, array, &copy);
    }
    if (activity != ON_DEVICE && !event->span) {
        place = place ? place : &array->ranges[array->next_range++ % RANGES];
        settle(tally, array, place);
        *place = copy;
    }
    if (!event->packed) { /* which is no call of its own */
        extend_run(tally, array, event, activity, copy.site);
    }
}

/* ---- Mappings and arrays ---- */

void judge_mapping(struct tally *tally, struct array *array, const struct event *event)
{
    /* A directive's memory is counted by its `allocate` event, so its `map` says `borrowed`. */
    array->may_be_unused = event->bytes > 0 && (event->directive || !event->borrowed);
    array->mapped_bytes = event->bytes;
    array->reaches = tally->devices[array->device].reaches;
    array->mapping_site = tally_site(tally, event->site);
}

void judge_end_of_mapping(struct tally *tally, struct array *array, bool kept)
{
    for (struct range *range = array->ranges; range < array->ranges + RANGES; range++) {
        if (kept) {
            settle(tally, array, range);
        } else if (drop(tally, array, range)) {
            *range = (struct range){0};
        }
    }
    if (array->may_be_unused && !kept && tally->trace->sees_kernels &&
        array->reaches == tally->devices[array->device].reaches) {
        add_finding(tally, (struct finding){.kind = UNUSED_ALLOCATION,
                                            .row = array->row,
                                            .site = array->mapping_site,
                                            .total = {1, array->mapped_bytes, 0}});
    }
    array->may_be_unused = false;
}

void judge_end_of_array(struct tally *tally, struct array *array)
{
    end_run(tally, array);
    if (array->mappings >= MANY_MAPPINGS && array->carried.total.count > 0) {
        array->carried.kind = REMAPPING;
        array->carried.total.count = array->mappings;
        add_finding(tally, array->carried);
    }
}
