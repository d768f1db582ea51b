#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void bench_fail(const char *why)
{
    fprintf(stderr, "benchmark failed: %s\n", why);
    exit(2);
}

double bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double bench_seconds_each(void (*work)(size_t), size_t repeats)
{
    const double start = bench_now();
    work(repeats);
    return (bench_now() - start) / (double)repeats;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double bench_row_limit(double usual)
{
    const char *text = getenv("DEVMEM_TEST_ROW_SECONDS");
    if (!text) {
        return usual;
    }
    char *end = NULL;
    const double seconds = strtod(text, &end);
    bench_require(*end == '\0' && seconds > 0 && seconds <= 3600,
                  "DEVMEM_TEST_ROW_SECONDS must be a number above 0 and at most 3600");
    return seconds;
}

void bench_print_time(double seconds)
{
    const bool ms = seconds >= 1e-3;
    const bool us = seconds >= 1e-6;
    printf(" %8.1f %s", seconds * (ms ? 1e3 : us ? 1e6 : 1e9), ms ? "ms" : us ? "us" : "ns");
}
