/* Completing a detached OpenMP task from a thread that is in no team. */
#ifndef DM_DEVICES_TASK_EVENTS_H
#define DM_DEVICES_TASK_EVENTS_H

#include <stdint.h>

/* It ends once both of the last two functions have been called for it. */
struct dm_task_event;

/* NULL if the host is out of memory. */
struct dm_task_event *dm_task_event_make(void);

/* Any thread may. `event` may be NULL, and then only the handle is used. */
void dm_task_event_fulfill(struct dm_task_event *event, uintptr_t handle);

/* On the task's own thread, outside any devmem call. It may wait for the event. */
void dm_task_event_watch(struct dm_task_event *event);

#endif
