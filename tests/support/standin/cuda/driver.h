/* The driver's state, which one lock guards. Each entry point begins with one of the ENTER macros.
 * Every internal function, here and in the other headers, needs the lock. It is dropped
 * while a kernel or a callback runs, and so may be by any function that runs pending work. */
#ifndef STANDIN_CUDA_DRIVER_H
#define STANDIN_CUDA_DRIVER_H

#include "api.h"
#include "calls.h"
#include "standin_cuda.h"

#include <pthread.h>
#include <stdbool.h>

enum {
    MAX_PITCH = 0x7FFFFFFF,
    MAX_THREADS_PER_BLOCK = 1024,
    MAX_SHARED_BYTES = 48 << 10,
    REGISTERS = 65536 /* In a multiprocessor. */
};

struct gpu {
    CUdevice ordinal;
    int multiprocessors;
    size_t capacity;
    struct context *primary;
    unsigned primary_users, primary_flags;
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
    struct allocation *allocations;
    size_t limits[CU_LIMIT_COUNT];
    bool destroyed; /* A primary context comes back when it is retained again. */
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
#define ENTER_DESPITE_LASTING_ERROR()                                                              \
    ENTER_UNINITIALISED();                                                                         \
    TRY(driver_check_initialised())

/* The same, and fails after a lasting error. */
#define ENTER()                                                                                    \
    ENTER_DESPITE_LASTING_ERROR();                                                                 \
    TRY(calls_lasting_error)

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

/* For the driver's own records. These abort if the host is full, which NULL means to the second. */
void *driver_allocate(size_t bytes);
void *driver_need(void *memory);

/* See standin_cuda_hold(). */
bool driver_held(void);

/* Drops the lock until another thread announces a change. */
void driver_await_change(void);
void driver_announce_change(void);

/* Drops the lock until the function has returned. Only `on_device` may it touch device memory. */
void driver_run_on_new_thread(void *(*function)(void *), void *argument, bool on_device);

/* context.c */
CUresult context_check(const struct context *context);
CUresult context_current(struct context **context);
struct context *context_create(struct gpu *gpu);
void context_destroy(struct context *context);

#endif
