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

static int record(void **marker, void *stream)
{
    const unsigned flags = DM_CU_EVENT_BLOCKING_SYNC | DM_CU_EVENT_DISABLE_TIMING;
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
    return DM_CUDA_DO(device, "record an event", record(marker, stream));
}

devmem_status dm_marker_wait(const struct dm_device *device, void *marker)
{
    return DM_CUDA_DO(device, "finish a copy", dm_cuda.cuEventSynchronize(marker));
}

void dm_marker_destroy(const struct dm_device *device, void *marker)
{
    if (marker) {
        DM_CUDA_RELEASE(device, dm_cuda.cuEventDestroy_v2(marker));
    }
}

/*
 * The runtime copies in whichever context of the GPU a thread has, such as the primary one in a
 * program that also uses the CUDA runtime.
 */
static int settle_callers_context(const struct dm_device *device)
{
    void *context = NULL;
    int gpu = -1;
    if (dm_cuda.cuCtxGetCurrent(&context) != DM_CUDA_SUCCESS || !context ||
        context == dm_cuda_context(device) || dm_cuda.cuCtxGetDevice(&gpu) != DM_CUDA_SUCCESS ||
        gpu != device->gpu) {
        return DM_CUDA_SUCCESS;
    }
    return dm_cuda.cuStreamSynchronize(DM_CU_STREAM_LEGACY);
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
