/*
 * Copies and fills by the driver. Those that wait use the runtime's own stream, and so its order.
 */
#include "devices/nvidia/context.h"

#include <string.h>

/* Without peer access the driver still copies, through the host; so no answer here is an error. */
static void allow_peer(const devmem_module_device *device, const devmem_module_device *peer)
{
    const uint64_t bit = UINT64_C(1) << peer->id % 64;
    int can = 0;
    if (!(atomic_fetch_or(&dm_cuda_gpu(device)->peers_tried, bit) & bit) &&
        dm_cuda.cuDeviceCanAccessPeer(&can, dm_cuda_gpu(device)->number,
                                      dm_cuda_gpu(peer)->number) == DM_CUDA_SUCCESS &&
        can) {
        (void)DM_CUDA_IN(dm_cuda_context(device),
                         dm_cuda.cuCtxEnablePeerAccess(dm_cuda_context(peer), 0));
    }
}

static int begin_copy(devmem_module_address to, devmem_module_address from, size_t bytes,
                      void *stream)
{
    const dm_cuda_address target = (uintptr_t)to.pointer;
    const dm_cuda_address source = (uintptr_t)from.pointer;
    if (!from.device) {
        return dm_cuda.cuMemcpyHtoDAsync_v2(target, from.pointer, bytes, stream);
    }
    if (!to.device) {
        return dm_cuda.cuMemcpyDtoHAsync_v2(to.pointer, source, bytes, stream);
    }
    if (to.device == from.device) {
        return dm_cuda.cuMemcpyDtoDAsync_v2(target, source, bytes, stream);
    }
    allow_peer(to.device, from.device);
    allow_peer(from.device, to.device);
    return dm_cuda.cuMemcpyPeerAsync(target, dm_cuda_context(to.device), source,
                                     dm_cuda_context(from.device), bytes, stream);
}

devmem_status dm_cuda_stream_copy(const devmem_module_device *device, void *stream,
                                  devmem_module_address to, devmem_module_address from,
                                  size_t bytes)
{
    return DM_CUDA_DO(device, "begin a copy", begin_copy(to, from, bytes, stream));
}

devmem_status dm_cuda_copy_between_devices(devmem_module_address to, devmem_module_address from,
                                           size_t bytes)
{
    devmem_status status = dm_cuda_wait_for_callers_context(to.device);
    if (status == DEVMEM_OK && from.device != to.device) {
        status = dm_cuda_runtime_wait(from.device, from.pointer);
    }
    if (status == DEVMEM_OK) {
        status = dm_cuda_stream_copy(to.device, DM_CU_STREAM_LEGACY, to, from, bytes);
    }
    return status == DEVMEM_OK ? dm_cuda_stream_wait(to.device, DM_CU_STREAM_LEGACY) : status;
}

static struct dm_cuda_side_3d side_of(devmem_module_address address, const devmem_module_box *box,
                                      int side)
{
    return (struct dm_cuda_side_3d){
        .memory_type = address.device ? DM_CU_MEMORYTYPE_DEVICE : DM_CU_MEMORYTYPE_HOST,
        .host = address.device ? NULL : address.pointer,
        .device = address.device ? (uintptr_t)address.pointer : 0,
        .pitch = box->row_pitch[side],
        .height = box->plane_pitch[side] / box->row_pitch[side],
    };
}

static struct dm_cuda_side_2d flatten(struct dm_cuda_side_3d side)
{
    return (struct dm_cuda_side_2d){.memory_type = side.memory_type,
                                    .host = side.host,
                                    .device = side.device,
                                    .pitch = side.pitch};
}

/* The driver has pitches between rows only: planes must be a whole number of rows apart. */
static bool driver_takes(const devmem_module_device *device, const devmem_module_box *box)
{
    for (int side = 0; side < 2; side++) {
        const size_t pitch = box->row_pitch[side];
        if (pitch < box->row || pitch > dm_cuda_gpu(device)->max_pitch ||
            (box->planes > 1 &&
             (box->plane_pitch[side] % pitch || box->plane_pitch[side] / pitch < box->rows))) {
            return false;
        }
    }
    return true;
}

static int begin_box(devmem_module_address to, devmem_module_address from,
                     const devmem_module_box *box)
{
    const struct dm_cuda_copy_3d solid = {side_of(from, box, 1), side_of(to, box, 0), box->row,
                                          box->rows, box->planes};
    const struct dm_cuda_copy_2d flat = {flatten(solid.from), flatten(solid.to), box->row,
                                         box->rows};
    return box->planes > 1 ? dm_cuda.cuMemcpy3DAsync_v2(&solid, DM_CU_STREAM_LEGACY)
                           : dm_cuda.cuMemcpy2DAsync_v2(&flat, DM_CU_STREAM_LEGACY);
}

devmem_status dm_cuda_copy_box(const devmem_module_device *device, devmem_module_address to,
                               devmem_module_address from, const devmem_module_box *box)
{
    if (!driver_takes(device, box)) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    devmem_status status = dm_cuda_wait_for_callers_context(device);
    if (status != DEVMEM_OK) {
        return status;
    }
    /* Within a device it may refuse any pitch that it did not choose itself. */
    const int result = DM_CUDA_IN(dm_cuda_context(device), begin_box(to, from, box));
    if (result == DM_CUDA_ERROR_INVALID_VALUE) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    status = dm_cuda_status(device, result, "begin a rectangular copy");
    return status == DEVMEM_OK ? dm_cuda_stream_wait(device, DM_CU_STREAM_LEGACY) : status;
}

static int begin_fill(dm_cuda_address to, size_t bytes, const void *pattern, size_t pattern_size)
{
    unsigned word = 0;
    unsigned short half = 0;
    if (pattern_size == sizeof word) {
        memcpy(&word, pattern, sizeof word);
        return dm_cuda.cuMemsetD32Async(to, word, bytes / sizeof word, DM_CU_STREAM_LEGACY);
    }
    if (pattern_size == sizeof half) {
        memcpy(&half, pattern, sizeof half);
        return dm_cuda.cuMemsetD16Async(to, half, bytes / sizeof half, DM_CU_STREAM_LEGACY);
    }
    return dm_cuda.cuMemsetD8Async(to, *(const unsigned char *)pattern, bytes, DM_CU_STREAM_LEGACY);
}

devmem_status dm_cuda_fill(const devmem_module_device *device, void *to, size_t bytes,
                           const void *pattern, size_t pattern_size)
{
    const dm_cuda_address address = (uintptr_t)to;
    if (pattern_size > 4 || pattern_size == 3 || address % pattern_size) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    devmem_status status = dm_cuda_wait_for_callers_context(device);
    if (status == DEVMEM_OK) {
        status =
            DM_CUDA_DO(device, "begin a fill", begin_fill(address, bytes, pattern, pattern_size));
    }
    return status == DEVMEM_OK ? dm_cuda_stream_wait(device, DM_CU_STREAM_LEGACY) : status;
}
