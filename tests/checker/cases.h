/*
 * What the checker's C and C++ test programs share.
 *
 * In mistakes/, `PROGRAM CASE` makes a mistake and exits 0 if it survives, so that any other status
 * is the checker's or a crash. `PROGRAM CASE fixed` runs the corrected twin. That, and
 * `PROGRAM CASE` in correct/, exits 0 only if the results are those of a discrete GPU.
 */
#ifndef DEVMEM_TESTS_CHECKER_CASES_H
#define DEVMEM_TESTS_CHECKER_CASES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN: the cases' lint exemptions cover the memory that they get from here */

/* Each case gives whether its results were right. */
struct mistake {
    const char *name;
    bool (*run)(bool fixed);
};

struct correct {
    const char *name;
    bool (*run)(void);
};

/* clang-format off */
#define CASE(function) {#function, function}
/* clang-format on */
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline int unknown_case(const char *program)
{
    fprintf(stderr, "%s: the first argument must name a case\n", program);
    return 2;
}

static inline int finish(bool right, bool must_be_right)
{
    puts(right ? "the results are right" : "the results are wrong");
    return must_be_right && !right;
}

static inline int run_mistake(int argc, char **argv, const struct mistake *cases, size_t count)
{
    const bool fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            return finish(cases[i].run(fixed), fixed);
        }
    }
    return unknown_case(argv[0]);
}

static inline int run_correct(int argc, char **argv, const struct correct *cases, size_t count)
{
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            return finish(cases[i].run(), true);
        }
    }
    return unknown_case(argv[0]);
}

static inline void fill(double *array, int count, double value)
{
    for (int i = 0; i < count; i++) {
        array[i] = value;
    }
}

/* A malloc block of `count` equal values. */
static inline double *filled(int count, double value)
{
    double *array = (double *)malloc((size_t)count * sizeof *array);
    if (!array) {
        abort();
    }
    fill(array, count, value);
    return array;
}

static inline double total(const double *array, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += array[i];
    }
    return sum;
}

/* Frees the array, and gives whether its values added up to `expected`. */
static inline bool check_and_free(double *array, int count, double expected)
{
    const bool right = total(array, count) == expected;
    free(array);
    return right;
}

/* NOLINTEND */

#endif
