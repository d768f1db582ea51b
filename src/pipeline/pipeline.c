/* A pipeline's handle, description and report. */
#include "pipeline/pipeline.h"

#include "base/host_memory.h"
#include "buffer/creation.h"

#include <assert.h>
#include <string.h>

struct entry {
    struct dm_slot slot;
    struct dm_pipeline *pipeline;
};

static struct dm_handle_table table;
static const struct dm_handle_kind pipelines = {&table, sizeof(struct entry), 'p', DM_RANK_SHORT};

devmem_status dm_pipeline_find(const char *function, const devmem_pipeline *handle,
                               struct dm_pipeline **out)
{
    dm_call_begin(function);
    struct dm_slot *slot = NULL;
    const devmem_status status = dm_handle_lock_or_fail(&pipelines, handle, "pipeline", &slot);
    if (status != DEVMEM_OK) {
        dm_call_end(status);
        return status;
    }
    *out = ((struct entry *)slot)->pipeline;
    return DEVMEM_OK;
}

void dm_pipeline_lock(struct dm_pipeline *pipeline)
{
    dm_call_begin(pipeline->function);
    dm_lock(&pipeline->slot->lock);
}

devmem_status dm_pipeline_unlock(struct dm_pipeline *pipeline, devmem_status status)
{
    dm_unlock(&pipeline->slot->lock);
    dm_call_end(status);
    return status;
}

devmem_status dm_pipeline_own(const char *function, const devmem_pipeline *handle,
                              struct dm_pipeline **out)
{
    const devmem_status status = dm_pipeline_find(function, handle, out);
    if (status != DEVMEM_OK) {
        return status;
    }
    if ((*out)->phase != DM_PIPELINE_IDLE) {
        return dm_pipeline_unlock(
            *out, dm_fail(DEVMEM_ERR_BUSY, "the pipeline is in use; let its run finish first"));
    }
    (*out)->phase = DM_PIPELINE_OWNED;
    (*out)->function = function;
    (*out)->cancelled = false;
    return dm_pipeline_unlock(*out, DEVMEM_OK);
}

void dm_pipeline_set_phase(struct dm_pipeline *pipeline, enum dm_pipeline_phase phase)
{
    dm_pipeline_lock(pipeline);
    assert(pipeline->phase == DM_PIPELINE_OWNED);
    pipeline->phase = phase;
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
}

devmem_status dm_pipeline_blame(const char *function, devmem_status status)
{
    if (status != DEVMEM_OK) {
        const char *message = strstr(devmem_last_error(), ": ");
        dm_call_begin(function);
        dm_error_set(status, "%s", message ? message + strlen(": ") : devmem_last_error());
        dm_call_end(DEVMEM_OK); /* the inner call has logged it */
    }
    return status;
}

static devmem_status create(size_t count, devmem_pipeline **out)
{
    if (!out) {
        return dm_fail_null("out");
    }
    *out = NULL;
    if (count > PTRDIFF_MAX) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "no array can have %zu elements", count);
    }
    struct dm_pipeline *pipeline = dm_calloc(sizeof *pipeline);
    struct entry *entry = pipeline ? (struct entry *)dm_handle_allocate(&pipelines) : NULL;
    if (!entry) {
        dm_free(pipeline);
        return dm_fail_no_handle("pipelines");
    }
    pipeline->slot = &entry->slot;
    pipeline->count = count;
    entry->pipeline = pipeline;
    *out = dm_handle_publish(&entry->slot);
    return DEVMEM_OK;
}

devmem_status devmem_pipeline_create(size_t count, devmem_pipeline **out)
{
    dm_call_begin(__func__);
    return dm_call_end(create(count, out));
}

