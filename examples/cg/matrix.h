/* Sparse matrices on the host. Nothing here knows of devices. */
#ifndef CG_MATRIX_H
#define CG_MATRIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MATRIX_MAX_ROWS UINT32_MAX

/* Compressed sparse rows: row i has the entries from start[i] up to start[i + 1]. */
struct matrix {
    size_t rows;
    size_t *start;
    uint32_t *column; /* rising within each row */
    double *value;
};

/* These three say on standard error why they failed, and then leave nothing to free. */
bool matrix_allocate(struct matrix *a, size_t rows, size_t entries);
/* The Laplacian on a square or cubic grid, with zeros outside it. */
bool matrix_poisson(struct matrix *a, int dimensions, size_t side);
/* A symmetric matrix with a positive diagonal, from a Matrix Market file. */
bool matrix_read(struct matrix *a, const char *path);

void matrix_free(struct matrix *a);

/* Row i of A x. */
double matrix_row_times(const struct matrix *a, size_t i, const double *x);

#endif
