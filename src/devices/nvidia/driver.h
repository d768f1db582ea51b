/* The part of the CUDA driver API that devmem uses, declared here so that no toolkit is needed. */
#ifndef DM_DEVICES_NVIDIA_DRIVER_H
#define DM_DEVICES_NVIDIA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

/* Each is cuda.h's name, then its value. A test compares these lists with that header. */
/* clang-format off */
#define DM_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                                             \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                                                           \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                      \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 83)                                                      \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)                                           \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_EVENT_BLOCKING_SYNC, 1)                                                                   \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                                                              \
    X(CU_MEMHOSTREGISTER_READ_ONLY, 8)                                                             \
    X(CU_MEM_ATTACH_GLOBAL, 1)                                                                     \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                              \
    X(CU_MEM_LOCATION_TYPE_HOST, 2)

#define DM_CUDA_NAME_CONSTANT(name, value) DM_##name = (value),
enum { DM_CUDA_CONSTANTS(DM_CUDA_NAME_CONSTANT) DM_CU_DEVICE_CPU = -1 };
#define DM_CU_STREAM_LEGACY ((void *)1)

typedef unsigned long long dm_cuda_address;

/* One side of CUDA_MEMCPY2D, and of CUDA_MEMCPY3D. */
struct dm_cuda_side_2d {
    size_t x, y;
    int memory_type;
    const void *host;
    dm_cuda_address device;
    void *array;
    size_t pitch;
};

struct dm_cuda_side_3d {
    size_t x, y, z, level;
    int memory_type;
    const void *host;
    dm_cuda_address device;
    void *array, *reserved;
    size_t pitch, height;
};

struct dm_cuda_copy_2d {
    struct dm_cuda_side_2d from, to;
    size_t width, height;
};

struct dm_cuda_copy_3d {
    struct dm_cuda_side_3d from, to;
    size_t width, height, depth;
};

struct dm_cuda_location {
    int type, id;
};

/*
 * Each is a symbol, then its parameters; all give a CUresult. cuda.h adds the _v2 suffixes by macro,
 * but dlsym needs them spelled out. The first list describes a GPU, and the second is the fast path.
 */
#define DM_CUDA_BASIC_FUNCTIONS(X)                                                                 \
    X(cuInit, unsigned flags)                                                                      \
    X(cuGetErrorString, int result, const char **text)                                             \
    X(cuPointerGetAttribute, void *value, int attribute, dm_cuda_address address)                  \
    X(cuCtxPushCurrent_v2, void *context)                                                          \
    X(cuCtxPopCurrent_v2, void **context)                                                          \
    X(cuCtxGetDevice, int *gpu)                                                                    \
    X(cuDeviceGetName, char *name, int capacity, int gpu)                                          \
    X(cuDeviceGetAttribute, int *value, int attribute, int gpu)                                    \
    X(cuMemGetInfo_v2, size_t *free_bytes, size_t *total_bytes)

