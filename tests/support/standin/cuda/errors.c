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
        return "invalid resource handle";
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
    case CUDA_ERROR_INVALID_IMAGE:
        return "not an image";
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "a kernel ran for too long";
    case CUDA_ERROR_ASSERT:
        return "an assertion failed in a kernel";
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
        return "a kernel's stack is corrupt or full";
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
        return "a kernel met an illegal instruction";
    case CUDA_ERROR_MISALIGNED_ADDRESS:
        return "a kernel used a misaligned address";
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
        return "a kernel used the wrong address space";
    case CUDA_ERROR_INVALID_PC:
        return "a kernel jumped to a bad address";
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
        return "a kernel did not free its tensor memory";
    case CUDA_ERROR_NOT_PERMITTED:
        return "the call is not permitted here";
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
        return "the MPS server has ended this client";
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return "a device outside CUDA has failed";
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
