/* Clocks, medians and time limits. It needs no devmem, so the bare programs use it too. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Prints the reason, and ends the benchmark with status 2. */
_Noreturn void bench_fail(const char *why);

#define bench_require(condition, complaint) ((condition) ? (void)0 : bench_fail(complaint))

/* Seconds on a clock that never goes back. */
double bench_now(void);

/* Runs the work `repeats` times, and gives the seconds that each took. */
double bench_seconds_each(void (*work)(size_t repeats), size_t repeats);

/* Sorts the values, of which there must be one at least. */
double bench_median(double *values, size_t count);

/* How long one row of figures may take: DEVMEM_TEST_ROW_SECONDS if that is set, or else `usual`. */
double bench_row_limit(double usual);

/* Prints a time in 12 columns, in the unit that suits it. */
void bench_print_time(double seconds);

#endif
