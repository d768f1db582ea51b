/* A pipeline's chunk size, and the device memory that its chunks pass through. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"

#include <devmem/pool.h>

enum {
    ALIGNMENT = 256,
    /* The first upload and the last download overlap nothing, so they should be a small part. */
    CHUNKS_PER_DEVICE = 16,
    /* Bytes in a bay: below the first a chunk's fixed costs show, and above the second none do. */
    BAY_SMALL = 1 << 20,
    BAY_LARGE = 128 << 20,
    CHUNK_PER_HALO = 8,
    /* The bays take half of what is available. The rest is for the kernel's own needs. */
    SHARES = 2 * DM_BAYS,
};

static size_t surplus(size_t have, size_t need)
{
    return have > need ? have - need : 0;
}

/* Places each array in a bay, and gives the bay's size. Host arrays are too small to overflow it.
 */
static size_t lay_out(struct dm_pipeline *pipeline, size_t chunk_size)
{
    const size_t others = pipeline->count - chunk_size;
    size_t bytes = 0;
    for (size_t index = 0; index < pipeline->array_count; index++) {
        struct dm_pipeline_array *array = &pipeline->arrays[index];
        const bool has_halo = array->direction == DEVMEM_TO && others > 0;
        const size_t before = has_halo ? pipeline->halo_before : 0;
        const size_t after = has_halo ? dm_min(pipeline->halo_after, others) : 0;
        array->offset = dm_round_up(bytes + before * array->element_size, ALIGNMENT);
        bytes = array->offset + (chunk_size + after) * array->element_size;
    }
    return bytes;
}

/* The size of bay to try first on a device. */
static size_t bay_budget(int device)
{
    devmem_pool_stats pool = {.struct_size = sizeof pool};
    size_t available = 0;
    if (devmem_pool_get_stats(device, &pool) != DEVMEM_OK ||
        devmem_pool_available(device, &available) != DEVMEM_OK) {
        return BAY_SMALL; /* the allocation will say what is wrong */
    }
    const size_t capacity = available + dm_min(pool.in_use, SIZE_MAX - available);
    /* A full device may hold data that can be evicted, which only asking for memory shows. */
    return dm_max(available / SHARES, dm_min(capacity / SHARES, BAY_SMALL));
}

static size_t choose_chunk_size(const struct dm_pipeline *pipeline)
{
    const size_t halo = dm_min(pipeline->halo_before + pipeline->halo_after, pipeline->count);
    size_t element_bytes = 0;
    size_t halo_bytes = 0;
    for (size_t index = 0; index < pipeline->array_count; index++) {
        const struct dm_pipeline_array *array = &pipeline->arrays[index];
        element_bytes += array->element_size;
        halo_bytes += array->direction == DEVMEM_TO ? halo * array->element_size : 0;
    }
    element_bytes = dm_max(element_bytes, 1);
    size_t size = (pipeline->count - 1) / (CHUNKS_PER_DEVICE * pipeline->lane_count) + 1;
    size = dm_min(dm_max(size, BAY_SMALL / element_bytes), BAY_LARGE / element_bytes);
    size = dm_max(size, halo * CHUNK_PER_HALO);
    size = dm_min(size, (pipeline->count - 1) / pipeline->lane_count + 1);
    for (size_t index = 0; index < pipeline->lane_count; index++) {
        const size_t budget = bay_budget(pipeline->lanes[index].device);
        /* A wide halo overdraws the budget, since tiny chunks would upload it again and again. */
        size = dm_min(size, dm_max(surplus(budget, halo_bytes), budget / 2) / element_bytes);
    }
    return dm_max(size, 1);
}

void dm_pipeline_free_bays(struct dm_pipeline *pipeline)
{
    for (size_t index = 0; index < pipeline->lane_count * DM_BAYS; index++) {
        struct dm_bay *bay = &pipeline->lanes[index / DM_BAYS].bays[index % DM_BAYS];
        devmem_event_destroy(bay->copied);
        devmem_buffer_destroy(bay->buffer);
        *bay = (struct dm_bay){0};
    }
}

static devmem_status make_bay(const struct dm_lane *lane, size_t bytes, struct dm_bay *bay)
{
    void *address = NULL;
    devmem_status status =
        devmem_buffer_create_on(lane->device, bytes, 1, DEVMEM_UNINITIALIZED, &bay->buffer);
    if (status == DEVMEM_OK) {
        status = devmem_buffer_set_name(bay->buffer, "pipeline chunk");
    }
    if (status == DEVMEM_OK) {
        status = devmem_buffer_address(bay->buffer, lane->device, &address);
    }
    for (size_t index = 0; status == DEVMEM_OK && index < lane->pipeline->array_count; index++) {
        bay->data[index] = (char *)address + lane->pipeline->arrays[index].offset;
    }
    return status;
}

static devmem_status make_bays(struct dm_pipeline *pipeline, size_t chunk_size)
{
    const size_t bytes = lay_out(pipeline, chunk_size);
    const size_t bays = dm_min(DM_BAYS, (pipeline->count - 1) / chunk_size + 1);
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < pipeline->lane_count * bays && status == DEVMEM_OK; index++) {
        struct dm_lane *lane = &pipeline->lanes[index / bays];
        status = make_bay(lane, bytes, &lane->bays[index % bays]);
    }
    if (status != DEVMEM_OK) {
        dm_pipeline_free_bays(pipeline);
    }
    return status;
}

devmem_status dm_pipeline_allocate(struct dm_pipeline *pipeline, size_t *chunk_size)
{
    const struct dm_error before = dm_error_save();
    const size_t given = dm_min(pipeline->given_chunk_size, pipeline->count);
    size_t size = given ? given : choose_chunk_size(pipeline);
    devmem_status status = make_bays(pipeline, size);
    while (status == DEVMEM_ERR_DEVICE_MEMORY && !given && size > 1) {
        size /= 2;
        status = make_bays(pipeline, size);
    }
    if (status == DEVMEM_ERR_DEVICE_MEMORY) {
        return dm_pipeline_fail(
            pipeline->function, status, "no room for up to %d chunks of %zu element%s%s (%s)",
            DM_BAYS, size, size == 1 ? "" : "s", given ? "; set a smaller chunk size, or 0" : "",
            devmem_last_error());
    }
    if (status == DEVMEM_OK) {
        dm_error_restore(&before);
        *chunk_size = size;
    }
    return dm_pipeline_blame(pipeline->function, status);
}
