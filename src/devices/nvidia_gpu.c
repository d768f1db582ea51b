/* NVIDIA_GPU. Its fast path is in fast_path.c and the cuda_ files. */
#include "devices/cuda_context.h"
#include "devices/directives.h"
#include "devices/fast_path.h"

#include <stdio.h>

enum {
    WARP_THREADS = 32,
    STACK_BYTES_PER_WARP = 128 * 1024,
    LAUNCH_BYTES = 4 << 20
};

static bool query_memory(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes)
{
    return DM_CUDA_IN(dm_cuda_context(device), dm_cuda.cuMemGetInfo_v2(free_bytes, total_bytes)) ==
           DM_CUDA_SUCCESS;
}

/*
 * Whether the driver answered. It may be too old for a question, or not be this device's at all.
 * But if it is out of memory or its context has a fault, detection fails, and can be tried again.
 */
static bool answers(const struct dm_device *device, int result)
{
    enum {
        FIRST_FAULT = 700,
        LAST_FAULT = 799,
        UNKNOWN_FAULT = 999
    };
    if (result == DM_CUDA_ERROR_OUT_OF_MEMORY || result == UNKNOWN_FAULT ||
        (result >= FIRST_FAULT && result <= LAST_FAULT)) {
        dm_cuda_status(device, result, "describe the GPU");
    }
    return result == DM_CUDA_SUCCESS;
}

/* 0 if the driver does not say. */
static int attribute(const struct dm_device *device, int which)
{
    int value = 0;
    return answers(device, dm_cuda.cuDeviceGetAttribute(&value, which, device->gpu)) ? value : 0;
}

static void describe(struct dm_device *device)
{
    if (!answers(device, dm_cuda.cuDeviceGetName(device->name, (int)sizeof device->name - 1,
                                                 device->gpu))) {
        snprintf(device->name, sizeof device->name, "NVIDIA GPU %d", device->gpu);
    }
    if (dm_cuda.cuDeviceGetPCIBusId) {
        answers(device, dm_cuda.cuDeviceGetPCIBusId(device->pci_id, (int)sizeof device->pci_id - 1,
                                                    device->gpu));
    }
    device->compute_major = attribute(device, DM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    device->compute_minor = attribute(device, DM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->max_pitch = (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MAX_PITCH);

    /* libgomp allocates a stack for each warp at every launch, for up to all the warps that fit. */
    device->multiprocessors =
        (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const size_t warps =
        device->multiprocessors *
        (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) /
        WARP_THREADS;
    device->headroom = warps * STACK_BYTES_PER_WARP + LAUNCH_BYTES;
}

/* The context knows its GPU; the OpenMP device number need not match CUDA's. */
static bool recognise(struct dm_device *device, void *probe)
{
    void *context = NULL;
    if (!probe || !dm_cuda_find_driver() ||
        !answers(device, dm_cuda.cuPointerGetAttribute(&context, DM_CU_POINTER_ATTRIBUTE_CONTEXT,
                                                       (uintptr_t)probe)) ||
        !context) {
        return false;
    }
    device->driver = (uintptr_t)context;
    if (DM_CUDA_DO(device, "describe the GPU", dm_cuda.cuCtxGetDevice(&device->gpu))) {
        return false;
    }
    describe(device);
    const bool manages = attribute(device, DM_CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
    const bool prefetches = attribute(device, DM_CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) &&
                            (dm_cuda.cuMemPrefetchAsync_v2 || dm_cuda.cuMemPrefetchAsync);
    if (devmem_last_status() != DEVMEM_OK) {
        return false;
    }
    device->has_managed_memory = manages;
    device->can_prefetch = manages && prefetches;
    return true;
}

static void start(struct dm_device *device, void *probe)
{
    dm_fast_path_start(device, probe);
    device->has_managed_memory &= device->fast;
    device->can_prefetch &= device->fast;
}

const struct dm_module dm_module_nvidia_gpu = {
    .name = "NVIDIA_GPU",
    .directives = DM_DIRECTIVES,
    .recognise = recognise,
    .start = start,
    .query_memory = query_memory,
    .alignment = 256,
};
