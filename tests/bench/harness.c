#include "harness.h"

#include "driver.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES_MAX = 1024,
    SAMPLES_LEAST = 3,
    SAMPLES_WANTED = 40 /* samples are kept short enough for this many to fit in a row's time */
};

static int misses;
bool bench_on_gpu;
double bench_row_seconds;
bool (*bench_agree)(bool is_late);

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
    bench_on_gpu = argc == 2;
    bench_row_seconds = bench_row_limit(bench_on_gpu ? 0.5 : 10);
    if (!devmem_device_has_own_memory(0)) {
        bench_fail("device 0 has no memory of its own");
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) {
        pthread_join(thread, NULL);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("\n%s, on %s\n", title, devmem_device_name(0));
    cuda_label_standin();
    printf("%-52s %11s %11s %7s %8s\n", "", "devmem", "baseline", "ratio", "at most");
}

int bench_finish(void)
{
    return misses > 0;
}

static void print_verdict(double figure, double at_most, const char *unit)
{
    printf(" %7.4g%s %s\n", at_most, unit, figure <= at_most ? "ok" : "MISSED");
    misses += !(figure <= at_most);
}

static bool all_are_late(bool is_late)
{
    return bench_agree ? bench_agree(is_late) : is_late;
}

size_t bench_items_within(double seconds, void (*work)(size_t), size_t least, size_t most)
{
    work(least); /* The first run may pay for things that later ones find ready. */
    size_t items = least;
    while (items < most &&
           !all_are_late(bench_seconds_each(work, items) * (double)items > seconds / 2)) {
        items *= 2;
    }
    return items < most ? items : most;
}

void bench_compare(const char *name, struct bench_work work, double at_most)
{
    if (work.repeats > 1) {
        if (work.prepare) {
            work.prepare(0);
        }
        const double each_side = bench_row_seconds / SAMPLES_WANTED / 2;
        work.repeats = bench_items_within(each_side, work.baseline, 1, work.repeats);
        work.repeats = bench_items_within(each_side, work.ours, 1, work.repeats);
    }
    bench_compare_whole(name, work, at_most);
}

void bench_compare_whole(const char *name, struct bench_work work, double at_most)
{
    static double ours[SAMPLES_MAX];
    static double baseline[SAMPLES_MAX];
    static double ratios[SAMPLES_MAX];
    if (work.samples == 0 || work.samples > SAMPLES_MAX) {
        bench_fail("a bad number of samples");
    }
    const double deadline = bench_now() + bench_row_seconds;
    for (size_t round = 0; round <= work.samples; round++) {
        const size_t sample = round ? round - 1 : 0; /* the first round warms up */
        if (work.prepare) {
            work.prepare(sample);
        }
        if (sample % 2) {
            baseline[sample] = bench_seconds_each(work.baseline, work.repeats);
        }
        ours[sample] = bench_seconds_each(work.ours, work.repeats);
        if (sample % 2 == 0) {
            baseline[sample] = bench_seconds_each(work.baseline, work.repeats);
        }
        ratios[sample] = ours[sample] / baseline[sample];
        if (all_are_late(round >= SAMPLES_LEAST && bench_now() > deadline)) {
            work.samples = round;
        }
    }
    printf("%-52s", name);
    bench_print_time(bench_median(ours, work.samples));
    bench_print_time(bench_median(baseline, work.samples));
    const double ratio = bench_median(ratios, work.samples);
    printf(" %6.2fx", ratio);
    if (at_most > 0 && !cuda_is_standin()) {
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
