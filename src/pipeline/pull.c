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
    for (size_t index = 0; index < pipeline->lane_count; index++) {
        if (pipeline->lanes[index].state == DM_LANE_IN_CALL) {
            return dm_fail(DEVMEM_ERR_BUSY, "another call is at work on device %d; let that return",
                           pipeline->lanes[index].device);
        }
    }
    pipeline->phase = DM_PIPELINE_OWNED;
    return DEVMEM_OK;
}

static devmem_status find_lane(const struct dm_pipeline *pipeline, int device, struct dm_lane **out)
{
    for (size_t index = 0; index < pipeline->lane_count; index++) {
        if (pipeline->lanes[index].device == device) {
            *out = &pipeline->lanes[index];
            return DEVMEM_OK;
        }
    }
    return dm_fail(DEVMEM_ERR_ARGUMENT, "device %d is not one of the pipeline's", device);
}

static void set_state(struct dm_lane *lane, enum dm_lane_state state)
{
    struct dm_pipeline *pipeline = lane->pipeline;
    dm_pipeline_lock(pipeline);
    lane->state = state;
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
}

/* The free lanes that one call may take a chunk from, longest unserved first. */
struct candidates {
    struct dm_lane *lanes[DEVMEM_PIPELINE_MAX];
    size_t count;
};

static devmem_status reserve(struct dm_pipeline *pipeline, int device, struct candidates *out)
{
    struct dm_lane *named = NULL;
    devmem_status status = check_pulled(pipeline);
    if (status == DEVMEM_OK && device != DEVMEM_ANY_DEVICE) {
        status = find_lane(pipeline, device, &named);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    for (size_t step = 0; step < pipeline->lane_count; step++) {
        struct dm_lane *lane =
            &pipeline->lanes[(pipeline->next_lane + step) % pipeline->lane_count];
        if (lane->state == DM_LANE_FREE && (!named || lane == named)) {
            lane->state = DM_LANE_IN_CALL;
            out->lanes[out->count++] = lane;
        }
    }
    return out->count > 0 ? DEVMEM_OK
                          : dm_fail(DEVMEM_ERR_BUSY, "the last chunk is still out; give it back "
                                                     "with devmem_pipeline_done() first");
}

/* Takes a chunk that is ready if there is one, and otherwise waits. Gives its lane, or NULL. */
static struct dm_lane *take(const struct candidates *candidates, devmem_chunk *out)
{
    for (int waits = 0; waits < 2; waits++) {
        for (size_t index = 0; index < candidates->count; index++) {
            struct dm_lane *lane = candidates->lanes[index];
            const devmem_chunk *chunk = waits || dm_lane_is_ready(lane) ? dm_lane_next(lane) : NULL;
            if (chunk) {
                *out = *chunk;
                return lane;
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
        status = reserve(found, device, &candidates);
    }
    dm_pipeline_unlock(found, status);
    if (status != DEVMEM_OK) {
        return status;
    }
    const struct dm_error earlier = dm_error_save(); /* the run's failure is for the finish */
    struct dm_lane *taken = take(&candidates, &next);
    dm_error_restore(&earlier);
    dm_pipeline_lock(found);
    for (size_t index = 0; index < candidates.count; index++) {
        candidates.lanes[index]->state = DM_LANE_FREE;
    }
    if (taken) {
        taken->state = DM_LANE_CHUNK_OUT;
        found->next_lane = (size_t)(taken - found->lanes) + 1;
    }
    return dm_pipeline_unlock(found, dm_deliver_struct(chunk, &next, sizeof next, "chunk"));
}

static devmem_status take_back(const struct dm_pipeline *pipeline, int device, struct dm_lane **out)
{
    devmem_status status = check_pulled(pipeline);
    if (status == DEVMEM_OK) {
        status = find_lane(pipeline, device, out);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    if ((*out)->state != DM_LANE_CHUNK_OUT) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "device %d has no chunk out", device);
    }
    (*out)->state = DM_LANE_IN_CALL;
    return DEVMEM_OK;
}

devmem_status devmem_pipeline_done(devmem_pipeline *pipeline, int device, devmem_status outcome)
{
    struct dm_pipeline *found = NULL;
    struct dm_lane *lane = NULL;
    devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status == DEVMEM_OK) {
        status = take_back(found, device, &lane);
        dm_pipeline_unlock(found, status);
    }
    if (status == DEVMEM_OK) {
        const struct dm_error earlier = dm_error_save();
        dm_lane_done(lane, outcome);
        dm_error_restore(&earlier);
        set_state(lane, DM_LANE_FREE);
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
