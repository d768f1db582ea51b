/* The text of each error. */
#include "driver.h"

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
    case CUDA_ERROR_NOT_READY:
        return "the work has not ended";
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
        return "these devices cannot be peers";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        return "an illegal memory access was encountered";
    case CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED:
        return "peer access is already enabled";
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
        return "part of the memory is already registered";
    case CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED:
        return "the memory is not registered";
    case CUDA_ERROR_LAUNCH_FAILED:
        return "unspecified launch failure";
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
    ENTER_UNINITIALISED();
    REQUIRE(text != NULL);
    *text = describe(error);
    return *text != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
