/* Fills of device memory. */
#include "handles.h"
#include "operand.h"

#include <string.h>

static CUresult submit(CUdeviceptr address, const void *value, size_t size, size_t count,
                       CUstream name)
{
    struct stream *stream = NULL;
    TRY(handles_find_stream(name, &stream));
    REQUIRE(address % size == 0 && count <= SIZE_MAX / size);
    if (count == 0) {
        return CUDA_SUCCESS;
    }
    struct side_3d side = {.type = CU_MEMORYTYPE_DEVICE, .device = address};
    struct operand to;
    TRY(operand_find(side, (struct shape){count * size, 1, 1}, stream->context, &to));
    if (to.kind == MEMORY_DEVICE && to.owner->gpu != stream->context->gpu) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "the stream is of another GPU");
    }
    struct work work = {.kind = WORK_FILL, .to = to.rows, .pattern_bytes = size};
    memcpy(work.pattern, value, size);
    work_submit(stream, work);
    return CUDA_SUCCESS;
}

/* Despite its name, this does not wait either. */
CUresult cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t count)
{
    ENTER_CONTEXT(context);
    return submit(dst, &value, sizeof value, count, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(dst, &value, sizeof value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr dst, unsigned short value, size_t count, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(dst, &value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr dst, unsigned value, size_t count, CUstream stream)
{
    ENTER_CONTEXT(context);
    return submit(dst, &value, sizeof value, count, stream);
}
