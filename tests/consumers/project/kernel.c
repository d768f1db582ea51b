/* Also compiled as C++. */
#include "kernel.h"

#include <math.h>

void cube_roots(double *values, int count)
{
#pragma omp target teams distribute parallel for device(0)
    for (int i = 0; i < count; i++) {
        /* A local array draws the stack protector, and cbrt needs libm on both sides. */
        volatile double scratch[4];
        scratch[i % 4] = values[i];
        values[i] = cbrt(scratch[i % 4]);
    }
}
