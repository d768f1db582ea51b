/*
 * Work on very many objects at once, which checks its results and leaves nothing behind. The test
 * runs each crowd under a cap, and the benchmark at two sizes.
 */
#ifndef SCALE_CROWDS_H
#define SCALE_CROWDS_H

#include <stddef.h>

struct crowd {
    const char *name;
    void (*run)(size_t count);
    size_t count; /* the large size */
};

/* The last has no name. */
extern const struct crowd crowds[];

/* Optional. A crowd calls it when all its objects exist. */
extern void (*crowd_at_peak)(void);

#endif
