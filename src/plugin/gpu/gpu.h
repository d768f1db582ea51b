/*
 * The GPU plugin. libgomp sends every allocation, copy and launch to its nvptx or gcn plugin, and
 * this stands in between. It is called with libgomp's device lock held, so it never calls OpenMP.
 */
#ifndef DM_PLUGIN_GPU_GPU_H
#define DM_PLUGIN_GPU_GPU_H

#include "base/trace.h"
#include "devices/nvidia/primary.h"
#include "memory/pool.h"
#include "plugin/gpu/run_counts.h"

#include <sys/types.h>

/*
 * The entries of a real plugin that devmem stands in front of. Each is its name after
 * GOMP_OFFLOAD_, its result, its parameters, and their names. Older interface versions have fewer
 * parameters for get_num_devices and load_image, and never read the registers that hold the rest.
 */
/* clang-format off */
#define DM_ENTRIES_WITH_RESULT(X)                                                                  \
    X(get_num_devices, int, (unsigned requirements), (requirements))                               \
    X(init_device, bool, (int ordinal), (ordinal))                                                 \
    X(fini_device, bool, (int ordinal), (ordinal))                                                 \
    X(load_image, int,                                                                             \
      (int ordinal, unsigned version, const void *image, void *table, void *reverse,               \
       void *indirect),                                                                            \
      (ordinal, version, image, table, reverse, indirect))                                         \
    X(alloc, void *, (int ordinal, size_t bytes), (ordinal, bytes))                                \
    X(managed_alloc, void *, (int ordinal, size_t bytes), (ordinal, bytes))                        \
    X(free, bool, (int ordinal, void *address), (ordinal, address))                                \
    X(host2dev, bool, (int ordinal, void *to, const void *from, size_t bytes),                     \
      (ordinal, to, from, bytes))                                                                  \
    X(dev2host, bool, (int ordinal, void *to, const void *from, size_t bytes),                     \
      (ordinal, to, from, bytes))                                                                  \
    X(dev2dev, bool, (int ordinal, void *to, const void *from, size_t bytes),                      \
      (ordinal, to, from, bytes))                                                                  \
    X(memset, bool, (int ordinal, void *address, int value, size_t bytes),                         \
      (ordinal, address, value, bytes))                                                            \
    X(memcpy2d, int,                                                                               \
      (int to_ordinal, int from_ordinal, size_t row, size_t rows,                                  \
       void *to, size_t to_x, size_t to_y, size_t to_pitch,                                        \
       const void *from, size_t from_x, size_t from_y, size_t from_pitch),                         \
      (to_ordinal, from_ordinal, row, rows, to, to_x, to_y, to_pitch,                              \
       from, from_x, from_y, from_pitch))                                                          \
    X(memcpy3d, int,                                                                               \
      (int to_ordinal, int from_ordinal, size_t row, size_t rows, size_t planes,                   \
       void *to, size_t to_x, size_t to_y, size_t to_z, size_t to_pitch, size_t to_rows,           \
       const void *from, size_t from_x, size_t from_y, size_t from_z, size_t from_pitch,           \
       size_t from_rows),                                                                          \
      (to_ordinal, from_ordinal, row, rows, planes, to, to_x, to_y, to_z, to_pitch, to_rows,       \
       from, from_x, from_y, from_z, from_pitch, from_rows))                                       \
    X(openacc_create_thread_data, void *, (int ordinal), (ordinal))

#define DM_ENTRIES_WITHOUT_RESULT(X)                                                               \
    X(run, void, (int ordinal, void *kernel, void *variables, void **arguments),                   \
      (ordinal, kernel, variables, arguments))                                                     \
    X(async_run, void, (int ordinal, void *kernel, void *variables, void **arguments, void *task), \
      (ordinal, kernel, variables, arguments, task))                                               \
    X(openacc_exec, void,                                                                          \
      (void *kernel, size_t count, void **hosts, void **devices, unsigned *sizes, void *mapping),  \
      (kernel, count, hosts, devices, sizes, mapping))                                             \
    X(openacc_async_exec, void,                                                                    \
      (void *kernel, size_t count, void **hosts, void **devices, unsigned *sizes, void *mapping,   \
       void *queue),                                                                               \
      (kernel, count, hosts, devices, sizes, mapping, queue))

#define DM_ENTRIES(X) DM_ENTRIES_WITH_RESULT(X) DM_ENTRIES_WITHOUT_RESULT(X)
#define DM_UNWRAP(...) __VA_ARGS__
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and types */
#define DM_DECLARE_MEMBER(name, result, parameters, names) result(*name) parameters;

/* One of libgomp's real plugins. */
struct dm_plugin {
    struct {
        DM_ENTRIES(DM_DECLARE_MEMBER)
    } real;
    void *library;
    bool is_nvptx;
    bool is_off; /* so it only hears of copies, for attached pointers, and of the devices' end */
    atomic_uint questions; /* times that libgomp has asked for the number of devices */
    int first_id;          /* OpenMP's number for its first device */
    int gpu_count;
    struct dm_gpu *gpus; /* NULL until libgomp has counted them */
};

