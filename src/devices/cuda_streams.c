/* Streams and events, and their order with the OpenMP runtime's own copies. */
#include "devices/cuda_context.h"
#include "devices/fast_path.h"

devmem_status dm_stream_create(const struct dm_device *device, void **out)
{
    return DM_CUDA_DO(device, "create a stream",
                      dm_cuda.cuStreamCreate(out, DM_CU_STREAM_NON_BLOCKING));
}

void dm_stream_destroy(const struct dm_device *device, void *stream)
{
    DM_CUDA_RELEASE(device, dm_cuda.cuStreamDestroy_v2(stream));
}

devmem_status dm_stream_wait(const struct dm_device *device, void *stream)
{
    return DM_CUDA_DO(device, "finish a copy", dm_cuda.cuStreamSynchronize(stream));
}

static int record(void **marker, void *stream, unsigned flags)
{
    void *event = *marker;
    const int result = event ? DM_CUDA_SUCCESS : dm_cuda.cuEventCreate(&event, flags);
    if (result != DM_CUDA_SUCCESS) {
        return result;
    }
    *marker = event;
    return dm_cuda.cuEventRecord(event, stream);
}

devmem_status dm_marker_record(const struct dm_device *device, void **marker, void *stream)
{
    return DM_CUDA_DO(device, "record an event",
                      record(marker, stream, DM_CU_EVENT_DISABLE_TIMING));
}

devmem_status dm_marker_record_sleeping(const struct dm_device *device, void **marker, void *stream)
{
    const unsigned flags = DM_CU_EVENT_DISABLE_TIMING | DM_CU_EVENT_BLOCKING_SYNC;
    return DM_CUDA_DO(device, "record an event", record(marker, stream, flags));
}

devmem_status dm_marker_wait(const struct dm_device *device, void *marker)
{
    /* A thread may wait for an event of any GPU, so it does not matter which context it has. */
    return dm_cuda_keeps_context()
               ? dm_cuda_status(device, dm_cuda.cuEventSynchronize(marker), "finish a copy")
               : DM_CUDA_DO(device, "finish a copy", dm_cuda.cuEventSynchronize(marker));
}

void dm_marker_destroy(const struct dm_device *device, void *marker)
{
    if (marker) {
        DM_CUDA_RELEASE(device, dm_cuda.cuEventDestroy_v2(marker));
    }
}

/* The runtime copies in whichever context of the GPU a thread has, even one of the program's. */
static int settle_callers_context(const struct dm_device *device)
{
    void *context = dm_cuda_callers_context();
    if (!context || context == dm_cuda_context(device)) {
        return DM_CUDA_SUCCESS;
    }
    struct dm_context_scope scope;
    int gpu = -1;
    const bool shares_gpu = dm_cuda_enter(&scope, context) &&
                            dm_cuda.cuCtxGetDevice(&gpu) == DM_CUDA_SUCCESS && gpu == device->gpu;
    const int result =
        shares_gpu ? dm_cuda.cuStreamSynchronize(DM_CU_STREAM_LEGACY) : DM_CUDA_SUCCESS;
    dm_cuda_leave(result);
    return result;
}

bool dm_runtime_is_idle(const struct dm_device *device)
{
    return DM_CUDA_IN(dm_cuda_context(device), dm_cuda.cuStreamQuery(DM_CU_STREAM_LEGACY)) ==
           DM_CUDA_SUCCESS;
}

devmem_status dm_stream_follow_runtime(const struct dm_device *device, void *stream,
                                       struct dm_device *other)
{
    devmem_status status = dm_cuda_status(other, settle_callers_context(other), "finish a copy");
    /* A wait takes the event as it is at that moment, so one event serves every stream. */
    dm_lock(&other->marker_lock);
    if (status == DEVMEM_OK) {
        status = dm_marker_record(other, &other->runtime_marker, DM_CU_STREAM_LEGACY);
    }
    if (status == DEVMEM_OK) {
        status = DM_CUDA_DO(device, "order a stream",
                            dm_cuda.cuStreamWaitEvent(stream, other->runtime_marker, 0));
    }
    dm_unlock(&other->marker_lock);
    return status;
}

static void *context_of(const void *pointer)
{
    void *context = NULL;
    const int result = dm_cuda.cuPointerGetAttribute(&context, DM_CU_POINTER_ATTRIBUTE_CONTEXT,
                                                     (uintptr_t)pointer);
    return result == DM_CUDA_SUCCESS ? context : NULL;
}

devmem_status dm_runtime_settle(struct dm_address address)
{
    const struct dm_device *device = address.device;
    void *owner = context_of(address.pointer);
    int result = settle_callers_context(device);
    if (result == DM_CUDA_SUCCESS && owner && owner != dm_cuda_context(device)) {
        result = DM_CUDA_IN(owner, dm_cuda.cuStreamSynchronize(DM_CU_STREAM_LEGACY));
    }
    return result == DM_CUDA_SUCCESS ? dm_stream_wait(device, DM_CU_STREAM_LEGACY)
                                     : dm_cuda_status(device, result, "finish a copy");
}

bool dm_is_native(struct dm_address address)
{
    return !address.device ||
           (address.device->fast && context_of(address.pointer) == dm_cuda_context(address.device));
}

devmem_status dm_native_prepare(struct dm_address address)
{
    return address.device ? dm_cuda_status(address.device, settle_callers_context(address.device),
                                           "finish a copy")
                          : DEVMEM_OK;
}
