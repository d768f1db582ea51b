#include "injection.h"

#include "child.h"
#include "driver.h"
#include "imports.h"

#include <errno.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The last are the stand-in's symbols that libgomp's plugin calls. */
const char *const source_names[SOURCES] = {
    "host allocations", "device allocations", "runtime calls",
    "driver calls",     "thread starts",      "libgomp's host allocations",
    "cuCtxCreate_v2",   "cuMemAlloc_v2",      "cuMemcpyHtoD_v2",
    "cuMemcpyDtoH_v2",  "cuMemFree_v2",
};

struct holdings holdings;

static struct fault plan;
static struct tally *tally;
static atomic_bool armed;
static atomic_uint seen, failed_sources;

void injection_plan(struct fault fault, struct tally *out)
{
    plan = fault;
    tally = out;
}

static bool count_request(enum source source)
{
    tally->requests[source]++;
    const unsigned number = plan.sources & SOURCE(source) ? ++seen : 0;
    if (!plan.nth || number < plan.nth || (number > plan.nth && !plan.persists)) {
        return false;
    }
    tally->failures++;
    failed_sources |= SOURCE(source);
    return true;
}

bool injection_strikes(enum source source)
{
    return armed && count_request(source);
}

/* ---- The driver calls of libgomp's plugin, which the stand-in itself fails ---- */

static uint64_t calls_at_arming[SOURCES];

void injection_arm(void)
{
    enum {
        OUT_OF_MEMORY = 2,
        UNKNOWN_ERROR = 999
    };
    const struct driver *driver = standin_driver();
    for (unsigned source = GOMP_CONTEXT; driver && source < SOURCES; source++) {
        calls_at_arming[source] = driver->calls(source_names[source]);
        const bool is_ahead = seen < plan.nth;
        if (plan.sources == SOURCE(source) && (is_ahead || plan.persists)) {
            driver->inject(source_names[source], is_ahead ? (int)(plan.nth - seen - 1) : 0,
                           plan.persists ? INT_MAX : 1,
                           source <= GOMP_ALLOCATION ? OUT_OF_MEMORY : UNKNOWN_ERROR);
        }
    }
    failed_sources = 0;
    armed = true;
}

unsigned injection_disarm(void)
{
    const struct driver *driver = atomic_exchange(&armed, false) ? standin_driver() : NULL;
    for (unsigned source = GOMP_CONTEXT; driver && source < SOURCES; source++) {
        driver->inject(source_names[source], 0, 0, 0);
        for (uint64_t n = driver->calls(source_names[source]); n > calls_at_arming[source]; n--) {
            count_request(source);
        }
    }
    return failed_sources;
}

/* ---- Host memory ---- */

static bool is_out_of(enum source source)
{
    const bool is_out = injection_strikes(source);
    errno = is_out ? ENOMEM : errno;
    return is_out;
}

static void *held(void *block, atomic_long *count)
{
    *count += block != NULL;
    return block;
}

static void *own_malloc(size_t bytes)
{
    return is_out_of(HOST_MEMORY) ? NULL : held(malloc(bytes), &holdings.host_blocks);
}

static void *own_calloc(size_t count, size_t size)
{
    return is_out_of(HOST_MEMORY) ? NULL : held(calloc(count, size), &holdings.host_blocks);
}

static void *own_aligned_alloc(size_t alignment, size_t bytes)
{
    return is_out_of(HOST_MEMORY) ? NULL
                                  : held(aligned_alloc(alignment, bytes), &holdings.host_blocks);
}

static void own_free(void *block)
{
    holdings.host_blocks -= block != NULL;
    free(block);
}

static void *own_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *pages =
        is_out_of(HOST_MEMORY) ? MAP_FAILED : mmap(at, bytes, protection, flags, file, offset);
    holdings.host_mappings += pages != MAP_FAILED;
    return pages;
}

static int own_munmap(void *pages, size_t bytes)
{
    holdings.host_mappings--;
    return munmap(pages, bytes);
}

/* ---- The OpenMP runtime ---- */

static void *own_omp_target_alloc(size_t bytes, int device)
{
    return injection_strikes(DEVICE_MEMORY)
               ? NULL
               : held(omp_target_alloc(bytes, device), &holdings.device_blocks);
}

