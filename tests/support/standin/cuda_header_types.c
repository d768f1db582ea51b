/* Compiles only if devmem's constants, structures and parameter lists agree with cuda.h. */
#if __has_include(<cuda.h>) /* Linters read this file even where it is not built. */

/* Makes cuda.h declare each exported symbol under its own name, the superseded ones too. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "devices/nvidia/driver.h"

#define SAME_CONSTANT(name, value) _Static_assert((long)DM_##name == (long)(name), #name);
DM_CUDA_CONSTANTS(SAME_CONSTANT)
_Static_assert(DM_CU_DEVICE_CPU == CU_DEVICE_CPU, "CU_DEVICE_CPU");

/* ---- Types: OURS(type) is what devmem writes for one of cuda.h's ---- */

#define THEIRS(type) type
#define OURS(type) OURS_##type

#define OURS_CUresult int
#define OURS_CUdevice_attribute int
#define OURS_CUpointer_attribute int
#define OURS_CUdeviceptr dm_cuda_address
#define OURS_CUcontext void *
#define OURS_CUstream void *
#define OURS_CUevent void *
#define OURS_CUmemLocation struct dm_cuda_location
#define OURS_CUDA_MEMCPY2D struct dm_cuda_copy_2d
#define OURS_CUDA_MEMCPY3D struct dm_cuda_copy_3d

/* The same size, and both integers, both pointers or both structures. */
#define ALIKE(a, b)                                                                                \
    (sizeof(__typeof__(a)) == sizeof(__typeof__(b)) &&                                             \
     __builtin_classify_type(a) == __builtin_classify_type(b))
#define SAME_TYPE(type) _Static_assert(ALIKE(*(type *)0, *(OURS(type) *)0), #type) /* NOLINT */

SAME_TYPE(CUresult);
SAME_TYPE(CUdevice_attribute);
SAME_TYPE(CUpointer_attribute);
SAME_TYPE(CUdeviceptr);
SAME_TYPE(CUcontext);
SAME_TYPE(CUstream);
SAME_TYPE(CUevent);
SAME_TYPE(CUmemLocation);
SAME_TYPE(CUDA_MEMCPY2D);
SAME_TYPE(CUDA_MEMCPY3D);

