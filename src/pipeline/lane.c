/* A chunk's way through one device: staged, computed, retired. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"

void dm_pipeline_stop(struct dm_pipeline *pipeline)
{
    dm_pipeline_lock(pipeline);
    if (pipeline->failure.status == DEVMEM_OK) {
        pipeline->failure = dm_error_save();
    }
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
}

static bool succeeds(const struct dm_lane *lane, devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_pipeline_blame(lane->pipeline->function, status);
        dm_pipeline_stop(lane->pipeline);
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

static bool claim(const struct dm_lane *lane, struct dm_bay *bay)
{
    struct dm_pipeline *pipeline = lane->pipeline;
    dm_pipeline_lock(pipeline);
    const bool claimed = !is_stopped(pipeline) && pipeline->next_chunk < pipeline->report.chunks;
    if (claimed) {
        const size_t first = pipeline->next_chunk * pipeline->report.chunk_size;
        const size_t count = dm_min(pipeline->report.chunk_size, pipeline->count - first);
        bay->chunk = (devmem_chunk){
            .struct_size = sizeof bay->chunk,
            .index = pipeline->next_chunk++,
            .first = first,
            .count = count,
            .halo_before = dm_min(pipeline->halo_before, first),
            .halo_after = dm_min(pipeline->halo_after, pipeline->count - first - count),
            .data = bay->data,
            .device = lane->device,
        };
    }
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
    return claimed;
}

static devmem_status copy_array(const struct dm_lane *lane, const struct dm_bay *bay,
                                const struct dm_pipeline_array *array, devmem_direction direction)
{
    const devmem_chunk *chunk = &bay->chunk;
    const size_t size = array->element_size;
    if (direction == DEVMEM_FROM) {
        return devmem_queue_copy(lane->downloads, array->buffer, DEVMEM_PLACE_HOST,
                                 chunk->first * size, bay->buffer, lane->device, array->offset,
                                 chunk->count * size);
    }
    return devmem_queue_copy(lane->uploads, bay->buffer, lane->device,
                             array->offset - chunk->halo_before * size, array->buffer,
                             DEVMEM_PLACE_HOST, (chunk->first - chunk->halo_before) * size,
                             (chunk->halo_before + chunk->count + chunk->halo_after) * size);
}

/* Queues the chunk's copies in one direction, and an event after them. */
static bool submit(const struct dm_lane *lane, struct dm_bay *bay, devmem_direction direction)
{
    devmem_status status = devmem_event_destroy(bay->copied);
    bay->copied = NULL;
    for (size_t index = 0; index < lane->pipeline->array_count && status == DEVMEM_OK; index++) {
        const struct dm_pipeline_array *array = &lane->pipeline->arrays[index];
        if (array->direction == direction || array->direction == DEVMEM_TOFROM) {
            status = copy_array(lane, bay, array, direction);
        }
    }
    if (status == DEVMEM_OK) {
        status = devmem_queue_record(direction == DEVMEM_TO ? lane->uploads : lane->downloads,
                                     &bay->copied);
    }
    return succeeds(lane, status);
}

/* Waits for the oldest download, which frees its bay. */
static void retire(struct dm_lane *lane)
{
    struct dm_pipeline *pipeline = lane->pipeline;
    const struct dm_bay *bay = &lane->bays[lane->retired++ % DM_BAYS];
    if (succeeds(lane, devmem_event_wait(bay->copied))) {
        dm_pipeline_lock(pipeline);
        pipeline->finished[bay->chunk.index] = true;
        pipeline->report.finished_chunks++;
        pipeline->report.finished_elements += bay->chunk.count;
        dm_pipeline_unlock(pipeline, DEVMEM_OK);
    }
}

void dm_lane_drain(struct dm_lane *lane)
{
    while (lane->retired < lane->computed) {
        retire(lane);
    }
}

bool dm_lane_stage(struct dm_lane *lane)
{
    if (lane->staged - lane->retired == DM_BAYS) {
        retire(lane);
    }
    struct dm_bay *bay = &lane->bays[lane->staged % DM_BAYS];
    const bool staged = claim(lane, bay) && submit(lane, bay, DEVMEM_TO);
    lane->staged += staged;
    return staged;
}

bool dm_lane_is_ready(const struct dm_lane *lane)
{
    const struct dm_bay *bay = &lane->bays[lane->computed % DM_BAYS];
    return lane->computed < lane->staged && bay->copied && devmem_event_is_done(bay->copied);
}

const devmem_chunk *dm_lane_next(struct dm_lane *lane)
{
    /* This chunk and the one after it. */
    while (lane->staged < lane->computed + 2 && dm_lane_stage(lane)) {
    }
    const struct dm_bay *bay = &lane->bays[lane->computed % DM_BAYS];
    /* After a failure the bay has no event, and a cancellation may come during the wait. */
    if (lane->computed < lane->staged && goes_on(lane->pipeline) &&
        succeeds(lane, devmem_event_wait(bay->copied)) && goes_on(lane->pipeline)) {
        return &bay->chunk;
    }
    return NULL;
}

void dm_lane_done(struct dm_lane *lane, devmem_status outcome)
{
    struct dm_bay *bay = &lane->bays[lane->computed % DM_BAYS];
    if (outcome == DEVMEM_OK) {
        lane->computed += submit(lane, bay, DEVMEM_FROM);
        return;
    }
    const struct dm_error before = dm_error_save();
    const bool explains = before.status == outcome;
    (void)dm_pipeline_fail(
        lane->pipeline->function, outcome,
        "the kernel gave %s for chunk %zu (%zu elements from %zu) on device %d%s%s",
        devmem_status_name(outcome), bay->chunk.index, bay->chunk.count, bay->chunk.first,
        lane->device, explains ? "; its thread's last error was " : "",
        explains ? before.text : "");
    dm_pipeline_stop(lane->pipeline);
    dm_error_restore(&before);
}
