/* The text of each error. */
#include "api.h"

static const char *describe(CUresult error)
{
    switch (error) {
    case CUDA_SUCCESS:
        return "no error";
    case CUDA_ERROR_INVALID_VALUE:
        return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "out of memory";
    case CUDA_ERROR_NOT_INITIALIZED:
        return "the driver is not initialised in this process";
    case CUDA_ERROR_NO_DEVICE:
        return "there is no CUDA device";
    case CUDA_ERROR_INVALID_DEVICE:
        return "no device has this number";
    case CUDA_ERROR_INVALID_CONTEXT:
        return "invalid context";
    case CUDA_ERROR_INVALID_HANDLE:
        return "invalid handle";
    case CUDA_ERROR_NOT_FOUND:
        return "not found";
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
        return "the context has been destroyed";
    case CUDA_ERROR_NOT_SUPPORTED:
        return "the stand-in driver does not implement this";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "the kernel driver and libcuda do not match";
    case CUDA_ERROR_UNKNOWN:
        return "unknown error";
    }
    return NULL;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    if (text == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *text = describe(error);
    return *text != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
