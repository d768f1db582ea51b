/* Allocating, freeing and asking about device memory. */
#include "allocations.h"
#include "host.h"
#include "work.h"

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER_CONTEXT(context);
    REQUIRE(address != NULL && bytes != 0);
    const struct allocation *allocation = allocations_add(context, bytes);
    if (allocation == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = allocation->address;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    if (address == 0) { /* libgomp 12 frees this after an OpenACC kernel that has no arguments. */
        return CUDA_SUCCESS;
    }
    const struct allocation *owned = allocations_find(address, 1);
    work_wait_gpu(owned != NULL ? owned->context->gpu : context->gpu);
    TRY(calls_lasting_error);
    struct host_range *range = host_find(address, 1);
    if (range != NULL) {
        REQUIRE(range->kind == HOST_MANAGED && range->address == address);
        host_free(range);
        return CUDA_SUCCESS;
    }
    struct allocation *allocation = allocations_find(address, 1);
    REQUIRE(allocation != NULL && allocation->address == address && !allocation->in_module);
    allocations_free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER_CONTEXT(context);
    REQUIRE(free_bytes != NULL && total_bytes != NULL);
    *total_bytes = context->gpu->capacity;
    *free_bytes = context->gpu->capacity - context->gpu->counters.bytes_allocated;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    ENTER_CONTEXT(context);
    const struct allocation *allocation = allocations_find(address, 1);
    const struct host_range *range = host_find(address, 1);
    if (allocation == NULL && (range == NULL || range->kind != HOST_MANAGED)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    if (base != NULL) {
        *base = allocation != NULL ? allocation->address : range->address;
    }
    if (bytes != NULL) {
        *bytes = allocation != NULL ? allocation->bytes : range->bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    const struct allocation *allocation = allocations_find(address, 1);
    const struct host_range *range = host_find(address, 1);
    REQUIRE(value != NULL);
    if (allocation == NULL && range == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct context *owner = allocation != NULL ? allocation->context : range->context;
    bool managed = allocation == NULL && range->kind == HOST_MANAGED;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = owner;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value =
            allocation != NULL || managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = managed;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = owner->gpu->ordinal;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}
