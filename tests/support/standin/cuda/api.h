/*
 * The part of the CUDA driver API that the stand-in implements, under the names that the real
 * library exports and with the numbers of CUDA 13. *
 */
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
    CUDA_ERROR_INVALID_IMAGE = 200,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_PEER_ACCESS_UNSUPPORTED = 217,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_LAUNCH_TIMEOUT = 702,
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_ASSERT = 710,
    CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED = 712,
    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED = 713,
    CUDA_ERROR_HARDWARE_STACK_ERROR = 714,
    CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
    CUDA_ERROR_MISALIGNED_ADDRESS = 716,
    CUDA_ERROR_INVALID_ADDRESS_SPACE = 717,
    CUDA_ERROR_INVALID_PC = 718,
    CUDA_ERROR_LAUNCH_FAILED = 719,
    CUDA_ERROR_TENSOR_MEMORY_LEAK = 721,
    CUDA_ERROR_NOT_PERMITTED = 800,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CUDA_ERROR_MPS_CLIENT_TERMINATED = 810,
    CUDA_ERROR_EXTERNAL_DEVICE = 911,
    CUDA_ERROR_UNKNOWN = 999
} CUresult;

typedef enum {
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    CU_DEVICE_ATTRIBUTE_MAX_PITCH = 11,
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
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88,
    CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS = 89,
    CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED = 113
} CUdevice_attribute;

typedef enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
} CUpointer_attribute;

typedef enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4
} CUfunction_attribute;

typedef enum {
    CU_LIMIT_STACK_SIZE,
    CU_LIMIT_PRINTF_FIFO_SIZE,
    CU_LIMIT_MALLOC_HEAP_SIZE,
    CU_LIMIT_COUNT
} CUlimit;

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct context *CUcontext;
typedef struct stream_handle *CUstream;
typedef struct event_handle *CUevent;
typedef struct link *CUlinkState;
typedef struct module *CUmodule;
typedef struct function *CUfunction;
typedef void (*CUstreamCallback)(CUstream stream, CUresult status, void *data);

typedef struct {
    unsigned char bytes[16];
} CUuuid;

#define CU_STREAM_LEGACY ((CUstream)1)
#define CU_LAUNCH_PARAM_END ((void *)0)
#define CU_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define CU_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)

enum {
    CU_CTX_FLAGS_MASK = 0xFF,
    CU_DEVICE_CPU = -1,
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_BLOCKING_SYNC = 1,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_EVENT_INTERPROCESS = 4,
    CU_MEMHOSTALLOC_PORTABLE = 1,
    CU_MEMHOSTALLOC_DEVICEMAP = 2,
    CU_MEMHOSTALLOC_WRITECOMBINED = 4,
    CU_MEMHOSTREGISTER_PORTABLE = 1,
    CU_MEMHOSTREGISTER_DEVICEMAP = 2,
    CU_MEMHOSTREGISTER_READ_ONLY = 8,
    CU_JIT_INPUT_PTX = 1,
    CU_JIT_INFO_LOG_BUFFER = 3,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_MEM_ATTACH_HOST = 2,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_LOCATION_TYPE_HOST = 2
};

typedef enum {
    CU_MEMORYTYPE_HOST = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_UNIFIED = 4
} CUmemorytype;

typedef struct {
    int type, id;
} CUmemLocation;

/* cuda.h spells out each side's fields, with the same layout. */
struct side_2d {
    size_t x, y;
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    void *array;
    size_t pitch;
};

struct side_3d {
    size_t x, y, z, level;
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    void *array, *reserved;
    size_t pitch, height;
};

typedef struct {
    struct side_2d src, dst;
    size_t width, height;
} CUDA_MEMCPY2D;

typedef struct {
    struct side_3d src, dst;
    size_t width, height, depth;
} CUDA_MEMCPY3D;

/* driver.c */
STANDIN_EXPORT CUresult cuInit(unsigned flags);
STANDIN_EXPORT CUresult cuDriverGetVersion(int *version);

/* errors.c */
STANDIN_EXPORT CUresult cuGetErrorString(CUresult error, const char **text);

/* device.c */
STANDIN_EXPORT CUresult cuDeviceGetCount(int *count);
STANDIN_EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal);
STANDIN_EXPORT CUresult cuDeviceGetName(char *name, int length, CUdevice device);
STANDIN_EXPORT CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                                             CUdevice device);
STANDIN_EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device);
STANDIN_EXPORT CUresult cuDeviceGetPCIBusId(char *text, int length, CUdevice device);
STANDIN_EXPORT CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer);
STANDIN_EXPORT CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
STANDIN_EXPORT CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device);

/* context.c */
STANDIN_EXPORT CUresult cuCtxCreate_v2(CUcontext *out, unsigned flags, CUdevice device);
STANDIN_EXPORT CUresult cuCtxDestroy_v2(CUcontext context);
STANDIN_EXPORT CUresult cuCtxSetCurrent(CUcontext context);
STANDIN_EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context);
STANDIN_EXPORT CUresult cuCtxPopCurrent_v2(CUcontext *out);
STANDIN_EXPORT CUresult cuCtxGetCurrent(CUcontext *out);
STANDIN_EXPORT CUresult cuCtxGetDevice(CUdevice *device);
STANDIN_EXPORT CUresult cuCtxSynchronize(void);
STANDIN_EXPORT CUresult cuCtxSetLimit(CUlimit limit, size_t value);
STANDIN_EXPORT CUresult cuCtxGetLimit(size_t *value, CUlimit limit);
STANDIN_EXPORT CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags);

