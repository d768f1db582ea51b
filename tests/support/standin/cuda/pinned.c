/* Pinned host memory. Nothing is really locked: pinning only changes how copies behave. */
#include "host.h"
#include "mappings.h"
#include "work.h"

#include <sys/mman.h>
#include <unistd.h>

CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT(context);
    const unsigned known =
        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY;
    uintptr_t address = (uintptr_t)host;
    REQUIRE(host != NULL && bytes != 0 && bytes <= UINTPTR_MAX - address);
    REQUIRE((flags & ~known) == 0);
    bool read_only = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
    if (!mappings_allow(address, bytes, read_only ? PROT_READ : PROT_READ | PROT_WRITE)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE,
                            "unmapped pages, or read-only ones without READ_ONLY");
    }
    uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    uintptr_t first = address & ~mask;
    size_t whole_pages = ((address + bytes + mask) & ~mask) - first;
    const struct host_range *other = host_find(first, whole_pages);
    if (other != NULL) {
        REQUIRE(other->kind != HOST_MANAGED);
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    if (standin_setting("STANDIN_CUDA_PIN_PAGES", 0, 1) != 0) {
        address = first;
        bytes = whole_pages;
    }
    host_add((struct host_range){HOST_REGISTERED, address, bytes, context,
                                 .portable = (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0,
                                 .read_only = read_only, .named = host});
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *host)
{
    ENTER_CONTEXT(context);
    struct host_range *range = host_find((uintptr_t)host, 1);
    if (range == NULL) {
        return calls_refuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "not registered");
    }
    REQUIRE(range->kind == HOST_REGISTERED && range->named == host);
    driver_live.device_waits++; /* A real driver may wait here, but does not promise to. */
    if (work_uses_memory((const void *)range->address, range->bytes)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE, "work on this memory is pending");
    }
    host_free(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT(context);
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    REQUIRE(host != NULL && bytes != 0 && (flags & ~known) == 0);
    *host = host_allocate(HOST_ALLOCATED, context, bytes);
    return *host != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *host)
{
    ENTER_CONTEXT(context);
    struct host_range *range = host_find((uintptr_t)host, 1);
    REQUIRE(range != NULL && range->kind == HOST_ALLOCATED && range->address == (uintptr_t)host);
    work_wait_gpu(context->gpu);
    host_free(range);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **host, size_t bytes)
{
    ENTER_CONTEXT(context);
    REQUIRE(host != NULL && bytes != 0);
    *host = host_allocate(HOST_ALLOCATED, context, bytes);
    return *host != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags)
{
    ENTER_CONTEXT(context);
    REQUIRE(address != NULL && flags == 0);
    const struct host_range *range = host_find((uintptr_t)host, 1);
    if (range == NULL || range->kind == HOST_MANAGED) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}
