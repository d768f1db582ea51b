/* What a GPU says about itself. */
#include "driver.h"

#include <stdio.h>

static const struct {
    CUdevice_attribute attribute;
    int value;
} attributes[] = {
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS_PER_BLOCK},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, REGISTERS},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 0},
    {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 0},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 3},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, REGISTERS},
    {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, MAX_PITCH},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 1},
};

CUresult cuDeviceGetCount(int *count)
{
    ENTER_DESPITE_LASTING_ERROR();
    REQUIRE(count != NULL);
    *count = driver_gpu_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(ordinal, &gpu));
    REQUIRE(device != NULL);
    *device = gpu->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(name != NULL && length > 0);
    snprintf(name, (size_t)length, "Stand-in GPU %d", gpu->ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(value != NULL);
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
        *value = gpu->multiprocessors;
        return CUDA_SUCCESS;
    }
    for (size_t i = 0; i < sizeof attributes / sizeof attributes[0]; i++) {
        if (attributes[i].attribute == attribute) {
            *value = attributes[i].value;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(bytes != NULL);
    *bytes = gpu->capacity;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int length, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(text != NULL && length > 0);
    snprintf(text, (size_t)length, "0000:%02X:00.0", 0x10U + (unsigned)gpu->ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    TRY(driver_find_gpu(peer, &gpu));
    REQUIRE(can != NULL);
    *can = device != peer;
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device)
{
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(uuid != NULL);
    *uuid = (CUuuid){"Stand-in GPU"};
    uuid->bytes[sizeof uuid->bytes - 1] = (unsigned char)gpu->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    return get_uuid(uuid, device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    return get_uuid(uuid, device);
}
