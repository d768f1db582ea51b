/* Takes a trace's events in turn, into the totals of its devices and rows. */
#include "report_tally.h"

#include "base/unicode.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static bool is(const struct event *event, const char *name)
{
    return strcmp(event->name, name) == 0;
}

/* ---- The timeline ---- */

static void halve_bins(struct device *device)
{
    for (size_t index = 0; index < BINS; index++) {
        const struct bin from = device->bins[index];
        device->bins[index] = (struct bin){0};
        struct bin *to = &device->bins[index / 2];
        for (int activity = 0; activity < ACTIVITIES; activity++) {
            to->is_busy[activity] |= from.is_busy[activity];
            to->busy_time[activity] += from.busy_time[activity];
        }
        to->has_memory |= from.has_memory;
        to->peak = larger(to->peak, from.peak);
        to->last = from.has_memory ? from.last : to->last;
    }
}

/* Doubles the bins' width until they reach that time. */
static void reach(struct trace *trace, double time)
{
    trace->end = time > trace->end ? time : trace->end;
    while (time >= trace->bin_width * (BINS - 1)) {
        trace->bin_width *= 2;
        for (int id = 0; id < DEVICES_MAX; id++) {
            if (trace->devices[id]) {
                halve_bins(trace->devices[id]);
            }
        }
    }
}

static void add_busy_time(const struct trace *trace, const struct event *event,
                          enum activity activity)
{
    const double end = event->start + event->duration;
    const size_t last = (size_t)(end / trace->bin_width);
    for (size_t index = (size_t)(event->start / trace->bin_width); index <= last; index++) {
        struct bin *bin = &trace->devices[event->device]->bins[index];
        const double left = (double)index * trace->bin_width;
        const double right = left + trace->bin_width;
        bin->is_busy[activity] = true;
        bin->busy_time[activity] +=
            (end < right ? end : right) - (event->start > left ? event->start : left);
    }
}

static void change_memory(struct trace *trace, const struct event *event, uint64_t less,
                          uint64_t more)
{
    struct device *device = trace->devices[event->device];
    struct bin *bin = &device->bins[(size_t)(event->start / trace->bin_width)];
    device->in_use = larger(device->in_use, less) - less + more;
    device->peak = larger(device->peak, device->in_use);
    bin->has_memory = true;
    bin->last = device->in_use;
    bin->peak = larger(bin->peak, device->in_use);
}

/* ---- Copies and kernels ---- */

static void add_work(struct tally *tally, struct event event, enum activity activity)
{
    const struct trace *trace = tally->trace;
    struct device *device = trace->devices[event.device];
    struct device_state *state = &tally->devices[event.device];
    const struct total work = {1, event.bytes, event.duration};
    add_busy_time(trace, &event, activity);
    add_total(&device->moved[activity], work);
    state->launches += activity == KERNELS;
    state->uses += activity == KERNELS || activity == DOWNLOADS;
    if (event.source_device < DEVICES_MAX) {
        tally->devices[event.source_device].uses++;
        tally->devices[event.source_device].reaches++;
    }
    struct array *array = activity == KERNELS ? NULL : array_of_copy(tally, &event);
    state->reaches += !(array && array->is_mapped) && !event.packed;
    if (array) {
        add_total(&array->row->moved[activity], work);
        array->row->size = larger(array->row->size, event.offset + event.bytes);
        judge_copy(tally, array, &event, activity);
    }
}

/* ---- Memory ---- */

static void add_map(struct tally *tally, const struct event *event, uint64_t own)
{
    struct array *array = event->buffer ? array_to_map(tally, event) : NULL;
    change_memory(tally->trace, event, 0, own);
    if (array) {
        array->is_mapped = true;
        array->mappings++;
        array->held += own;
        array->row->mappings++;
        array->row->size = larger(array->row->size, event->offset + event->bytes);
        judge_mapping(tally, array, event);
    }
}

static void add_unmap(struct tally *tally, const struct event *event, uint64_t own)
{
    struct array *array = array_to_unmap(tally, event);
    /* It may predate the trace, or have found no room for its row. */
    const uint64_t held = array ? array->held : tally->trace->has_too_many_rows ? own : 0;
    const uint64_t freed = own < held ? own : held;
    change_memory(tally->trace, event, freed, 0);
    if (array) {
        array->held -= freed;
        array_end_mapping(tally, array, event->kept);
    }
    if (array && event->directive && is_by_routine(event)) { /* omp_target_free */
        array_forget(tally, array);
    }
}

static void add_free(struct tally *tally, const struct event *event, uint64_t own)
{
    struct device_state *state = &tally->devices[event->device];
    for (struct region *region = state->regions; region < state->regions + REGIONS; region++) {
        for (; region->address == event->address && region->count; region->count--) {
            struct array *array =
                array_find(tally, event->device, region->buffers[region->count - 1]);
            if (array && !array->is_mapped && array->allocation == region->serial) {
                judge_end_of_mapping(tally, array, false);
            }
        }
        region->bytes = region->address == event->address ? 0 : region->bytes;
    }
    /* It may predate the trace, and must not count against the buffers' memory. */
    const uint64_t freed = own < state->allocated ? own : state->allocated;
    state->allocated -= freed;
    change_memory(tally->trace, event, freed, 0);
}

