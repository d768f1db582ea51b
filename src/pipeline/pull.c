/* A run whose loop is the caller's. */
#include "pipeline/pipeline.h"

devmem_status devmem_pipeline_start(devmem_pipeline *pipeline)
{
    struct dm_pipeline *found = NULL;
    devmem_status status = dm_pipeline_own(__func__, pipeline, &found);
    if (status == DEVMEM_OK) {
        found->function = "devmem_pipeline"; /* one call meets a failure, and another reports it */
        const struct dm_error earlier = dm_error_save();
        status = dm_pipeline_blame(__func__, dm_pipeline_begin_run(found));
        if (status == DEVMEM_OK) {
            dm_error_restore(&earlier);
        }
        dm_pipeline_set_phase(found, status == DEVMEM_OK ? DM_PIPELINE_PULLED : DM_PIPELINE_IDLE);
    }
    return status;
}

static devmem_status check_pulled(const struct dm_pipeline *pipeline)
{
    if (pipeline->phase == DM_PIPELINE_OWNED) {
        return dm_fail(DEVMEM_ERR_BUSY, "the pipeline is in use by another call; let that return");
    }
    return pipeline->phase == DM_PIPELINE_PULLED
               ? DEVMEM_OK
               : dm_fail(DEVMEM_ERR_ARGUMENT,
                         "the pipeline is not running; call devmem_pipeline_start() first");
}

devmem_status dm_pipeline_take_over(struct dm_pipeline *pipeline)
{
    const devmem_status status = check_pulled(pipeline);
    if (status != DEVMEM_OK) {
        return status;
    }
    for (size_t index = 0; index < pipeline->device_count; index++) {
        if (pipeline->devices[index].state == DM_PIPELINE_DEVICE_IN_CALL) {
            return dm_fail(DEVMEM_ERR_BUSY, "another call is at work on device %d; let that return",
                           pipeline->devices[index].id);
        }
    }
    pipeline->phase = DM_PIPELINE_OWNED;
    return DEVMEM_OK;
}

static devmem_status find_device(const struct dm_pipeline *pipeline, int id,
                                 struct dm_pipeline_device **out)
{
    for (size_t index = 0; index < pipeline->device_count; index++) {
        if (pipeline->devices[index].id == id) {
            *out = &pipeline->devices[index];
            return DEVMEM_OK;
        }
    }
    return dm_fail(DEVMEM_ERR_ARGUMENT, "device %d is not one of the pipeline's", id);
}

/* The free devices that one call may take a chunk from, longest unserved first. */
struct candidates {
    struct dm_pipeline_device *devices[DEVMEM_PIPELINE_MAX];
    size_t count;
};

static devmem_status find_candidates(struct dm_pipeline *pipeline, int id, struct candidates *out)
{
    struct dm_pipeline_device *named = NULL;
    devmem_status status = check_pulled(pipeline);
    if (status == DEVMEM_OK && id != DEVMEM_ANY_DEVICE) {
        status = find_device(pipeline, id, &named);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    for (size_t step = 0; step < pipeline->device_count; step++) {
        struct dm_pipeline_device *device =
            &pipeline->devices[(pipeline->next_device + step) % pipeline->device_count];
        if (device->state == DM_PIPELINE_DEVICE_FREE && (!named || device == named)) {
            device->state = DM_PIPELINE_DEVICE_IN_CALL;
            out->devices[out->count++] = device;
        }
    }
    return out->count > 0 ? DEVMEM_OK
                          : dm_fail(DEVMEM_ERR_BUSY, "the last chunk is still out; give it back "
                                                     "with devmem_pipeline_done() first");
}

/* Takes a chunk that is ready if there is one, and otherwise waits. Gives its device, or NULL. */
static struct dm_pipeline_device *take(const struct candidates *candidates, devmem_chunk *out)
{
    for (int waits = 0; waits < 2; waits++) {
        for (size_t index = 0; index < candidates->count; index++) {
            struct dm_pipeline_device *device = candidates->devices[index];
            const devmem_chunk *chunk = waits || dm_pipeline_has_chunk_ready(device)
                                            ? dm_pipeline_next_chunk(device)
                                            : NULL;
            if (chunk) {
                *out = *chunk;
                return device;
            }
        }
    }
    return NULL;
}

devmem_status devmem_pipeline_next(devmem_pipeline *pipeline, int device, devmem_chunk *chunk)
{
    struct dm_pipeline *found = NULL;
    devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status != DEVMEM_OK) {
        return status;
    }
    devmem_chunk next = {0};
    struct candidates candidates = {.count = 0};
    status = dm_deliver_struct(chunk, &next, sizeof next, "chunk");
    if (status == DEVMEM_OK) {
        status = find_candidates(found, device, &candidates);
    }
    dm_pipeline_unlock(found, status);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_error earlier = dm_error_save(); /* the run's failure is for the finish */
    struct dm_pipeline_device *taken = take(&candidates, &next);
    dm_error_restore(&earlier);
    dm_pipeline_lock(found);
    for (size_t index = 0; index < candidates.count; index++) {
        candidates.devices[index]->state = DM_PIPELINE_DEVICE_FREE;
    }
    if (taken) {
        taken->state = DM_PIPELINE_DEVICE_CHUNK_OUT;
        found->next_device = (size_t)(taken - found->devices) + 1;
    }
    return dm_pipeline_unlock(found, dm_deliver_struct(chunk, &next, sizeof next, "chunk"));
}

static devmem_status take_back(const struct dm_pipeline *pipeline, int id,
                               struct dm_pipeline_device **out)
{
    devmem_status status = check_pulled(pipeline);
    if (status == DEVMEM_OK) {
        status = find_device(pipeline, id, out);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    if ((*out)->state != DM_PIPELINE_DEVICE_CHUNK_OUT) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "device %d has no chunk out", id);
    }
    (*out)->state = DM_PIPELINE_DEVICE_IN_CALL;
    return DEVMEM_OK;
}

devmem_status devmem_pipeline_done(devmem_pipeline *pipeline, int device, devmem_status outcome)
{
    struct dm_pipeline *found = NULL;
    struct dm_pipeline_device *served = NULL;
    devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status == DEVMEM_OK) {
        status = take_back(found, device, &served);
        dm_pipeline_unlock(found, status);
    }
    if (status == DEVMEM_OK) {
        const struct dm_error earlier = dm_error_save();
        dm_pipeline_chunk_done(served, outcome);
        dm_error_restore(&earlier);
        dm_pipeline_lock(found);
        served->state = DM_PIPELINE_DEVICE_FREE;
        dm_pipeline_unlock(found, DEVMEM_OK);
    }
    return status;
}

devmem_status devmem_pipeline_finish(devmem_pipeline *pipeline)
{
    struct dm_pipeline *found = NULL;
    devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status == DEVMEM_OK) {
        status = dm_pipeline_unlock(found, dm_pipeline_take_over(found));
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    dm_pipeline_end_run(found);
    return dm_pipeline_blame(__func__, dm_pipeline_outcome(found));
}
