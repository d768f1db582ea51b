/*
 * Entry points that only exist. If libgomp's plugin misses one symbol, it silently finds no device.
 * These ignore their arguments, which the caller cleans up on every ABI that CUDA runs on. *
 */
#include "api.h"

#define UNIMPLEMENTED(name)                                                                        \
    STANDIN_EXPORT CUresult name(void)                                                             \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

UNIMPLEMENTED(cuEventElapsedTime)
UNIMPLEMENTED(cuModuleLoad)