devmem_status devmem_pipeline_destroy(devmem_pipeline *pipeline)
{
    struct dm_pipeline *found = NULL;
    devmem_status status = pipeline ? dm_pipeline_find(__func__, pipeline, &found) : DEVMEM_OK;
    if (!found) {
        return status;
    }
    status = found->phase == DM_PIPELINE_IDLE ? DEVMEM_OK : dm_pipeline_take_over(found);
    if (status == DEVMEM_OK) {
        dm_handle_revoke(found->slot);
    }
    if (dm_pipeline_unlock(found, status) != DEVMEM_OK) {
        return status;
    }
    dm_pipeline_end_run(found);
    for (size_t index = 0; index < found->array_count; index++) {
        devmem_buffer_destroy(found->arrays[index].buffer);
    }
    dm_call_begin(__func__);
    dm_handle_free(&pipelines, found->slot);
    dm_free(found->finished);
    dm_free(found);
    return dm_call_end(DEVMEM_OK);
}

/* ---- The description ---- */

static devmem_status disown(struct dm_pipeline *pipeline, devmem_status status)
{
    dm_pipeline_set_phase(pipeline, DM_PIPELINE_IDLE);
    return status;
}

/* Takes the buffer over. */
static devmem_status append(struct dm_pipeline *pipeline, devmem_buffer *buffer,
                            size_t element_size, devmem_direction direction)
{
    if (pipeline->array_count == DEVMEM_PIPELINE_MAX) {
        devmem_buffer_destroy(buffer);
        return dm_pipeline_fail(pipeline->function, DEVMEM_ERR_ARGUMENT,
                                "a pipeline takes at most %d arrays", DEVMEM_PIPELINE_MAX);
    }
    pipeline->arrays[pipeline->array_count++] = (struct dm_pipeline_array){
        .buffer = buffer,
        .host = (uintptr_t)devmem_buffer_data(buffer),
        .element_size = element_size,
        .direction = direction,
    };
    return DEVMEM_OK;
}

static devmem_status add_memory(const char *function, const devmem_pipeline *handle,
                                const void *host, size_t element_size, devmem_direction direction)
{
    struct dm_pipeline *pipeline = NULL;
    devmem_status status = dm_pipeline_own(function, handle, &pipeline);
    if (status != DEVMEM_OK) {
        return status;
    }
    devmem_buffer *buffer = NULL;
    const struct dm_foreign_memory memory = {.place = DEVMEM_PLACE_HOST,
                                             .address = host,
                                             .read_only = direction == DEVMEM_TO,
                                             .is_private = true};
    dm_call_begin(function);
    status = dm_call_end(dm_buffer_wrap(&memory, pipeline->count, element_size, 0, &buffer));
    return disown(pipeline,
                  status == DEVMEM_OK ? append(pipeline, buffer, element_size, direction) : status);
}

devmem_status devmem_pipeline_add_input(devmem_pipeline *pipeline, const void *host,
                                        size_t element_size)
{
    return add_memory(__func__, pipeline, host, element_size, DEVMEM_TO);
}

devmem_status devmem_pipeline_add_output(devmem_pipeline *pipeline, void *host, size_t element_size)
{
    return add_memory(__func__, pipeline, host, element_size, DEVMEM_FROM);
}

devmem_status devmem_pipeline_add_in_place(devmem_pipeline *pipeline, void *host,
                                           size_t element_size)
{
    return add_memory(__func__, pipeline, host, element_size, DEVMEM_TOFROM);
}

static devmem_status add_buffer(struct dm_pipeline *pipeline, devmem_buffer *buffer,
                                size_t element_size, devmem_direction direction)
{
    const char *function = pipeline->function;
    int place = 0;
    devmem_status status = devmem_buffer_place(buffer, &place);
    if (status != DEVMEM_OK) {
        return dm_pipeline_blame(function, status);
    }
    if (place != DEVMEM_PLACE_HOST) {
        return dm_pipeline_fail(function, DEVMEM_ERR_UNSUPPORTED,
                                "the buffer is device-only, and a pipeline runs over host bytes");
    }
    if (direction != DEVMEM_TO && direction != DEVMEM_FROM && direction != DEVMEM_TOFROM) {
        return dm_pipeline_fail(function, DEVMEM_ERR_DIRECTION,
                                "the direction must be to, from or tofrom, not %d", (int)direction);
    }
    if (direction != DEVMEM_TO && devmem_buffer_is_read_only(buffer)) {
        return dm_pipeline_fail(function, DEVMEM_ERR_DIRECTION,
                                "the buffer is read-only, so it can only be an input");
    }
    element_size = element_size ? element_size : devmem_buffer_element_size(buffer);
    const size_t size = devmem_buffer_size(buffer);
    size_t bytes = 0;
    if (__builtin_mul_overflow(pipeline->count, element_size, &bytes) || bytes > size) {
        return dm_pipeline_fail(function, DEVMEM_ERR_RANGE,
                                "a buffer of %zu bytes is too short for %zu elements of %zu bytes",
                                size, pipeline->count, element_size);
    }
    devmem_buffer *slice = NULL;
    status = devmem_buffer_slice(buffer, 0, bytes, &slice);
    return status == DEVMEM_OK ? append(pipeline, slice, element_size, direction)
                               : dm_pipeline_blame(function, status);
}

