/* The calls that copy between buffers, and those that read, write or fill one range. */
#include "base/log.h"
#include "buffer/creation.h"
#include "buffer/matrix.h"
#include "buffer/trace.h"
#include "memory/room.h"
#include "transfer/endpoint.h"
#include "transfer/queue.h"

static void log_copy(const struct dm_copy *copy, const struct dm_endpoint *target,
                     const struct dm_endpoint *source)
{
    dm_log(DEVMEM_LOG_INFO, "%scopy: %zu bytes%s from %s to %s", target->is_queued ? "queued " : "",
           copy->bytes, copy->shape ? dm_phrase(" in rows of %zu", copy->shape->row).text : "",
           dm_endpoint_describe(source).text, dm_endpoint_describe(target).text);
}

static void add_buffers(struct dm_work *work, const struct dm_endpoint *end)
{
    dm_work_add_buffer(work, end->view.buffer);
    dm_work_add_buffer(work, end->mapping ? end->mapping->onto : NULL);
}

/* `queue` is NULL to copy now, and `shape` is NULL for one range. */
static devmem_status try_copy(struct dm_queue *queue, struct dm_endpoint target,
                              struct dm_endpoint source, const struct dm_shape *shape)
{
    struct dm_job *job = NULL;
    devmem_status status = queue ? dm_job_make(queue, &job) : DEVMEM_OK;
    target.is_queued = source.is_queued = queue != NULL;
    if (status == DEVMEM_OK) {
        status = dm_endpoints_open(&target, &source);
    }
    struct dm_copy copy = {.to = target.position,
                           .from = source.position,
                           .bytes = shape ? shape->bytes : target.bytes,
                           .shape = shape};
    if (status == DEVMEM_OK && (target.is_updated || source.is_updated)) {
        status = dm_copy_make_update(&copy, (target.is_updated ? target : source).mapping, false);
    }
    if (status == DEVMEM_OK) {
        log_copy(&copy, &target, &source);
    }
    if (status == DEVMEM_OK && job) {
        job->copy = copy;
        add_buffers(&job->work, &target);
        add_buffers(&job->work, &source);
    } else if (status == DEVMEM_OK) {
        status = dm_copy_now(&copy);
    }
    /* Closing may take a lock under which another call already waits for this job. */
    return dm_endpoints_close(&target, &source, status, dm_job_submit(queue, job, status));
}

/* `handle` is NULL to copy now. */
static devmem_status lock_and_copy(devmem_queue *const *handle, const struct dm_endpoint *target,
                                   const struct dm_endpoint *source, const struct dm_shape *shape)
{
    struct dm_queue *queue = NULL;
    const devmem_status status = handle ? dm_queue_lock(*handle, &queue) : DEVMEM_OK;
    return status == DEVMEM_OK ? dm_queue_unlock(queue, try_copy(queue, *target, *source, shape))
                               : status;
}

static devmem_status copy_between(devmem_queue *const *handle, const struct dm_endpoint *target,
                                  const struct dm_endpoint *source, const struct dm_shape *shape)
{
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, lock_and_copy(handle, target, source, shape));
    return status;
}

static struct dm_endpoint range_of(devmem_buffer *handle, int place, size_t offset, size_t bytes)
{
    return (struct dm_endpoint){.handle = handle, .place = place, .offset = offset, .bytes = bytes};
}

devmem_status devmem_copy(devmem_buffer *dst, int dst_place, size_t dst_offset, devmem_buffer *src,
                          int src_place, size_t src_offset, size_t bytes)
{
    dm_call_begin(__func__);
    const struct dm_endpoint target = range_of(dst, dst_place, dst_offset, bytes);
    const struct dm_endpoint source = range_of(src, src_place, src_offset, bytes);
    return dm_call_end(copy_between(NULL, &target, &source, NULL));
}

devmem_status devmem_queue_copy(devmem_queue *queue, devmem_buffer *dst, int dst_place,
                                size_t dst_offset, devmem_buffer *src, int src_place,
                                size_t src_offset, size_t bytes)
{
    dm_call_begin(__func__);
    const struct dm_endpoint target = range_of(dst, dst_place, dst_offset, bytes);
    const struct dm_endpoint source = range_of(src, src_place, src_offset, bytes);
    return dm_call_end(copy_between(&queue, &target, &source, NULL));
}

/* ---- Rectangles ---- */

static devmem_status copy_rectangle(struct dm_endpoint target, const size_t *target_pitches,
                                    struct dm_endpoint source, const size_t *source_pitches,
                                    size_t dimensions, const size_t *extent)
{
    struct dm_shape shape;
    const devmem_status status =
        dm_shape_make(dimensions, extent, target_pitches, source_pitches, &shape);
    target.bytes = shape.span[DM_TO_SIDE];
    source.bytes = shape.span[DM_FROM_SIDE];
    target.is_also_read = target.bytes > shape.bytes;
    return status == DEVMEM_OK ? copy_between(NULL, &target, &source, &shape) : status;
}

