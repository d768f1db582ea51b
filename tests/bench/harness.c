#include "harness.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SAMPLES_MAX = 1024,
    SAMPLES_LEAST = 5,
    SECONDS_MAX = 10 /* then it makes do with the samples that it has */
};

static int misses;
bool (*bench_agree)(bool is_late);

void bench_fail(const char *why)
{
    fprintf(stderr, "benchmark failed: %s\n", why);
    exit(2);
}

static void *do_nothing(void *unused)
{
    return unused;
}

void bench_start(const char *title, int argc, char **argv)
{
    if (argc == 1) {
        MUST(devmem_emulate(2));
        devmem_emulate_set_poison(false);
    } else if (argc != 2 || strcmp(argv[1], "--gpu") != 0) {
        bench_fail("the only option is --gpu");
    }
    if (!devmem_device_has_own_memory(0)) {
        bench_fail("device 0 has no memory of its own");
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) {
        pthread_join(thread, NULL);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("\n%s, on %s\n%-52s %11s %11s %7s %8s\n", title, devmem_device_name(0), "", "devmem",
           "baseline", "ratio", "at most");
}

int bench_finish(void)
{
    return misses > 0;
}

static double seconds_each(void (*work)(size_t), size_t repeats)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    work(repeats);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9) /
           (double)repeats;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static void print_time(double seconds)
{
    const bool ms = seconds >= 1e-3;
    const bool us = seconds >= 1e-6;
    printf(" %8.1f %s", seconds * (ms ? 1e3 : us ? 1e6 : 1e9), ms ? "ms" : us ? "us" : "ns");
}

static void print_verdict(double figure, double at_most, const char *unit)
{
    printf(" %7.4g%s %s\n", at_most, unit, figure <= at_most ? "ok" : "MISSED");
    misses += !(figure <= at_most);
}

void bench_compare(const char *name, struct bench_work work, double at_most)
{
    static double ours[SAMPLES_MAX];
    static double baseline[SAMPLES_MAX];
    static double ratios[SAMPLES_MAX];
    if (work.samples == 0 || work.samples > SAMPLES_MAX) {
        bench_fail("a bad number of samples");
    }
    const time_t deadline = time(NULL) + SECONDS_MAX;
    for (size_t round = 0; round <= work.samples; round++) {
        const size_t sample = round ? round - 1 : 0; /* the first round warms up */
        if (work.prepare) {
            work.prepare(sample);
        }
        if (sample % 2) {
            baseline[sample] = seconds_each(work.baseline, work.repeats);
        }
        ours[sample] = seconds_each(work.ours, work.repeats);
        if (sample % 2 == 0) {
            baseline[sample] = seconds_each(work.baseline, work.repeats);
        }
        ratios[sample] = ours[sample] / baseline[sample];
        const bool is_late = round >= SAMPLES_LEAST && time(NULL) > deadline;
        if (bench_agree ? bench_agree(is_late) : is_late) {
            work.samples = round;
        }
    }
    printf("%-52s", name);
    print_time(median(ours, work.samples));
    print_time(median(baseline, work.samples));
    const double ratio = median(ratios, work.samples);
    printf(" %6.2fx", ratio);
    if (at_most > 0) {
        print_verdict(ratio, at_most, "x");
    } else {
        putchar('\n');
    }
}

void bench_figure(const char *name, double ours, double baseline, const char *unit, double at_most)
{
    printf("%-52s %8.5g %-3s", name, ours, unit);
    if (baseline >= 0) {
        printf("%8.5g %-3s", baseline, unit);
    } else {
        printf("%12s", "");
    }
    printf("%7s", "");
    if (at_most >= 0) {
        print_verdict(ours, at_most, " ");
    } else {
        putchar('\n');
    }
}

devmem_pool_stats bench_stats(int device)
{
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    MUST(devmem_pool_get_stats(device, &stats));
    return stats;
}

size_t bench_heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
