#include "cuda.h"

#include "child.h"
#include "fixture.h"

#include <dlfcn.h>

int cuda_call(const char *name, uintptr_t first, uintptr_t second, uintptr_t third)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = library ? dlsym(library, name) : NULL;
    child_require(symbol);
    int (*function)(uintptr_t, uintptr_t, uintptr_t) = NULL;
    memcpy(&function, &symbol, sizeof symbol);
    return function(first, second, third);
}

void *cuda_set_device(int gpu)
{
    void *context = NULL;
    child_require(cuda_call("cuInit", 0, 0, 0) == 0);
    child_require(!cuda_call("cuDevicePrimaryCtxRetain", (uintptr_t)&context, (uintptr_t)gpu, 0));
    child_require(cuda_call("cuCtxSetCurrent", (uintptr_t)context, 0, 0) == 0);
    return context;
}

void *cuda_context_of(const void *device_address)
{
    enum {
        CONTEXT_ATTRIBUTE = 1
    };
    void *context = NULL;
    child_require(cuda_call("cuPointerGetAttribute", (uintptr_t)&context, CONTEXT_ATTRIBUTE,
                            (uintptr_t)device_address) == 0);
    return context;
}

static bool expects_module(const char *name)
{
    const char *module = getenv("DEVMEM_TEST_MODULE");
    return module && strcmp(module, name) == 0;
}

bool is_on_standin_cuda(void)
{
    return expects_module("NVIDIA_GPU");
}

bool is_on_standin_gcn(void)
{
    return expects_module("AMD_GPU");
}

void need_standin(void)
{
    if (!is_on_standin_cuda() && !is_on_standin_gcn()) {
        skip();
    }
}

void need_nvidia(void)
{
    if (!is_module("NVIDIA_GPU")) {
        skip();
    }
}
