/*
 * NVIDIA_GPU. Questions go to the driver in the context that the OpenMP runtime allocates in. No
 * OpenMP call may come between a push and its pop: the runtime would adopt the wrong context.
 */
#include "devices/cuda_driver.h"
#include "devices/directives.h"

#include <stdio.h>

enum {
    WARP_THREADS = 32,
    STACK_BYTES_PER_WARP = 128 * 1024,
    LAUNCH_BYTES = 4 << 20
};

static bool query_memory(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes)
{
    const struct dm_cuda *cuda = dm_cuda_driver();
    void *context = (void *)device->driver;
    if (cuda->context_push(context) != DM_CUDA_SUCCESS) {
        return false;
    }
    const int result = cuda->memory_get_info(free_bytes, total_bytes);
    cuda->context_pop(&context);
    return result == DM_CUDA_SUCCESS;
}

/* libgomp allocates a stack for each warp at every launch, for up to all the warps that fit. */
static size_t launch_bytes(const struct dm_cuda *cuda, int gpu)
{
    int multiprocessors = 0;
    int threads = 0;
    cuda->device_get_attribute(&multiprocessors, DM_CUDA_MULTIPROCESSOR_COUNT, gpu);
    cuda->device_get_attribute(&threads, DM_CUDA_THREADS_PER_MULTIPROCESSOR, gpu);
    const size_t warps = (size_t)multiprocessors * (size_t)threads / WARP_THREADS;
    return warps * STACK_BYTES_PER_WARP + LAUNCH_BYTES;
}

static bool recognise(struct dm_device *device, void *probe)
{
    const struct dm_cuda *cuda = probe ? dm_cuda_driver() : NULL;
    void *context = NULL;
    if (!cuda ||
        cuda->pointer_get_attribute(&context, DM_CUDA_POINTER_CONTEXT, (uintptr_t)probe) !=
            DM_CUDA_SUCCESS ||
        cuda->context_push(context) != DM_CUDA_SUCCESS) {
        return false;
    }
    /* The context knows its GPU; the OpenMP device number need not match CUDA's. */
    int gpu = 0;
    const int result = cuda->context_get_device(&gpu);
    cuda->context_pop(&context);
    if (result != DM_CUDA_SUCCESS) {
        return false;
    }
    if (cuda->device_get_name(device->name, (int)sizeof device->name - 1, gpu) != DM_CUDA_SUCCESS) {
        snprintf(device->name, sizeof device->name, "NVIDIA GPU %d", gpu);
    }
    device->driver = (uintptr_t)context;
    device->headroom = launch_bytes(cuda, gpu);
    return true;
}

const struct dm_module dm_module_nvidia_gpu = {
    .name = "NVIDIA_GPU",
    .directives = DM_DIRECTIVES,
    .recognise = recognise,
    .query_memory = query_memory,
    .alignment = 256,
};