/* ---- Fields ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members */
#define SAME_FIELD(type, theirs, ours)                                                             \
    _Static_assert(offsetof(type, theirs) == offsetof(OURS(type), ours) &&                         \
                       ALIKE(((type *)0)->theirs, ((OURS(type) *)0)->ours),                        \
                   #type "." #theirs)

#define SAME_SIDE(type, theirs, ours)                                                              \
    SAME_FIELD(type, theirs##XInBytes, ours.x);                                                    \
    SAME_FIELD(type, theirs##Y, ours.y);                                                           \
    SAME_FIELD(type, theirs##MemoryType, ours.memory_type);                                        \
    SAME_FIELD(type, theirs##Host, ours.host);                                                     \
    SAME_FIELD(type, theirs##Device, ours.device);                                                 \
    SAME_FIELD(type, theirs##Array, ours.array);                                                   \
    SAME_FIELD(type, theirs##Pitch, ours.pitch)
/* NOLINTEND(bugprone-macro-parentheses) */

SAME_FIELD(CUmemLocation, type, type);
SAME_FIELD(CUmemLocation, id, id);

SAME_SIDE(CUDA_MEMCPY2D, src, from);
SAME_SIDE(CUDA_MEMCPY2D, dst, to);
SAME_FIELD(CUDA_MEMCPY2D, WidthInBytes, width);
SAME_FIELD(CUDA_MEMCPY2D, Height, height);

SAME_SIDE(CUDA_MEMCPY3D, src, from);
SAME_FIELD(CUDA_MEMCPY3D, srcZ, from.z);
SAME_FIELD(CUDA_MEMCPY3D, srcLOD, from.level);
SAME_FIELD(CUDA_MEMCPY3D, reserved0, from.reserved);
SAME_FIELD(CUDA_MEMCPY3D, srcHeight, from.height);
SAME_SIDE(CUDA_MEMCPY3D, dst, to);
SAME_FIELD(CUDA_MEMCPY3D, dstZ, to.z);
SAME_FIELD(CUDA_MEMCPY3D, dstLOD, to.level);
SAME_FIELD(CUDA_MEMCPY3D, reserved1, to.reserved);
SAME_FIELD(CUDA_MEMCPY3D, dstHeight, to.height);
SAME_FIELD(CUDA_MEMCPY3D, WidthInBytes, width);
SAME_FIELD(CUDA_MEMCPY3D, Height, height);
SAME_FIELD(CUDA_MEMCPY3D, Depth, depth);

/* ---- Functions ----
 * Each list must be exactly cuda.h's when T is THEIRS, and exactly devmem's when T is OURS. A
 * function that devmem adds does not compile here until it has a list. */

/* clang-format off */
#define LIST_cuInit(T) (unsigned)
#define LIST_cuGetErrorString(T) (T(CUresult), const char **)
#define LIST_cuPointerGetAttribute(T) (void *, T(CUpointer_attribute), T(CUdeviceptr))
#define LIST_cuCtxPushCurrent_v2(T) (T(CUcontext))
#define LIST_cuCtxPopCurrent_v2(T) (T(CUcontext) *)
#define LIST_cuCtxGetDevice(T) (CUdevice *)
#define LIST_cuDeviceGetName(T) (char *, int, CUdevice)
#define LIST_cuDeviceGetAttribute(T) (int *, T(CUdevice_attribute), CUdevice)
#define LIST_cuMemGetInfo_v2(T) (size_t *, size_t *)
#define LIST_cuCtxGetCurrent(T) (T(CUcontext) *)
#define LIST_cuDeviceGetPCIBusId(T) (char *, int, CUdevice)
#define LIST_cuDeviceCanAccessPeer(T) (int *, CUdevice, CUdevice)
#define LIST_cuCtxEnablePeerAccess(T) (T(CUcontext), unsigned)
#define LIST_cuMemHostRegister_v2(T) (void *, size_t, unsigned)
#define LIST_cuMemHostUnregister(T) (void *)
#define LIST_cuMemAllocManaged(T) (T(CUdeviceptr) *, size_t, unsigned)
#define LIST_cuMemFree_v2(T) (T(CUdeviceptr))
#define LIST_cuStreamCreate(T) (T(CUstream) *, unsigned)
#define LIST_cuStreamDestroy_v2(T) (T(CUstream))
#define LIST_cuStreamQuery(T) (T(CUstream))
#define LIST_cuStreamSynchronize(T) (T(CUstream))
#define LIST_cuStreamWaitEvent(T) (T(CUstream), T(CUevent), unsigned)
#define LIST_cuEventCreate(T) (T(CUevent) *, unsigned)
#define LIST_cuEventDestroy_v2(T) (T(CUevent))
#define LIST_cuEventRecord(T) (T(CUevent), T(CUstream))
#define LIST_cuEventSynchronize(T) (T(CUevent))
#define LIST_cuMemcpyHtoDAsync_v2(T) (T(CUdeviceptr), const void *, size_t, T(CUstream))
#define LIST_cuMemcpyDtoHAsync_v2(T) (void *, T(CUdeviceptr), size_t, T(CUstream))
#define LIST_cuMemcpyDtoDAsync_v2(T) (T(CUdeviceptr), T(CUdeviceptr), size_t, T(CUstream))
#define LIST_cuMemcpyPeerAsync(T) \
    (T(CUdeviceptr), T(CUcontext), T(CUdeviceptr), T(CUcontext), size_t, T(CUstream))
#define LIST_cuMemcpy2DAsync_v2(T) (const T(CUDA_MEMCPY2D) *, T(CUstream))
#define LIST_cuMemcpy3DAsync_v2(T) (const T(CUDA_MEMCPY3D) *, T(CUstream))
#define LIST_cuMemsetD8Async(T) (T(CUdeviceptr), unsigned char, size_t, T(CUstream))
#define LIST_cuMemsetD16Async(T) (T(CUdeviceptr), unsigned short, size_t, T(CUstream))
#define LIST_cuMemsetD32Async(T) (T(CUdeviceptr), unsigned, size_t, T(CUstream))
#define LIST_cuMemPrefetchAsync(T) (T(CUdeviceptr), size_t, CUdevice, T(CUstream))
#define LIST_cuMemPrefetchAsync_v2(T) \
    (T(CUdeviceptr), size_t, T(CUmemLocation), unsigned, T(CUstream))
#define LIST_cuDeviceGet(T) (CUdevice *, int)
#define LIST_cuDeviceGetCount(T) (int *)
#define LIST_cuDevicePrimaryCtxRetain(T) (T(CUcontext) *, CUdevice)
#define LIST_cuDevicePrimaryCtxRelease_v2(T) (CUdevice)
#define LIST_cuDevicePrimaryCtxGetState(T) (CUdevice, unsigned *, int *)
#define LIST_cuMemAlloc_v2(T) (T(CUdeviceptr) *, size_t)
#define LIST_cuMemcpyHtoD_v2(T) (T(CUdeviceptr), const void *, size_t)
#define LIST_cuMemcpyDtoH_v2(T) (void *, T(CUdeviceptr), size_t)
/* clang-format on */

#define SAME_FUNCTION(name, ...)                                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult LIST_##name(THEIRS)),   \
                   #name " in cuda.h");                                                            \
    _Static_assert(__builtin_types_compatible_p(__typeof__(*dm_cuda.name), int LIST_##name(OURS)), \
                   #name " in devmem");

DM_CUDA_BASIC_FUNCTIONS(SAME_FUNCTION)
DM_CUDA_FAST_FUNCTIONS(SAME_FUNCTION)
DM_CUDA_OPTIONAL_FUNCTIONS(SAME_FUNCTION)
DM_CUDA_PLUGIN_FUNCTIONS(SAME_FUNCTION)

#endif
