/* Pipelines. The kernel adds an element's two neighbours in the input to it. */
#include "scenarios.h"

#include <devmem/pipeline.h>

enum {
    CHUNK = 64,
    COUNT = 4 * CHUNK - 1,
    UNTOUCHED = -1
};

static int input[COUNT], output[COUNT];

static int sum_at(const int *element, size_t index)
{
    return (index > 0 ? element[-1] : 0) + element[0] + (index < COUNT - 1 ? element[1] : 0);
}

static devmem_status kernel(const devmem_chunk *chunk, void *unused)
{
    (void)unused;
    int in[CHUNK + 2];
    int out[CHUNK];
    if (!load(in, (int *)chunk->data[0] - chunk->halo_before, chunk->device,
              (chunk->halo_before + chunk->count + chunk->halo_after) * sizeof *in)) {
        return DEVMEM_ERR_DEVICE;
    }
    for (size_t index = 0; index < chunk->count; index++) {
        out[index] = sum_at(&in[chunk->halo_before + index], chunk->first + index);
    }
    return store(chunk->data[1], chunk->device, out, chunk->count * sizeof *out)
               ? DEVMEM_OK
               : DEVMEM_ERR_DEVICE;
}

/* Finished chunks are right. The others are untouched, or right where a download has failed. */
static void require_outputs(const devmem_pipeline *pipeline, devmem_status status)
{
    devmem_pipeline_report report = {.struct_size = sizeof report};
    child_require(!devmem_pipeline_get_report(pipeline, &report));
    child_require(status != DEVMEM_OK || report.finished_elements == COUNT);
    for (size_t index = 0; index < COUNT; index++) {
        const bool is_right = output[index] == sum_at(&input[index], index);
        if (report.chunks > 0 && devmem_pipeline_chunk_finished(pipeline, index / CHUNK)) {
            child_require(is_right);
        } else {
            child_require(output[index] == UNTOUCHED || (is_right && status == DEVMEM_ERR_DEVICE));
        }
        output[index] = UNTOUCHED;
    }
}

static devmem_pipeline *make_pipeline(void)
{
    for (int index = 0; index < COUNT; index++) {
        input[index] = index * index;
        output[index] = UNTOUCHED;
    }
    devmem_pipeline *pipeline = NULL;
    MAKE(pipeline, devmem_pipeline_create(COUNT, &pipeline));
    TRY(devmem_pipeline_set_chunk_size(pipeline, CHUNK));
    TRY(devmem_pipeline_set_halo(pipeline, 1, 1));
    TRY(devmem_pipeline_add_input(pipeline, input, sizeof *input));
    return pipeline;
}

static void run_to_the_end(devmem_pipeline *pipeline)
{
    devmem_status status = DEVMEM_OK;
    ATTEMPT(NULL, HOST, status = devmem_pipeline_run(pipeline, kernel, NULL, NULL))
    {
        require_outputs(pipeline, status);
    }
    require_outputs(pipeline, status);
}

void pipeline_on_one_device(void)
{
    devmem_pipeline *pipeline = make_pipeline();
    devmem_pipeline_report report = {.struct_size = sizeof report};
    TRY(devmem_pipeline_add_output(pipeline, output, sizeof *output));
    run_to_the_end(pipeline);
    TRY(devmem_pipeline_get_report(pipeline, &report));
    ASK(devmem_pipeline_chunk_finished(pipeline, report.chunks - 1));
    TRY(devmem_pipeline_destroy(pipeline));
}

void pipeline_on_two_devices(void)
{
    devmem_pipeline *pipeline = make_pipeline();
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_wrap(output, COUNT, sizeof *output, 0, &buffer));
    TRY(devmem_pipeline_add_buffer(pipeline, buffer, DEVMEM_FROM, 0));
    TRY(devmem_pipeline_add_device(pipeline, 0));
    TRY(devmem_pipeline_add_device(pipeline, 1));
    run_to_the_end(pipeline);
    TRY(devmem_pipeline_destroy(pipeline));
    DESTROY(buffer);
}

/* Once the run has started, a fault shows only in the finish. */
static devmem_status pull(devmem_pipeline *pipeline)
{
    const devmem_status status = PART(devmem_pipeline_start(pipeline));
    if (status != DEVMEM_OK) {
        return status;
    }
    for (devmem_chunk chunk = {.struct_size = sizeof chunk};;) {
        child_require(!PART(devmem_pipeline_next(pipeline, 0, &chunk)) && !devmem_last_status());
        if (chunk.count == 0) {
            return PART(devmem_pipeline_finish(pipeline));
        }
        child_require(!PART(devmem_pipeline_done(pipeline, 0, kernel(&chunk, NULL))));
        child_require(!devmem_last_status());
    }
}

/* Nobody is left to hear of the run's failures. */
static devmem_status abandon(devmem_pipeline *pipeline)
{
    child_require(!PART(devmem_pipeline_cancel(pipeline)));
    const devmem_status status = devmem_pipeline_destroy(pipeline);
    wait_has_failed = false;
    return status;
}

void pulled_pipeline(void)
{
    devmem_pipeline *pipeline = make_pipeline();
    devmem_status status = DEVMEM_OK;
    TRY(devmem_pipeline_add_output(pipeline, output, sizeof *output));
    ATTEMPT(NULL, HOST, status = pull(pipeline))
    {
        require_outputs(pipeline, status);
    }
    require_outputs(pipeline, status);

    /* A run that is left unfinished. */
    static int kept[COUNT];
    TRY(devmem_pipeline_set_halo(pipeline, 0, 0));
    TRY(devmem_pipeline_add_in_place(pipeline, kept, sizeof *kept));
    child_require(!devmem_pipeline_start(pipeline));
    TRY(abandon(pipeline));
}