devmem_status devmem_copy_rect(devmem_buffer *dst, int dst_place, size_t dst_offset,
                               const size_t *dst_pitches, devmem_buffer *src, int src_place,
                               size_t src_offset, const size_t *src_pitches, size_t dimensions,
                               const size_t *extent)
{
    dm_call_begin(__func__);
    return dm_call_end(copy_rectangle(range_of(dst, dst_place, dst_offset, 0), dst_pitches,
                                      range_of(src, src_place, src_offset, 0), src_pitches,
                                      dimensions, extent));
}

devmem_status devmem_update_rect(devmem_buffer *buffer, int device, devmem_direction direction,
                                 size_t offset, const size_t *pitches, size_t dimensions,
                                 const size_t *extent)
{
    dm_call_begin(__func__);
    const struct dm_endpoint here = range_of(buffer, DEVMEM_PLACE_HOST, offset, 0);
    struct dm_endpoint there = range_of(buffer, device, offset, 0);
    there.is_updated = true;
    struct dm_device *unused = NULL;
    devmem_status status = dm_check_direction(DM_UPDATE, direction);
    if (status == DEVMEM_OK) {
        status = dm_device_get(device, &unused); /* refuses the host's place */
    }
    if (status == DEVMEM_OK) {
        const bool uploads = direction == DEVMEM_TO;
        status = copy_rectangle(uploads ? there : here, pitches, uploads ? here : there, pitches,
                                dimensions, extent);
    }
    return dm_call_end(status);
}

/* ---- One buffer, and the caller's own memory ---- */

enum operation {
    READ,
    WRITE,
    FILL
};

static const char *const operation_names[][2] = {
    [READ] = {"read", "dst"}, [WRITE] = {"write", "src"}, [FILL] = {"fill", "pattern"}};

/* `memory` is the caller's: `memory_size` bytes to read into, to write, or to repeat. */
static devmem_status try_operation(enum operation operation, struct dm_endpoint end,
                                   const void *memory, size_t memory_size)
{
    struct dm_endpoint *target = operation == READ ? NULL : &end;
    struct dm_endpoint *source = operation == READ ? &end : NULL;
    devmem_status status = dm_endpoints_check(target, source);
    if (status == DEVMEM_OK) {
        status = dm_check_memory(memory, memory_size, operation_names[operation][1]);
    }
    if (status == DEVMEM_OK && operation == FILL && (memory_size == 0 || end.bytes % memory_size)) {
        status = dm_fail(DEVMEM_ERR_ARGUMENT, "%zu bytes are no whole number of %zu-byte patterns",
                         end.bytes, memory_size);
    }
    status = dm_endpoints_prepare(status, target, source);
    if (status != DEVMEM_OK) {
        return dm_endpoints_close(target, source, status, NULL);
    }
    dm_log(DEVMEM_LOG_INFO, "%s: %zu bytes at offset %zu of %s", operation_names[operation][0],
           end.bytes, end.offset, dm_endpoint_describe(&end).text);
    if (operation == FILL) {
        const uint64_t start = dm_trace_begin();
        status = dm_fill(end.position.address, end.bytes, memory, memory_size);
        dm_trace_copy(status == DEVMEM_OK ? start : 0, &end.position, NULL, end.bytes, 0, true);
    } else {
        const struct dm_position host = {.address = dm_on_host(memory)};
        status = dm_copy_now(&(struct dm_copy){.to = target ? end.position : host,
                                               .from = target ? host : end.position,
                                               .bytes = end.bytes});
    }
    return dm_endpoints_close(target, source, status, NULL);
}

static devmem_status operate(const char *function, enum operation operation, struct dm_endpoint end,
                             const void *memory, size_t memory_size)
{
    dm_call_begin(function);
    devmem_status status = DEVMEM_OK;
    DM_WITH_ROOM(status, try_operation(operation, end, memory, memory_size));
    return dm_call_end(status);
}

devmem_status devmem_write(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                           const void *src)
{
    return operate(__func__, WRITE, range_of(buffer, place, offset, bytes), src, bytes);
}

devmem_status devmem_read(devmem_buffer *buffer, int place, size_t offset, size_t bytes, void *dst)
{
    return operate(__func__, READ, range_of(buffer, place, offset, bytes), dst, bytes);
}

devmem_status devmem_fill(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                          const void *pattern, size_t pattern_size)
{
    return operate(__func__, FILL, range_of(buffer, place, offset, bytes), pattern, pattern_size);
}
