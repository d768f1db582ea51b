/* The kernels of the two OpenMP ways, with the teams and threads that the runtime chooses. */
#include "way.h"

#include "../timing.h"

#include <omp.h>

void way_open(void)
{
    int on_host = 1;
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    bench_require(!on_host, "kernels do not run on the GPU");
}

void way_add(struct array *y, const struct array *x)
{
    double *to = y->host;
    const double *from = x->host;
    const size_t count = y->count;
#pragma omp target teams distribute parallel for simd
    for (size_t at = 0; at < count; at++) {
        to[at] += from[at];
    }
}

void way_add_in_one_team(struct array *y, const struct array *x)
{
    double *to = y->host;
    const double *from = x->host;
    const size_t count = y->count;
#pragma omp target simd
    for (size_t at = 0; at < count; at++) {
        to[at] += from[at];
    }
}

double way_sum(const struct array *y)
{
    const double *values = y->host;
    const size_t count = y->count;
    double sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(tofrom : sum)
    for (size_t at = 0; at < count; at++) {
        sum += values[at];
    }
    return sum;
}
