/* Copies. Only the default stream exists, and each copy ends before its call returns. The device
 * range must lie in one allocation, which may belong to any context, as with unified addressing. */
#include "allocations.h"
#include "driver.h"

#include <string.h>

static unsigned char *storage_at(const struct allocation *allocation, CUdeviceptr address)
{
    return allocation->storage + (address - allocation->address);
}

static CUresult upload(CUdeviceptr dst, const void *src, size_t bytes)
{
    const struct allocation *to = allocations_find(dst, bytes);
    if (to == NULL || src == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(storage_at(to, dst), src, bytes);
    to->context->gpu->counters.bytes_to_device += bytes;
    return CUDA_SUCCESS;
}

static CUresult download(void *dst, CUdeviceptr src, size_t bytes)
{
    const struct allocation *from = allocations_find(src, bytes);
    if (from == NULL || dst == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(dst, storage_at(from, src), bytes);
    from->context->gpu->counters.bytes_from_device += bytes;
    return CUDA_SUCCESS;
}

static CUresult copy_on_device(CUdeviceptr dst, CUdeviceptr src, size_t bytes)
{
    const struct allocation *to = allocations_find(dst, bytes);
    const struct allocation *from = allocations_find(src, bytes);
    /* A real GPU accepts overlapping ranges and promises nothing. Refusing shows the mistake. */
    if (to == NULL || from == NULL || (dst < src + bytes && src < dst + bytes)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(storage_at(to, dst), storage_at(from, src), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t bytes)
{
    CUresult result = driver_enter_context(NULL);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    return driver_leave(bytes == 0 ? CUDA_SUCCESS : upload(dst, src, bytes));
}

CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t bytes)
{
    CUresult result = driver_enter_context(NULL);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    return driver_leave(bytes == 0 ? CUDA_SUCCESS : download(dst, src, bytes));
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream)
{
    CUresult result = driver_enter_context(NULL);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (stream != NULL) {
        return driver_leave(CUDA_ERROR_INVALID_HANDLE);
    }
    return driver_leave(bytes == 0 ? CUDA_SUCCESS : copy_on_device(dst, src, bytes));
}

CUresult cuCtxSynchronize(void)
{
    CUresult result = driver_enter_context(NULL);
    return result == CUDA_SUCCESS ? driver_leave(result) : result;
}