static void add_memory(struct tally *tally, const struct event *event)
{
    struct device *device = tally->trace->devices[event->device];
    struct device_state *state = &tally->devices[event->device];
    const uint64_t own = event->borrowed ? 0 : event->bytes;
    if (is(event, "map")) {
        add_map(tally, event, own);
    } else if (is(event, "unmap")) {
        add_unmap(tally, event, own);
    } else if (is(event, "allocate")) {
        const uint64_t serial = ++state->allocations;
        state->regions[serial % REGIONS] =
            (struct region){.address = event->address, .bytes = event->bytes, .serial = serial};
        state->allocated += own;
        change_memory(tally->trace, event, 0, own);
    } else if (is(event, "free")) {
        add_free(tally, event, own);
    } else if (is(event, "reserve")) {
        device->reserved += own;
        device->peak_reserved = larger(device->peak_reserved, device->reserved);
    } else if (is(event, "return")) {
        device->reserved = larger(device->reserved, own) - own;
    }
}

/* ---- Events of no device ---- */

static void describe_site(struct tally *tally, const struct event *event)
{
    struct site *site = tally_site(tally, event->site);
    if (site && !site->object && event->object[0]) {
        site->object = report_need(strdup(event->object));
        site->address = event->address;
        memcpy(site->build_id, event->build_id, sizeof site->build_id);
    }
}

static void add_other(struct tally *tally, const struct event *event)
{
    struct trace *trace = tally->trace;
    trace->sees_kernels |= is(event, "kernels are recorded");
    trace->ended |= is(event, "end");
    trace->rank = is(event, "process_name") ? event->rank : trace->rank;
    if (is(event, "site")) {
        describe_site(tally, event);
    }
    tally_rename(tally, event);
    for (uint64_t id = 0; id < DEVICES_MAX && is(event, "destroy"); id++) {
        struct array *array = trace->devices[id] ? array_find(tally, id, event->buffer) : NULL;
        if (array && !array->is_mapped) {
            array_forget(tally, array);
        }
    }
}

/* ---- Entry points ---- */

struct tally *tally_begin(struct report *report, const char *path)
{
    struct tally *tally = report_allocate(sizeof *tally);
    tally->report = report;
    tally->trace = list_add(&report->traces, report_allocate(sizeof *tally->trace));
    *tally->trace = (struct trace){.path = path, .rank = NO_RANK, .bin_width = 0.125};
    TAILQ_INIT(&tally->idle_arrays);
    return tally;
}

bool tally_skip_if_unknown(struct tally *tally, struct event *event)
{
    static const char *const known[] = {"upload",
                                        "download",
                                        "kernel",
                                        "map",
                                        "unmap",
                                        "allocate",
                                        "free",
                                        "copy",
                                        "fill",
                                        "create",
                                        "name",
                                        "destroy",
                                        "reserve",
                                        "return",
                                        "site",
                                        "process_name",
                                        "kernels are recorded",
                                        "end"};
    for (size_t index = 0; index < sizeof known / sizeof *known; index++) {
        if (is(event, known[index])) {
            return false;
        }
    }
    struct unknown_events *unknown = &tally->report->unknown;
    tally->trace->events++;
    unknown->count++;
    dm_make_printable(event->name);
    for (size_t index = 0; index < unknown->name_count; index++) {
        if (is(event, unknown->names[index])) {
            return true;
        }
    }
    unknown->has_more_names = unknown->name_count == UNKNOWN_NAMES_MAX;
    if (!unknown->has_more_names) {
        memcpy(unknown->names[unknown->name_count++], event->name, NAME_SIZE);
    }
    return true;
}

void tally_add(struct tally *tally, const struct event *event)
{
    struct trace *trace = tally->trace;
    trace->events++;
    reach(trace, event->start + event->duration);
    if (event->device >= DEVICES_MAX) {
        add_other(tally, event);
        return;
    }
    if (!trace->devices[event->device]) {
        trace->devices[event->device] = report_allocate(sizeof(struct device));
    }
    const enum activity activity = is(event, "upload")                      ? UPLOADS
                                   : is(event, "download")                  ? DOWNLOADS
                                   : is(event, "kernel")                    ? KERNELS
                                   : is(event, "copy") || is(event, "fill") ? ON_DEVICE
                                                                            : ACTIVITIES;
    if (activity == ACTIVITIES) {
        add_memory(tally, event);
    } else {
        add_work(tally, *event, activity);
    }
}

/* The report's lists own these. */
static void leave(void *item)
{
    (void)item;
}

void tally_end(struct tally *tally)
{
    while (tally->arrays) { /* a tree's node begins with its item */
        array_forget(tally, *(struct array **)tally->arrays);
    }
    tdestroy(tally->sites, leave);
    tdestroy(tally->rows, leave);
    tdestroy(tally->findings, leave);
    free(tally);
}
