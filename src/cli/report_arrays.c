/* Which array, row and site an event is about. */
#include "report_tally.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *find(const void *key, void *const *tree, int (*compare)(const void *, const void *))
{
    void *const *node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

/* ---- Sites ---- */

static int by_id(const void *a, const void *b)
{
    return compare_numbers(((const struct site *)a)->id, ((const struct site *)b)->id);
}

struct site *tally_site(struct tally *tally, uint64_t id)
{
    struct site key;
    key.id = id;
    struct site *site = id ? find(&key, &tally->sites, by_id) : NULL;
    if (id && !site) {
        site = list_add(&tally->report->sites, report_allocate(sizeof *site));
        site->id = id;
        report_need(tsearch(site, &tally->sites, by_id));
    }
    return site;
}

/* ---- Rows ---- */

static int by_owner(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    int order = compare_numbers(a->buffer, b->buffer);
    order = order ? order : compare_numbers(a->device, b->device);
    if (order || a->buffer) {
        return order;
    }
    order = compare_numbers(a->clause, b->clause);
    return order ? order : compare_numbers(a->site ? a->site->id : 0, b->site ? b->site->id : 0);
}

/* A directive's row is its place in the program. Only in a trace with no sites is it an address. */
static struct row *row_for(struct tally *tally, const struct event *event)
{
    const bool is_shared = event->directive && event->label[0];
    struct row key = {.trace = tally->report->traces.count - 1,
                      .device = event->device,
                      .clause = event->clause,
                      .site = is_shared ? NULL : tally_site(tally, event->site)};
    key.buffer = event->directive && key.site ? 0 : event->buffer;
    struct row *row = find(&key, &tally->rows, by_owner);
    if (!row && tally->row_count == ROWS_MAX) {
        tally->trace->has_too_many_rows = true;
    } else if (!row) {
        tally->row_count++;
        row = list_add(&tally->report->rows, report_allocate(sizeof *row));
        *row = key;
        snprintf(row->label, LABEL_SIZE, "%s 0x%" PRIx64, event->directive ? "host" : "buffer",
                 event->buffer);
        report_need(tsearch(row, &tally->rows, by_owner));
    }
    return row;
}

void tally_rename(struct tally *tally, const struct event *event)
{
    for (uint64_t device = 0; device < DEVICES_MAX && event->label[0] && event->buffer; device++) {
        struct row *row = tally->trace->devices[device]
                              ? find(&(struct row){.device = device, .buffer = event->buffer},
                                     &tally->rows, by_owner)
                              : NULL;
        if (row) {
            memcpy(row->label, event->label, LABEL_SIZE);
        }
    }
}

/* ---- Arrays ---- */

/* The start of a struct array, which is all that a search looks at. */
struct array_key {
    uint64_t device, buffer, size;
};

static struct array_key key_of(const void *array)
{
    struct array_key key;
    memcpy(&key, array, sizeof key);
    return key;
}

static int by_buffer(const void *first, const void *second)
{
    const struct array_key a = key_of(first);
    const struct array_key b = key_of(second);
    return a.device != b.device ? compare_numbers(a.device, b.device)
                                : compare_numbers(a.buffer, b.buffer);
}

/* Arrays that overlap compare as equal. */
static int by_extent(const void *first, const void *second)
{
    const struct array_key a = key_of(first);
    const struct array_key b = key_of(second);
    const bool overlap =
        a.buffer < b.buffer ? b.buffer - a.buffer < a.size : a.buffer - b.buffer < b.size;
    return a.device == b.device && overlap ? 0 : by_buffer(first, second);
}

struct array *array_find(struct tally *tally, uint64_t device, uint64_t buffer)
{
    return find(&(struct array_key){device, buffer, 0}, &tally->arrays, by_buffer);
}

static struct array *find_mapped(struct tally *tally, uint64_t device, uint64_t address,
                                 uint64_t bytes)
{
    return find(&(struct array_key){device, address, bytes}, &tally->mapped_arrays, by_extent);
}

static void set_idle(struct tally *tally, struct array *array, bool is_idle)
{
    if (array->is_idle) {
        TAILQ_REMOVE(&tally->idle_arrays, array, idle_link);
        tally->idle_count--;
    }
    array->is_idle = is_idle;
    if (is_idle) {
        TAILQ_INSERT_TAIL(&tally->idle_arrays, array, idle_link);
        tally->idle_count++;
    }
}

void array_end_mapping(struct tally *tally, struct array *array, bool kept)
{
    judge_end_of_mapping(tally, array, kept);
    array->is_mapped = false;
    if (array->is_indexed) {
        array->is_indexed = false;
        tdelete(array, &tally->mapped_arrays, by_extent);
        set_idle(tally, array, true);
    }
}

void array_forget(struct tally *tally, struct array *array)
{
    array_end_mapping(tally, array, true);
    judge_end_of_array(tally, array);
    set_idle(tally, array, false);
    tdelete(array, &tally->arrays, by_buffer);
    free(array);
}

/* Finds or makes the event's array, and puts it in the event's row. */
static struct array *array_for(struct tally *tally, const struct event *event)
{
    struct array *array = array_find(tally, event->device, event->buffer);
    struct row *row = array && !event->directive ? array->row : row_for(tally, event);
    if (!row) {
        return NULL;
    }
    if (!array) {
        if (tally->idle_count >= IDLE_ARRAYS_MAX) {
            array_forget(tally, TAILQ_FIRST(&tally->idle_arrays));
        }
        array = report_allocate(sizeof *array);
        array->device = event->device;
        array->buffer = event->buffer;
        array->serial = ++tally->serial;
        report_need(tsearch(array, &tally->arrays, by_buffer));
        row->arrays++;
    }
    array->row = row;
    set_idle(tally, array, event->directive && !array->is_indexed);
    tally_rename(tally, event);
    return array;
}

struct array *array_to_map(struct tally *tally, const struct event *event)
{
    const bool has_extent = event->directive && event->bytes > 0;
    /* A mapping that is in the way has ended where the trace could not see it. */
    for (struct array *old = NULL;
         has_extent && (old = find_mapped(tally, event->device, event->buffer, event->bytes));) {
        array_end_mapping(tally, old, true);
    }
    struct array *array = array_find(tally, event->device, event->buffer);
    if (array && has_extent && array->size != event->bytes) { /* so it is another array */
        array_forget(tally, array);
    } else if (array) {
        array_end_mapping(tally, array, true);
    }
    array = array_for(tally, event);
    if (array && has_extent) {
        array->size = event->bytes;
        array->is_indexed = true;
        set_idle(tally, array, false);
        report_need(tsearch(array, &tally->mapped_arrays, by_extent));
    }
    return array;
}

struct array *array_to_unmap(struct tally *tally, const struct event *event)
{
    return event->directive ? find_mapped(tally, event->device, event->buffer, 1)
                            : array_find(tally, event->device, event->buffer);
}

/* With no event of its own, a mapping shows only as a copy into or out of a new allocation. */
static void infer_mapping(struct tally *tally, struct array *array, const struct event *event)
{
    struct region *regions = tally->devices[event->device].regions;
    for (struct region *region = regions; region < regions + REGIONS; region++) {
        if (event->address - region->address < region->bytes &&
            array->allocation != region->serial) {
            judge_end_of_mapping(tally, array, true);
            array->mappings += region->serial > array->allocation;
            array->row->mappings += region->serial > array->allocation;
            array->allocation = region->serial;
            if (region->count < REGION_ARRAYS) {
                region->buffers[region->count++] = array->buffer;
            }
        }
    }
}

struct array *array_of_copy(struct tally *tally, struct event *event)
{
    if (event->directive && !event->label[0]) {
        /* OpenMP's routines copy to device addresses, and so does a copy with no host end. */
        const uint64_t address =
            is_by_routine(event) || !event->buffer ? event->address : event->buffer;
        struct array *mapped = find_mapped(tally, event->device, address, 1);
        if (mapped) {
            event->offset = address - mapped->buffer;
            return mapped;
        }
        /* A routine's copy of a mapped array may or may not go to its mapping. */
        mapped = event->buffer ? find_mapped(tally, event->device, event->buffer, 1) : NULL;
        if (mapped) {
            event->offset = event->buffer - mapped->buffer;
            event->span = larger(event->span, event->bytes);
            event->hash = 0;
            return mapped;
        }
    }
    struct array *array = event->buffer ? array_for(tally, event) : NULL;
    if (array && event->directive && event->hash && !is_by_routine(event)) {
        infer_mapping(tally, array, event);
    }
    return array;
}
