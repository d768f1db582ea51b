/* Each replacement passes its arguments on unchanged to the function that it replaces. */
#include "plugin/trace_hooks.h"

#include "base/trace_file.h"
#include "base/trace_sites.h"
#include "plugin/imports.h"
#include "plugin/trace_clauses.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLAG_NOWAIT = 1,
    FLAG_EXIT_DATA = 2,
    WATCHED_ARRAYS = 16381
};

/* An address in the call of the function that uses this. */
#define CALL_SITE ((uintptr_t)__builtin_return_address(0) - 1)

typedef void data_function(int device, size_t count, void **hosts, size_t *sizes,
                           unsigned short *kinds, unsigned flags, void **depend);

static struct {
    void (*target)(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                   unsigned short *kinds, unsigned flags, void **depend, void **arguments);
    void (*begin_region)(int device, size_t count, void **hosts, size_t *sizes,
                         unsigned short *kinds);
    void (*end_region)(void);
    data_function *update, *enter_or_exit;
    void *(*allocate)(size_t bytes, int device);
    void (*release)(void *address, int device);
    int (*copy)(void *to, const void *from, size_t bytes, size_t to_offset, size_t from_offset,
                int to_device, int from_device);
    int (*copy_rectangle)(void *to, const void *from, size_t element, int dimensions,
                          const size_t *volume, const size_t *to_offsets,
                          const size_t *from_offsets, const size_t *to_sizes,
                          const size_t *from_sizes, int to_device, int from_device);
    void (*free)(void *memory);
} real;

/* ---- Directives ---- */

/* This thread's open data regions: how many, and those of them that are traced. */
static _Thread_local size_t region_depth;
static _Thread_local struct dm_traced_directive *regions;

static struct dm_traced_directive *describe(enum dm_construct construct, uint64_t site, int device,
                                            struct dm_clause_list list)
{
    return dm_trace_file_is_active() ? dm_directive_describe(construct, site, device, list) : NULL;
}

/* Gives the directive that this thread was in: one that waits for a task may run that task. */
static struct dm_traced_directive *enter(struct dm_traced_directive *directive)
{
    struct dm_traced_directive *outer = dm_this_directive;
    dm_this_directive = directive;
    return outer;
}

static void finish(struct dm_traced_directive *directive, struct dm_traced_directive *outer)
{
    dm_this_directive = outer;
    if (directive && directive->construct != DM_CONSTRUCT_ENTER && dm_trace_file_is_active()) {
        dm_directive_record_unmaps(directive);
    }
    free(directive);
}

static void target(int device, void (*kernel)(void *), size_t count, void **hosts, size_t *sizes,
                   unsigned short *kinds, unsigned flags, void **depend, void **arguments)
{
    struct dm_traced_directive *directive =
        describe(DM_CONSTRUCT_KERNEL, CALL_SITE, device,
                 (struct dm_clause_list){count, hosts, sizes, kinds});
    struct dm_traced_directive *outer = enter(directive);
    real.target(device, kernel, count, hosts, sizes, kinds, flags, depend, arguments);
    finish(directive, outer);
}

static void begin_region(int device, size_t count, void **hosts, size_t *sizes,
                         unsigned short *kinds)
{
    struct dm_traced_directive *directive =
        describe(DM_CONSTRUCT_REGION, CALL_SITE, device,
                 (struct dm_clause_list){count, hosts, sizes, kinds});
    struct dm_traced_directive *outer = enter(directive);
    real.begin_region(device, count, hosts, sizes, kinds);
    dm_this_directive = outer;
    region_depth++;
    if (directive) {
        directive->depth = region_depth;
        directive->outer = regions;
        regions = directive;
    }
}

/* The compiler gives this call no line of its own, so its work goes to the region's directive. */
static void end_region(void)
{
    struct dm_traced_directive *directive =
        regions && regions->depth == region_depth ? regions : NULL;
    regions = directive ? directive->outer : regions;
    region_depth -= region_depth > 0; /* it may have begun before the trace */
    struct dm_traced_directive *outer = enter(directive);
    real.end_region();
    finish(directive, outer);
}

static void run_data_directive(data_function *function, enum dm_construct construct, uint64_t site,
                               int device, size_t count, void **hosts, size_t *sizes,
                               unsigned short *kinds, unsigned flags, void **depend)
{
    struct dm_traced_directive *directive =
        describe(construct, site, device, (struct dm_clause_list){count, hosts, sizes, kinds});
    if (directive && depend && (flags & FLAG_NOWAIT)) {
        dm_directive_defer(directive);
    }
    struct dm_traced_directive *outer = enter(directive);
    function(device, count, hosts, sizes, kinds, flags, depend);
    finish(directive, outer);
}

static void update(int device, size_t count, void **hosts, size_t *sizes, unsigned short *kinds,
                   unsigned flags, void **depend)
{
    run_data_directive(real.update, DM_CONSTRUCT_UPDATE, CALL_SITE, device, count, hosts, sizes,
                       kinds, flags, depend);
}

static void enter_or_exit(int device, size_t count, void **hosts, size_t *sizes,
                          unsigned short *kinds, unsigned flags, void **depend)
{
    run_data_directive(real.enter_or_exit,
                       flags & FLAG_EXIT_DATA ? DM_CONSTRUCT_EXIT : DM_CONSTRUCT_ENTER, CALL_SITE,
                       device, count, hosts, sizes, kinds, flags, depend);
}

/* ---- OpenMP's routines ---- */

