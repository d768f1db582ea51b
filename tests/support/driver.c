#include "driver.h"

#include "fixture.h"

#include <dlfcn.h>

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

const struct driver *standin_driver(void)
{
    static struct driver driver;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return library && find(library, "standin_cuda_get_counters", &driver.get_counters) &&
                   find(library, "standin_cuda_calls", &driver.calls) &&
                   find(library, "standin_cuda_violations", &driver.violations) &&
                   find(library, "standin_cuda_fail", &driver.inject) &&
                   find(library, "standin_cuda_live", &driver.live)
               ? &driver
               : NULL;
}

bool has_fast_path(void)
{
    return (is_module("NVIDIA_GPU") || is_module("AMD_GPU") || is_module("THREADED")) &&
           !getenv("DEVMEM_FAST_PATH");
}

bool has_cuda_fast_path(void)
{
    return is_module("NVIDIA_GPU") && has_fast_path();
}

const struct driver *need_standin_fast_path(void)
{
    if (!standin_driver() || !has_cuda_fast_path()) {
        skip();
    }
    return standin_driver();
}
