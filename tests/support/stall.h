/* Holding a queue's thread still, so that a test can see work pending on any kind of device. */
#ifndef TESTS_STALL_H
#define TESTS_STALL_H

#include <devmem/queue.h>

/* Returns once the thread is stuck in a copy, on a page fault. One queue at a time. */
void stall(devmem_queue *queue);
void resume(void);

/* Resumes from another thread, after long enough for this one to have begun waiting. */
void resume_soon(void);

#endif
