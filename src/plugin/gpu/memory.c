/* The program's allocations, and the memory under the pool. */
#include "base/log.h"
#include "devices/nvidia/context.h"
#include "memory/loans.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"

/* ---- Under the pool ---- */

/* If that context cannot be pushed, the real plugin attaches one by itself. */
void *dm_gpu_allocate_through_libgomp(struct dm_gpu *gpu, size_t bytes)
{
    struct dm_cuda_scope scope;
    if (gpu->context) {
        dm_cuda_enter(&scope, gpu->context);
    }
    void *address = gpu->plugin->real.alloc(gpu->ordinal, bytes);
    if (gpu->context) {
        dm_cuda_leave(DM_CUDA_SUCCESS);
    }
    dm_gpu_forget_stacks(gpu);
    return address;
}

/*
 * The real nvptx plugin frees the last launch's stacks before it allocates, and the next launch
 * allocates them again: half a gigabyte on a large GPU. So it is asked only once the driver has no
 * room beside them.
 */
static void *allocate_on_device(void *context, size_t bytes)
{
    struct dm_gpu *gpu = context;
    if (gpu->was_closed) {
        return NULL;
    }
    if (gpu->calls_cuda && bytes > 0) {
        dm_cuda_address address = 0;
        const int result = DM_CUDA_IN(gpu->context, dm_cuda.cuMemAlloc_v2(&address, bytes));
        if (result == DM_CUDA_SUCCESS) {
            return (void *)(uintptr_t)address;
        }
    }
    return dm_gpu_allocate_through_libgomp(gpu, bytes);
}

/* A free that fails loses only memory on a device that is lost already. */
static void free_on_device(void *context, void *address)
{
    const struct dm_gpu *gpu = context;
    if (gpu->was_closed) {
        return;
    }
    if (gpu->calls_cuda) {
        DM_CUDA_RELEASE(&gpu->description.info, dm_cuda.cuMemFree_v2((uintptr_t)address));
    } else {
        gpu->plugin->real.free(gpu->ordinal, address);
    }
}

/* The real plugin ends the process if that free fails, so the device must still answer. */
static void free_stacks(void *context)
{
    struct dm_gpu *gpu = context;
    size_t free_bytes = 0;
    size_t total = 0;
    if (!gpu->was_closed && atomic_exchange(&gpu->may_have_stacks, false) &&
        dm_device_query_memory(&gpu->description, &free_bytes, &total)) {
        void *address = dm_gpu_allocate_through_libgomp(gpu, 1);
        if (address) {
            free_on_device(gpu, address);
        }
    }
}

struct dm_device_allocator dm_gpu_allocator(struct dm_gpu *gpu)
{
    return (struct dm_device_allocator){allocate_on_device, free_on_device,
                                        gpu->plugin->is_nvptx ? free_stacks : NULL, gpu};
}

/* ---- The entries ---- */

/* For an allocation that the real plugin is to make just as it would without devmem. */
static void *pass_on(struct dm_plugin *plugin, void *(*allocate)(int, size_t), int ordinal,
                     size_t bytes)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (dm_gpu_pool(gpu)) {
        dm_pool_leave_free(gpu->pool, bytes, gpu->description.headroom);
    }
    void *address = allocate(ordinal, bytes);
    dm_gpu_forget_stacks(gpu);
    return address;
}

static void *allocate_for_program(struct dm_gpu *gpu, struct dm_pool *pool, size_t bytes)
{
    void *address = NULL;
    const enum dm_program_result result = dm_program_allocate(pool, bytes, &address);
    if (result == DM_PROGRAM_UNPOOLED) {
        return pass_on(gpu->plugin, gpu->plugin->real.alloc, gpu->ordinal, bytes);
    }
    dm_count(&dm_run_counts->reused, result == DM_PROGRAM_REUSED);
    /* The real plugin's allocation attaches the context, and CUDA calls may count on that. */
    dm_gpu_attach_if_new(gpu);
    return address;
}

/* A call that maps by address records its own copies, but not libgomp's memory. */
static bool is_memory_traced(const struct dm_gpu *gpu)
{
    return dm_gpu_is_traced(gpu) || (gpu && dm_tracing() && dm_this_call.acts_as_directive);
}

void *dm_gpu_alloc(struct dm_plugin *plugin, int ordinal, size_t bytes)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    void *lent = dm_loan_take(bytes);
    if (lent) {
        return lent;
    }
    if (!dm_is_for_program()) { /* devmem's probe, or its own directive with the pool off */
        void *own = gpu && dm_gpu_examine(gpu) ? allocate_on_device(gpu, bytes)
                                               : plugin->real.alloc(ordinal, bytes);
        if (own && is_memory_traced(gpu)) {
            dm_gpu_trace_allocation(gpu, own, bytes);
        }
        return own;
    }
    dm_count(&dm_run_counts->allocations, 1);
    struct dm_pool *pool = gpu && !gpu->has_openacc ? dm_gpu_examine(gpu) : NULL;
    void *address = pool ? allocate_for_program(gpu, pool, bytes)
                         : pass_on(plugin, plugin->real.alloc, ordinal, bytes);
    if (address && is_memory_traced(gpu)) {
        dm_gpu_trace_allocation(gpu, address, bytes);
    }
    return address;
}

void *dm_gpu_managed_alloc(struct dm_plugin *plugin, int ordinal, size_t bytes)
{
    return pass_on(plugin, plugin->real.managed_alloc, ordinal, bytes);
}

/* The drivers free an address whichever device is named, so the other pools are searched too. */
static enum dm_location free_in_any_pool(struct dm_plugin *plugin, int ordinal, void *address)
{
    enum dm_location location = DM_OUTSIDE_POOL;
    for (int step = 0; step < plugin->gpu_count && location == DM_OUTSIDE_POOL; step++) {
        struct dm_gpu *gpu = dm_gpu_at(plugin, (ordinal + step) % plugin->gpu_count);
        struct dm_pool *pool = dm_gpu_pool(gpu);
        /* OpenACC may free from a stream's callback, where no driver call is allowed. */
        location = pool ? dm_program_free(pool, address, !gpu->has_openacc) : DM_OUTSIDE_POOL;
    }
    return location;
}

bool dm_gpu_free(struct dm_plugin *plugin, int ordinal, void *address)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    if (dm_loan_give_back(address)) {
        return true;
    }
    if (is_memory_traced(gpu)) {
        dm_gpu_trace_free(gpu, address);
    }
    const enum dm_location location =
        gpu ? free_in_any_pool(plugin, ordinal, address) : DM_OUTSIDE_POOL;
    if (location == DM_OUT_OF_BOUNDS) {
        dm_log(DEVMEM_LOG_ERROR,
               "cannot free %p on device %d: no allocation starts there, or it was freed before",
               address, gpu->id);
        return false;
    }
    if (location == DM_OUTSIDE_POOL && dm_gpu_pool(gpu) && !dm_is_for_program()) {
        /* If this fails it does not end the process, as libgomp's free would. */
        free_on_device(gpu, address);
        return true;
    }
    return location == DM_IN_BLOCK || plugin->real.free(ordinal, address);
}
