/* Vector addition that runs where its inputs are. Its users need no OpenMP. */
#ifndef ADD_H
#define ADD_H

#include <devmem.h>

/*
 * Gives a new buffer of a[i] + b[i], at the place where `a` is. Both hold doubles, and may be
 * slices. On failure it gives NULL, and `*why` is the reason.
 */
devmem_buffer *add(devmem_buffer *a, devmem_buffer *b, const char **why);

#endif
