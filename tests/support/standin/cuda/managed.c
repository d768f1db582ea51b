/* Managed memory. It never leaves the host, so it takes none of a GPU's capacity. */
#include "handles.h"
#include "host.h"

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT(context);
    REQUIRE(address != NULL && bytes != 0);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    *address = (uintptr_t)host_allocate(HOST_MANAGED, context, bytes);
    return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult prefetch(CUdeviceptr address, size_t bytes, CUmemLocation location, CUstream name)
{
    struct stream *stream = NULL;
    TRY(handles_find_stream(name, &stream));
    if (location.type != CU_MEM_LOCATION_TYPE_HOST) {
        struct gpu *gpu = NULL;
        REQUIRE(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
        TRY(driver_find_gpu(location.id, &gpu));
    }
    const struct host_range *range = host_find(address, 1);
    REQUIRE(range != NULL && range->kind == HOST_MANAGED);
    REQUIRE(bytes != 0 && host_contains(range, address, bytes));
    work_submit(stream, (struct work){.to = {.start = (unsigned char *)address, .extent = bytes}});
    return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    ENTER_CONTEXT(context);
    int type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
    return prefetch(address, bytes, (CUmemLocation){type, device}, stream);
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                               unsigned flags, CUstream stream)
{
    ENTER_CONTEXT(context);
    REQUIRE(flags == 0);
    return prefetch(address, bytes, location, stream);
}
