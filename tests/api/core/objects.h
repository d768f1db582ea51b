/* Making and checking the buffers, queues and events that the cases use. All are for device 0. */
#ifndef TESTS_CORE_OBJECTS_H
#define TESTS_CORE_OBJECTS_H

#include "places.h"

#include <devmem/access.h>
#include <devmem/queue.h>

devmem_queue *new_queue(void);
devmem_event *new_event(devmem_queue *queue);

/* Each buffer holds the pattern of `seed`. */
devmem_buffer *new_buffer(size_t size, unsigned flags, unsigned seed);
devmem_buffer *new_mapped_buffer(size_t size, unsigned seed);
devmem_buffer *new_device_buffer(size_t size, unsigned seed);

/* Begins and ends an access to the whole of a tracked buffer. */
void touch(devmem_buffer *buffer, int place, devmem_access_mode mode);

/* Reads the whole buffer at a place, and checks that it holds the pattern of `seed`. */
void assert_holds(devmem_buffer *buffer, int place, unsigned seed);

#endif
