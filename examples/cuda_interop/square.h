/* The CUDA half of the example, which knows nothing of devmem. */
#ifndef SQUARE_H
#define SQUARE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the driver is new enough for the CUDA toolkit that built this. */
bool square_suits_driver(void);

/* Starts squaring values in device memory. Returns NULL, or what went wrong. */
const char *square_launch(void *context, void *stream, unsigned *values, unsigned count);

#ifdef __cplusplus
}
#endif

#endif
