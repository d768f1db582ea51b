/* The rows of the two tables, which the programs measure and the benchmarks print. */
#ifndef BENCH_PROGRAMS_ROWS_H
#define BENCH_PROGRAMS_ROWS_H

#include "workloads.h"

/* ---- Times ---- */

/* No row may take longer than this, as a share of the bare program's time. */
#define NO_SLOWER 1.03
#define NEAR_THE_DRIVER (1 / 0.95)

#define USUAL_ROW_SECONDS 0.1

static const struct timed_row {
    const char *name;
    struct workload workload;
    double over_bare; /* the target for devmem's time over the bare program's */
    double over_cuda; /* the same over the CUDA loop's, or 0 for none */
} timed_rows[] = {
    {"empty launch", {ADD, sizeof(double), false}, 1 / 5.0, 2},
    {"the same, of one team", {ADD_IN_ONE_TEAM, sizeof(double), false}, NO_SLOWER, 2},
    {"step of two kernels, 512 KiB", {STEP, 512 * KIB, false}, NO_SLOWER, 0},
    {"the same, with enter and exit", {MAPPING_STEP, 512 * KIB, false}, NO_SLOWER, 0},
    {"y += x, 128 MiB each", {ADD, 128 * MIB, false}, NO_SLOWER, 0},
    {"pageable upload, 64 MiB", {UPLOAD, 64 * MIB, false}, 1 / 2.0, 0},
    {"pageable upload, 8 MiB", {UPLOAD, 8 * MIB, false}, NO_SLOWER, 0},
    {"pageable upload, 64 KiB", {UPLOAD, 64 * KIB, false}, NO_SLOWER, 0},
    {"pageable download, 64 MiB", {DOWNLOAD, 64 * MIB, false}, NO_SLOWER, 0},
    {"pageable download, 8 MiB", {DOWNLOAD, 8 * MIB, false}, NO_SLOWER, 0},
    {"pageable download, 64 KiB", {DOWNLOAD, 64 * KIB, false}, NO_SLOWER, 0},
    {"pinned upload, 64 MiB", {UPLOAD, 64 * MIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
    {"pinned upload, 8 MiB", {UPLOAD, 8 * MIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
    {"pinned upload, 64 KiB", {UPLOAD, 64 * KIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
    {"pinned download, 64 MiB", {DOWNLOAD, 64 * MIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
    {"pinned download, 8 MiB", {DOWNLOAD, 8 * MIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
    {"pinned download, 64 KiB", {DOWNLOAD, 64 * KIB, true}, NO_SLOWER, NEAR_THE_DRIVER},
};

/* ---- Counts ---- */

enum counter {
    CALLS,
    ALLOCATIONS,
    FREES,
    WAITS_BEFORE_LAUNCH
};

/* A target: the count of the directives under `devmem run --gpu`. */
#define AS_UNDER_DEVMEM (-2)

static const struct counted_row {
    const char *name;
    struct workload workload;
    enum counter counter;
    double at_most; /* or -1 for no target */
} counted_rows[] = {
    {"allocations in a step of two kernels", {STEP, 512 * KIB, false}, ALLOCATIONS, 0},
    {"  frees", {STEP, 512 * KIB, false}, FREES, 0},
    {"  calls", {STEP, 512 * KIB, false}, CALLS, 10},
    {"allocations in a step with enter and exit", {MAPPING_STEP, 512 * KIB, false}, ALLOCATIONS, 0},
    {"  frees", {MAPPING_STEP, 512 * KIB, false}, FREES, 0},
    {"  calls", {MAPPING_STEP, 512 * KIB, false}, CALLS, -1},
    {"allocations in a map and an unmap", {MAP_AND_UNMAP, 512 * KIB, false}, ALLOCATIONS, 0},
    {"  calls", {MAP_AND_UNMAP, 512 * KIB, false}, CALLS, AS_UNDER_DEVMEM},
    {"calls for a launch", {ADD, sizeof(double), false}, CALLS, -1},
    {"calls for a queued pinned update, and its wait", {QUEUED_UPLOAD, 512 * KIB, true}, CALLS, 6},
    {"calls that may wait for it before a kernel starts",
     {QUEUED_THEN_ADD, 512 * KIB, true},
     WAITS_BEFORE_LAUNCH,
     0},
};

#endif
