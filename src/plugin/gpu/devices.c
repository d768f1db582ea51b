/* Opening and closing a GPU, and finding out what it is. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/trace_file.h"
#include "devices/amd/amd.h"
#include "devices/fast_path.h"
#include "devices/modules.h"
#include "devices/nvidia/context.h"
#include "devices/plugin_link.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"

#include <string.h>

DM_THREAD_LOCAL const struct dm_gpu *dm_openacc_gpu;

/* Only for leak checkers, which trust no pointer into the middle of an allocation. */
static void *volatile allocations[2];

/* libgomp asks once as it starts. Only OpenACC asks again, as it does before it opens a device. */
int dm_gpu_get_num_devices(struct dm_plugin *plugin, unsigned requirements)
{
    plugin->questions++;
    dm_count(&dm_run_counts->searches, 1);
    const int count = plugin->real.get_num_devices(requirements);
    const bool is_news = count > 0 && plugin->gpu_count == 0;
    dm_count(&dm_run_counts->gpus, is_news ? (uint64_t)count : 0);
    dm_count(&dm_run_counts->finished_searches, 1);
    if (!is_news) {
        return count;
    }
    plugin->gpu_count = count;
    if (plugin->first_id + count <= DM_DEVICES_MAX) {
        void *allocation = NULL;
        plugin->gpus = dm_alloc_aligned((size_t)count * sizeof *plugin->gpus, true, &allocation);
        allocations[plugin->is_nvptx] = allocation;
    }
    if (!plugin->gpus) {
        dm_count(&dm_run_counts->left_out, 1);
        dm_log(DEVMEM_LOG_WARNING, "the GPU plugin is left out: it has no room for %d GPUs", count);
        return count;
    }
    /* Later the device's lock is held, which a thread inside dlopen may be waiting for. */
    if (plugin->is_nvptx) {
        dm_cuda_find_driver();
    } else {
        dm_hsa_find_runtime();
    }
    dm_plugin_opens_nvptx |= plugin->is_nvptx;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct dm_gpu *gpu = &plugin->gpus[ordinal];
        gpu->plugin = plugin;
        gpu->ordinal = ordinal;
        gpu->examining.rank = DM_RANK_DRIVER;
        gpu->description.id = gpu->id = plugin->first_id + ordinal;
    }
    return count;
}

/* After acc_shutdown. What the pool held went with the context, and nothing may be freed again. */
static void reopen(struct dm_gpu *gpu)
{
    if (gpu->pool) {
        dm_program_forget_blocks(gpu->pool);
        dm_pool_shed(gpu->pool, 0);
    }
    if (gpu->context && gpu->description.info.state) {
        dm_cuda_gpu(&gpu->description.info)->context = gpu->context;
    }
    dm_gpu_forget_stacks(gpu);
    gpu->was_closed = false;
}

bool dm_gpu_init_device(struct dm_plugin *plugin, int ordinal)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (!gpu) {
        return plugin->real.init_device(ordinal);
    }
    /* An OpenACC program keeps the context that it has without devmem. */
    const bool is_for_openacc = plugin->questions > 1 && dm_is_for_program();
    gpu->primary =
        plugin->is_nvptx && !is_for_openacc ? dm_primary_enter(ordinal) : (struct dm_primary){0};
    if (!plugin->real.init_device(ordinal)) {
        dm_primary_leave(gpu->primary);
        dm_primary_release(gpu->primary);
        return false;
    }
    gpu->process = getpid();
    /* The real plugin leaves the device's context current, whether it has adopted or made it. */
    gpu->context = plugin->is_nvptx && dm_cuda_find_driver() ? dm_cuda_callers_context() : NULL;
    if (gpu->was_closed) {
        reopen(gpu);
    }
    dm_trace_file->sees_kernels = true;
    return true;
}

/*
 * The program may have reset the primary context, which it could not do to one of libgomp's own.
 * The real plugin then fails to free what has gone, and libgomp would change the exit status.
 */
static bool close_in(struct dm_plugin *plugin, int ordinal, struct dm_primary primary)
{
    return dm_primary_was_reset(primary) || plugin->real.fini_device(ordinal) ||
           dm_primary_is_healthy(primary);
}

/* The slabs are not freed one by one: they go with the context, or with the process. */
bool dm_gpu_fini_device(struct dm_plugin *plugin, int ordinal)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (!gpu) {
        const bool is_listed = plugin->is_nvptx && ordinal < DM_DEVICES_MAX;
        return close_in(plugin, ordinal,
                        is_listed ? dm_offered_primary[ordinal] : (struct dm_primary){0});
    }
    /* A forked child has no context to close, and another thread's launch still needs it. */
    gpu->was_closed = true;
    if (gpu->process != getpid() || gpu->running_launches > 0) {
        return true;
    }
    const bool closed = close_in(plugin, ordinal, gpu->primary);
    dm_primary_leave(gpu->primary);
    dm_primary_release(gpu->primary);
    return closed;
}

