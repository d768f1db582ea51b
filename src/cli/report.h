/* `devmem report`: a trace is read once, into tables whose size does not depend on it. */
#ifndef DEVMEM_CLI_REPORT_H
#define DEVMEM_CLI_REPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    LABEL_SIZE = 160,
    ROWS_MAX = 1 << 16,
    DEVICES_MAX = 64,
    BINS = 480,
    RANGES = 8,
    REGIONS = 64,
    REGION_ROWS = 16,
    SMALL_COPY = 4096
};

struct event {
    char name[32], label[LABEL_SIZE];
    double start, duration; /* microseconds */
    uint64_t device, source_device, buffer, address, hash, offset, bytes, span;
    uint64_t directive, borrowed, kept;
};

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
    ADVICE_KINDS
};

struct total {
    uint64_t count, bytes;
};

/* The last copy of a part of a buffer. */
struct range {
    uint64_t offset, bytes, hash, mapping;
    uint64_t uses; /* the device's, at the time */
    bool uploaded, awaits_use;
};

/* One buffer on one device. */
struct row {
    uint64_t buffer, device, size, held, mappings, allocation;
    char label[LABEL_SIZE];
    struct total moved[KERNELS], advice[ADVICE_KINDS];
    double time;
    struct range ranges[RANGES];
    unsigned next_range;
    struct total run; /* of small copies */
    enum activity run_activity;
    uint64_t run_launches;
};

/* A recent allocation by the program's own directives, and the rows that were copied through it. */
struct region {
    uint64_t address, bytes, serial;
    struct row *rows[REGION_ROWS];
    unsigned row_count;
};

struct bin {
    bool busy[ACTIVITIES], has_memory;
    uint64_t peak, last;
};

struct device {
    bool seen;
    uint64_t in_use, peak, reserved, peak_reserved;
    uint64_t uses; /* events that may have read uploaded bytes */
    struct total moved[ACTIVITIES];
    struct bin bins[BINS];
    struct region regions[REGIONS];
    uint64_t allocations, allocated; /* by directives: how many so far, and the bytes now */
};

struct report {
    uint64_t events;
    bool sees_kernels, ended, truncated;
    double end, bin_width;
    struct device devices[DEVICES_MAX];
    size_t row_count;
    struct row rows[ROWS_MAX + 1]; /* the last takes what does not fit, and gets no advice */
    uint32_t slots[2 * ROWS_MAX];  /* a row's index plus one, by buffer */
};

/* NULL, or why the file is no trace. A truncated one is read as far as it goes. */
const char *report_read(FILE *file, struct report *report);

void report_add(struct report *report, const struct event *event);

/* Sorts the rows, busiest first. Nothing can be added afterwards. */
void report_finish(struct report *report);

void report_print(FILE *out, const struct report *report, const char *path, bool html);

#endif
