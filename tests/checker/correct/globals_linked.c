/* A program that is linked with globals_library.c's library. It needs two devices. */
#include "../cases.h"
#include "globals_library.h"

/* NOLINTBEGIN: the code is written as applications write it */
#pragma omp declare target
static int own_total = 7;
#pragma omp end declare target

/* case both_images: correct */
/* The program and the library each have declared variables, with a copy on each device. */
static bool both_images(void)
{
    bool right = library_advance(0) == 101;
#pragma omp target
    own_total *= 2;
    right &= library_advance(0) == 102;
    right &= library_advance(1) == 101;
#pragma omp target update from(own_total)
    return right && own_total == 14;
}

/* case library_pointer: correct */
/* The library attaches the program's array to a declared pointer. */
static bool library_pointer(void)
{
    double *values = filled(1000, 1);
    library_set_step(0, 3);
    library_shift(values, 1000);
    return check_and_free(values, 1000, 4000);
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(both_images),
        CASE(library_pointer),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
