/* The pieces of work that the queue benchmarks time and count, and the bytes that they act on. */
#ifndef BENCH_QUEUES_WORK_H
#define BENCH_QUEUES_WORK_H

#include "../harness.h"

#include <devmem/queue.h>

enum {
    SAMPLES = 15,
    NAME_MAX_BYTES = 80
};

extern size_t size;
extern devmem_buffer *buffer;
extern devmem_queue *queue;
extern devmem_direction direction;

double median_of(double (*measure)(void));
/* "<work>, <size>". The string lasts until the next call. */
const char *sized(const char *work);
/* Writes a pattern unlike the last ones, which the device may still hold. */
void fill(unsigned char *bytes);
void require_pattern(const unsigned char *bytes);
void create_bytes(size_t bytes, unsigned flags);
/* Failing to pin is no error to devmem, but here it would put a figure under the wrong name. */
void create_gpu_bytes(size_t bytes, bool pinned);
void require_fast_path(void);
void destroy_bytes(void);
void update(size_t repeats);
void queued_update(size_t repeats);
void cycle(size_t repeats);
void queued_cycle(size_t repeats);

#endif