#define ROUTINE(name)                                                                              \
    (&(struct dm_traced_directive){                                                                \
        .construct = DM_CONSTRUCT_ROUTINE, .routine = (name), .site = CALL_SITE})

static void *allocate(size_t bytes, int device)
{
    struct dm_traced_directive *outer = enter(ROUTINE("omp_target_alloc"));
    void *address = real.allocate(bytes, device);
    dm_this_directive = outer;
    return address;
}

static void release(void *address, int device)
{
    struct dm_traced_directive *outer = enter(ROUTINE("omp_target_free"));
    real.release(address, device);
    dm_this_directive = outer;
}

static int copy(void *to, const void *from, size_t bytes, size_t to_offset, size_t from_offset,
                int to_device, int from_device)
{
    struct dm_traced_directive *outer = enter(ROUTINE("omp_target_memcpy"));
    const int result = real.copy(to, from, bytes, to_offset, from_offset, to_device, from_device);
    dm_this_directive = outer;
    return result;
}

static int copy_rectangle(void *to, const void *from, size_t element, int dimensions,
                          const size_t *volume, const size_t *to_offsets,
                          const size_t *from_offsets, const size_t *to_sizes,
                          const size_t *from_sizes, int to_device, int from_device)
{
    struct dm_traced_directive *outer = enter(ROUTINE("omp_target_memcpy_rect"));
    const int result =
        real.copy_rectangle(to, from, element, dimensions, volume, to_offsets, from_offsets,
                            to_sizes, from_sizes, to_device, from_device);
    dm_this_directive = outer;
    return result;
}

/* ---- The end of a host array, after which its address is another array's ---- */

static _Atomic(uintptr_t) watched[WATCHED_ARRAYS];

void dm_trace_watch_array(const void *host)
{
    watched[(uintptr_t)host % WATCHED_ARRAYS] = (uintptr_t)host;
}

static void free_memory(void *memory)
{
    const uintptr_t host = (uintptr_t)memory;
    if (host && watched[host % WATCHED_ARRAYS] == host) {
        watched[host % WATCHED_ARRAYS] = 0;
        dm_trace_file_write(&(struct dm_trace_event){
            .name = "destroy", .device = DM_TRACE_NO_DEVICE, .buffer = host, .directive = true});
    }
    real.free(memory);
}

/* ---- Redirecting ---- */

/* clang-format off */
#define HOOKS(X)                                                                                   \
    X("GOMP_target_ext", target)                                                                   \
    X("GOMP_target_data_ext", begin_region)                                                        \
    X("GOMP_target_end_data", end_region)                                                          \
    X("GOMP_target_update_ext", update)                                                            \
    X("GOMP_target_enter_exit_data", enter_or_exit)                                                \
    X("omp_target_alloc", allocate)                                                                \
    X("omp_target_free", release)                                                                  \
    X("omp_target_memcpy", copy)                                                                   \
    X("omp_target_memcpy_rect", copy_rectangle)
/* clang-format on */

#define REDIRECTION(name, function) {name, (void (*)(void))(function), false},
static const struct dm_redirection of_openmp[] = {HOOKS(REDIRECTION)};
static const struct dm_redirection of_free = {"free", (void (*)(void))free_memory, true};

static atomic_bool is_watching;
static atomic_ullong files_seen; /* how many the loader had ever added, at the last full look */

/* glibc's, from 2.35. It knows a file only once the loader has relocated it. */
static int (*find_object)(const void *address, void *result);

/* False while another thread's dlopen may still be writing to that file's imports. */
static bool is_relocated(const struct dl_phdr_info *object)
{
    uint64_t result[32]; /* more than struct dl_find_object needs */
    for (int number = 0; find_object && number < object->dlpi_phnum; number++) {
        if (object->dlpi_phdr[number].p_type == PT_DYNAMIC) {
            const uintptr_t inside = object->dlpi_addr + object->dlpi_phdr[number].p_vaddr;
            return find_object((const void *)inside, result) == 0;
        }
    }
    return true;
}

struct look {
    unsigned long long files;
    bool is_partial;
};

static int watch_file(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct look *look = context;
    look->files = object->dlpi_adds;
    if (look->files == files_seen) {
        return 1;
    }
    /* C++ frees through its own library. A file with a private copy of libgomp is left alone. */
    const bool is_cxx_library = strstr(object->dlpi_name, "/libstdc++.so") != NULL;
    if (dm_trace_is_runtime(object->dlpi_name) ||
        !(is_cxx_library || dm_object_needs(object, "libgomp.so.1"))) {
        return 0;
    }
    if (!is_relocated(object)) {
        look->is_partial = true;
        return 0;
    }
    dm_object_redirect(object, of_openmp, sizeof of_openmp / sizeof *of_openmp);
    dm_object_redirect(object, &of_free, 1);
    return 0;
}

static void watch_files(void)
{
    struct look look = {0};
    dl_iterate_phdr(watch_file, &look);
    if (!look.is_partial) {
        files_seen = look.files;
    }
}

void dm_trace_watch_new_files(void)
{
    if (is_watching && find_object) {
        watch_files();
    }
}

static bool find(const char *name, void *function)
{
    void *symbol = dlsym(RTLD_DEFAULT, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

static void find_real_functions(void)
{
#define FIND(name, function) find(name, &real.function) &&
    find("_dl_find_object", &find_object);
    is_watching = HOOKS(FIND) find("free", &real.free);
    dm_trace_prepare_sites();
    dlerror(); /* the program must not find one of ours */
}

void dm_trace_watch_directives(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_real_functions);
    if (is_watching) {
        watch_files();
    }
}
