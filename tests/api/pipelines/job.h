/* A pipeline that triples an array, for the tests to run and disturb. */
#ifndef TESTS_PIPELINES_JOB_H
#define TESTS_PIPELINES_JOB_H

#include "fixture.h"

#include <devmem/pipeline.h>

#include <pthread.h>
#include <stdatomic.h>

enum {
    UNTOUCHED = 7, /* not a multiple of 3, so never a result of triple() */
    CHUNK = 100,
    CHUNKS = 40,
    COUNT = CHUNK * CHUNKS - 13,
};

/* Callbacks may be on other threads, where cmocka cannot fail, so they only take notes. */
struct job {
    devmem_pipeline *pipeline;
    size_t count;
    uint32_t *in, *out;
    atomic_size_t calls[2]; /* by device */
    size_t stop_at;         /* a chunk */
    devmem_status stop_with;
    atomic_bool reached, released;
    size_t heard;
    pthread_t caller;
    atomic_bool saw_a_fault;
};

void open_job(struct job *job, size_t count, size_t chunk_size);
void use_two_devices(const struct job *job);
devmem_pipeline_report report_of(const devmem_pipeline *pipeline);
/* Checks that exactly the chunks reported as finished were written, and gives their number. */
size_t check_outputs(const struct job *job);
void close_job(struct job *job);
devmem_status triple(const devmem_chunk *chunk, void *context);
bool listen_in(size_t finished, size_t total, void *context);
void assert_moved(devmem_pool_stats before, size_t up, size_t down);
/* Gives up after 20 seconds, which only a broken pipeline needs. */
void await(struct job *job, bool (*condition)(struct job *));

int run_result_tests(void);
int run_overlap_tests(void);
int run_stopping_tests(void);

#endif
