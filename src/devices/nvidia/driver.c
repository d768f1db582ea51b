#include "devices/nvidia/driver.h"

#include "base/lock.h"
#include "devices/symbols.h"

struct dm_cuda dm_cuda;

static atomic_bool found;

static void find(void *library, const char *name, void *function, const char **missing)
{
    if (!dm_find_function(library, name, function)) {
        *missing = name;
    }
}

/* The GPU plugin calls this too, and cannot take the registry's lock. */
static bool open_driver(int flags)
{
    static struct dm_lock lock;
    void *library = found ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | flags);
    if (!library) {
        return found;
    }
    /* The look-ups stay outside the lock, since they wait for any thread that loads a library. */
    struct dm_cuda functions;
    const char *missing = NULL;
#define FIND(name, ...) find(library, #name, &functions.name, &missing);
    DM_CUDA_BASIC_FUNCTIONS(FIND)
    const bool is_usable = !missing;
    DM_CUDA_FAST_FUNCTIONS(FIND)
    functions.missing = missing;
    DM_CUDA_OPTIONAL_FUNCTIONS(FIND)
    DM_CUDA_PLUGIN_FUNCTIONS(FIND)
    dm_lock(&lock);
    if (is_usable && !found) {
        dm_cuda = functions;
        found = true;
    }
    dm_unlock(&lock);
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
