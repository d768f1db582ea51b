#include "devices/cuda_driver.h"

#include "devices/symbols.h"

static struct dm_cuda cuda;
static bool found;

/* cuda.h adds the _v2 suffixes by macro; dlsym needs them spelled out. */
static const struct dm_cuda *open_driver(int flags)
{
    void *library = found ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | flags);
    if (library) {
        found = dm_find_function(library, "cuInit", &cuda.init) &&
                dm_find_function(library, "cuGetErrorString", &cuda.get_error_string) &&
                dm_find_function(library, "cuPointerGetAttribute", &cuda.pointer_get_attribute) &&
                dm_find_function(library, "cuCtxPushCurrent_v2", &cuda.context_push) &&
                dm_find_function(library, "cuCtxPopCurrent_v2", &cuda.context_pop) &&
                dm_find_function(library, "cuCtxGetDevice", &cuda.context_get_device) &&
                dm_find_function(library, "cuDeviceGetName", &cuda.device_get_name) &&
                dm_find_function(library, "cuDeviceGetAttribute", &cuda.device_get_attribute) &&
                dm_find_function(library, "cuMemGetInfo_v2", &cuda.memory_get_info);
    }
    return found ? &cuda : NULL;
}

const struct dm_cuda *dm_cuda_driver(void)
{
    return open_driver(RTLD_NOLOAD);
}

const struct dm_cuda *dm_cuda_load_driver(void)
{
    return open_driver(0);
}
