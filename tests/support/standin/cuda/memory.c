/* Allocating, freeing and asking about device memory. */
#include "allocations.h"
#include "driver.h"

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    struct context *context = NULL;
    CUresult result = driver_enter_context(&context);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (address == NULL || bytes == 0) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    const struct allocation *allocation = allocations_add(context, bytes);
    if (allocation == NULL) {
        return driver_leave(CUDA_ERROR_OUT_OF_MEMORY);
    }
    *address = allocation->address;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUresult result = driver_enter_context(NULL);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    struct allocation *allocation = allocations_find(address, 1);
    if (allocation == NULL || allocation->address != address) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    allocations_free(allocation);
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context = NULL;
    CUresult result = driver_enter_context(&context);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (free_bytes == NULL || total_bytes == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *total_bytes = context->gpu->capacity;
    *free_bytes = context->gpu->capacity - context->gpu->counters.bytes_allocated;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    CUresult result = driver_enter_context(NULL);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    const struct allocation *allocation = allocations_find(address, 1);
    if (allocation == NULL) {
        return driver_leave(CUDA_ERROR_NOT_FOUND);
    }
    if (base != NULL) {
        *base = allocation->address;
    }
    if (bytes != NULL) {
        *bytes = allocation->bytes;
    }
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    const struct allocation *allocation = allocations_find(address, 1);
    if (value == NULL || allocation == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    if (attribute != CU_POINTER_ATTRIBUTE_CONTEXT) {
        return driver_leave(CUDA_ERROR_NOT_SUPPORTED);
    }
    *(CUcontext *)value = allocation->context;
    return driver_leave(CUDA_SUCCESS);
}
