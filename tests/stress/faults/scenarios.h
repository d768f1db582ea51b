/* The scenarios, by file. */
#ifndef FAULTS_SCENARIOS_H
#define FAULTS_SCENARIOS_H

#include "steps.h"

/* Above what devmem stages on its stack. */
#define SIZE (8 * KIB)

/* first_use.c */
void first_enter(void);
void first_pinned_buffer(void);
void first_queries(void);
void settings(void);
void log_and_trace(void);

/* buffers.c */
void host_buffers(void);
void matrix(void);
void device_buffers(void);
void copies(void);
void rectangles(void);
void resizing(void);
void pinned_and_managed(void);

/* queues.c */
void queued_matrix(void);
void queued_pinned_matrix(void);
void queued_copies(void);
void staged_copies(void);
void events(void);

/* tracked.c */
void accesses(void);
void eviction(void);
void queued_tracked(void);
void tensors(void);

/* by_address.c */
void ranges_by_address(void);
void structs_by_address(void);
void notifications(void);

/* pipelines.c */
void pipeline_on_one_device(void);
void pipeline_on_two_devices(void);
void pulled_pipeline(void);

#endif
