#include "matrix.h"

#include <stdio.h>
#include <stdlib.h>

bool matrix_allocate(struct matrix *a, size_t rows, size_t entries)
{
    a->rows = rows;
    a->start = calloc(rows + 1, sizeof *a->start);
    a->column = calloc(entries, sizeof *a->column);
    a->value = calloc(entries, sizeof *a->value);
    if (a->start && a->column && a->value) {
        return true;
    }
    fprintf(stderr, "cg: the host has no memory for a matrix of %zu entries\n", entries);
    matrix_free(a);
    return false;
}

void matrix_free(struct matrix *a)
{
    free(a->start);
    free(a->column);
    free(a->value);
    *a = (struct matrix){0};
}

static void append(struct matrix *a, size_t row, size_t column, double value)
{
    const size_t k = a->start[row + 1]++;
    a->column[k] = (uint32_t)column;
    a->value[k] = value;
}

bool matrix_poisson(struct matrix *a, int dimensions, size_t side)
{
    size_t rows = 1;
    for (int d = 0; d < dimensions; d++) {
        if (rows > MATRIX_MAX_ROWS / side) {
            fprintf(stderr, "cg: that grid has more than %u points\n", MATRIX_MAX_ROWS);
            return false;
        }
        rows *= side;
    }
    if (!matrix_allocate(a, rows, rows * (size_t)(2 * dimensions + 1))) {
        return false;
    }
    for (size_t i = 0; i < rows; i++) {
        a->start[i + 1] = a->start[i];
        size_t stride = rows;
        for (int d = 0; d < dimensions; d++) {
            stride /= side;
            if (i / stride % side > 0) {
                append(a, i, i - stride, -1);
            }
        }
        append(a, i, i, 2 * dimensions);
        for (int d = 0; d < dimensions; d++, stride *= side) {
            if (i / stride % side < side - 1) {
                append(a, i, i + stride, -1);
            }
        }
    }
    return true;
}

double matrix_row_times(const struct matrix *a, size_t i, const double *x)
{
    double sum = 0;
    for (size_t k = a->start[i]; k < a->start[i + 1]; k++) {
        sum += a->value[k] * x[a->column[k]];
    }
    return sum;
}
