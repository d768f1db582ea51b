/* Pinned host memory. Nothing is really locked: pinning only changes how copies behave. */
#include "host.h"
#include "work.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Whether all of a range is mapped and readable, and, if `writing`, writable. */
static bool is_accessible(uintptr_t start, uintptr_t end, bool writing)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL) {
        perror("stand-in CUDA driver: /proc/self/maps");
        abort();
    }
    char *line = NULL;
    size_t room = 0;
    while (start < end && getline(&line, &room, maps) > 0) {
        /* "low-high rwxp ...", in rising order */
        char *rest = NULL;
        uintptr_t low = strtoul(line, &rest, 16);
        uintptr_t high = strtoul(rest + 1, &rest, 16);
        if (low <= start && start < high && rest[1] == 'r' && (!writing || rest[2] == 'w')) {
            start = high;
        }
    }
    free(line);
    fclose(maps);
    return start >= end;
}

CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT(context);
    const unsigned known =
        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY;
    uintptr_t address = (uintptr_t)host;
    REQUIRE(host != NULL && bytes != 0 && bytes <= UINTPTR_MAX - address);
    REQUIRE((flags & ~known) == 0);
    bool read_only = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
    if (!is_accessible(address, address + bytes, !read_only)) {
        return calls_refuse(CUDA_ERROR_INVALID_VALUE,
                            "unmapped pages, or read-only ones without READ_ONLY");
    }
    uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    uintptr_t first = address & ~mask;
    const struct host_range *other = host_find(first, ((address + bytes + mask) & ~mask) - first);
    if (other != NULL) {
        REQUIRE(other->kind != HOST_MANAGED);
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    host_add((struct host_range){HOST_REGISTERED, address, bytes, context,
                                 .portable = (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0,
                                 .read_only = read_only});
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *host)
{
    ENTER_CONTEXT(context);
    struct host_range *range = host_find((uintptr_t)host, 1);
    if (range == NULL) {
        return calls_refuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "not registered");
    }
    REQUIRE(range->kind == HOST_REGISTERED && range->address == (uintptr_t)host);
    if (work_uses_memory(host, range->bytes)) {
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
    host_free(range);
    return CUDA_SUCCESS;
}
