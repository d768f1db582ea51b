/* OpenMP's tasks and waits, which pass through the checker when it is preloaded. */
#ifndef DM_CHECKER_TASKS_H
#define DM_CHECKER_TASKS_H

#include <stdbool.h>
#include <stddef.h>

void GOMP_taskwait_depend(void **depend);

/* Makes a task of a `nowait` construct. `run` gets a copy of the data. */
void dm_start_target_task(void (*run)(void *), void *data, size_t bytes, void **depend,
                          const void *site);

/* For a target construct with `depend` that is not for a checked device. */
void dm_order_unchecked_construct(void **depend);

#endif