static void own_omp_target_free(void *block, int device)
{
    holdings.device_blocks -= block != NULL;
    omp_target_free(block, device);
}

static int own_omp_target_memcpy(void *to, const void *from, size_t bytes, size_t to_offset,
                                 size_t from_offset, int to_device, int from_device)
{
    return injection_strikes(RUNTIME_CALL)
               ? EINVAL
               : omp_target_memcpy(to, from, bytes, to_offset, from_offset, to_device, from_device);
}

/*
 * One of a single byte asks whether the device shares the host's memory, and one of mapped bytes
 * asks about their mapping. Such a question has an answer, and cannot fail.
 */
static int own_omp_target_associate_ptr(const void *host, const void *address, size_t bytes,
                                        size_t offset, int device)
{
    return bytes > 1 && !omp_target_is_present(host, device) && injection_strikes(RUNTIME_CALL)
               ? EINVAL
               : omp_target_associate_ptr(host, address, bytes, offset, device);
}

/* ---- Threads ---- */

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *run_thread(void *argument)
{
    const struct start start = *(struct start *)argument;
    free(argument);
    void *result = start.function(start.argument);
    holdings.running_threads--;
    return result;
}

static int own_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*function)(void *), void *argument)
{
    if (injection_strikes(THREAD_START)) {
        return EAGAIN;
    }
    struct start *start = malloc(sizeof *start);
    child_require(start);
    *start = (struct start){function, argument};
    holdings.unjoined_threads++;
    holdings.running_threads++;
    child_require(pthread_create(thread, attributes, run_thread, start) == 0);
    return 0;
}

static int own_pthread_join(pthread_t thread, void **result)
{
    holdings.unjoined_threads--;
    return pthread_join(thread, result);
}

static int own_pthread_detach(pthread_t thread)
{
    holdings.unjoined_threads--;
    return pthread_detach(thread);
}

/* ---- Installing ---- */

#define REDIRECT(prefix, function)                                                                 \
    if (strcmp(name, #function) == 0) {                                                            \
        return (any_function)prefix##function;                                                     \
    }

static any_function choose_own(const char *name)
{
    REDIRECT(own_, malloc)
    REDIRECT(own_, calloc)
    REDIRECT(own_, aligned_alloc)
    REDIRECT(own_, free)
    REDIRECT(own_, mmap)
    REDIRECT(own_, munmap)
    REDIRECT(own_, omp_target_alloc)
    REDIRECT(own_, omp_target_free)
    REDIRECT(own_, omp_target_memcpy)
    REDIRECT(own_, omp_target_associate_ptr)
    REDIRECT(own_, pthread_create)
    REDIRECT(own_, pthread_join)
    REDIRECT(own_, pthread_detach)
#ifdef WITH_GCOV
    if (strcmp(name, "fopen") == 0) { /* for its counters */
        return NULL;
    }
#endif
    static const char *const unwatched[] = {
        "alloc", "memalign", "mmap",        "mremap",       "strdup",  "strndup",  "asprintf",
        "fopen", "opendir",  "thrd_create", "memcpy_async", "getline", "getdelim", "memstream"};
    for (size_t index = 0; index < COUNT_OF(unwatched); index++) {
        if (strstr(name, unwatched[index]) && !strstr(name, "san_")) {
            fprintf(stderr, "the library calls %s, which this test cannot yet make fail\n", name);
            exit(EXIT_FAILURE);
        }
    }
    return strcmp(name, "dlsym") == 0 ? (any_function)find_symbol : NULL;
}

void injection_install(const char *soname)
{
    redirect_imports(soname, choose_own);
}

static void *gomp_malloc(size_t bytes)
{
    return is_out_of(GOMP_HOST_MEMORY) ? NULL : malloc(bytes);
}

/* With no exit handlers, as libgomp 12 can hang in its own. */
static void gomp_exit(int status)
{
    tally->runtime_exited = true;
    _exit(status);
}

static any_function choose_in_libgomp(const char *name)
{
    REDIRECT(gomp_, malloc)
    REDIRECT(gomp_, exit)
    return NULL;
}

void injection_install_in_libgomp(void)
{
    redirect_imports("libgomp.so.1", choose_in_libgomp);
}
