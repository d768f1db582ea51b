/*
 * Kernel launches. The real plugin allocates a launch's stacks itself, keeps them while they are
 * large enough, and ends the process if there is no room. So before a launch that may need larger
 * ones than the last, the pool gives back its idle slabs unless the device has plenty free.
 */
#include "devices/nvidia/nvidia.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"
#include "plugin/launch_arguments.h"
#include "plugin/trace_events.h"

/* The most that a launch can allocate. */
static size_t launch_bytes(const struct dm_gpu *gpu)
{
    /*
     * libgomp gives each multiprocessor as many warps as its 65,536 registers allow, which is 128
     * for a kernel with only 16, and each warp a stack of 128 KiB. On AMD the HSA runtime allocates
     * scratch memory too, by rules of its own.
     */
    return gpu->plugin->is_nvptx
               ? dm_cuda_gpu(&gpu->description.info)->multiprocessors * 16 * DM_MIB
               : 4096 * DM_MIB;
}

static struct dm_past_launch describe(struct dm_gpu *gpu, const void *kernel, void **arguments)
{
    const intptr_t teams = dm_launch_argument(arguments, DM_NUM_TEAMS);
    return (struct dm_past_launch){kernel, teams > 0 ? teams : INTPTR_MAX,
                                   dm_launch_argument(arguments, DM_THREAD_LIMIT),
                                   gpu->stacks_generation};
}

/* Notes a launch, and says whether an earlier one has left it all the memory that it needs. */
static bool note(struct dm_gpu *gpu, struct dm_past_launch launch)
{
    const uintptr_t key =
        (uintptr_t)launch.kernel / sizeof(void *) + 509 * (uintptr_t)launch.threads;
    struct dm_past_launch *past = &gpu->launches[key % DM_PAST_LAUNCHES];
    dm_lock(&gpu->launches_lock);
    /* The gcn plugin keeps memory for each number of teams, and the nvptx one for the largest. */
    const bool is_covered =
        past->kernel == launch.kernel && past->threads == launch.threads &&
        past->generation == launch.generation &&
        (gpu->plugin->is_nvptx ? launch.teams <= past->teams : launch.teams == past->teams);
    if (!is_covered) {
        *past = launch;
    }
    dm_unlock(&gpu->launches_lock);
    return is_covered;
}

/*
 * Whether to launch. libgomp does not hold its lock here, so another thread's exit() may have
 * closed the device since the variables were mapped. The real plugin would then use what it has
 * freed.
 */
static bool prepare(struct dm_gpu *gpu, const void *kernel, const void *variables, void **arguments)
{
    dm_count(&dm_run_counts->kernels, 1);
    if (!gpu) {
        return true;
    }
    gpu->running_launches++;
    if (gpu->was_closed) {
        gpu->running_launches--;
        return false;
    }
    /* The upload of a launch's variables attaches the context, so only one with none needs this. */
    if (!variables) {
        dm_gpu_attach(gpu);
    }
    if (note(gpu, describe(gpu, kernel, arguments))) {
        dm_count(&dm_run_counts->kept_stacks, gpu->plugin->is_nvptx);
    } else if (dm_gpu_pool(gpu)) {
        dm_pool_leave_free(gpu->pool, 0, launch_bytes(gpu));
    }
    return true;
}

static void finish(struct dm_gpu *gpu, const void *kernel, uint64_t start)
{
    if (gpu) {
        gpu->may_have_stacks = true;
        gpu->running_launches--;
    }
    if (gpu && start) {
        dm_trace_kernel(start, gpu->id, kernel);
    }
}

void dm_gpu_run(struct dm_plugin *plugin, int ordinal, void *kernel, void *variables,
                void **arguments)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (prepare(gpu, kernel, variables, arguments)) {
        const uint64_t start = dm_trace_begin();
        plugin->real.run(ordinal, kernel, variables, arguments);
        finish(gpu, kernel, start);
    }
}

/* A trace shows only how long it took to queue such a kernel. */
void dm_gpu_async_run(struct dm_plugin *plugin, int ordinal, void *kernel, void *variables,
                      void **arguments, void *task)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (prepare(gpu, kernel, variables, arguments)) {
        const uint64_t start = dm_trace_begin();
        plugin->real.async_run(ordinal, kernel, variables, arguments, task);
        finish(gpu, kernel, start);
    }
}

/* ---- OpenACC, whose launches name no device: they go to the thread's last choice ---- */

static void note_openacc_launch(const void *kernel, uint64_t start)
{
    dm_count(&dm_run_counts->kernels, 1);
    if (start && dm_openacc_gpu) {
        dm_trace_kernel(start, dm_openacc_gpu->id, kernel);
    }
}

void dm_gpu_openacc_exec(struct dm_plugin *plugin, void *kernel, size_t count, void **hosts,
                         void **devices, unsigned *sizes, void *mapping)
{
    const uint64_t start = dm_trace_begin();
    plugin->real.openacc_exec(kernel, count, hosts, devices, sizes, mapping);
    note_openacc_launch(kernel, start);
}

void dm_gpu_openacc_async_exec(struct dm_plugin *plugin, void *kernel, size_t count, void **hosts,
                               void **devices, unsigned *sizes, void *mapping, void *queue)
{
    const uint64_t start = dm_trace_begin();
    plugin->real.openacc_async_exec(kernel, count, hosts, devices, sizes, mapping, queue);
    note_openacc_launch(kernel, start);
}