#define DM_CUDA_FAST_FUNCTIONS(X)                                                                  \
    X(cuCtxGetCurrent, void **context)                                                             \
    X(cuDeviceGetPCIBusId, char *text, int capacity, int gpu)                                      \
    X(cuDeviceCanAccessPeer, int *can, int gpu, int peer)                                          \
    X(cuCtxEnablePeerAccess, void *peer_context, unsigned flags)                                   \
    X(cuMemHostRegister_v2, void *host, size_t bytes, unsigned flags)                              \
    X(cuMemHostUnregister, void *host)                                                             \
    X(cuMemAllocManaged, dm_cuda_address *address, size_t bytes, unsigned flags)                   \
    X(cuMemFree_v2, dm_cuda_address address)                                                       \
    X(cuStreamCreate, void **stream, unsigned flags)                                               \
    X(cuStreamDestroy_v2, void *stream)                                                            \
    X(cuStreamQuery, void *stream)                                                                 \
    X(cuStreamSynchronize, void *stream)                                                           \
    X(cuStreamWaitEvent, void *stream, void *event, unsigned flags)                                \
    X(cuEventCreate, void **event, unsigned flags)                                                 \
    X(cuEventDestroy_v2, void *event)                                                              \
    X(cuEventRecord, void *event, void *stream)                                                    \
    X(cuEventSynchronize, void *event)                                                             \
    X(cuMemcpyHtoDAsync_v2, dm_cuda_address to, const void *from, size_t bytes, void *stream)      \
    X(cuMemcpyDtoHAsync_v2, void *to, dm_cuda_address from, size_t bytes, void *stream)            \
    X(cuMemcpyDtoDAsync_v2, dm_cuda_address to, dm_cuda_address from, size_t bytes, void *stream)  \
    X(cuMemcpyPeerAsync, dm_cuda_address to, void *to_context, dm_cuda_address from,               \
      void *from_context, size_t bytes, void *stream)                                              \
    X(cuMemcpy2DAsync_v2, const struct dm_cuda_copy_2d *copy, void *stream)                        \
    X(cuMemcpy3DAsync_v2, const struct dm_cuda_copy_3d *copy, void *stream)                        \
    X(cuMemsetD8Async, dm_cuda_address to, unsigned char value, size_t count, void *stream)        \
    X(cuMemsetD16Async, dm_cuda_address to, unsigned short value, size_t count, void *stream)      \
    X(cuMemsetD32Async, dm_cuda_address to, unsigned value, size_t count, void *stream)

/* Either may be missing: the second came with CUDA 12.2, and CUDA 13's header drops the first. */
#define DM_CUDA_OPTIONAL_FUNCTIONS(X)                                                              \
    X(cuMemPrefetchAsync, dm_cuda_address address, size_t bytes, int gpu, void *stream)            \
    X(cuMemPrefetchAsync_v2, dm_cuda_address address, size_t bytes,                                \
      struct dm_cuda_location location, unsigned flags, void *stream)

/* For the primary context, and for the GPU plugin's copies. Each is checked where it is used. */
#define DM_CUDA_PLUGIN_FUNCTIONS(X)                                                                \
    X(cuDeviceGet, int *gpu, int ordinal)                                                          \
    X(cuDeviceGetCount, int *count)                                                                \
    X(cuDevicePrimaryCtxRetain, void **context, int gpu)                                           \
    X(cuDevicePrimaryCtxRelease_v2, int gpu)                                                       \
    X(cuDevicePrimaryCtxGetState, int gpu, unsigned *flags, int *active)                           \
    X(cuMemAlloc_v2, dm_cuda_address *address, size_t bytes)                                       \
    X(cuMemcpyHtoD_v2, dm_cuda_address to, const void *from, size_t bytes)                         \
    X(cuMemcpyDtoH_v2, void *to, dm_cuda_address from, size_t bytes)

#define DM_CUDA_DECLARE(name, ...) int (*name)(__VA_ARGS__); /* NOLINT: a name, not a value */

struct dm_cuda {
    DM_CUDA_BASIC_FUNCTIONS(DM_CUDA_DECLARE)
    DM_CUDA_FAST_FUNCTIONS(DM_CUDA_DECLARE)
    DM_CUDA_OPTIONAL_FUNCTIONS(DM_CUDA_DECLARE)
    DM_CUDA_PLUGIN_FUNCTIONS(DM_CUDA_DECLARE)
    const char *missing; /* a function of the fast path that the driver lacks, or NULL */
};
/* clang-format on */

/* Filled in once either of these has given true, and constant from then on. */
extern struct dm_cuda dm_cuda;

/* Whether the process has loaded the driver. */
bool dm_cuda_find_driver(void);

/* Loads it if need be. */
bool dm_cuda_load_driver(void);

/* The driver's words for a CUresult. */
const char *dm_cuda_error_text(int result);

#endif
