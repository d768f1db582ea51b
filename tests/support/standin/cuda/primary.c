/* Each GPU's primary context, which CUDA's runtime library uses. Its handle never changes. */
#include "driver.h"

static bool is_active(const struct gpu *gpu)
{
    return gpu->primary != NULL && !gpu->primary->destroyed;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device)
{
    ENTER();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(out != NULL);
    if (gpu->primary == NULL) {
        gpu->primary = context_create(gpu);
    }
    gpu->primary->destroyed = false;
    gpu->primary_users++;
    *out = gpu->primary;
    return CUDA_SUCCESS;
}

/* This leaves the context on the threads' stacks. */
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    if (gpu->primary_users == 0) {
        return calls_refuse(CUDA_ERROR_INVALID_CONTEXT, "a release without a retain");
    }
    if (--gpu->primary_users == 0 && is_active(gpu)) {
        context_destroy(gpu->primary);
    }
    return CUDA_SUCCESS;
}

/* This releases nothing: those who retained the context may still release it. */
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    if (is_active(gpu)) {
        context_destroy(gpu->primary);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    ENTER();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(flags <= CU_CTX_FLAGS_MASK);
    gpu->primary_flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER_DESPITE_LASTING_ERROR();
    struct gpu *gpu = NULL;
    TRY(driver_find_gpu(device, &gpu));
    REQUIRE(flags != NULL && active != NULL);
    *flags = gpu->primary_flags;
    *active = is_active(gpu);
    return CUDA_SUCCESS;
}
