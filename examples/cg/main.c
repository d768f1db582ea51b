/*
 * Solves a sparse symmetric system by preconditioned conjugate gradients on a device. The
 * right-hand side is made from a known solution, and the host checks the answer. solver.c has all
 * of the device code. To build it: gcc -O2 main.c market.c matrix.c solver.c $(devmem flags)
 */
#include "solver.h"

#include <devmem/pool.h>

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: cg [OPTIONS] [--2d SIDE | --3d SIDE | FILE.mtx]\n"
    "Solves Poisson's equation on a grid (by default --3d 32), or a Matrix Market system.\n"
    "The file may be coordinate or array, real or integer, and symmetric or general. A pattern\n"
    "file has no values, so its matrix is the Laplacian of its undirected graph plus the "
    "identity.\n"
    "  --device N       where to solve it (0)\n"
    "  --tolerance T    the relative residual to reach (1e-8)\n"
    "  --iterations N   when to give up (10000)\n";

struct options {
    struct settings settings;
    const char *path;
    int dimensions;
    size_t side;
};

static bool number(char **argument, double least, double most, bool whole, double *out)
{
    char *end = argument[1];
    *out = end ? strtod(argument[1], &end) : 0;
    if (end != argument[1] && !*end && *out >= least && *out <= most &&
        (!whole || *out == floor(*out))) {
        return true;
    }
    fprintf(stderr, "cg: %s takes a %snumber from %.10g to %.10g\n", argument[0],
            whole ? "whole " : "", least, most);
    return false;
}

static bool parse(char **argument, struct options *options)
{
    int problems = 0;
    for (; *argument; argument++) {
        const char *name = *argument;
        double value = 0;
        if (name[0] != '-') {
            options->path = name;
            problems++;
        } else if (strcmp(name, "--2d") == 0 || strcmp(name, "--3d") == 0) {
            if (!number(argument++, 1, INT_MAX, true, &value)) {
                return false;
            }
            options->dimensions = name[2] - '0';
            options->side = (size_t)value;
            problems++;
        } else if (strcmp(name, "--device") == 0) {
            if (!number(argument++, 0, INT_MAX, true, &value)) {
                return false;
            }
            options->settings.device = (int)value;
        } else if (strcmp(name, "--iterations") == 0) {
            if (!number(argument++, 1, INT_MAX, true, &value)) {
                return false;
            }
            options->settings.max_iterations = (size_t)value;
        } else if (strcmp(name, "--tolerance") == 0) {
            if (!number(argument++, 1e-14, 0.1, false, &options->settings.tolerance)) {
                return false;
            }
        } else {
            fprintf(stderr, "cg: there is no option %s\n", name);
            return false;
        }
    }
    if (problems > 1) {
        fprintf(stderr, "cg: give one grid or file, not %d\n", problems);
    }
    return problems <= 1;
}

static double known_solution(size_t i)
{
    return 1 + (double)(i % 7) / 8;
}

/* The iteration's own residual drifts from the true one by rounding, so allow ten times as much. */
static bool check(const struct matrix *a, const double *b, const double *x, double tolerance)
{
    double residual = 0, size = 0, error = 0;
    for (size_t i = 0; i < a->rows; i++) {
        residual = hypot(residual, b[i] - matrix_row_times(a, i, x));
        size = hypot(size, b[i]);
        error = fmax(error, fabs(x[i] - known_solution(i)));
    }
    const bool right = residual / size <= 10 * tolerance;
    printf("on the host: relative residual %.1e, largest error %.1e: %s\n", residual / size, error,
           right ? "passed" : "FAILED");
    return right;
}

static bool run(const struct matrix *a, double *b, double *x, const struct settings *settings)
{
    for (size_t i = 0; i < a->rows; i++) {
        x[i] = known_solution(i);
    }
    for (size_t i = 0; i < a->rows; i++) {
        b[i] = matrix_row_times(a, i, x);
    }
    memset(x, 0, a->rows * sizeof *x); /* so that a missing download cannot pass */

    struct outcome outcome;
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    if (solve(a, b, x, settings, &outcome) || devmem_pool_get_stats(settings->device, &stats)) {
        fprintf(stderr, "cg: %s\n", devmem_last_error());
        return false;
    }
    printf("%zu unknowns, %zu entries: %zu iterations on %s\n", a->rows, a->start[a->rows],
           outcome.iterations, devmem_device_name(settings->device));
    printf("devmem moved %" PRIu64 " bytes up and %" PRIu64 " down\n", stats.bytes_to_device,
           stats.bytes_from_device);
    if (outcome.end == CONVERGED) {
        return check(a, b, x, settings->tolerance);
    }
    fprintf(stderr, "cg: %s\n",
            outcome.end == NOT_POSITIVE_DEFINITE
                ? "the matrix is not positive definite"
                : "it has not converged; raise --iterations or --tolerance");
    return false;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    struct options options = {{0, 1e-8, 10000}, NULL, 3, 32};
    if (!parse(argv + 1, &options)) {
        fputs(usage, stderr);
        return 2;
    }
    struct matrix a;
    if (options.path ? !matrix_read(&a, options.path)
                     : !matrix_poisson(&a, options.dimensions, options.side)) {
        return 1;
    }
    double *vectors = calloc(2 * a.rows, sizeof *vectors);
    if (!vectors) {
        fputs("cg: the host has no memory for the vectors\n", stderr);
    }
    const bool solved = vectors && run(&a, vectors, vectors + a.rows, &options.settings);
    free(vectors);
    matrix_free(&a);
    return solved ? 0 : 1;
}
