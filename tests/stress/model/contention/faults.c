/*
 * Failing the library's requests at random: its host and device allocations, its thread starts and
 * its copies through the OpenMP runtime, and on the stand-in driver the calls that start work.
 */
#include "../../faults/imports.h"
#include "contention.h"
#include "driver.h"
#include "random.h"

#include <errno.h>
#include <omp.h>
#include <pthread.h>

enum {
    REQUESTS_PER_FAULT = 60,
    UNKNOWN_ERROR = 999
};

static atomic_bool is_armed;
static _Atomic(uint64_t) request_number;
static const struct driver *driver;

static bool strikes(void)
{
    if (!atomic_load_explicit(&is_armed, memory_order_relaxed) || is_forked_child) {
        return false;
    }
    uint64_t state = atomic_fetch_add_explicit(&request_number, 1, memory_order_relaxed);
    state *= state;
    return random_below(&state, REQUESTS_PER_FAULT) == 0;
}

static void *failing_malloc(size_t bytes)
{
    return strikes() ? NULL : malloc(bytes);
}

static void *failing_calloc(size_t count, size_t size)
{
    return strikes() ? NULL : calloc(count, size);
}

static void *failing_aligned_alloc(size_t alignment, size_t bytes)
{
    return strikes() ? NULL : aligned_alloc(alignment, bytes);
}

static void *failing_omp_target_alloc(size_t bytes, int device)
{
    return strikes() ? NULL : omp_target_alloc(bytes, device);
}

static int failing_omp_target_memcpy(void *to, const void *from, size_t bytes, size_t to_offset,
                                     size_t from_offset, int to_device, int from_device)
{
    return strikes()
               ? EINVAL
               : omp_target_memcpy(to, from, bytes, to_offset, from_offset, to_device, from_device);
}

static int failing_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                  void *(*function)(void *), void *argument)
{
    return strikes() ? EAGAIN : pthread_create(thread, attributes, function, argument);
}

static any_function choose_import(const char *name)
{
    static const struct {
        const char *name;
        any_function replacement;
    } imports[] = {{"malloc", (any_function)failing_malloc},
                   {"calloc", (any_function)failing_calloc},
                   {"aligned_alloc", (any_function)failing_aligned_alloc},
                   {"omp_target_alloc", (any_function)failing_omp_target_alloc},
                   {"omp_target_memcpy", (any_function)failing_omp_target_memcpy},
                   {"pthread_create", (any_function)failing_pthread_create}};
    for (size_t index = 0; index < COUNT_OF(imports); index++) {
        if (strcmp(name, imports[index].name) == 0) {
            return imports[index].replacement;
        }
    }
    return NULL;
}

void install_faults(void)
{
    redirect_imports("libdevmem.so.0", choose_import);
    driver = standin_driver();
}

void start_faults(uint64_t seed)
{
    request_number = seed;
    is_armed = true;
}

void inject_driver_fault(void)
{
    /* Without the GPU plugin, a directive whose copy fails ends the process; those come last. */
    static const char *const symbols[] = {
        "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2", "cuMemcpyPeerAsync",
        "cuMemcpy2DAsync_v2",   "cuMemsetD8Async",      "cuMemsetD32Async",     "cuEventCreate",
        "cuEventRecord",        "cuStreamCreate",       "cuStreamWaitEvent",    "cuMemHostAlloc",
        "cuMemcpyHtoD_v2",      "cuMemcpyDtoH_v2"};
    if (driver && this_round.has_faults) {
        const size_t count = COUNT_OF(symbols) - (getenv("DEVMEM_PLUGIN") ? 2 : 0);
        const char *symbol = symbols[below(count)];
        driver->inject(symbol, (int)below(3), 1, UNKNOWN_ERROR);
    }
}

void stop_faults(void)
{
    is_armed = false;
    if (driver) {
        driver->inject(NULL, 0, 0, 0);
    }
}