devmem_status devmem_pipeline_add_buffer(devmem_pipeline *pipeline, devmem_buffer *buffer,
                                         devmem_direction direction, size_t element_size)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_own(__func__, pipeline, &found);
    return status == DEVMEM_OK ? disown(found, add_buffer(found, buffer, element_size, direction))
                               : status;
}

static devmem_status add_device(struct dm_pipeline *pipeline, int device)
{
    if (!devmem_device_module(device)) {
        return dm_pipeline_blame(pipeline->function, devmem_last_status());
    }
    for (size_t index = 0; index < pipeline->id_count; index++) {
        if (pipeline->ids[index] == device) {
            return dm_pipeline_fail(pipeline->function, DEVMEM_ERR_ARGUMENT,
                                    "the pipeline has device %d already", device);
        }
    }
    if (pipeline->id_count == DEVMEM_PIPELINE_MAX) {
        return dm_pipeline_fail(pipeline->function, DEVMEM_ERR_ARGUMENT,
                                "a pipeline takes at most %d devices", DEVMEM_PIPELINE_MAX);
    }
    pipeline->ids[pipeline->id_count++] = device;
    return DEVMEM_OK;
}

devmem_status devmem_pipeline_add_device(devmem_pipeline *pipeline, int device)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_own(__func__, pipeline, &found);
    return status == DEVMEM_OK ? disown(found, add_device(found, device)) : status;
}

devmem_status devmem_pipeline_set_halo(devmem_pipeline *pipeline, size_t before, size_t after)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_own(__func__, pipeline, &found);
    if (status != DEVMEM_OK) {
        return status;
    }
    found->halo_before = dm_min(before, found->count);
    found->halo_after = dm_min(after, found->count);
    return disown(found, DEVMEM_OK);
}

devmem_status devmem_pipeline_set_chunk_size(devmem_pipeline *pipeline, size_t elements)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_own(__func__, pipeline, &found);
    if (status != DEVMEM_OK) {
        return status;
    }
    found->given_chunk_size = elements;
    return disown(found, DEVMEM_OK);
}

/* ---- Calls that any thread may make during a run ---- */

devmem_status devmem_pipeline_cancel(devmem_pipeline *pipeline)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status != DEVMEM_OK) {
        return status;
    }
    found->cancelled = true;
    return dm_pipeline_unlock(found, DEVMEM_OK);
}

devmem_status devmem_pipeline_get_report(const devmem_pipeline *pipeline,
                                         devmem_pipeline_report *report)
{
    struct dm_pipeline *found = NULL;
    const devmem_status status = dm_pipeline_find(__func__, pipeline, &found);
    if (status != DEVMEM_OK) {
        return status;
    }
    return dm_pipeline_unlock(found,
                              dm_deliver_struct(report, &found->report, sizeof *report, "report"));
}

bool devmem_pipeline_chunk_finished(const devmem_pipeline *pipeline, size_t index)
{
    struct dm_pipeline *found = NULL;
    if (dm_pipeline_find(__func__, pipeline, &found) != DEVMEM_OK) {
        return false;
    }
    const size_t chunks = found->report.chunks;
    const bool finished = index < chunks && found->finished[index];
    dm_pipeline_unlock(found, index < chunks ? DEVMEM_OK
                                             : dm_fail(DEVMEM_ERR_RANGE,
                                                       "there is no chunk %zu: the run has %zu",
                                                       index, chunks));
    return finished;
}
