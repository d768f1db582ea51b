/* Pinned and unified memory. */
#include "devices/nvidia/context.h"

bool dm_cuda_pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only)
{
    const unsigned flags =
        DM_CU_MEMHOSTREGISTER_PORTABLE | (read_only ? DM_CU_MEMHOSTREGISTER_READ_ONLY : 0U);
    return DM_CUDA_IN(dm_cuda_context(device), dm_cuda.cuMemHostRegister_v2(host, bytes, flags)) ==
           DM_CUDA_SUCCESS;
}

void dm_cuda_unpin(const devmem_module_device *device, void *host)
{
    DM_CUDA_RELEASE(device, dm_cuda.cuMemHostUnregister(host));
}

devmem_status dm_cuda_managed_allocate(const devmem_module_device *device, size_t bytes, void **out)
{
    dm_cuda_address address = 0;
    const int result =
        DM_CUDA_IN(dm_cuda_context(device),
                   dm_cuda.cuMemAllocManaged(&address, bytes, DM_CU_MEM_ATTACH_GLOBAL));
    *out = result == DM_CUDA_SUCCESS ? (void *)(uintptr_t)address : NULL;
    if (result == DM_CUDA_ERROR_OUT_OF_MEMORY) {
        return dm_fail(DEVMEM_ERR_DEVICE_MEMORY, "device %d has no room for %zu unified bytes",
                       device->id, bytes);
    }
    return dm_cuda_status(device, result, "allocate unified memory");
}

void dm_cuda_managed_free(const devmem_module_device *device, void *address)
{
    DM_CUDA_RELEASE(device, dm_cuda.cuMemFree_v2((uintptr_t)address));
}

static int prefetch(dm_cuda_address address, size_t bytes, const devmem_module_device *to,
                    void *stream)
{
    if (dm_cuda.cuMemPrefetchAsync_v2) {
        const struct dm_cuda_location location = {to ? DM_CU_MEM_LOCATION_TYPE_DEVICE
                                                     : DM_CU_MEM_LOCATION_TYPE_HOST,
                                                  to ? dm_cuda_gpu(to)->number : 0};
        return dm_cuda.cuMemPrefetchAsync_v2(address, bytes, location, 0, stream);
    }
    return dm_cuda.cuMemPrefetchAsync(address, bytes,
                                      to ? dm_cuda_gpu(to)->number : DM_CU_DEVICE_CPU, stream);
}

devmem_status dm_cuda_stream_prefetch(const devmem_module_device *device, void *stream,
                                      void *address, size_t bytes,
                                      const devmem_module_device *destination)
{
    if (!dm_cuda_gpu(device)->can_prefetch ||
        (destination && !dm_cuda_gpu(destination)->can_prefetch)) {
        return DEVMEM_OK;
    }
    return DM_CUDA_DO(device, "begin a prefetch",
                      prefetch((uintptr_t)address, bytes, destination, stream));
}
