/*
 * bench_programs: one program, timed four ways on an NVIDIA GPU.
 *
 * Each way is a process, and only one runs at a time, since a GPU may admit only one. They take
 * turns for several rounds, and a figure is the median over the rounds.
 */
#include "rows.h"
#include "runner.h"

#include "../driver.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ROWS = COUNT_OF(timed_rows),
    ROUNDS_MAX = 5,
    /* No round starts that would end later than this many times a row's limit: 75 s as a rule. */
    TIME_IN_ROWS = 750
};

static double seconds[ROUNDS_MAX][WAYS][ROWS];
static size_t rounds;
static bool has_failed[WAYS];
static bool missed;

/* A copy's speed depends on the socket that its memory lies on, so every way gets the same one. */
static int stay_on_this_numa_node(void)
{
    unsigned here = 0;
    unsigned node = 0;
    cpu_set_t cores;
    if (getcpu(&here, &node) != 0 || sched_getaffinity(0, sizeof cores, &cores) != 0) {
        return 0;
    }
    cpu_set_t near = cores;
    for (unsigned core = 0; core < CPU_SETSIZE; core++) {
        char path[64];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/node%u", core, node);
        if (access(path, F_OK) != 0) {
            CPU_CLR(core, &near);
        }
    }
    return sched_setaffinity(0, sizeof near, &near) == 0 ? CPU_COUNT(&near) : CPU_COUNT(&cores);
}

/* A way that has failed keeps the rows that it reached, and gets no further turn. */
static void run_round(void)
{
    for (size_t turn = 0; turn < WAYS; turn++) {
        const enum way way = (enum way)((turn + rounds) % WAYS);
        for (size_t row = 0; row < ROWS; row++) {
            seconds[rounds][way][row] = NAN;
        }
        if (!has_failed[way]) {
            has_failed[way] = !run_program(way, "times", seconds[rounds][way], ROWS);
        }
    }
    rounds++;
}

/* NAN if no round has the figure. `spread` is the range of the rounds, as a share of the median. */
static double median_time(enum way way, size_t row, double *spread)
{
    double values[ROUNDS_MAX];
    size_t count = 0;
    for (size_t round = 0; round < rounds; round++) {
        if (!isnan(seconds[round][way][row])) {
            values[count++] = seconds[round][way][row];
        }
    }
    if (count == 0) {
        return NAN;
    }
    const double median = bench_median(values, count);
    *spread = fmax(*spread, (values[count - 1] - values[0]) / median);
    return median;
}

static void print_times(void)
{
    printf("%-32s", "Time for each");
    for (enum way way = BARE; way < WAYS; way++) {
        printf(" %11s", way_names[way]);
    }
    printf(" %7s\n", "spread");
    for (size_t row = 0; row < ROWS; row++) {
        double spread = 0;
        printf("%-32s", timed_rows[row].name);
        for (enum way way = BARE; way < WAYS; way++) {
            const double time = median_time(way, row, &spread);
            if (isnan(time)) {
                printf(" %11s", "none");
            } else {
                bench_print_time(time);
            }
        }
        printf(" %6.0f%%\n", 100 * spread);
    }
}

static void print_ratio(double ratio)
{
    if (isnan(ratio)) {
        printf(" %11s", "none");
    } else {
        printf(" %10.3fx", ratio);
    }
}

static void print_ratios(enum way baseline)
{
    printf("\nOver the %-23s %11s %11s %11s\n",
           baseline == BARE ? "bare program's time" : "CUDA loop's time", way_names[UNDER_DEVMEM],
           way_names[THROUGH_API], "at most");
    for (size_t row = 0; row < ROWS; row++) {
        double spread = 0;
        const double base = median_time(baseline, row, &spread);
        const double under = median_time(UNDER_DEVMEM, row, &spread) / base;
        const double through = median_time(THROUGH_API, row, &spread) / base;
        const double at_most =
            baseline == BARE ? timed_rows[row].over_bare : timed_rows[row].over_cuda;
        printf("%-32s", timed_rows[row].name);
        print_ratio(under);
        print_ratio(through);
        if (at_most > 0) {
            const bool met = under <= at_most && through <= at_most;
            const bool is_judged = !cuda_is_standin() && !isnan(under + through);
            printf(" %10.3fx %s", at_most, !is_judged ? "not judged" : met ? "ok" : "MISSED");
            missed |= is_judged && !met;
        }
        putchar('\n');
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    bench_require(argc == 1 || (argc == 2 && strcmp(argv[1], "--gpu") == 0),
                  "the only option is --gpu");
    /* This process starts the driver, which keeps the GPU awake, but it takes no context. */
    if (argc == 1 || !cuda_load()) {
        puts("\nWhole programs, four ways: skipped, as this needs --gpu and an NVIDIA GPU");
        return 0;
    }
    int gpu = 0;
    char name[256];
    CUDA(cuDeviceGet(&gpu, 0));
    CUDA(cuDeviceGetName(name, sizeof name, gpu));
    printf("\nWhole programs, four ways, on %s and %d host cores\n", name,
           stay_on_this_numa_node());
    cuda_label_standin();

    const double deadline = bench_now() + TIME_IN_ROWS * bench_row_limit(USUAL_ROW_SECONDS);
    double last_round = 0;
    do {
        const double start = bench_now();
        run_round();
        last_round = bench_now() - start;
    } while (rounds < ROUNDS_MAX && bench_now() + last_round < deadline);

    printf(
        "Rounds: %zu. A time is their median, and the spread is their widest range in any way.\n",
        rounds);
    print_times();
    print_ratios(BARE);
    print_ratios(CUDA_LOOP);
    for (enum way way = BARE; way < WAYS; way++) {
        bench_require(!has_failed[way], "a program failed");
    }
    return missed;
}
