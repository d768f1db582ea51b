/* Streams and events, and their order with the OpenMP runtime's own copies. */
#include "devices/nvidia/context.h"

devmem_status dm_cuda_stream_create(const devmem_module_device *device, void **out)
{
    if (dm_cuda.missing) {
        return dm_fail(DEVMEM_ERR_UNSUPPORTED, "the NVIDIA driver has no %s", dm_cuda.missing);
    }
    return DM_CUDA_DO(device, "create a stream",
                      dm_cuda.cuStreamCreate(out, DM_CU_STREAM_NON_BLOCKING));
}

void dm_cuda_stream_destroy(const devmem_module_device *device, void *stream)
{
    DM_CUDA_RELEASE(device, dm_cuda.cuStreamDestroy_v2(stream));
}

devmem_status dm_cuda_stream_wait(const devmem_module_device *device, void *stream)
{
    return DM_CUDA_DO(device, "finish a copy", dm_cuda.cuStreamSynchronize(stream));
}

static int record(void **event, void *stream, unsigned flags)
{
    void *made = *event;
    const int result = made ? DM_CUDA_SUCCESS : dm_cuda.cuEventCreate(&made, flags);
    if (result != DM_CUDA_SUCCESS) {
        return result;
    }
    *event = made;
    return dm_cuda.cuEventRecord(made, stream);
}

devmem_status dm_cuda_event_record(const devmem_module_device *device, void **event, void *stream,
                                   bool may_spin)
{
    const unsigned flags = DM_CU_EVENT_DISABLE_TIMING | (may_spin ? 0U : DM_CU_EVENT_BLOCKING_SYNC);
    return DM_CUDA_DO(device, "record an event", record(event, stream, flags));
}

devmem_status dm_cuda_event_wait(const devmem_module_device *device, void *event)
{
    /* A thread may wait for an event of any GPU, so it does not matter which context it has. */
    return dm_cuda_keeps_context()
               ? dm_cuda_status(device, dm_cuda.cuEventSynchronize(event), "finish a copy")
               : DM_CUDA_DO(device, "finish a copy", dm_cuda.cuEventSynchronize(event));
}

void dm_cuda_event_destroy(const devmem_module_device *device, void *event)
{
    DM_CUDA_RELEASE(device, dm_cuda.cuEventDestroy_v2(event));
}

/* The runtime copies in whichever context of the GPU a thread has, even one of the program's. */
static int settle_callers_context(const devmem_module_device *device)
{
    void *context = dm_cuda_callers_context();
    if (!context || context == dm_cuda_context(device)) {
        return DM_CUDA_SUCCESS;
    }
    struct dm_cuda_scope scope;
    int gpu = -1;
    const bool shares_gpu = dm_cuda_enter(&scope, context) &&
                            dm_cuda.cuCtxGetDevice(&gpu) == DM_CUDA_SUCCESS &&
                            gpu == dm_cuda_gpu(device)->number;
    const int result =
        shares_gpu ? dm_cuda.cuStreamSynchronize(DM_CU_STREAM_LEGACY) : DM_CUDA_SUCCESS;
    dm_cuda_leave(result);
    return result;
}

devmem_status dm_cuda_wait_for_callers_context(const devmem_module_device *device)
{
    return dm_cuda_status(device, settle_callers_context(device), "finish a copy");
}

bool dm_cuda_runtime_is_idle(const devmem_module_device *device)
{
    return DM_CUDA_IN(dm_cuda_context(device), dm_cuda.cuStreamQuery(DM_CU_STREAM_LEGACY)) ==
               DM_CUDA_SUCCESS &&
           settle_callers_context(device) == DM_CUDA_SUCCESS;
}

devmem_status dm_cuda_stream_follow_runtime(const devmem_module_device *device, void *stream,
                                            const devmem_module_device *other)
{
    struct dm_cuda_gpu *gpu = dm_cuda_gpu(other);
    devmem_status status = dm_cuda_wait_for_callers_context(other);
    /* A wait takes the event as it is at that moment, so one event serves every stream. */
    dm_lock(&gpu->event_lock);
    if (status == DEVMEM_OK) {
        status = dm_cuda_event_record(other, &gpu->runtime_event, DM_CU_STREAM_LEGACY, true);
    }
    if (status == DEVMEM_OK) {
        status = DM_CUDA_DO(device, "order a stream",
                            dm_cuda.cuStreamWaitEvent(stream, gpu->runtime_event, 0));
    }
    dm_unlock(&gpu->event_lock);
    return status;
}

static void *context_of(const void *pointer)
{
    void *context = NULL;
    const int result = dm_cuda.cuPointerGetAttribute(&context, DM_CU_POINTER_ATTRIBUTE_CONTEXT,
                                                     (uintptr_t)pointer);
    return result == DM_CUDA_SUCCESS ? context : NULL;
}

devmem_status dm_cuda_runtime_wait(const devmem_module_device *device, const void *address)
{
    void *owner = context_of(address);
    int result = settle_callers_context(device);
    if (result == DM_CUDA_SUCCESS && owner && owner != dm_cuda_context(device)) {
        result = DM_CUDA_IN(owner, dm_cuda.cuStreamSynchronize(DM_CU_STREAM_LEGACY));
    }
    return result == DM_CUDA_SUCCESS ? dm_cuda_stream_wait(device, DM_CU_STREAM_LEGACY)
                                     : dm_cuda_status(device, result, "finish a copy");
}

bool dm_cuda_can_reach(const devmem_module_device *device, const void *address)
{
    return context_of(address) == dm_cuda_context(device);
}
