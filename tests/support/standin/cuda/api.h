/* The part of the CUDA driver API that the stand-in implements, under the names that the real
 * library exports and with the numbers of CUDA 13. */
#ifndef STANDIN_CUDA_API_H
#define STANDIN_CUDA_API_H

#include "standin.h"

#include <stddef.h>

typedef enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CUDA_ERROR_UNKNOWN = 999
} CUresult;

typedef enum {
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    CU_DEVICE_ATTRIBUTE_GPU_OVERLAP = 15,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT = 17,
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY = 19,
    CU_DEVICE_ATTRIBUTE_COMPUTE_MODE = 20,
    CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS = 31,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT = 40,
    CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING = 41,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88
} CUdevice_attribute;

typedef enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1
} CUpointer_attribute;

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct context *CUcontext;
typedef struct stream *CUstream;

/* driver.c, errors.c */
STANDIN_EXPORT CUresult cuInit(unsigned flags);
STANDIN_EXPORT CUresult cuDriverGetVersion(int *version);
STANDIN_EXPORT CUresult cuGetErrorString(CUresult error, const char **text);

/* device.c */
STANDIN_EXPORT CUresult cuDeviceGetCount(int *count);
STANDIN_EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal);
STANDIN_EXPORT CUresult cuDeviceGetName(char *name, int length, CUdevice device);
STANDIN_EXPORT CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                                             CUdevice device);
STANDIN_EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device);

/* context.c */
STANDIN_EXPORT CUresult cuCtxCreate_v2(CUcontext *out, unsigned flags, CUdevice device);
STANDIN_EXPORT CUresult cuCtxDestroy_v2(CUcontext context);
STANDIN_EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context);
STANDIN_EXPORT CUresult cuCtxPopCurrent_v2(CUcontext *out);
STANDIN_EXPORT CUresult cuCtxGetCurrent(CUcontext *out);
STANDIN_EXPORT CUresult cuCtxGetDevice(CUdevice *device);

/* memory.c */
STANDIN_EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
STANDIN_EXPORT CUresult cuMemFree_v2(CUdeviceptr address);
STANDIN_EXPORT CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
STANDIN_EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes,
                                                CUdeviceptr address);
STANDIN_EXPORT CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute,
                                              CUdeviceptr address);

/* copy.c */
STANDIN_EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t bytes);
STANDIN_EXPORT CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t bytes);
STANDIN_EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t bytes,
                                             CUstream stream);
STANDIN_EXPORT CUresult cuCtxSynchronize(void);

#endif