int dm_gpu_load_image(struct dm_plugin *plugin, int ordinal, unsigned version, const void *image,
                      void *table, void *reverse, void *indirect)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    struct dm_pool *pool = dm_gpu_pool(gpu);
    if (pool) {
        dm_pool_shed(pool, 0); /* an image's variables can be of any size */
    }
    const int count = plugin->real.load_image(ordinal, version, image, table, reverse, indirect);
    dm_gpu_forget_stacks(gpu);
    return count;
}

/*
 * Every thread that uses OpenACC comes here before it allocates. Its asynchronous queues count on a
 * free that waits for the device, and its profiling interface reports each of the driver's
 * allocations, so from here on the program's allocations are not pooled.
 */
void *dm_gpu_openacc_create_thread_data(struct dm_plugin *plugin, int ordinal)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    dm_openacc_gpu = gpu;
    if (gpu && !atomic_exchange(&gpu->has_openacc, true) && dm_gpu_pool(gpu)) {
        dm_pool_shed(gpu->pool, 0);
    }
    return plugin->real.openacc_create_thread_data(ordinal);
}

/* ---- The thread's context ---- */

static DM_THREAD_LOCAL const struct dm_gpu *last_attached;

bool dm_gpu_attach(struct dm_gpu *gpu)
{
    last_attached = gpu;
    return gpu->context && dm_cuda_attach(gpu->context, gpu->ordinal);
}

void dm_gpu_attach_if_new(struct dm_gpu *gpu)
{
    if (last_attached != gpu) {
        dm_gpu_attach(gpu);
    }
}

/* ---- The first allocation ---- */

/* Sends bytes the way that staging does, and reads them back the way that libgomp does. */
static int try_stream_copy(void *probe, bool *is_right)
{
    unsigned char sent[DM_PROBE_BYTES];
    unsigned char received[DM_PROBE_BYTES] = {0};
    for (size_t index = 0; index < sizeof sent; index++) {
        sent[index] = (unsigned char)(index * 7 + 1);
    }
    const dm_cuda_address address = (uintptr_t)probe;
    int result = dm_cuda.cuMemcpyHtoDAsync_v2(address, sent, sizeof sent, DM_CU_STREAM_LEGACY);
    if (result == DM_CUDA_SUCCESS) {
        result = dm_cuda.cuMemcpyDtoH_v2(received, address, sizeof received);
    }
    *is_right = result == DM_CUDA_SUCCESS && memcmp(sent, received, sizeof sent) == 0;
    return result;
}

/* Only the built-in module is asked, so no outside module's code runs under libgomp's lock. */
static bool describe(struct dm_gpu *gpu, void *probe)
{
    struct dm_device *device = &gpu->description;
    device->own_memory = true;
    const devmem_module *module =
        gpu->plugin->is_nvptx ? &dm_module_nvidia_gpu : &dm_module_amd_gpu;
    if (dm_module_recognise(module, device, probe) != DEVMEM_OK) {
        return false;
    }
    gpu->calls_cuda = gpu->plugin->is_nvptx && dm_cuda_context(&device->info) == gpu->context &&
                      dm_cuda.cuMemAlloc_v2 && dm_cuda.cuMemFree_v2 && dm_cuda.cuMemcpyHtoD_v2 &&
                      dm_cuda.cuMemcpyDtoH_v2;
    if (gpu->calls_cuda && !dm_cuda.missing) {
        (void)DM_CUDA_IN(gpu->context, try_stream_copy(probe, &device->fast));
    }
    if (device->fast) {
        device->native = module;
    }
    return true;
}

static struct dm_pool *open_pool(struct dm_gpu *gpu)
{
    void *probe = dm_gpu_allocate_through_libgomp(gpu, DM_PROBE_BYTES);
    const bool is_known = probe && describe(gpu, probe);
    if (probe) {
        gpu->plugin->real.free(gpu->ordinal, probe);
    }
    return is_known ? dm_pool_open(&gpu->description, dm_gpu_allocator(gpu)) : NULL;
}

struct dm_pool *dm_gpu_examine(struct dm_gpu *gpu)
{
    if (!gpu->was_examined && !gpu->was_closed) {
        dm_lock(&gpu->examining);
        if (!gpu->was_examined) {
            const struct dm_error earlier = dm_error_save();
            dm_name_plugin_errors();
            gpu->pool = open_pool(gpu);
            dm_plugin_serves[gpu->id] = gpu->pool != NULL;
            gpu->was_examined = true;
            dm_error_restore(&earlier);
            if (!gpu->pool) {
                dm_log(DEVMEM_LOG_WARNING,
                       "the GPU plugin leaves device %d alone, as the driver failed or memory ran "
                       "out while it looked at the device",
                       gpu->id);
            }
        }
        dm_unlock(&gpu->examining);
    }
    return dm_gpu_pool(gpu);
}
