/* A shared library with `declare target` variables of its own. */
#ifndef DEVMEM_TESTS_CHECKER_GLOBALS_LIBRARY_H
#define DEVMEM_TESTS_CHECKER_GLOBALS_LIBRARY_H

/* Sets the device's step, which starts as 1. */
__attribute__((visibility("default"))) void library_set_step(int device, int step);

/* Adds the step to the device's total, which starts as 100, and gives the new total. */
__attribute__((visibility("default"))) int library_advance(int device);

/* Adds device 0's step to each value, through a declared pointer. */
__attribute__((visibility("default"))) void library_shift(double *values, int count);

#endif
