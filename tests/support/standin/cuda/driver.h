/* The driver's state, which one lock guards. Each entry point begins with one of the ENTER macros.
 * Every internal function, here and in the other headers, needs the lock. */
#ifndef STANDIN_CUDA_DRIVER_H
#define STANDIN_CUDA_DRIVER_H

#include "api.h"
#include "calls.h"
#include "standin_cuda.h"

#include <pthread.h>
#include <stdbool.h>

enum {
    MAX_PITCH = 0x7FFFFFFF
};

struct gpu {
    CUdevice ordinal;
    size_t capacity;
    struct context *primary;
    struct standin_cuda_counters counters;
};

struct peer {
    const struct context *context;
    struct peer *next;
};

/* Never freed, since other threads' stacks may still hold a destroyed one. */
struct context {
    struct gpu *gpu;
    struct stream *legacy;
    struct peer *peers;
    bool destroyed;
    struct context *next;
};

extern struct standin_cuda_live driver_live;

/* Returns from the caller if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS) {                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Returns from the caller, with a violation, unless `condition` holds. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return calls_refuse(CUDA_ERROR_INVALID_VALUE, "needs " #condition);                    \
        }                                                                                          \
    } while (0)

/* Holds the lock until the caller returns. */
#define LOCK()                                                                                     \
    __attribute__((cleanup(driver_unlock), unused)) pthread_mutex_t *const locked = driver_lock()

/* The same, counts the call, and returns any injected failure. */
#define ENTER_UNINITIALISED()                                                                      \
    LOCK();                                                                                        \
    TRY(calls_begin(__func__))

/* The same, and fails before cuInit has succeeded and in a forked child. */
#define ENTER()                                                                                    \
    ENTER_UNINITIALISED();                                                                         \
    TRY(driver_check_initialised())

/* The same, and declares `name` as this thread's current context, which must exist. */
#define ENTER_CONTEXT(name)                                                                        \
    ENTER();                                                                                       \
    struct context *name = NULL; /* NOLINT(bugprone-macro-parentheses) */                          \
    TRY(context_current(&(name)))

pthread_mutex_t *driver_lock(void);
void driver_unlock(pthread_mutex_t *const *taken);
CUresult driver_check_initialised(void);
CUresult driver_find_gpu(CUdevice device, struct gpu **gpu);
int driver_gpu_count(void);

/* For the driver's own records. Aborts on failure. */
void *driver_allocate(size_t bytes);

/* See standin_cuda_hold(). The second drops the lock while it blocks. */
bool driver_held(void);
void driver_await_release(void);

/* context.c */
CUresult context_check(const struct context *context);
CUresult context_current(struct context **context);

#endif
