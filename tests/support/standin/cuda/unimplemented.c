/* Entry points that only exist. If libgomp's plugin misses one symbol, it silently finds no device.
 * These ignore their arguments, which the caller cleans up on every ABI that CUDA runs on. */
#include "api.h"

#define UNIMPLEMENTED(name)                                                                        \
    STANDIN_EXPORT CUresult name(void)                                                             \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

/* Kernels */
UNIMPLEMENTED(cuFuncGetAttribute)
UNIMPLEMENTED(cuLaunchKernel)
UNIMPLEMENTED(cuLinkAddData)
UNIMPLEMENTED(cuLinkComplete)
UNIMPLEMENTED(cuLinkCreate)
UNIMPLEMENTED(cuLinkDestroy)
UNIMPLEMENTED(cuModuleGetFunction)
UNIMPLEMENTED(cuModuleGetGlobal_v2)
UNIMPLEMENTED(cuModuleLoad)
UNIMPLEMENTED(cuModuleLoadData)
UNIMPLEMENTED(cuModuleUnload)

/* Streams and events */
UNIMPLEMENTED(cuEventElapsedTime)
UNIMPLEMENTED(cuStreamAddCallback)

/* Pinned memory */
UNIMPLEMENTED(cuMemAllocHost_v2)
UNIMPLEMENTED(cuMemHostGetDevicePointer_v2)

/* Other copies and fills */
UNIMPLEMENTED(cuMemcpy)
UNIMPLEMENTED(cuMemcpy2D_v2)
UNIMPLEMENTED(cuMemcpy2DUnaligned_v2)
UNIMPLEMENTED(cuMemcpy3D_v2)
UNIMPLEMENTED(cuMemsetD8_v2)

/* Limits and identity */
UNIMPLEMENTED(cuCtxSetLimit)
UNIMPLEMENTED(cuDeviceGetUuid)
UNIMPLEMENTED(cuDeviceGetUuid_v2)
