/* What a GPU says about itself. */
#include "driver.h"

#include <stdio.h>

static const struct {
    CUdevice_attribute attribute;
    int value;
} attributes[] = {
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 0},
    {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 0},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
};

CUresult cuDeviceGetCount(int *count)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (count == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *count = driver_gpu_count();
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    struct gpu *gpu = NULL;
    CUresult result = driver_enter_gpu(ordinal, &gpu);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (device == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *device = gpu->ordinal;
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    struct gpu *gpu = NULL;
    CUresult result = driver_enter_gpu(device, &gpu);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (name == NULL || length <= 0) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    snprintf(name, (size_t)length, "Stand-in GPU %d", gpu->ordinal);
    return driver_leave(CUDA_SUCCESS);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    struct gpu *gpu = NULL;
    CUresult result = driver_enter_gpu(device, &gpu);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (value == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    for (size_t i = 0; i < sizeof attributes / sizeof attributes[0]; i++) {
        if (attributes[i].attribute == attribute) {
            *value = attributes[i].value;
            return driver_leave(CUDA_SUCCESS);
        }
    }
    return driver_leave(CUDA_ERROR_NOT_SUPPORTED);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    struct gpu *gpu = NULL;
    CUresult result = driver_enter_gpu(device, &gpu);
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (bytes == NULL) {
        return driver_leave(CUDA_ERROR_INVALID_VALUE);
    }
    *bytes = gpu->capacity;
    return driver_leave(CUDA_SUCCESS);
}
