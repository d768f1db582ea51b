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
    ATTEMPTS = 3,
    SAMPLES_WANTED = 40 /* samples are kept short enough for this many to fit in a row's time */
};

static int misses;
bool bench_on_gpu;
double bench_row_seconds;
bool (*bench_agree)(bool answer);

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

static bool all_agree(bool answer)
{
    return bench_agree ? bench_agree(answer) : answer;
}

size_t bench_items_within(double seconds, void (*work)(size_t), size_t least, size_t most)
{
    work(least); /* The first run may pay for things that later ones find ready. */
    size_t items = least;
    while (items < most &&
           !all_agree(bench_seconds_each(work, items) * (double)items > seconds / 2)) {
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

/* The seconds that the two took, one straight after the other. */
struct pair {
    double ours, baseline;
};

/* Gives the number of pairs that fitted in the row's time. */
static size_t take_pairs(struct bench_work work, struct pair *pairs)
{
    const double deadline = bench_now() + bench_row_seconds;
    for (size_t round = 0; round <= work.samples; round++) {
        const size_t sample = round ? round - 1 : 0; /* the first round warms up */
        if (work.prepare) {
            work.prepare(sample);
        }
        if (sample % 2) {
            pairs[sample].baseline = bench_seconds_each(work.baseline, work.repeats);
        }
        pairs[sample].ours = bench_seconds_each(work.ours, work.repeats);
        if (sample % 2 == 0) {
            pairs[sample].baseline = bench_seconds_each(work.baseline, work.repeats);
        }
        if (all_agree(round >= SAMPLES_LEAST && bench_now() > deadline)) {
            return round;
        }
    }
    return work.samples;
}

/* By the product of the two times, which favours neither side, however unequal they are. */
static int by_speed(const void *first, const void *second)
{
    const struct pair *a = first;
    const struct pair *b = second;
    const double difference = a->ours * a->baseline - b->ours * b->baseline;
    return (difference > 0) - (difference < 0);
}

struct comparison {
    double ours, baseline, ratio;
};

/*
 * Other work on the machine only adds time, so the medians are of the fastest third of the pairs.
 */
static struct comparison measure(struct bench_work work)
{
    static struct pair pairs[SAMPLES_MAX];
    static double ours[SAMPLES_MAX];
    static double baseline[SAMPLES_MAX];
    static double ratios[SAMPLES_MAX];
    const size_t taken = take_pairs(work, pairs);
    qsort(pairs, taken, sizeof *pairs, by_speed);
    const size_t kept = (taken + 2) / 3;
    for (size_t index = 0; index < kept; index++) {
        ours[index] = pairs[index].ours;
        baseline[index] = pairs[index].baseline;
        ratios[index] = ours[index] / baseline[index];
    }
    return (struct comparison){bench_median(ours, kept), bench_median(baseline, kept),
                               bench_median(ratios, kept)};
}

void bench_compare_whole(const char *name, struct bench_work work, double at_most)
{
    if (work.samples == 0 || work.samples > SAMPLES_MAX) {
        bench_fail("a bad number of samples");
    }
    const bool has_target = at_most > 0 && !cuda_is_standin();
    for (int attempt = 1;; attempt++) {
        const struct comparison result = measure(work);
        printf("%-52s", name);
        bench_print_time(result.ours);
        bench_print_time(result.baseline);
        printf(" %6.2fx", result.ratio);
        if (!has_target) {
            putchar('\n');
            return;
        }
        if (all_agree(result.ratio <= at_most || attempt == ATTEMPTS)) {
            print_verdict(result.ratio, at_most, "x");
            return;
        }
        printf(" %7.4gx over; measuring again\n", at_most);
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
