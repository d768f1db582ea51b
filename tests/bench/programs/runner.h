/* Running the program in one of its four ways, and collecting what it prints. */
#ifndef BENCH_PROGRAMS_RUNNER_H
#define BENCH_PROGRAMS_RUNNER_H

#include <stdbool.h>
#include <stddef.h>

enum way {
    BARE,
    UNDER_DEVMEM,
    THROUGH_API,
    CUDA_LOOP,
    WAYS
};

extern const char *const way_names[WAYS];

/*
 * Asks for the table "times" or "counts". A row that the program did not reach is NAN. It says why,
 * and gives false, unless the program printed every row and succeeded.
 */
bool run_program(enum way way, const char *table, double *figures, size_t rows);

#endif