/* devmem's version of each entry, such as dm_gpu_alloc, takes the real plugin first. */
#define DM_DECLARE_ENTRY(name, result, parameters, names)                                          \
    result dm_gpu_##name(struct dm_plugin *plugin, DM_UNWRAP parameters);
DM_ENTRIES(DM_DECLARE_ENTRY)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A launch that libgomp's present stacks are large enough for, while the generation lasts. */
struct dm_past_launch {
    const void *kernel;
    intptr_t teams, threads;
    unsigned generation;
};

enum {
    /* A prime, so that the records of this many kernels of one image all get a place. */
    DM_PAST_LAUNCHES = 1021
};

struct dm_gpu {
    /* The plugin's own record, since making the registry's takes OpenMP calls. */
    struct dm_device description;
    struct dm_plugin *plugin;
    int ordinal; /* in the plugin */
    int id;      /* OpenMP's */

    /* Set when libgomp opens the device. */
    pid_t process;
    void *context; /* the CUDA context that has its kernels, or NULL */
    struct dm_primary primary;

    /* Set at the first allocation, with the description. With no pool, calls are only passed on. */
    struct dm_lock examining;
    atomic_bool was_examined;
    bool calls_cuda; /* whether the plugin allocates and copies by itself */
    _Atomic(struct dm_pool *) pool;

    atomic_bool has_openacc; /* if so, the program's allocations are left to the real plugin */
    atomic_bool was_closed;
    atomic_uint running_launches;

    atomic_bool may_have_stacks;
    atomic_uint stacks_generation; /* changes whenever libgomp may have freed its stacks */
    struct dm_lock launches_lock;
    struct dm_past_launch launches[DM_PAST_LAUNCHES];

    struct dm_lock traced_lock;
    struct dm_intervals traced; /* the allocations that a trace has seen */
};

/* The device that this thread's OpenACC constructs go to, or NULL. */
extern DM_THREAD_LOCAL const struct dm_gpu *dm_openacc_gpu;

/* The command's, under `devmem run --gpu`. Otherwise nobody reads them. */
extern struct dm_run_counts *dm_run_counts;

static inline void dm_count(_Atomic(uint64_t) *count, uint64_t amount)
{
    atomic_fetch_add_explicit(count, amount, memory_order_relaxed);
}

/* Whether libgomp calls on behalf of the program itself, and not of a devmem call. */
static inline bool dm_is_for_program(void)
{
    return dm_this_call.depth == 0;
}

/* An error's message begins with the call that failed, and here there may be none. */
static inline void dm_name_plugin_errors(void)
{
    if (dm_is_for_program()) {
        dm_this_call.function = "the program's OpenMP call";
    }
}

/* NULL if the plugin keeps no record of that device. */
static inline struct dm_gpu *dm_gpu_at(const struct dm_plugin *plugin, int ordinal)
{
    return plugin->gpus && ordinal >= 0 && ordinal < plugin->gpu_count ? &plugin->gpus[ordinal]
                                                                       : NULL;
}

/* The device's pool, or NULL if it has none yet or any more. It accepts NULL. */
static inline struct dm_pool *dm_gpu_pool(struct dm_gpu *gpu)
{
    return !gpu || gpu->was_closed ? NULL : gpu->pool;
}

/* Call it after anything that may have made libgomp free its stacks. */
static inline void dm_gpu_forget_stacks(struct dm_gpu *gpu)
{
    if (gpu && gpu->plugin->is_nvptx) {
        gpu->stacks_generation++;
    }
}

/* Whether the program's own calls to this device are being traced. */
static inline bool dm_gpu_is_traced(const struct dm_gpu *gpu)
{
    return dm_tracing() && gpu && dm_is_for_program();
}

/* Gives dm_gpu_pool(), after finding out what the device is and making its pool the first time. */
struct dm_pool *dm_gpu_examine(struct dm_gpu *gpu);

/* Makes the kernels' context current, as the real plugin would. False if that is not done. */
bool dm_gpu_attach(struct dm_gpu *gpu);

/* The same, with no driver call if this thread was last attached to this device. */
void dm_gpu_attach_if_new(struct dm_gpu *gpu);

/* How the pool gets the device's memory. */
struct dm_device_allocator dm_gpu_allocator(struct dm_gpu *gpu);

/* Allocates through the real plugin, in the kernels' context. On nvptx that frees large stacks. */
void *dm_gpu_allocate_through_libgomp(struct dm_gpu *gpu, size_t bytes);

void dm_gpu_trace_allocation(struct dm_gpu *gpu, void *address, size_t bytes);
void dm_gpu_trace_free(struct dm_gpu *gpu, void *address);

#endif
