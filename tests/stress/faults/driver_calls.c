/*
 * devmem's own calls of the CUDA driver, which it finds with dlsym.
 *
 * They fail as a real driver's do. A wait or a release has done its job, and reports an earlier
 * fault. A context that cannot be pushed has no work left running, and loses what is then released.
 * Any other call does nothing.
 */
#include "injection.h"

#include "child.h"
#include "devices/nvidia/driver.h"

#include <dlfcn.h>

/* One of a context's faults, which detection heeds, but not one that lasts for the process. */
enum {
    OUT_OF_RESOURCES = 701
};

/* Each of the driver's functions takes at most six words, in registers. */
typedef uintptr_t word;
typedef int (*driver_function)(word, word, word, word, word, word);

atomic_bool wait_has_failed;

static void *driver;

static int call(const char *name, word a, word b, word c, word d, word e, word f)
{
    void *address = dlsym(driver, name);
    driver_function function = NULL;
    memcpy(&function, &address, sizeof address);
    return function(a, b, c, d, e, f);
}

static bool is_release(const char *name)
{
    return strstr(name, "Destroy") || strstr(name, "Free") || strstr(name, "Unregister");
}

static int call_in(word context, const char *name, word argument)
{
    child_require(!call("cuCtxPushCurrent_v2", context, 0, 0, 0, 0, 0));
    const int result = call(name, argument, 0, 0, 0, 0, 0);
    child_require(!call("cuCtxPopCurrent_v2", 0, 0, 0, 0, 0, 0));
    return result;
}

/* The stand-in may refuse a free, and then the memory stays. */
static void note_result(const char *name, word first, int result)
{
    static _Atomic(word) unified[64];
    static atomic_size_t unified_count;
    if (result == 0 && strcmp(name, "cuMemAllocManaged") == 0) {
        const size_t index = unified_count++;
        child_require(index < COUNT_OF(unified));
        unified[index] = *(const word *)first;
    } else if (result != 0 && strstr(name, "Free")) {
        bool is_unified = false;
        for (size_t index = 0; index < unified_count; index++) {
            is_unified |= unified[index] == first;
        }
        holdings.refused_frees++;
        holdings.refused_unified_frees += is_unified;
    }
}

static int call_or_fail(const char *name, word a, word b, word c, word d, word e, word f)
{
    static _Thread_local word refused_by_last_call;
    const word refused = refused_by_last_call;
    refused_by_last_call = 0;
    if (refused && is_release(name)) {
        return call_in(refused, name, a);
    }
    /* Without cuInit there is no GPU to test on; api/startup.c has that case. */
    if (strcmp(name, "cuInit") == 0 || !injection_strikes(DRIVER_CALL)) {
        const int result = call(name, a, b, c, d, e, f);
        note_result(name, a, result);
        return result;
    }
    if (strstr(name, "Synchronize")) {
        wait_has_failed = true;
    }
    if (strstr(name, "Push")) {
        refused_by_last_call = a;
        child_require(!call_in(a, "cuCtxSynchronize", 0));
    } else if (is_release(name) || strstr(name, "Synchronize") || strstr(name, "Pop")) {
        call(name, a, b, c, d, e, f);
    }
    return OUT_OF_RESOURCES;
}

#define EACH_FUNCTION(X)                                                                           \
    DM_CUDA_BASIC_FUNCTIONS(X)                                                                     \
    DM_CUDA_FAST_FUNCTIONS(X) DM_CUDA_OPTIONAL_FUNCTIONS(X) DM_CUDA_PLUGIN_FUNCTIONS(X)

#define DEFINE(name, ...)                                                                          \
    static int own_##name(word a, word b, word c, word d, word e, word f)                          \
    {                                                                                              \
        return call_or_fail(#name, a, b, c, d, e, f);                                              \
    }
EACH_FUNCTION(DEFINE)

#define LIST(name, ...) {#name, own_##name},
static const struct {
    const char *name;
    driver_function function;
} functions[] = {EACH_FUNCTION(LIST)};

void *find_symbol(void *library, const char *name)
{
    void *address = dlsym(library, name);
    for (size_t index = 0; address && index < COUNT_OF(functions); index++) {
        if (strcmp(name, functions[index].name) == 0) {
            driver = library;
            memcpy(&address, &functions[index].function, sizeof address);
        }
    }
    return address;
}
