/* Conjugate gradients on a device, preconditioned with the matrix's diagonal. */
#ifndef CG_SOLVER_H
#define CG_SOLVER_H

#include "matrix.h"

#include <devmem.h>

struct settings {
    int device;
    double tolerance; /* for |b - A x| / |b| */
    size_t max_iterations;
};

struct outcome {
    enum {
        CONVERGED,
        OUT_OF_ITERATIONS,
        NOT_POSITIVE_DEFINITE
    } end;
    size_t iterations;
};

/* Solves A x = b, starting from zero. After a failure, devmem_last_error() says why. */
devmem_status solve(const struct matrix *a, const double *b, double *x,
                    const struct settings *settings, struct outcome *outcome);

#endif
