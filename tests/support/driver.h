/* The stand-in CUDA driver's controls, for tests that may or may not be running on it. */
#ifndef TESTS_DRIVER_H
#define TESTS_DRIVER_H

#include "standin/standin_cuda.h"

#include <stdbool.h>
#include <stdint.h>

struct driver {
    void (*get_counters)(int gpu, struct standin_cuda_counters *out);
    uint64_t (*calls)(const char *symbol);
    uint64_t (*violations)(void);
    void (*inject)(const char *symbol, int skip, int count, int result);
    void (*live)(struct standin_cuda_live *out);
};

/* NULL if the stand-in is not loaded. */
const struct driver *standin_driver(void);

/* Skips the test unless device 0 has the fast path on the stand-in. */
const struct driver *need_standin_fast_path(void);

/* Whether device 0 ought to have it. THREADED is the module in examples/module. */
bool has_fast_path(void);
bool has_cuda_fast_path(void);

#endif
