/*
 * A libgomp plugin for a device that devmem knows nothing about. It has one device, which holds
 * data and runs no kernels. libgomp finds it through LD_LIBRARY_PATH, under the nvptx plugin's
 * name.
 *
 *   STANDIN_PLUGIN_MEMORY    the device's memory in bytes; 256 MiB by default
 *   STANDIN_PLUGIN_SHARED=1  the device shares the host's memory instead
 */
#include "standin.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GOMP_OFFLOAD_CAP_SHARED_MEM = 1 << 0,
    GOMP_OFFLOAD_CAP_OPENMP_400 = 1 << 2,
    /* No compiler makes images of this type, so libgomp offers none. */
    TARGET_TYPE = 100
};

/*
 * A block is HEADER bytes past a multiple of ALIGNMENT, so code that needs more than 16-byte
 * alignment never has it by luck. The header holds the block's size. *
 */
enum {
    ALIGNMENT = 256,
    HEADER = 16
};

static atomic_size_t available;

size_t standin_plugin_available(void)
{
    return available;
}

STANDIN_EXPORT unsigned GOMP_OFFLOAD_version(void)
{
    /* libgomp 12 takes version 1, and those that have indirect calls take 3. */
    return dlsym(RTLD_DEFAULT, "GOMP_target_map_indirect_ptr") ? 3 : 1;
}

STANDIN_EXPORT const char *GOMP_OFFLOAD_get_name(void)
{
    return "stand-in";
}

STANDIN_EXPORT unsigned GOMP_OFFLOAD_get_caps(void)
{
    bool shared = standin_setting("STANDIN_PLUGIN_SHARED", 0, 1) != 0;
    return GOMP_OFFLOAD_CAP_OPENMP_400 | (shared ? GOMP_OFFLOAD_CAP_SHARED_MEM : 0);
}

STANDIN_EXPORT int GOMP_OFFLOAD_get_type(void)
{
    return TARGET_TYPE;
}

STANDIN_EXPORT int GOMP_OFFLOAD_get_num_devices(void)
{
    return 1;
}

STANDIN_EXPORT bool GOMP_OFFLOAD_init_device(int device)
{
    available = standin_setting("STANDIN_PLUGIN_MEMORY", STANDIN_DEFAULT_MEMORY, SIZE_MAX / 2);
    return device == 0;
}

STANDIN_EXPORT bool GOMP_OFFLOAD_fini_device(int device)
{
    return device == 0;
}

static bool reserve(size_t bytes)
{
    size_t before = available;
    while (bytes <= before) {
        if (atomic_compare_exchange_weak(&available, &before, before - bytes)) {
            return true;
        }
    }
    return false;
}

STANDIN_EXPORT void *GOMP_OFFLOAD_alloc(int device, size_t bytes)
{
    if (device != 0 || !reserve(bytes)) {
        return NULL;
    }
    void *header = NULL;
    if (posix_memalign(&header, ALIGNMENT, HEADER + bytes) != 0) {
        available += bytes;
        return NULL;
    }
    *(size_t *)header = bytes;
    /* The start is enough to show a missing upload, and trial allocations stay cheap. */
    return memset((char *)header + HEADER, STANDIN_GARBAGE, bytes < 65536 ? bytes : 65536);
}

STANDIN_EXPORT bool GOMP_OFFLOAD_free(int device, void *block)
{
    if (device != 0 || (uintptr_t)block % ALIGNMENT != HEADER) {
        return false;
    }
    void *header = (char *)block - HEADER;
    available += *(size_t *)header;
    free(header);
    return true;
}

static bool copy(int device, void *dst, const void *src, size_t bytes)
{
    if (device != 0) {
        return false;
    }
    memcpy(dst, src, bytes);
    return true;
}

STANDIN_EXPORT bool GOMP_OFFLOAD_host2dev(int device, void *dst, const void *src, size_t bytes)
{
    return copy(device, dst, src, bytes);
}

STANDIN_EXPORT bool GOMP_OFFLOAD_dev2host(int device, void *dst, const void *src, size_t bytes)
{
    return copy(device, dst, src, bytes);
}

STANDIN_EXPORT bool GOMP_OFFLOAD_dev2dev(int device, void *dst, const void *src, size_t bytes)
{
    return copy(device, dst, src, bytes);
}

STANDIN_EXPORT bool GOMP_OFFLOAD_memset(int device, void *dst, int value, size_t bytes)
{
    return device == 0 && memset(dst, value, bytes);
}

/* libgomp needs these three to exist, and calls them only for a device that has an image. */
#define NO_KERNELS(name)                                                                           \
    STANDIN_EXPORT void name(void)                                                                 \
    {                                                                                              \
        fputs(#name ": the stand-in device runs no kernels\n", stderr);                            \
        abort();                                                                                   \
    }

NO_KERNELS(GOMP_OFFLOAD_load_image)
NO_KERNELS(GOMP_OFFLOAD_unload_image)
NO_KERNELS(GOMP_OFFLOAD_run)
