#include "driver.h"

#include "timing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Where the build found NVIDIA's header, a declaration that differs from it fails to compile. */
#ifdef HAS_CUDA_HEADER
#include <cuda.h>
#define COMPARE(name, ...)                                                                         \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&(name)), unsigned (*)(__VA_ARGS__)),   \
                   #name " differs from cuda.h");
CUDA_FUNCTIONS(COMPARE)
_Static_assert((int)CUDA_STREAM_NON_BLOCKING == (int)CU_STREAM_NON_BLOCKING, "see cuda.h");
#endif

struct cuda_functions cuda;

static void *find_in_loaded_driver(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

void cuda_find(const char *name, void *function)
{
    void *symbol = find_in_loaded_driver(name);
    if (!symbol) {
        char why[128];
        snprintf(why, sizeof why, "the driver has no %s", name);
        bench_fail(why);
    }
    memcpy(function, &symbol, sizeof symbol);
}

bool cuda_load(void)
{
    if (!dlopen("libcuda.so.1", RTLD_NOW)) {
        return false;
    }
#define FIND(name, ...) cuda_find(#name, &cuda.name);
    CUDA_FUNCTIONS(FIND)
    int gpu = 0;
    return cuda.cuInit(0) == 0 && cuda.cuDeviceGet(&gpu, 0) == 0;
}

void cuda_check(unsigned result, const char *call)
{
    if (result != 0) {
        const char *text = NULL;
        char why[512];
        cuda.cuGetErrorString(result, &text);
        snprintf(why, sizeof why, "%s gave error %u (%s)", call, result, text ? text : "unknown");
        bench_fail(why);
    }
}

bool cuda_is_standin(void)
{
    return find_in_loaded_driver("standin_cuda_calls") != NULL;
}

void cuda_label_standin(void)
{
    if (cuda_is_standin()) {
        puts("STAND-IN DRIVER: no figure here is a GPU's, so no time is held to its target.");
    }
}
