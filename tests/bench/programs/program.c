/*
 * The program that bench_programs times and bench_counts counts. It prints one number on a line for
 * each row of the table that it is asked for, once that row's answers have been checked.
 */
#include "rows.h"
#include "way.h"

#include "standin/standin_cuda.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SAMPLES_LEAST = 3,
    SAMPLES_MAX = 256,
    SAMPLES_WANTED = 20,
    COUNTED_REPEATS = 16,
    /* The driver compiles the kernels when it first meets them, which takes some seconds. */
    SECONDS_TO_OPEN = 60,
    SECONDS_TO_SPARE = 20
};

/* The median seconds for one operation, from the samples that fit in the time. */
static double time_workload(double seconds)
{
    /* The warm-up also finds how many repeats make a sample long enough to time. */
    workload_run(1);
    size_t repeats = 1;
    const double warm = bench_now() + seconds / 4;
    do {
        const double sample = bench_seconds_each(workload_run, repeats) * (double)repeats;
        repeats *= sample < seconds / SAMPLES_WANTED / 2 ? 2 : 1;
    } while (bench_now() < warm);

    double samples[SAMPLES_MAX];
    size_t count = 0;
    const double deadline = bench_now() + seconds;
    while (count < SAMPLES_MAX && (count < SAMPLES_LEAST || bench_now() < deadline)) {
        samples[count++] = bench_seconds_each(workload_run, repeats);
    }
    return bench_median(samples, count);
}

static void time_rows(void)
{
    const double seconds = bench_row_limit(USUAL_ROW_SECONDS);
    for (size_t row = 0; row < COUNT_OF(timed_rows); row++) {
        alarm(SECONDS_TO_SPARE + (unsigned)(2 * seconds));
        workload_begin(timed_rows[row].workload);
        const double each = time_workload(seconds);
        workload_end();
        printf("%.9g\n", each);
    }
}

/* What one more operation adds to the counter. */
static uint64_t count_once(enum counter counter)
{
    static const char *const symbols[][5] = {
        [ALLOCATIONS] = {"cuMemAlloc_v2", "cuMemAllocManaged", "cuMemHostAlloc",
                         "cuMemHostRegister_v2"},
        [FREES] = {"cuMemFree_v2", "cuMemFreeHost", "cuMemHostUnregister"}};
    __typeof__(standin_cuda_calls) *calls = NULL;
    __typeof__(standin_cuda_live) *get_live = NULL;
    cuda_find("standin_cuda_calls", &calls);
    cuda_find("standin_cuda_live", &get_live);

    uint64_t counts[2] = {0};
    for (int after = 0; after < 2; after++) {
        workload_run(after ? 1 : 0);
        if (counter == CALLS) {
            counts[after] = calls(NULL);
        } else if (counter == WAITS_BEFORE_LAUNCH) {
            struct standin_cuda_live live;
            get_live(&live);
            counts[after] = after ? live.device_waits_at_launch : live.device_waits;
        } else {
            for (const char *const *symbol = symbols[counter]; *symbol; symbol++) {
                counts[after] += calls(*symbol);
            }
        }
    }
    return counts[1] - counts[0];
}

static void count_rows(void)
{
    for (size_t row = 0; row < COUNT_OF(counted_rows); row++) {
        alarm(SECONDS_TO_SPARE);
        workload_begin(counted_rows[row].workload);
        workload_run(COUNTED_REPEATS);
        uint64_t total = 0;
        for (int repeat = 0; repeat < COUNTED_REPEATS; repeat++) {
            total += count_once(counted_rows[row].counter);
        }
        workload_end();
        printf("%.9g\n", (double)total / COUNTED_REPEATS);
    }
}

int main(int argc, char **argv)
{
    const bool counts = argc == 2 && strcmp(argv[1], "counts") == 0;
    bench_require(counts || (argc == 2 && strcmp(argv[1], "times") == 0),
                  "the one argument is 'times' or 'counts'");
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* A program that hangs is ended, so that the others still get their turn. */
    alarm(SECONDS_TO_OPEN);
    bench_require(cuda_load(), "there is no NVIDIA GPU");
    way_open();
    if (counts) {
        count_rows();
    } else {
        time_rows();
    }
    if (cuda_is_standin()) {
        __typeof__(standin_cuda_violations) *violations = NULL;
        cuda_find("standin_cuda_violations", &violations);
        bench_require(violations() == 0, "the stand-in driver refused a call as forbidden");
    }
    return 0;
}
