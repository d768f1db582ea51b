/* Timing two pieces of work against each other, and printing figures beside their targets. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "timing.h"

#include <devmem.h>
#include <devmem/pool.h>

/* Ends the benchmark if the call fails. */
#define MUST(call) ((call) == DEVMEM_OK ? (void)0 : bench_fail(devmem_last_error()))

/*
 * Prints the heading. It uses two emulated devices with poison off, or with `--gpu` the real ones.
 * It also starts a thread, since glibc takes short cuts in a process that has never had one.
 */
void bench_start(const char *title, int argc, char **argv);

/* These two are set by bench_start. Every loop that may reach a driver is bounded by the second. */
extern bool bench_on_gpu;
extern double bench_row_seconds;

/* Where several processes take samples together, this gives them all the same answer. */
extern bool (*bench_agree)(bool answer);

/* The exit status: 1 if a target was missed. */
int bench_finish(void);

struct bench_work {
    /* Each does its work `repeats` times. */
    void (*ours)(size_t repeats);
    void (*baseline)(size_t repeats);
    /* Optional, untimed, and called before each pair of samples. */
    void (*prepare)(size_t sample);
    /* Both are upper limits, which a slow device does not reach in the row's time. */
    size_t repeats;
    size_t samples;
};

/*
 * Takes pairs of samples, alternating which goes first. Of the fastest third of the pairs, it
 * prints the median time of each and the median of their ratios. A target of 0 is none. A row that
 * is over its target is measured again, and has missed it if that happens three times.
 */
void bench_compare(const char *name, struct bench_work work, double at_most);

/* The same for work whose meaning depends on `repeats`, which is therefore never lowered. */
void bench_compare_whole(const char *name, struct bench_work work, double at_most);

/*
 * How many items, from `least` to `most`, the work gets through in about that many seconds. It
 * finds out by running the work on more and more of them.
 */
size_t bench_items_within(double seconds, void (*work)(size_t items), size_t least, size_t most);

/* Prints a figure that is not a time. A negative baseline or target is none. */
void bench_figure(const char *name, double ours, double baseline, const char *unit, double at_most);

devmem_pool_stats bench_stats(int device);

/* Bytes that malloc has handed out. */
size_t bench_heap_in_use(void);

#endif
