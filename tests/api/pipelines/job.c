#include "job.h"

#include <unistd.h>

void open_job(struct job *job, size_t count, size_t chunk_size)
{
    *job = (struct job){.count = count, .stop_at = SIZE_MAX, .caller = pthread_self()};
    job->in = malloc(count * sizeof *job->in);
    job->out = malloc(count * sizeof *job->out);
    require(job->in && job->out);
    for (size_t index = 0; index < count; index++) {
        job->in[index] = (uint32_t)index;
        job->out[index] = UNTOUCHED;
    }
    assert_ok(devmem_pipeline_create(count, &job->pipeline));
    assert_ok(devmem_pipeline_add_input(job->pipeline, job->in, sizeof *job->in));
    assert_ok(devmem_pipeline_add_output(job->pipeline, job->out, sizeof *job->out));
    assert_ok(devmem_pipeline_set_chunk_size(job->pipeline, chunk_size));
}

void use_two_devices(const struct job *job)
{
    assert_ok(devmem_pipeline_add_device(job->pipeline, 0));
    assert_ok(devmem_pipeline_add_device(job->pipeline, 1));
}

devmem_pipeline_report report_of(const devmem_pipeline *pipeline)
{
    devmem_pipeline_report report = {.struct_size = sizeof report};
    assert_ok(devmem_pipeline_get_report(pipeline, &report));
    return report;
}

size_t check_outputs(const struct job *job)
{
    const devmem_pipeline_report report = report_of(job->pipeline);
    size_t chunks = 0;
    size_t elements = 0;
    bool finished = false;
    for (size_t index = 0; index < job->count; index++) {
        if (report.chunks > 0 && index % report.chunk_size == 0) {
            finished = devmem_pipeline_chunk_finished(job->pipeline, index / report.chunk_size);
            chunks += finished;
        }
        elements += finished;
        require(job->out[index] == (finished ? 3 * index : UNTOUCHED));
    }
    assert_int_equal(report.finished_chunks, chunks);
    assert_int_equal(report.finished_elements, elements);
    assert_false(job->saw_a_fault);
    return chunks;
}

void close_job(struct job *job)
{
    assert_ok(devmem_pipeline_destroy(job->pipeline));
    free(job->in);
    free(job->out);
}

devmem_status triple(const devmem_chunk *chunk, void *context)
{
    struct job *job = context;
    const uint32_t *in = chunk->data[0];
    uint32_t *out = chunk->data[1];
    const size_t count = chunk->count;
#pragma omp target teams distribute parallel for simd device(chunk->device) is_device_ptr(in, out)
    for (size_t index = 0; index < count; index++) {
        out[index] = 3 * in[index];
    }
    job->calls[chunk->device]++;
    return chunk->index == job->stop_at ? job->stop_with : DEVMEM_OK;
}

bool listen_in(size_t finished, size_t total, void *context)
{
    struct job *job = context;
    if (finished <= job->heard || total != job->count ||
        !pthread_equal(job->caller, pthread_self())) {
        job->saw_a_fault = true;
    }
    job->heard = finished;
    return true;
}

void assert_moved(devmem_pool_stats before, size_t up, size_t down)
{
    const devmem_pool_stats after = stats_of(0);
    if (has_own_memory()) {
        assert_int_equal(after.bytes_to_device - before.bytes_to_device, up);
        assert_int_equal(after.bytes_from_device - before.bytes_from_device, down);
    }
    assert_int_equal(after.in_use, before.in_use);
}

void await(struct job *job, bool (*condition)(struct job *))
{
    for (int round = 0; !condition(job); round++) {
        if (round == 20000) {
            job->saw_a_fault = true;
            return;
        }
        usleep(1000);
    }
}
