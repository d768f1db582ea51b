/* NVIDIA_GPU: its table, and recognising a GPU. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "devices/nvidia/context.h"
#include "devices/nvidia/primary.h"

#include <devmem/queue.h>

#include <stdio.h>

enum {
    WARP_THREADS = 32,
    STACK_BYTES_PER_WARP = 128 * 1024,
    LAUNCH_BYTES = 4 << 20,
    DLPACK_CUDA = 2
};

static bool query_memory(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes)
{
    return DM_CUDA_IN(dm_cuda_context(device), dm_cuda.cuMemGetInfo_v2(free_bytes, total_bytes)) ==
           DM_CUDA_SUCCESS;
}

/*
 * Whether the driver answered. It may be too old for a question, or not be this device's at all.
 * But if it is out of memory or its context has a fault, detection fails, and can be tried again.
 */
static bool answers(const devmem_module_device *device, int result)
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
static int attribute(const devmem_module_device *device, int which)
{
    int value = 0;
    return answers(device, dm_cuda.cuDeviceGetAttribute(&value, which, dm_cuda_gpu(device)->number))
               ? value
               : 0;
}

static void describe(devmem_module_device *device, struct dm_cuda_gpu *gpu)
{
    if (!answers(device, dm_cuda.cuDeviceGetName(device->name, (int)sizeof device->name - 1,
                                                 gpu->number))) {
        snprintf(device->name, sizeof device->name, "NVIDIA GPU %d", gpu->number);
    }
    if (dm_cuda.cuDeviceGetPCIBusId) {
        answers(device, dm_cuda.cuDeviceGetPCIBusId(device->pci_id, (int)sizeof device->pci_id - 1,
                                                    gpu->number));
    }
    device->compute_major = attribute(device, DM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    device->compute_minor = attribute(device, DM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->alignment = 256;
    device->dlpack_type = DLPACK_CUDA;
    device->dlpack_id = gpu->number;
    gpu->max_pitch = (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MAX_PITCH);

    /* libgomp allocates a stack for each warp at every launch, for up to all the warps that fit. */
    gpu->multiprocessors = (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const size_t warps =
        gpu->multiprocessors *
        (size_t)attribute(device, DM_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) /
        WARP_THREADS;
    device->headroom = warps * STACK_BYTES_PER_WARP + LAUNCH_BYTES;

    device->has_managed_memory = attribute(device, DM_CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
    gpu->can_prefetch = attribute(device, DM_CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) &&
                        device->has_managed_memory &&
                        (dm_cuda.cuMemPrefetchAsync_v2 || dm_cuda.cuMemPrefetchAsync);
}

/* The last error is clear at the start, and a fault sets it. The context knows its GPU. */
static devmem_status recognise(devmem_module_device *device, void *probe)
{
    void *context = NULL;
    if (!probe || !dm_cuda_find_driver() ||
        !answers(device, dm_cuda.cuPointerGetAttribute(&context, DM_CU_POINTER_ATTRIBUTE_CONTEXT,
                                                       (uintptr_t)probe)) ||
        !context) {
        return devmem_last_status() == DEVMEM_OK ? DEVMEM_ERR_UNSUPPORTED : devmem_last_status();
    }
    struct dm_cuda_gpu *gpu = device->state = dm_calloc(sizeof *gpu);
    if (!gpu) {
        return dm_fail_bookkeeping();
    }
    gpu->context = context;
    gpu->event_lock.rank = DM_RANK_DRIVER;
    if (DM_CUDA_DO(device, "describe the GPU", dm_cuda.cuCtxGetDevice(&gpu->number)) == DEVMEM_OK) {
        describe(device, gpu);
    }
    struct dm_primary *offered = &dm_offered_primary[device->id];
    if (devmem_last_status() != DEVMEM_OK) {
        dm_free(gpu);
        device->state = NULL;
    } else if (offered->context && offered->context != context) { /* libgomp has not adopted it */
        dm_primary_release(*offered);
        *offered = (struct dm_primary){0};
    }
    return devmem_last_status();
}

const devmem_module dm_module_nvidia_gpu = {
    .struct_size = sizeof(devmem_module),
    .name = "NVIDIA_GPU",
    .recognise = recognise,
    .query_memory = query_memory,
    .check_health = dm_cuda_check_health,
    .copy_box = dm_cuda_copy_box,
    .fill = dm_cuda_fill,
    .pin = dm_cuda_pin,
    .unpin = dm_cuda_unpin,
    .managed_allocate = dm_cuda_managed_allocate,
    .managed_free = dm_cuda_managed_free,
    .stream_create = dm_cuda_stream_create,
    .stream_destroy = dm_cuda_stream_destroy,
    .stream_copy = dm_cuda_stream_copy,
    .stream_wait = dm_cuda_stream_wait,
    .event_record = dm_cuda_event_record,
    .event_wait = dm_cuda_event_wait,
    .event_destroy = dm_cuda_event_destroy,
    .copy_between_devices = dm_cuda_copy_between_devices,
    .stream_prefetch = dm_cuda_stream_prefetch,
    .can_reach = dm_cuda_can_reach,
    .runtime_wait = dm_cuda_runtime_wait,
    .runtime_is_idle = dm_cuda_runtime_is_idle,
    .stream_follow_runtime = dm_cuda_stream_follow_runtime,
    .begin_calls = dm_cuda_begin_calls,
    .end_calls = dm_cuda_end_calls,
    .adopt_thread = dm_cuda_adopt_thread,
};

bool dm_device_has_cuda_streams(const struct dm_device *device)
{
    return device->native == &dm_module_nvidia_gpu;
}

devmem_status devmem_device_cuda_context(int device, void **out)
{
    dm_call_begin(__func__);
    if (!out) {
        return dm_call_end(dm_fail_null("out"));
    }
    struct dm_device *found = NULL;
    devmem_status status = dm_device_get(device, &found);
    if (status == DEVMEM_OK && found->hardware != &dm_module_nvidia_gpu) {
        status = dm_fail(DEVMEM_ERR_UNSUPPORTED, "device %d (%s) is not an NVIDIA GPU", device,
                         found->name);
    }
    *out = status == DEVMEM_OK ? dm_cuda_context(&found->info) : NULL;
    return dm_call_end(status);
}
