/* A pipeline's whole life over modelled buffers, with a stencil that may fail at one chunk. */
#include "model.h"

#include <devmem/pipeline.h>

struct job {
    devmem_pipeline *pipeline;
    const struct view *input, *output;
    size_t count, halo;
    size_t failing_chunk;
    atomic_bool has_failed;
};

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* It may run on the pipeline's threads. */
static devmem_status stencil(const devmem_chunk *chunk, void *context)
{
    struct job *job = context;
    unsigned char in[LARGEST];
    unsigned char out[LARGEST];
    expect(chunk->count > 0 && chunk->first + chunk->count <= job->count);
    expect(chunk->halo_before == smaller(job->halo, chunk->first) && chunk->halo_after == 0);
    expect((uintptr_t)chunk->data[0] % 256 == 0 && (uintptr_t)chunk->data[1] % 256 == 0);
    peek(chunk->device, (char *)chunk->data[0] - chunk->halo_before, in,
         chunk->halo_before + chunk->count);
    for (size_t index = 0; index < chunk->count; index++) {
        const size_t at = chunk->halo_before + index;
        out[index] = (unsigned char)(3 * in[at] + in[at - smaller(job->halo, at)] + 1);
    }
    poke(chunk->device, chunk->data[1], out, chunk->count);
    if (chunk->index == job->failing_chunk) {
        job->has_failed = true;
        return DEVMEM_ERR_CANCELLED;
    }
    return DEVMEM_OK;
}

static void model_finished_chunks(const struct job *job, bool is_complete)
{
    devmem_pipeline_report report = {.struct_size = sizeof report};
    judge(devmem_pipeline_get_report(job->pipeline, &report));
    const cell *in = job->input->body->cells + job->input->offset;
    cell *out = job->output->body->cells + job->output->offset;
    size_t finished = 0;
    for (size_t chunk = 0; chunk < report.chunks; chunk++) {
        if (!devmem_pipeline_chunk_finished(job->pipeline, chunk)) {
            continue;
        }
        expect(chunk != job->failing_chunk);
        const size_t end = smaller(job->count, (chunk + 1) * report.chunk_size);
        for (size_t at = chunk * report.chunk_size; at < end; at++, finished++) {
            const cell behind = in[at - smaller(job->halo, at)];
            const bool is_known = in[at] != UNKNOWN && behind != UNKNOWN;
            out[at] = (cell)(is_known ? (3 * in[at] + behind + 1) % 256 : UNKNOWN);
        }
    }
    expect(finished == report.finished_elements && (!is_complete || finished == job->count));
    fault(true, IS(RANGE));
    judge_getter(expect(!devmem_pipeline_chunk_finished(job->pipeline, report.chunks)));
}

static bool add_array(struct job *job, const struct view *view, devmem_direction direction)
{
    fault(!view->body->live, IS(HANDLE));
    fault_of(view, is_device_only(view), IS(UNSUPPORTED));
    fault_of(view, view->size < job->count, IS(RANGE));
    fault_of(view, direction == DEVMEM_FROM && view->body->read_only, IS(DIRECTION));
    return judge(devmem_pipeline_add_buffer(job->pipeline, view->handle, direction, 1));
}

static void need_start(const struct job *job, const bool *has_device)
{
    const size_t from = job->input->offset;
    const size_t to = job->output->offset;
    const size_t distance = from < to ? to - from : from - to;
    fault(job->input->body == job->output->body && distance < job->count &&
              (distance > 0 || job->halo > 0),
          IS(OVERLAP));
    for (int device = 0; device < DEVICES; device++) {
        /* The contract does not say how much a pipeline needs, so any limit may refuse it. */
        need_device_memory(has_device[device] ? device : HOST, GIB);
    }
}

static bool loop(struct job *job, int device)
{
    devmem_pipeline *pipeline = job->pipeline;
    devmem_chunk chunk = {.struct_size = sizeof chunk};
    if (!judge(devmem_pipeline_start(pipeline))) {
        return false;
    }
    fault(true, IS(BUSY));
    judge(one_in(2) ? devmem_pipeline_start(pipeline) : devmem_pipeline_set_halo(pipeline, 1, 1));
    fault(true, IS(ARGUMENT));
    judge(devmem_pipeline_done(pipeline, device, DEVMEM_OK));
    while (judge(devmem_pipeline_next(pipeline, DEVMEM_ANY_DEVICE, &chunk)) && chunk.count > 0) {
        if (one_in(8)) {
            devmem_chunk another = {.struct_size = sizeof another};
            fault(true, IS(BUSY));
            judge(devmem_pipeline_next(pipeline, chunk.device, &another));
        }
        expect(devmem_pipeline_done(pipeline, chunk.device, stencil(&chunk, job)) == DEVMEM_OK);
    }
    fault(job->has_failed, IS(CANCELLED));
    return judge(devmem_pipeline_finish(pipeline));
}

static bool run(struct job *job)
{
    devmem_clear_error();
    const devmem_status status = devmem_pipeline_run(job->pipeline, stencil, NULL, job);
    fault(job->has_failed, IS(CANCELLED));
    return judge_at(status, __FILE__, __LINE__);
}

static void live_a_life(int is_looped)
{
    struct job job = {.input = draw_view(is_host_buffer)};
    job.output = one_in(6) ? job.input : draw_view(is_host_buffer);
    if (job.input->body->uses > 0 || job.output->body->uses > 0 || is_faulty()) {
        return;
    }
    job.count = below(smaller(job.input->size, job.output->size) + 1) + one_in(10);
    job.halo = one_in(2) ? 0 : below(20);
    job.failing_chunk = one_in(4) ? below(4) : SIZE_MAX;
    note(" %zu with halo %zu", job.count, job.halo);
    judge(devmem_pipeline_create(job.count, &job.pipeline));
    judge(devmem_pipeline_set_halo(job.pipeline, job.halo, 0));
    judge(devmem_pipeline_set_chunk_size(job.pipeline, one_in(4) ? 0 : 1 + job.count / 5));
    bool has_device[DEVICES] = {false};
    for (size_t additions = below(3); additions > 0; additions--) {
        const int device = draw_device();
        fault(is_device(device) && has_device[device], IS(ARGUMENT));
        if (judge(devmem_pipeline_add_device(job.pipeline, device))) {
            has_device[device] = true;
        }
    }
    has_device[0] |= !has_device[1];
    if (add_array(&job, job.input, DEVMEM_TO) && add_array(&job, job.output, DEVMEM_FROM)) {
        settle(job.input->body);
        settle(job.output->body);
        need_start(&job, has_device);
        model_finished_chunks(&job, is_looped ? loop(&job, has_device[0] ? 0 : 1) : run(&job));
        job.input->body->pending_since = job.output->body->pending_since = my.step;
    }
    judge(devmem_pipeline_destroy(job.pipeline));
    retire(job.pipeline);
    judge(devmem_pipeline_cancel(bad_handle()));
}

#define PIPELINE                                                                                   \
    (SUCCEEDS | IS(HANDLE) | IS(ARGUMENT) | IS(NO_DEVICE) | IS(RANGE) | IS(DIRECTION) |            \
     IS(UNSUPPORTED) | IS(OVERLAP) | IS(CANCELLED))

const struct operation pipeline_operations[] = {
    {"pipeline_run", live_a_life, false, 5, PIPELINE},
    {"pipeline_next", live_a_life, true, 5, PIPELINE | IS(BUSY)},
    {0}};
