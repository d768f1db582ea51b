/* Totals, and the rules behind the advice. docs/traces.md states them. */
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_RUN = 16,
    MANY_MAPPINGS = 3
};

static void count(struct total *total, uint64_t bytes)
{
    total->count++;
    total->bytes += bytes;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Doubles the bins' width until they reach that time. */
static void reach(struct report *report, double time)
{
    report->end = time > report->end ? time : report->end;
    while (time >= report->bin_width * (BINS - 1)) {
        report->bin_width *= 2;
        for (struct device *device = report->devices; device < report->devices + DEVICES_MAX;
             device++) {
            for (size_t index = 0; device->seen && index < BINS; index++) {
                const struct bin from = device->bins[index];
                device->bins[index] = (struct bin){0};
                struct bin *to = &device->bins[index / 2];
                for (int activity = 0; activity < ACTIVITIES; activity++) {
                    to->busy[activity] |= from.busy[activity];
                }
                to->has_memory |= from.has_memory;
                to->peak = larger(to->peak, from.peak);
                to->last = from.has_memory ? from.last : to->last;
            }
        }
    }
}

static void change_memory(struct report *report, const struct event *event, uint64_t less,
                          uint64_t more)
{
    struct device *device = &report->devices[event->device];
    struct bin *bin = &device->bins[(size_t)(event->start / report->bin_width)];
    device->in_use = larger(device->in_use, less) - less + more;
    device->peak = larger(device->peak, device->in_use);
    bin->has_memory = true;
    bin->last = device->in_use;
    bin->peak = larger(bin->peak, device->in_use);
}

/* Also gives the event's label to each of the buffer's rows. NULL if the event has no device. */
static struct row *find_row(struct report *report, const struct event *event)
{
    struct row *found = NULL;
    size_t slot = (size_t)(event->buffer * UINT64_C(0x9E3779B97F4A7C15) >> 40) % (2UL * ROWS_MAX);
    for (; report->slots[slot]; slot = (slot + 1) % (2UL * ROWS_MAX)) {
        struct row *row = &report->rows[report->slots[slot] - 1];
        if (row->buffer == event->buffer) {
            found = row->device == event->device ? row : found;
            if (event->label[0]) {
                memcpy(row->label, event->label, LABEL_SIZE);
            }
        }
    }
    if (found || event->device >= DEVICES_MAX) {
        return found;
    }
    found = &report->rows[report->row_count];
    if (report->row_count < ROWS_MAX) {
        report->slots[slot] = (uint32_t)++report->row_count;
        found->buffer = event->buffer;
        found->device = event->device;
        snprintf(found->label, LABEL_SIZE, "%s 0x%" PRIx64, event->directive ? "host" : "buffer",
                 event->buffer);
        if (event->label[0]) {
            memcpy(found->label, event->label, LABEL_SIZE);
        }
    }
    return found;
}

static void drop_upload(const struct report *report, struct row *row, struct range *range)
{
    if (range->awaits_use && report->sees_kernels &&
        range->uses == report->devices[row->device].uses) {
        count(&row->advice[UNUSED_UPLOAD], range->bytes);
    }
    range->awaits_use = false;
}

static void end_mapping(const struct report *report, struct row *row, bool kept)
{
    for (struct range *range = row->ranges; range < row->ranges + RANGES; range++) {
        range->awaits_use &= !kept;
        drop_upload(report, row, range);
    }
}

static void end_run(struct row *row)
{
    if (row->run.count >= SMALL_RUN) {
        row->advice[SMALL_COPIES].count += row->run.count;
        row->advice[SMALL_COPIES].bytes += row->run.bytes;
    }
    row->run = (struct total){0};
}

static void judge(const struct report *report, struct row *row, const struct event *event,
                  enum activity activity)
{
    const struct device *device = &report->devices[event->device];
    const uint64_t end = event->offset + (event->span ? event->span : event->bytes);
    struct range *place = NULL;
    for (struct range *range = row->ranges; range < row->ranges + RANGES; range++) {
        if (range->offset >= end || event->offset >= range->offset + range->bytes) {
            continue;
        }
        const bool same = event->hash && range->hash == event->hash &&
                          range->offset == event->offset && range->bytes == event->bytes;
        if (same && (activity == UPLOADS || range->uploaded)) {
            count(&row->advice[activity == UPLOADS && range->uploaded ? SAME_UPLOAD : ROUND_TRIP],
                  event->bytes);
            row->advice[REMAPPING].bytes += range->mapping != row->mappings ? event->bytes : 0;
        }
        if (!event->span && !event->directive && event->offset <= range->offset &&
            range->offset + range->bytes <= end) {
            drop_upload(report, row, range);
        }
        *range = (struct range){0};
        place = range;
    }
    if (activity != ON_DEVICE && !event->span) {
        place = place ? place : &row->ranges[row->next_range++ % RANGES];
        *place = (struct range){event->offset,
                                event->bytes,
                                event->hash,
                                row->mappings,
                                device->uses,
                                activity == UPLOADS,
                                activity == UPLOADS && (event->hash || !event->directive)};
    }
    if (event->bytes >= SMALL_COPY || activity != row->run_activity ||
        row->run_launches != device->moved[KERNELS].count) {
        end_run(row);
    }
    if (event->bytes < SMALL_COPY) {
        count(&row->run, event->bytes);
    }
    row->run_activity = activity;
    row->run_launches = device->moved[KERNELS].count;
}

/* A directive's mapping shows only as a copy into or out of a new allocation. */
static void infer_mapping(const struct report *report, struct device *device, struct row *row,
                          const struct event *event)
{
    for (struct region *region = device->regions; region < device->regions + REGIONS; region++) {
        if (event->address - region->address < region->bytes && row->allocation != region->serial) {
            end_mapping(report, row, true);
            row->mappings += region->serial > row->allocation;
            row->allocation = region->serial;
            if (region->row_count < REGION_ROWS) {
                region->rows[region->row_count++] = row;
            }
        }
    }
}

static void add_work(struct report *report, const struct event *event, enum activity activity)
{
    struct device *device = &report->devices[event->device];
    const size_t last = (size_t)((event->start + event->duration) / report->bin_width);
    for (size_t index = (size_t)(event->start / report->bin_width); index <= last; index++) {
        device->bins[index].busy[activity] = true;
    }
    count(&device->moved[activity], event->bytes);
    device->uses += activity == KERNELS || activity == DOWNLOADS;
    if (event->source_device < DEVICES_MAX) {
        report->devices[event->source_device].uses++;
    }
    if (activity == KERNELS || !event->buffer) {
        return;
    }
    struct row *row = find_row(report, event);
    count(&row->moved[activity], event->bytes);
    row->time += event->duration;
    row->size = larger(row->size, event->offset + event->bytes);
    if (row != &report->rows[ROWS_MAX]) {
        if (event->directive && event->hash) {
            infer_mapping(report, device, row, event);
        }
        judge(report, row, event, activity);
    }
}

static bool is(const struct event *event, const char *name)
{
    return strcmp(event->name, name) == 0;
}

static void add_memory(struct report *report, const struct event *event)
{
    struct device *device = &report->devices[event->device];
    const uint64_t own = event->borrowed ? 0 : event->bytes;
    if (is(event, "map")) {
        struct row *row = find_row(report, event);
        end_mapping(report, row, true);
        row->mappings++;
        row->size = larger(row->size, event->offset + event->bytes);
        row->held += own;
        change_memory(report, event, 0, own);
    } else if (is(event, "unmap")) {
        struct row *row = find_row(report, event);
        const uint64_t freed = own < row->held ? own : row->held; /* it may predate the trace */
        end_mapping(report, row, event->kept);
        row->held -= freed;
        change_memory(report, event, freed, 0);
    } else if (is(event, "allocate")) {
        const uint64_t serial = ++device->allocations;
        device->regions[serial % REGIONS] =
            (struct region){.address = event->address, .bytes = event->bytes, .serial = serial};
        device->allocated += own;
        change_memory(report, event, 0, own);
    } else if (is(event, "free")) {
        for (struct region *region = device->regions; region < device->regions + REGIONS;
             region++) {
            for (; region->address == event->address && region->row_count; region->row_count--) {
                struct row *row = region->rows[region->row_count - 1];
                if (row->allocation == region->serial) {
                    end_mapping(report, row, false);
                }
            }
            region->bytes = region->address == event->address ? 0 : region->bytes;
        }
        /* It may predate the trace, and must not count against the buffers' memory. */
        const uint64_t freed = own < device->allocated ? own : device->allocated;
        device->allocated -= freed;
        change_memory(report, event, freed, 0);
    } else if (is(event, "reserve")) {
        device->reserved += own;
        device->peak_reserved = larger(device->peak_reserved, device->reserved);
    } else if (is(event, "return")) {
        device->reserved = larger(device->reserved, own) - own;
    }
}

void report_add(struct report *report, const struct event *event)
{
    if (report->events++ == 0) {
        report->bin_width = 0.125;
    }
    reach(report, event->start + event->duration);
    if (event->device >= DEVICES_MAX) {
        report->sees_kernels |= is(event, "kernels are recorded");
        report->ended |= is(event, "end");
        find_row(report, event);
        return;
    }
    report->devices[event->device].seen = true;
    const enum activity activity = is(event, "upload")                      ? UPLOADS
                                   : is(event, "download")                  ? DOWNLOADS
                                   : is(event, "kernel")                    ? KERNELS
                                   : is(event, "copy") || is(event, "fill") ? ON_DEVICE
                                                                            : ACTIVITIES;
    if (activity == ACTIVITIES) {
        add_memory(report, event);
    } else {
        add_work(report, event, activity);
    }
}

static int by_traffic(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    const uint64_t a_bytes = a->moved[UPLOADS].bytes + a->moved[DOWNLOADS].bytes;
    const uint64_t b_bytes = b->moved[UPLOADS].bytes + b->moved[DOWNLOADS].bytes;
    return a_bytes == b_bytes ? strcmp(a->label, b->label) : a_bytes < b_bytes ? 1 : -1;
}

void report_finish(struct report *report)
{
    for (struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        end_run(row);
        /* With no copies at all, as on the host, a mapping costs next to nothing. */
        if (row->mappings >= MANY_MAPPINGS &&
            row->moved[UPLOADS].count + row->moved[DOWNLOADS].count) {
            row->advice[REMAPPING].count = row->mappings;
        }
    }
    qsort(report->rows, report->row_count, sizeof *report->rows, by_traffic);
}
