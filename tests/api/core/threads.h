/* Threads that a case starts, and flags by which they meet. The watchdog bounds every wait. */
#ifndef TESTS_CORE_THREADS_H
#define TESTS_CORE_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct thread {
    pthread_t handle;
    void (*run)(size_t argument);
    size_t argument;
    atomic_int id; /* The kernel's, once the thread runs. */
    atomic_bool has_returned;
};

void start_thread(struct thread *thread, void (*run)(size_t), size_t argument);

/* Returns when the thread has slept for a while, or its function has returned. */
void wait_until_blocked(const struct thread *thread);

/* Gives whether the thread was cancelled. */
bool join_thread(const struct thread *thread);

void wait_until_set(const atomic_bool *flag);

#endif
