/* A chunk's way through one device: its upload, its kernel and its download. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"

#include <assert.h>

void dm_pipeline_stop(struct dm_pipeline *pipeline)
{
    dm_pipeline_lock(pipeline);
    if (pipeline->failure.status == DEVMEM_OK) {
        pipeline->failure = dm_error_save();
    }
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
}

static bool succeeds(const struct dm_pipeline_device *device, devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_pipeline_blame(device->pipeline->function, status);
        dm_pipeline_stop(device->pipeline);
    }
    return status == DEVMEM_OK;
}

/* The caller holds the lock. */
static bool is_stopped(const struct dm_pipeline *pipeline)
{
    return pipeline->cancelled || pipeline->failure.status != DEVMEM_OK;
}

static bool goes_on(struct dm_pipeline *pipeline)
{
    dm_pipeline_lock(pipeline);
    const bool stopped = is_stopped(pipeline);
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
    return !stopped;
}

static bool assign_chunk(const struct dm_pipeline_device *device, struct dm_chunk_buffer *buffer)
{
    struct dm_pipeline *pipeline = device->pipeline;
    dm_pipeline_lock(pipeline);
    const bool is_assigned =
        !is_stopped(pipeline) && pipeline->next_chunk < pipeline->report.chunks;
    if (is_assigned) {
        const size_t first = pipeline->next_chunk * pipeline->report.chunk_size;
        const size_t count = dm_min(pipeline->report.chunk_size, pipeline->count - first);
        buffer->chunk = (devmem_chunk){
            .struct_size = sizeof buffer->chunk,
            .index = pipeline->next_chunk++,
            .first = first,
            .count = count,
            .halo_before = dm_min(pipeline->halo_before, first),
            .halo_after = dm_min(pipeline->halo_after, pipeline->count - first - count),
            .data = buffer->data,
            .device = device->id,
        };
    }
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
    return is_assigned;
}

static devmem_status copy_array(const struct dm_pipeline_device *device,
                                const struct dm_chunk_buffer *buffer,
                                const struct dm_pipeline_array *array, devmem_direction direction)
{
    const devmem_chunk *chunk = &buffer->chunk;
    const size_t size = array->element_size;
    if (direction == DEVMEM_FROM) {
        return devmem_queue_copy(device->downloads, array->buffer, DEVMEM_PLACE_HOST,
                                 chunk->first * size, buffer->handle, device->id, array->offset,
                                 chunk->count * size);
    }
    return devmem_queue_copy(device->uploads, buffer->handle, device->id,
                             array->offset - chunk->halo_before * size, array->buffer,
                             DEVMEM_PLACE_HOST, (chunk->first - chunk->halo_before) * size,
                             (chunk->halo_before + chunk->count + chunk->halo_after) * size);
}

/* Queues the chunk's copies in one direction, and an event after them. */
static bool submit(const struct dm_pipeline_device *device, struct dm_chunk_buffer *buffer,
                   devmem_direction direction)
{
    devmem_status status = devmem_event_destroy(buffer->copied);
    buffer->copied = NULL;
    for (size_t index = 0; index < device->pipeline->array_count && status == DEVMEM_OK; index++) {
        const struct dm_pipeline_array *array = &device->pipeline->arrays[index];
        if (array->direction == direction || array->direction == DEVMEM_TOFROM) {
            status = copy_array(device, buffer, array, direction);
        }
    }
    if (status == DEVMEM_OK) {
        status = devmem_queue_record(direction == DEVMEM_TO ? device->uploads : device->downloads,
                                     &buffer->copied);
    }
    return succeeds(device, status);
}

/* Waits for the oldest download, which frees its chunk buffer. */
static void wait_for_download(struct dm_pipeline_device *device)
{
    struct dm_pipeline *pipeline = device->pipeline;
    assert(device->ended < device->computed);
    const struct dm_chunk_buffer *buffer = &device->buffers[device->ended++ % DM_CHUNK_BUFFERS];
    if (succeeds(device, devmem_event_wait(buffer->copied))) {
        dm_pipeline_lock(pipeline);
        assert(!pipeline->finished[buffer->chunk.index]);
        pipeline->finished[buffer->chunk.index] = true;
        pipeline->report.finished_chunks++;
        pipeline->report.finished_elements += buffer->chunk.count;
        dm_pipeline_unlock(pipeline, DEVMEM_OK);
    }
}

void dm_pipeline_wait_for_downloads(struct dm_pipeline_device *device)
{
    while (device->ended < device->computed) {
        wait_for_download(device);
    }
}

bool dm_pipeline_begin_upload(struct dm_pipeline_device *device)
{
    assert(device->begun - device->ended <= DM_CHUNK_BUFFERS);
    if (device->begun - device->ended == DM_CHUNK_BUFFERS) {
        wait_for_download(device);
    }
    struct dm_chunk_buffer *buffer = &device->buffers[device->begun % DM_CHUNK_BUFFERS];
    const bool has_begun = assign_chunk(device, buffer) && submit(device, buffer, DEVMEM_TO);
    device->begun += has_begun;
    return has_begun;
}

bool dm_pipeline_has_chunk_ready(const struct dm_pipeline_device *device)
{
    const struct dm_chunk_buffer *buffer = &device->buffers[device->computed % DM_CHUNK_BUFFERS];
    return device->computed < device->begun && buffer->copied &&
           devmem_event_is_done(buffer->copied);
}

const devmem_chunk *dm_pipeline_next_chunk(struct dm_pipeline_device *device)
{
    /* This chunk and the one after it. */
    while (device->begun < device->computed + 2 && dm_pipeline_begin_upload(device)) {
    }
    const struct dm_chunk_buffer *buffer = &device->buffers[device->computed % DM_CHUNK_BUFFERS];
    /* After a failure the chunk has no event, and a cancellation may come during the wait. */
    if (device->computed < device->begun && goes_on(device->pipeline) &&
        succeeds(device, devmem_event_wait(buffer->copied)) && goes_on(device->pipeline)) {
        return &buffer->chunk;
    }
    return NULL;
}

void dm_pipeline_chunk_done(struct dm_pipeline_device *device, devmem_status outcome)
{
    assert(device->computed < device->begun);
    struct dm_chunk_buffer *buffer = &device->buffers[device->computed % DM_CHUNK_BUFFERS];
    if (outcome == DEVMEM_OK) {
        device->computed += submit(device, buffer, DEVMEM_FROM);
        return;
    }
    const struct dm_error before = dm_error_save();
    const bool explains = before.status == outcome;
    (void)dm_pipeline_fail(
        device->pipeline->function, outcome,
        "the kernel gave %s for chunk %zu (%zu elements from %zu) on device %d%s%s",
        devmem_status_name(outcome), buffer->chunk.index, buffer->chunk.count, buffer->chunk.first,
        device->id, explains ? "; its thread's last error was " : "", explains ? before.text : "");
    dm_pipeline_stop(device->pipeline);
    dm_error_restore(&before);
}
