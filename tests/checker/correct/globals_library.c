/* The shared library that globals_linked.c links and globals_loaded.c opens. */
#include "globals_library.h"

/* NOLINTBEGIN: the code is written as applications write it */
#pragma omp declare target
static int library_step = 1;
static int library_total = 100;
static double *library_values;

static void shift_one(int i)
{
    library_values[i] += library_step;
}
#pragma omp end declare target

void library_set_step(int device, int step)
{
    library_step = step;
#pragma omp target update to(library_step) device(device)
}

int library_advance(int device)
{
    int total = 0;
#pragma omp target device(device) map(from : total)
    total = library_total += library_step;
    return total;
}

void library_shift(double *values, int count)
{
    library_values = values;
#pragma omp target enter data map(to : library_values[:count])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count; i++) {
        shift_one(i);
    }
#pragma omp target exit data map(from : library_values[:count])
}
/* NOLINTEND */
