/* A pipeline's chunk size, and the device memory that its chunks pass through. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"

#include <devmem/pool.h>

enum {
    ALIGNMENT = 256,
    /* The first upload and the last download overlap nothing, so they should be a small part. */
    CHUNKS_PER_DEVICE = 16,
    /* Below the first of these sizes a chunk's fixed costs show, and above the second none do. */
    CHUNK_BYTES_MIN = 1 << 20,
    CHUNK_BYTES_MAX = 128 << 20,
    CHUNK_PER_HALO = 8,
    /* The chunk buffers take half of what is available. The rest is for the kernel. */
    SHARES = 2 * DM_CHUNK_BUFFERS,
};

static size_t surplus(size_t have, size_t need)
{
    return have > need ? have - need : 0;
}

/* Places each array in a chunk buffer, and gives its size, which no host array can overflow. */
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

/* The size of chunk buffer to try first on a device. */
static size_t chunk_budget(int device)
{
    devmem_pool_stats pool = {.struct_size = sizeof pool};
    size_t available = 0;
    if (devmem_pool_get_stats(device, &pool) != DEVMEM_OK ||
        devmem_pool_available(device, &available) != DEVMEM_OK) {
        return CHUNK_BYTES_MIN; /* the allocation will say what is wrong */
    }
    const size_t capacity = available + dm_min(pool.in_use, SIZE_MAX - available);
    /* A full device may hold data that can be evicted, which only asking for memory shows. */
    return dm_max(available / SHARES, dm_min(capacity / SHARES, CHUNK_BYTES_MIN));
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
    size_t size = (pipeline->count - 1) / (CHUNKS_PER_DEVICE * pipeline->device_count) + 1;
    size = dm_min(dm_max(size, CHUNK_BYTES_MIN / element_bytes), CHUNK_BYTES_MAX / element_bytes);
    size = dm_max(size, halo * CHUNK_PER_HALO);
    size = dm_min(size, (pipeline->count - 1) / pipeline->device_count + 1);
    for (size_t index = 0; index < pipeline->device_count; index++) {
        const size_t budget = chunk_budget(pipeline->devices[index].id);
        /* A wide halo overdraws the budget, since tiny chunks would upload it again and again. */
        size = dm_min(size, dm_max(surplus(budget, halo_bytes), budget / 2) / element_bytes);
    }
    return dm_max(size, 1);
}

void dm_pipeline_free_chunk_buffers(struct dm_pipeline *pipeline)
{
    for (size_t index = 0; index < pipeline->device_count * DM_CHUNK_BUFFERS; index++) {
        struct dm_chunk_buffer *buffer =
            &pipeline->devices[index / DM_CHUNK_BUFFERS].buffers[index % DM_CHUNK_BUFFERS];
        devmem_event_destroy(buffer->copied);
        devmem_buffer_destroy(buffer->handle);
        *buffer = (struct dm_chunk_buffer){0};
    }
}

static devmem_status make_chunk_buffer(const struct dm_pipeline_device *device, size_t bytes,
                                       struct dm_chunk_buffer *buffer)
{
    void *address = NULL;
    devmem_status status =
        devmem_buffer_create_on(device->id, bytes, 1, DEVMEM_UNINITIALIZED, &buffer->handle);
    if (status == DEVMEM_OK) {
        status = devmem_buffer_set_name(buffer->handle, "pipeline chunk");
    }
    if (status == DEVMEM_OK) {
        status = devmem_buffer_address(buffer->handle, device->id, &address);
    }
    for (size_t index = 0; status == DEVMEM_OK && index < device->pipeline->array_count; index++) {
        buffer->data[index] = (char *)address + device->pipeline->arrays[index].offset;
    }
    return status;
}

static devmem_status make_chunk_buffers(struct dm_pipeline *pipeline, size_t chunk_size)
{
    const size_t bytes = lay_out(pipeline, chunk_size);
    const size_t each = dm_min(DM_CHUNK_BUFFERS, (pipeline->count - 1) / chunk_size + 1);
    devmem_status status = DEVMEM_OK;
    for (size_t index = 0; index < pipeline->device_count * each && status == DEVMEM_OK; index++) {
        struct dm_pipeline_device *device = &pipeline->devices[index / each];
        status = make_chunk_buffer(device, bytes, &device->buffers[index % each]);
    }
    if (status != DEVMEM_OK) {
        dm_pipeline_free_chunk_buffers(pipeline);
    }
    return status;
}

devmem_status dm_pipeline_allocate(struct dm_pipeline *pipeline, size_t *chunk_size)
{
    const struct dm_error before = dm_error_save();
    const size_t given = dm_min(pipeline->given_chunk_size, pipeline->count);
    size_t size = given ? given : choose_chunk_size(pipeline);
    devmem_status status = make_chunk_buffers(pipeline, size);
    while (status == DEVMEM_ERR_DEVICE_MEMORY && !given && size > 1) {
        size /= 2;
        status = make_chunk_buffers(pipeline, size);
    }
    if (status == DEVMEM_ERR_DEVICE_MEMORY) {
        return dm_pipeline_fail(
            pipeline->function, status, "no room for up to %d chunks of %zu element%s%s (%s)",
            DM_CHUNK_BUFFERS, size, size == 1 ? "" : "s",
            given ? "; set a smaller chunk size, or 0" : "", devmem_last_error());
    }
    if (status == DEVMEM_OK) {
        dm_error_restore(&before);
        *chunk_size = size;
    }
    return dm_pipeline_blame(pipeline->function, status);
}
