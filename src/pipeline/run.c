/* The beginning and the end of a pipeline's run. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"

#include <assert.h>

static devmem_status check_pair(const struct dm_pipeline *pipeline, size_t output, size_t other)
{
    const struct dm_pipeline_array *a = &pipeline->arrays[output];
    const struct dm_pipeline_array *b = &pipeline->arrays[other];
    const bool other_is_read = b->direction != DEVMEM_FROM;
    if (a->direction == DEVMEM_TO || a->host >= b->host + pipeline->count * b->element_size ||
        b->host >= a->host + pipeline->count * a->element_size) {
        return DEVMEM_OK;
    }
    if (other_is_read && (pipeline->halo_before > 0 || pipeline->halo_after > 0)) {
        return dm_pipeline_fail(
            pipeline->function, DEVMEM_ERR_OVERLAP,
            "array %zu is written where array %zu is read, so a halo could hold "
            "another chunk's results; write to a separate array",
            output, other);
    }
    if (output == other ||
        (b->direction == DEVMEM_TO && a->host == b->host && a->element_size == b->element_size)) {
        return DEVMEM_OK;
    }
    return dm_pipeline_fail(pipeline->function, DEVMEM_ERR_OVERLAP,
                            "array %zu is written and overlaps array %zu, so the result would "
                            "depend on the order of the copies; write to a separate array",
                            output, other);
}

static devmem_status check_arrays(const struct dm_pipeline *pipeline)
{
    const size_t count = pipeline->array_count;
    if (count == 0) {
        return dm_pipeline_fail(pipeline->function, DEVMEM_ERR_ARGUMENT,
                                "the pipeline has no array; add an input or an output first");
    }
    devmem_status status = DEVMEM_OK;
    for (size_t pair = 0; pair < count * count && status == DEVMEM_OK; pair++) {
        status = check_pair(pipeline, pair / count, pair % count);
    }
    return status;
}

static devmem_status open_queues(struct dm_pipeline_device *device)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    devmem_status status = devmem_device_get_properties(device->id, &properties);
    if (status == DEVMEM_OK) {
        status = devmem_queue_create(device->id, &device->uploads);
    }
    /*
     * Without streams the runtime makes one copy at a time, and a second queue only delays
     * launches. *
     */
    device->downloads = device->uploads;
    if (status == DEVMEM_OK && properties.has_fast_path) {
        status = devmem_queue_create(device->id, &device->downloads);
    }
    return status;
}

static devmem_status fail_bookkeeping(const struct dm_pipeline *pipeline)
{
    dm_call_begin(pipeline->function);
    return dm_call_end(dm_fail_bookkeeping());
}

static devmem_status open_devices(struct dm_pipeline *pipeline)
{
    const size_t count = dm_max(pipeline->id_count, 1); /* an unset device is 0 */
    pipeline->devices = dm_calloc(count * sizeof *pipeline->devices);
    if (!pipeline->devices) {
        return fail_bookkeeping(pipeline);
    }
    devmem_status status = DEVMEM_OK;
    while (pipeline->device_count < count && status == DEVMEM_OK) {
        struct dm_pipeline_device *device = &pipeline->devices[pipeline->device_count];
        device->pipeline = pipeline;
        device->id = pipeline->ids[pipeline->device_count++];
        status = open_queues(device);
    }
    return dm_pipeline_blame(pipeline->function, status);
}

/* A `chunk_size` of 0 leaves the report empty. */
static devmem_status reset_report(struct dm_pipeline *pipeline, size_t chunk_size)
{
    const size_t chunks = chunk_size ? (pipeline->count - 1) / chunk_size + 1 : 0;
    bool *finished = chunks ? dm_calloc(chunks * sizeof *finished) : NULL;
    if (chunks && !finished) {
        return fail_bookkeeping(pipeline);
    }
    dm_pipeline_lock(pipeline);
    dm_free(pipeline->finished);
    pipeline->finished = finished;
    pipeline->report = (devmem_pipeline_report){.chunk_size = chunk_size, .chunks = chunks};
    pipeline->next_chunk = 0;
    pipeline->next_device = 0;
    pipeline->failure.status = DEVMEM_OK;
    return dm_pipeline_unlock(pipeline, DEVMEM_OK);
}

devmem_status dm_pipeline_begin_run(struct dm_pipeline *pipeline)
{
    assert(pipeline->phase == DM_PIPELINE_OWNED && !pipeline->devices);
    size_t chunk_size = 0;
    reset_report(pipeline, 0);
    devmem_status status = check_arrays(pipeline);
    if (status == DEVMEM_OK) {
        status = open_devices(pipeline);
    }
    if (status == DEVMEM_OK && pipeline->count > 0) {
        status = dm_pipeline_allocate(pipeline, &chunk_size);
    }
    if (status == DEVMEM_OK) {
        status = reset_report(pipeline, chunk_size);
    }
    if (status != DEVMEM_OK) {
        dm_pipeline_end_run(pipeline);
        return status;
    }
    /* Every device gets a chunk before any looks ahead. */
    for (size_t index = 0; index < pipeline->device_count; index++) {
        dm_pipeline_begin_upload(&pipeline->devices[index]);
    }
    return DEVMEM_OK;
}

void dm_pipeline_end_run(struct dm_pipeline *pipeline)
{
    const struct dm_error before = dm_error_save();
    for (size_t index = 0; index < pipeline->device_count; index++) {
        struct dm_pipeline_device *device = &pipeline->devices[index];
        dm_pipeline_wait_for_downloads(device);
        /* A failure that only these report is of an upload that nothing will use. */
        if (device->downloads != device->uploads) {
            devmem_queue_destroy(device->downloads);
        }
        devmem_queue_destroy(device->uploads);
    }
    dm_pipeline_free_chunk_buffers(pipeline);
    dm_free(pipeline->devices);
    pipeline->devices = NULL;
    pipeline->device_count = 0;
    dm_error_restore(&before);
}

devmem_status dm_pipeline_outcome(struct dm_pipeline *pipeline)
{
    dm_pipeline_lock(pipeline);
    const devmem_pipeline_report report = pipeline->report;
    assert((report.finished_chunks < report.chunks) ==
           (report.finished_elements < pipeline->count));
    devmem_status status = DEVMEM_OK;
    if (report.finished_chunks < report.chunks && pipeline->failure.status != DEVMEM_OK) {
        dm_error_restore(&pipeline->failure);
        status = pipeline->failure.status;
    } else if (report.finished_chunks < report.chunks) {
        status = dm_fail(DEVMEM_ERR_CANCELLED, "the run was %s with %zu of %zu chunks finished",
                         pipeline->cancelled ? "cancelled" : "ended", report.finished_chunks,
                         report.chunks);
    }
    pipeline->phase = DM_PIPELINE_IDLE;
    return dm_pipeline_unlock(pipeline, status);
}
