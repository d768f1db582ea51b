/* What is remembered while one trace is read. */
#ifndef DEVMEM_CLI_REPORT_TALLY_H
#define DEVMEM_CLI_REPORT_TALLY_H

#include "report.h"

#include <sys/queue.h>

enum {
    RANGES = 8,
    REGIONS = 64,
    REGION_ARRAYS = 16,
    IDLE_ARRAYS_MAX = 1 << 16,
    UPLOADS_REMEMBERED = 1 << 14
};

/* The last copy of a part of an array. */
struct range {
    uint64_t offset, bytes, hash, mapping;
    uint64_t uses; /* the device's, at the time */
    bool uploaded, awaits_use;
    bool came_back_unchanged;

    /* An upload that proves to be unused counts as that alone, so its verdict waits here. */
    enum advice verdict; /* ADVICE_KINDS for none */
    bool carries_over;   /* it returns what an earlier mapping brought back */
    struct row *row, *other;
    const struct site *site;
    double time;
};

/* On one device: a buffer, a host array, or what one omp_target_alloc gave. */
struct array {
    uint64_t device, buffer; /* its handle or address */
    uint64_t size, serial;
    struct row *row; /* of its latest mapping */
    bool is_mapped;  /* by an event of its own, as against a mapping that is inferred */
    bool is_indexed; /* in `mapped_arrays` */
    bool is_idle;    /* in `idle_arrays` */
    TAILQ_ENTRY(array) idle_link;

    uint64_t held, mappings, allocation;
    bool may_be_unused; /* its mapping takes memory, and nothing has been copied to or from it */
    uint64_t mapped_bytes, reaches; /* the device's `reaches`, when it was mapped */
    const struct site *mapping_site;
    struct finding carried; /* the uploads that carry over, at the place of the latest */

    struct range ranges[RANGES];
    unsigned next_range;

    struct total run; /* of small copies */
    enum activity run_activity;
    uint64_t run_launches;
    const struct site *run_site;
};

/* A recent allocation by the program's directives, and the arrays that were copied through it. */
struct region {
    uint64_t address, bytes, serial;
    uint64_t buffers[REGION_ARRAYS];
    unsigned count;
};

struct device_state {
    uint64_t launches;
    uint64_t uses;                   /* events that may have read uploaded bytes */
    uint64_t reaches;                /* events that may have touched any mapping */
    uint64_t allocations, allocated; /* by directives: how many so far, and the bytes now */
    struct region regions[REGIONS];
};

struct past_upload {
    uint64_t hash, device, array; /* that array's serial */
    struct row *row;
};

struct tally {
    struct report *report;
    struct trace *trace;
    size_t row_count, idle_count;
    uint64_t serial;
    void *sites, *rows, *findings, *arrays, *mapped_arrays; /* trees of tsearch() */
    TAILQ_HEAD(, array) idle_arrays;                        /* host arrays, oldest first */
    struct device_state devices[DEVICES_MAX];
    struct past_upload uploads[UPLOADS_REMEMBERED];
};

/* ---- report_tally.c ---- */

struct tally *tally_begin(struct report *report, const char *path);

/* If the report does not know the event's name, this counts the event and returns true. */
bool tally_skip_if_unknown(struct tally *tally, struct event *event);

void tally_add(struct tally *tally, const struct event *event);
void tally_end(struct tally *tally);

/* ---- report_arrays.c: which array an event is about ---- */

/* NULL for a site of 0. */
struct site *tally_site(struct tally *tally, uint64_t id);

/* Gives the event's label to each of its buffer's rows. */
void tally_rename(struct tally *tally, const struct event *event);

/* These two give NULL if there is no room for its row. The second sets the copy's offset. */
struct array *array_to_map(struct tally *tally, const struct event *event);
struct array *array_of_copy(struct tally *tally, struct event *event);

/* NULL if the trace has not shown it. */
struct array *array_find(struct tally *tally, uint64_t device, uint64_t buffer);
struct array *array_to_unmap(struct tally *tally, const struct event *event);

void array_end_mapping(struct tally *tally, struct array *array, bool kept);
void array_forget(struct tally *tally, struct array *array);

/* ---- report_advice.c: the rules ---- */

void judge_mapping(struct tally *tally, struct array *array, const struct event *event);
void judge_copy(struct tally *tally, struct array *array, const struct event *event,
                enum activity activity);

/* If `kept`, the mapping's bytes may still be read. */
void judge_end_of_mapping(struct tally *tally, struct array *array, bool kept);
void judge_end_of_array(struct tally *tally, struct array *array);

#endif
