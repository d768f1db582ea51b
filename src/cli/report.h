/* `devmem report`: each trace is read once, into totals whose size does not depend on its length.
 */
#ifndef DEVMEM_CLI_REPORT_H
#define DEVMEM_CLI_REPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    NAME_SIZE = 32,
    LABEL_SIZE = 160,
    PATH_SIZE = 800,
    BUILD_ID_SIZE = 72,
    ROWS_MAX = 1 << 16, /* for one trace */
    DEVICES_MAX = 64,
    BINS = 480,
    UNKNOWN_NAMES_MAX = 5
};

#define NO_RANK UINT64_MAX

struct event {
    char name[NAME_SIZE], call[NAME_SIZE], label[LABEL_SIZE];
    char object[PATH_SIZE], build_id[BUILD_ID_SIZE];
    double start, duration; /* microseconds */
    uint64_t device, source_device, buffer, address, hash, offset, bytes, span;
    uint64_t site, clause, rank, directive, borrowed, kept, packed;
};

/* Whether one of OpenMP's memory routines caused it. Mapping by address counts as a directive. */
static inline bool is_by_routine(const struct event *event)
{
    return strncmp(event->call, "omp_", strlen("omp_")) == 0;
}

enum activity {
    UPLOADS,
    DOWNLOADS,
    ON_DEVICE,
    KERNELS,
    ACTIVITIES
};

enum advice {
    SAME_UPLOAD,
    ROUND_TRIP,
    UNUSED_UPLOAD,
    REMAPPING,
    SMALL_COPIES,
    EQUAL_UPLOAD,
    UNUSED_ALLOCATION,
    ADVICE_KINDS
};

struct total {
    uint64_t count, bytes;
    double time; /* microseconds */
};

/* A place in a program. */
struct site {
    uint64_t id; /* its address in the traced process */
    char *object, build_id[BUILD_ID_SIZE];
    uint64_t address;      /* in the object */
    char *source;          /* "path:line", or NULL if that is not known */
    char text[LABEL_SIZE]; /* how the report names it, or empty */
};

/* On one device: one of devmem's buffers, or the arrays that one clause of a directive mapped. */
struct row {
    size_t trace;
    uint64_t device, buffer, clause; /* `buffer` is 0 for a clause's arrays */
    const struct site *site;         /* where it was first mapped, or NULL */
    char label[LABEL_SIZE];
    uint64_t size, arrays, mappings;
    struct total moved[KERNELS];

    /* Set by report_finish(). */
    struct row *merged; /* the row that stands for it, which may be itself */
    size_t processes;
    unsigned number; /* among the rows of one line, or 0 if it is the only one */
};

/* One kind of waste, of one row, at one place. */
struct finding {
    enum advice kind;
    struct row *row;
    const struct site *site; /* or NULL */
    struct row *other;       /* whose upload an equal one repeats */
    struct total total;
    size_t processes;
};

struct bin {
    bool is_busy[ACTIVITIES], has_memory;
    double busy_time[ACTIVITIES];
    uint64_t peak, last;
};

struct device {
    uint64_t in_use, peak, reserved, peak_reserved;
    struct total moved[ACTIVITIES];
    struct bin bins[BINS];
};

/* One process's file. */
struct trace {
    const char *path;
    uint64_t rank, events;
    bool sees_kernels, ended, truncated, has_too_many_rows;
    double end, bin_width;
    struct device *devices[DEVICES_MAX]; /* NULL for one that it does not mention */
};

/* An array that grows, and owns its items. */
struct list {
    void **items;
    size_t count, room;
};

/* The events that the report skipped because it does not know their names. */
struct unknown_events {
    uint64_t count;
    char names[UNKNOWN_NAMES_MAX][NAME_SIZE]; /* the first few that differ */
    size_t name_count;
    bool has_more_names;
};

/* All zero is an empty report. */
struct report {
    struct list traces, sites, rows, findings;
    struct list notes;               /* sentences on lines that could not be found */
    size_t row_count, finding_count; /* after merging: those at the front of their lists */
    struct unknown_events unknown;
};

/* These end the command if there is no memory. The first gives zeros. */
void *report_allocate(size_t bytes);
void *report_need(void *memory);
void *list_add(struct list *list, void *item);
void list_sort(struct list *list, size_t count, int (*compare)(const void *, const void *));

/* Adds a trace. NULL, or why the file is no trace. A truncated one is read as far as it goes. */
const char *report_read(FILE *file, const char *path, struct report *report);

/* Finds the sites' source lines, in the programs that were traced. */
void report_find_lines(struct report *report);

/* Merges what is of one line, and sorts: rows by traffic, findings by time. It comes last. */
void report_finish(struct report *report);

void report_print(FILE *out, const struct report *report, bool html);

void report_free(struct report *report);

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* One trace's bytes cannot overflow, but several traces' could. */
static inline void add_total(struct total *sum, struct total more)
{
    sum->count += more.count;
    sum->bytes = more.bytes > UINT64_MAX - sum->bytes ? UINT64_MAX : sum->bytes + more.bytes;
    sum->time += more.time;
}

#endif
