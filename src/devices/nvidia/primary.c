#include "devices/nvidia/primary.h"

#include "devices/nvidia/context.h"

atomic_bool dm_plugin_opens_nvptx;
struct dm_primary dm_offered_primary[DM_DEVICES_MAX];

static bool is_on_gpu(const void *current, int gpu)
{
    int found = -1;
    return current && dm_cuda.cuCtxGetDevice(&found) == DM_CUDA_SUCCESS && found == gpu;
}

static bool replace(void *current, void *context)
{
    return (!current || dm_cuda.cuCtxPopCurrent_v2(&current) == DM_CUDA_SUCCESS) &&
           dm_cuda.cuCtxPushCurrent_v2(context) == DM_CUDA_SUCCESS;
}

bool dm_cuda_attach(void *context, int gpu)
{
    void *current = dm_cuda_callers_context();
    return current == context || (!is_on_gpu(current, gpu) && replace(current, context));
}

struct dm_primary dm_primary_enter(int ordinal)
{
    struct dm_primary primary = {0};
    int count = 0;
    if (!dm_cuda_find_driver() || !dm_cuda.cuCtxGetCurrent || !dm_cuda.cuDeviceGetCount ||
        !dm_cuda.cuDeviceGet || !dm_cuda.cuDevicePrimaryCtxRetain ||
        dm_cuda.cuDeviceGetCount(&count) != DM_CUDA_SUCCESS || ordinal >= count ||
        dm_cuda.cuDeviceGet(&primary.gpu, ordinal) != DM_CUDA_SUCCESS) {
        return (struct dm_primary){0};
    }
    void *current = dm_cuda_callers_context();
    if (is_on_gpu(current, primary.gpu) ||
        dm_cuda.cuDevicePrimaryCtxRetain(&primary.context, primary.gpu) != DM_CUDA_SUCCESS) {
        return (struct dm_primary){0};
    }
    if (!replace(current, primary.context)) {
        dm_primary_release(primary);
        return (struct dm_primary){0};
    }
    return primary;
}

void dm_primary_leave(struct dm_primary primary)
{
    if (primary.context && dm_cuda_callers_context() == primary.context) {
        dm_cuda.cuCtxPopCurrent_v2(&primary.context);
    }
}

void dm_primary_release(struct dm_primary primary)
{
    if (primary.context && dm_cuda.cuDevicePrimaryCtxRelease_v2) {
        dm_cuda.cuDevicePrimaryCtxRelease_v2(primary.gpu);
    }
}

bool dm_primary_was_reset(struct dm_primary primary)
{
    unsigned flags = 0;
    int active = 1;
    return primary.context && dm_cuda.cuDevicePrimaryCtxGetState &&
           dm_cuda.cuDevicePrimaryCtxGetState(primary.gpu, &flags, &active) == DM_CUDA_SUCCESS &&
           !active;
}

bool dm_primary_is_healthy(struct dm_primary primary)
{
    size_t free_bytes = 0;
    size_t total = 0;
    return primary.context &&
           DM_CUDA_IN(primary.context, dm_cuda.cuMemGetInfo_v2(&free_bytes, &total)) ==
               DM_CUDA_SUCCESS;
}
