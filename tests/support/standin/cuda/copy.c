/*
 * Copies, each treated as a 3D one. Device memory may belong to any context, as with unified
 * addressing, but only a peer copy goes from one GPU to another. *
 */
#include "handles.h"
#include "operand.h"

struct request {
    struct side_3d to, from;
    struct shape shape;
    CUstream stream;
    bool synchronous;
    const struct context *to_context, *from_context; /* For a peer copy. */
};

static struct side_3d host_side(const void *host)
{
    return (struct side_3d){.type = CU_MEMORYTYPE_HOST, .host = host};
}

static struct side_3d device_side(CUdeviceptr address)
{
    return (struct side_3d){.type = CU_MEMORYTYPE_DEVICE, .device = address};
}

static struct side_3d unified_side(CUdeviceptr address)
{
    return (struct side_3d){.type = CU_MEMORYTYPE_UNIFIED, .device = address};
}

static struct side_3d flat_side(struct side_2d side)
{
    return (struct side_3d){.x = side.x,
                            .y = side.y,
                            .type = side.type,
                            .host = side.host,
                            .device = side.device,
                            .pitch = side.pitch};
}

static bool rows_overlap(struct rows a, struct rows b, struct shape shape)
{
    size_t count = shape.height * shape.depth;
    for (size_t i = 0, j = 0; i < count && j < count;) {
        uintptr_t row_a = (uintptr_t)row_at(a, shape, i);
        uintptr_t row_b = (uintptr_t)row_at(b, shape, j);
        if (row_a + shape.width <= row_b) {
            i++;
        } else if (row_b + shape.width <= row_a) {
            j++;
        } else {
            return true;
        }
    }
    return false;
}

static CUresult check_pair(const struct request *request, const struct operand *to,
                           const struct operand *from)
{
    if (request->to_context != NULL) {
        if ((to->kind == MEMORY_DEVICE && to->owner != request->to_context) ||
            (from->kind == MEMORY_DEVICE && from->owner != request->from_context)) {
            return calls_refuse(CUDA_ERROR_INVALID_VALUE, "the memory is of another context");
        }
    } else if (to->kind == MEMORY_DEVICE && from->kind == MEMORY_DEVICE &&
               to->owner->gpu != from->owner->gpu) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "a copy between GPUs needs a peer copy");
    }
    if (to->read_only) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "the destination is registered as read-only");
    }
    /* A real GPU accepts overlapping ranges and promises nothing. Refusing shows the mistake. */
    if (rows_overlap(to->rows, from->rows, request->shape)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "the two sides overlap");
    }
    return CUDA_SUCCESS;
}

static struct rows snapshot(struct rows from, struct shape shape)
{
    size_t slice = shape.width * shape.height;
    size_t bytes = slice * shape.depth;
    struct rows staged = {driver_allocate(bytes), shape.width, slice, bytes};
    work_copy_rows(staged, from, shape);
    return staged;
}

static CUresult submit(struct request request)
{
    struct stream *stream = NULL;
    TRY(handles_find_stream(request.stream, &stream));
    struct shape shape = request.shape;
    if (shape.width == 0 || shape.height == 0 || shape.depth == 0) {
        return CUDA_SUCCESS;
    }
    struct operand to;
    struct operand from;
    TRY(operand_find(request.to, shape, stream->context, &to));
    TRY(operand_find(request.from, shape, stream->context, &from));
    TRY(check_pair(&request, &to, &from));

    bool upload = to.on_device && !from.on_device;
    size_t bytes = shape.width * shape.height * shape.depth;
    if (upload) {
        to.owner->gpu->counters.bytes_to_device += bytes;
    } else if (from.on_device && !to.on_device) {
        from.owner->gpu->counters.bytes_from_device += bytes;
    }
    if (!request.synchronous && (to.kind == MEMORY_PAGEABLE || from.kind == MEMORY_PAGEABLE)) {
        driver_live.pageable_async_copies++;
    }

    struct work work = {.kind = WORK_COPY, .to = to.rows, .from = from.rows, .shape = shape};
    if (upload && !request.synchronous && calls_corrupt_uploads) {
        work.kind = WORK_NOTHING;
    }
    /*
     * An upload from pageable memory returns once it is staged, even a synchronous one. Any other
     * copy that touches pageable memory has ended when it returns, even an asynchronous one. *
     */
    if (upload && from.kind == MEMORY_PAGEABLE) {
        work.from = snapshot(from.rows, shape);
        work.staged = true;
    }
    struct point end = work_submit(stream, work);
    /* A copy within device memory never makes its caller wait, even a synchronous one. */
    bool within_device = to.kind == MEMORY_DEVICE && from.kind == MEMORY_DEVICE;
    if (!work.staged && !within_device &&
        (request.synchronous || (!to.on_device && !from.on_device) || to.kind == MEMORY_PAGEABLE)) {
        return work_wait(end);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t bytes)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){device_side(dst), host_side(src), {bytes, 1, 1}, .synchronous = true});
}

CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t bytes)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){host_side(dst), device_side(src), {bytes, 1, 1}, .synchronous = true});
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t bytes, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){device_side(dst), host_side(src), {bytes, 1, 1}, .stream = stream});
}

CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t bytes, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){host_side(dst), device_side(src), {bytes, 1, 1}, .stream = stream});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){device_side(dst), device_side(src), {bytes, 1, 1}, .stream = stream});
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src,
                           CUcontext src_context, size_t bytes, CUstream stream)
{
    ENTER_CONTEXT(context);
    TRY(context_check(dst_context));
    TRY(context_check(src_context));
    return submit((struct request){device_side(dst),
                                   device_side(src),
                                   {bytes, 1, 1},
                                   stream,
                                   .to_context = dst_context,
                                   .from_context = src_context});
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t bytes)
{
    ENTER_CONTEXT(context);
    return submit(
        (struct request){unified_side(dst), unified_side(src), {bytes, 1, 1}, .synchronous = true});
}

static CUresult submit_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool synchronous)
{
    REQUIRE(copy != NULL);
    struct shape shape = {copy->width, copy->height, 1};
    return submit((struct request){flat_side(copy->dst), flat_side(copy->src), shape, stream,
                                   .synchronous = synchronous});
}

static CUresult submit_3d(const CUDA_MEMCPY3D *copy, CUstream stream, bool synchronous)
{
    REQUIRE(copy != NULL);
    struct shape shape = {copy->width, copy->height, copy->depth};
    return submit(
        (struct request){copy->dst, copy->src, shape, stream, .synchronous = synchronous});
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
    ENTER_CONTEXT(context);
    return submit_2d(copy, NULL, true);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy)
{
    ENTER_CONTEXT(context);
    return submit_2d(copy, NULL, true);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit_2d(copy, stream, false);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
    ENTER_CONTEXT(context);
    return submit_3d(copy, NULL, true);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit_3d(copy, stream, false);
}
