/* The driver's state, which one lock guards. An entry point that needs it calls one of the
 * driver_enter functions, and, if that succeeded, returns through driver_leave(). */
#ifndef STANDIN_CUDA_DRIVER_H
#define STANDIN_CUDA_DRIVER_H

#include "api.h"
#include "standin_cuda.h"

#include <stdbool.h>

struct gpu {
    CUdevice ordinal;
    size_t capacity;
    struct standin_cuda_counters counters;
};

/* Never freed, since other threads' stacks may still hold a destroyed one. */
struct context {
    struct gpu *gpu;
    bool destroyed;
    struct context *next;
};

/* Takes the lock. Fails, without it, before cuInit has succeeded and in a forked child. */
CUresult driver_enter(void);

/* The same, and finds a GPU. */
CUresult driver_enter_gpu(CUdevice device, struct gpu **gpu);

/* The same, and finds this thread's current context. `context` may be NULL. */
CUresult driver_enter_context(struct context **context);

/* Drops the lock and returns `result`. */
CUresult driver_leave(CUresult result);

/* Needs the lock. */
int driver_gpu_count(void);

#endif
