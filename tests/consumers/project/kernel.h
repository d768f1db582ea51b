#ifndef CONSUMER_KERNEL_H
#define CONSUMER_KERNEL_H

/** Replaces each value by its cube root, on device 0. */
void cube_roots(double *values, int count);

#endif
