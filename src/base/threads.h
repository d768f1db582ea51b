/* devmem's own threads. */
#ifndef DM_BASE_THREADS_H
#define DM_BASE_THREADS_H

#include <pthread.h>
#include <sched.h>

/*
 * Starts a thread on which none of the program's signal handlers will run. It may use `cpus`, or
 * with NULL the caller's. Gives 0 or an errno.
 */
int dm_thread_start(pthread_t *thread, const cpu_set_t *cpus, void *(*run)(void *), void *argument);

#endif
