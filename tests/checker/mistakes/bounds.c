/* Loops and array sections whose bounds are wrong. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 4096
};

/* case last_cell: out-of-bounds plain */
/* A forward difference runs over every cell, so the last one reads a neighbour that is not there.
 */
static bool last_cell(bool fixed)
{
    double *u = filled(N, 3), *slope = filled(N, 0);
    const int end = fixed ? N - 1 : N;
#pragma omp target teams distribute parallel for map(to : u[:N]) map(tofrom : slope[:N])
    for (int i = 0; i < end; i++) {
        slope[i] = u[i + 1] - u[i]; /* here: last_cell */
    }
    free(u);
    return check_and_free(slope, N, 0);
}

/* case left_halo: out-of-bounds exact */
/* The section leaves out the halo cell on the left, which the stencil reads. */
static bool left_halo(bool fixed)
{
    enum {
        CELLS = 1000
    };
    double *u = filled(CELLS + 2, 1), *next = filled(CELLS + 2, 0);
    const int first = fixed ? 0 : 1, count = CELLS + 2 - first;
#pragma omp target map(to : u [first:count]) map(from : next [1:CELLS])
    for (int i = 1; i <= CELLS; i++) {
        next[i] = u[i - 1] + u[i + 1]; /* here: left_halo */
    }
    free(u);
    return check_and_free(next, CELLS + 2, 2 * CELLS);
}

/* case row_starts: out-of-bounds exact */
/* A CSR matrix has one more row start than it has rows, and the last is not mapped. */
static bool row_starts(bool fixed)
{
    enum {
        ROWS = 1001
    };
    int *start = malloc((ROWS + 1) * sizeof *start);
    for (int row = 0; row <= ROWS; row++) {
        start[row] = 3 * row;
    }
    const int mapped = fixed ? ROWS + 1 : ROWS;
    long entries = 0;
#pragma omp target teams distribute parallel for map(to : start[:mapped]) reduction(+ : entries)
    for (int row = 0; row < ROWS; row++) {
        entries += start[row + 1] - start[row]; /* here: row_starts */
    }
    free(start);
    return entries == 3 * ROWS;
}

/* case one_row: out-of-bounds plain */
/* A square matrix is mapped with its side as the length. */
static bool one_row(bool fixed)
{
    enum {
        SIDE = 64
    };
    double *matrix = filled(SIDE * SIDE, 1), trace = 0;
    const int mapped = fixed ? SIDE * SIDE : SIDE;
#pragma omp target teams distribute parallel for map(to : matrix[:mapped]) reduction(+ : trace)
    for (int i = 0; i < SIDE; i++) {
        trace += matrix[i * SIDE + i]; /* here: one_row */
    }
    free(matrix);
    return trace == SIDE;
}

/* case last_bin: out-of-bounds plain */
/* The largest sample falls one past the last bin of a small histogram on the stack. */
static bool last_bin(bool fixed)
{
    enum {
        BINS = 10
    };
    int bins[BINS] = {0};
    double *sample = filled(N, 0.25);
    sample[N / 2] = 1;
    /* Outside the exact mode, a write that comes late in a kernel is given the kernel's line. */
#pragma omp target teams distribute parallel for map(sample[:N], bins) /* here: last_bin */
    for (int i = 0; i < N; i++) {
        int bin = (int)(sample[i] * BINS);
        if (fixed && bin == BINS) {
            bin--;
        }
#pragma omp atomic   /* here: last_bin */
        bins[bin]++; /* here: last_bin */
    }
    free(sample);
    return bins[2] == N - 1 && bins[BINS - 1] == 1;
}

/* case local_index: out-of-bounds plain */
/* The second half of an array is mapped, and the kernel counts from the start of the section. */
static bool local_index(bool fixed)
{
    enum {
        HALF = N / 2
    };
    double *u = filled(N, 0);
    const int offset = fixed ? HALF : 0;
#pragma omp target teams distribute parallel for map(tofrom : u [HALF:HALF])
    for (int i = 0; i < HALF; i++) {
        u[offset + i] = 1; /* here: local_index */
    }
    return check_and_free(u, N, HALF);
}

/* case in_bytes: map-overrun plain */
/* The length of a section is given in bytes, as for memcpy. */
static bool in_bytes(bool fixed)
{
    double *x = filled(N, 2), norm = 0;
    const size_t length = fixed ? N : N * sizeof *x;
#pragma omp target map(to : x[:length]) map(tofrom : norm) /* here: in_bytes */
    for (int i = 0; i < N; i++) {
        norm += x[i] * x[i];
    }
    free(x);
    return norm == 4 * N;
}

/* case upper_bound: map-overrun exact */
/* A section is written with its upper bound, as in Fortran, where C takes a length. */
static bool upper_bound(bool fixed)
{
    const int low = N / 4, high = N;
    double *u = filled(N, 0);
    const int length = fixed ? high - low : high;
#pragma omp target map(tofrom : u [low:length]) /* here: upper_bound */
    for (int i = low; i < high; i++) {
        u[i] += 1;
    }
    return check_and_free(u, N, high - low);
}

/* case short_filter: map-overrun exact */
/* A filter's few weights, on the stack, are mapped with the length of the signal. */
static bool short_filter(bool fixed)
{
    enum {
        TAPS = 5,
        SAMPLES = 40
    };
    double weights[TAPS] = {1, 2, 4, 2, 1}, gain = 0;
    const double *w = weights;
    const int length = fixed ? TAPS : SAMPLES;
#pragma omp target map(to : w[:length]) map(tofrom : gain) /* here: short_filter */
    for (int i = 0; i < TAPS; i++) {
        gain += w[i];
    }
    return gain == 10;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(last_cell),   CASE(left_halo), CASE(row_starts),  CASE(one_row),      CASE(last_bin),
        CASE(local_index), CASE(in_bytes),  CASE(upper_bound), CASE(short_filter),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