/* primary.c */
STANDIN_EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device);
STANDIN_EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device);
STANDIN_EXPORT CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
STANDIN_EXPORT CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags);
STANDIN_EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active);

/* memory.c */
STANDIN_EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
STANDIN_EXPORT CUresult cuMemFree_v2(CUdeviceptr address);
STANDIN_EXPORT CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
STANDIN_EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes,
                                                CUdeviceptr address);
STANDIN_EXPORT CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute,
                                              CUdeviceptr address);

/* pinned.c */
STANDIN_EXPORT CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags);
STANDIN_EXPORT CUresult cuMemHostUnregister(void *host);
STANDIN_EXPORT CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags);
STANDIN_EXPORT CUresult cuMemFreeHost(void *host);
STANDIN_EXPORT CUresult cuMemAllocHost_v2(void **host, size_t bytes);
STANDIN_EXPORT CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host,
                                                     unsigned flags);

/* managed.c */
STANDIN_EXPORT CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags);
STANDIN_EXPORT CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device,
                                           CUstream stream);
STANDIN_EXPORT CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes,
                                              CUmemLocation location, unsigned flags,
                                              CUstream stream);

/* stream.c */
STANDIN_EXPORT CUresult cuStreamCreate(CUstream *out, unsigned flags);
STANDIN_EXPORT CUresult cuStreamDestroy_v2(CUstream name);
STANDIN_EXPORT CUresult cuStreamSynchronize(CUstream name);
STANDIN_EXPORT CUresult cuStreamQuery(CUstream name);
STANDIN_EXPORT CUresult cuStreamWaitEvent(CUstream name, CUevent event_name, unsigned flags);
STANDIN_EXPORT CUresult cuStreamAddCallback(CUstream name, CUstreamCallback function, void *data,
                                            unsigned flags);

/* event.c */
STANDIN_EXPORT CUresult cuEventCreate(CUevent *out, unsigned flags);
STANDIN_EXPORT CUresult cuEventDestroy_v2(CUevent name);
STANDIN_EXPORT CUresult cuEventRecord(CUevent name, CUstream stream_name);
STANDIN_EXPORT CUresult cuEventSynchronize(CUevent name);
STANDIN_EXPORT CUresult cuEventQuery(CUevent name);

/* copy.c */
STANDIN_EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t bytes);
STANDIN_EXPORT CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t bytes);
STANDIN_EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t bytes,
                                             CUstream stream);
STANDIN_EXPORT CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t bytes,
                                             CUstream stream);
STANDIN_EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t bytes,
                                             CUstream stream);
STANDIN_EXPORT CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src,
                                          CUcontext src_context, size_t bytes, CUstream stream);
STANDIN_EXPORT CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t bytes);
STANDIN_EXPORT CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy);
STANDIN_EXPORT CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy);
STANDIN_EXPORT CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream);
STANDIN_EXPORT CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy);
STANDIN_EXPORT CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream);

/* fill.c */
STANDIN_EXPORT CUresult cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t count);
STANDIN_EXPORT CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count,
                                        CUstream stream);
STANDIN_EXPORT CUresult cuMemsetD16Async(CUdeviceptr dst, unsigned short value, size_t count,
                                         CUstream stream);
STANDIN_EXPORT CUresult cuMemsetD32Async(CUdeviceptr dst, unsigned value, size_t count,
                                         CUstream stream);

/* module.c */
STANDIN_EXPORT CUresult cuLinkCreate(unsigned count, const int *options, void **values,
                                     CUlinkState *out);
STANDIN_EXPORT CUresult cuLinkCreate_v2(unsigned count, const int *options, void **values,
                                        CUlinkState *out);
STANDIN_EXPORT CUresult cuLinkAddData(CUlinkState link, int type, const void *data, size_t bytes,
                                      const char *name, unsigned count, const int *options,
                                      void **values);
STANDIN_EXPORT CUresult cuLinkAddData_v2(CUlinkState link, int type, const void *data, size_t bytes,
                                         const char *name, unsigned count, const int *options,
                                         void **values);
STANDIN_EXPORT CUresult cuLinkComplete(CUlinkState link, void **image, size_t *bytes);
STANDIN_EXPORT CUresult cuLinkDestroy(CUlinkState link);
STANDIN_EXPORT CUresult cuModuleLoadData(CUmodule *out, const void *image);
STANDIN_EXPORT CUresult cuModuleUnload(CUmodule module);
STANDIN_EXPORT CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name);
STANDIN_EXPORT CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                                             const char *name);

/* launch.c */
STANDIN_EXPORT CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute,
                                           CUfunction function);
STANDIN_EXPORT CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                                         size_t (*shared_bytes_of)(int),
                                                         size_t shared_bytes, int block_limit);
STANDIN_EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned shared_bytes, CUstream name,
                                       void **pointers, void **extra);

#endif
