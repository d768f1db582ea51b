#include "devices/cuda_driver.h"

#include "devices/symbols.h"

struct dm_cuda dm_cuda;

static bool found;

static void find(void *library, const char *name, void *function, const char **missing)
{
    if (!dm_find_function(library, name, function)) {
        *missing = name;
    }
}

static bool open_driver(int flags)
{
    void *library = found ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | flags);
    if (library) {
        const char *missing = NULL;
#define FIND(name, ...) find(library, #name, &dm_cuda.name, &missing);
        DM_CUDA_BASIC_FUNCTIONS(FIND)
        found = !missing;
        DM_CUDA_FAST_FUNCTIONS(FIND)
        dm_cuda.missing = missing;
        DM_CUDA_OPTIONAL_FUNCTIONS(FIND)
    }
    return found;
}

bool dm_cuda_find_driver(void)
{
    return open_driver(RTLD_NOLOAD);
}

bool dm_cuda_load_driver(void)
{
    return open_driver(0);
}

const char *dm_cuda_error_text(int result)
{
    const char *text = NULL;
    dm_cuda.cuGetErrorString(result, &text);
    return text ? text : "unknown";
}
