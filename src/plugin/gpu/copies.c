/*
 * Copies. The real nvptx plugin asks the driver for the bounds of the allocation before each one,
 * which for a pooled block are its slab's. The pool knows the true bounds, so the plugin checks
 * those, and makes the copy itself, on the same stream.
 */
#include "base/error.h"
#include "base/log.h"
#include "devices/attachments.h"
#include "devices/fast_path.h"
#include "devices/loss.h"
#include "devices/modules.h"
#include "devices/nvidia/context.h"
#include "devices/plugin_link.h"
#include "memory/program_blocks.h"
#include "plugin/gpu/gpu.h"
#include "plugin/trace_events.h"
#include "transfer/staging.h"

struct copy {
    enum dm_way way;
    void *to;
    const void *from;
    size_t bytes;
};

static const void *device_end(const struct copy *copy)
{
    return copy->way == DM_DOWNLOAD ? copy->from : copy->to;
}

/* NULL for a copy within the device. */
static const void *host_end(const struct copy *copy)
{
    return copy->way == DM_DOWNLOAD ? copy->to : copy->way == DM_UPLOAD ? copy->from : NULL;
}

static bool pass_on(const struct dm_plugin *plugin, int ordinal, const struct copy *copy)
{
    const __typeof__(plugin->real.dev2dev) real[DM_WAYS] = {
        [DM_UPLOAD] = plugin->real.host2dev,
        [DM_DOWNLOAD] = plugin->real.dev2host,
        [DM_WITHIN] = plugin->real.dev2dev,
    };
    return real[copy->way](ordinal, copy->to, copy->from, copy->bytes);
}

/* ---- Through the NVIDIA driver, with the kernels' context current ---- */

static devmem_status copy_directly(struct dm_stream stream, const struct dm_copy *copy,
                                   void *unused)
{
    (void)unused;
    const struct dm_address to = copy->to.address;
    const void *from = copy->from.address.pointer;
    const int result = to.device
                           ? dm_cuda.cuMemcpyHtoD_v2((uintptr_t)to.pointer, from, copy->bytes)
                           : dm_cuda.cuMemcpyDtoH_v2(to.pointer, (uintptr_t)from, copy->bytes);
    return dm_cuda_status(&stream.device->info, result, to.device ? "upload" : "download");
}

/* The driver knows an address only if it is pinned or unified. */
static bool is_pageable(const void *host)
{
    void *context = NULL;
    return dm_cuda.cuPointerGetAttribute(&context, DM_CU_POINTER_ATTRIBUTE_CONTEXT,
                                         (uintptr_t)host) == DM_CUDA_ERROR_INVALID_VALUE;
}

static devmem_status copy_with_cuda(struct dm_gpu *gpu, const struct copy *copy)
{
    struct dm_device *device = &gpu->description;
    const struct dm_stream stream = {device, DM_CU_STREAM_LEGACY};
    const struct dm_copy whole = {
        .to.address = {copy->way == DM_UPLOAD ? device : NULL, copy->to},
        .from.address = {copy->way == DM_UPLOAD ? NULL : device, (unsigned char *)copy->from},
        .bytes = copy->bytes,
    };
    if (!dm_staging_may_help(copy->bytes) || !device->fast || !dm_fast_path_is_allowed() ||
        !is_pageable(host_end(copy))) {
        return copy_directly(stream, &whole, NULL);
    }
    size_t staged = 0;
    const devmem_status status =
        dm_copy_the_faster_way(stream, &whole, DM_STAGING_OR_DRIVER, copy_directly, NULL, &staged);
    dm_count(&dm_run_counts->staged_bytes, staged);
    return status;
}

/* ---- Choosing the way ---- */

static devmem_status fail_bounds(const struct dm_gpu *gpu, const struct copy *copy,
                                 const void *address)
{
    return dm_fail(DEVMEM_ERR_RANGE,
                   "cannot copy %zu bytes %s device %d: at %p, they reach beyond their allocation, "
                   "or it has been freed",
                   copy->bytes, dm_way_preposition(copy->way), gpu->id, address);
}

static devmem_status make(struct dm_gpu *gpu, struct dm_pool *pool, const struct copy *copy)
{
    const enum dm_location location = dm_program_locate(pool, device_end(copy), copy->bytes);
    if (location == DM_OUT_OF_BOUNDS) {
        return fail_bounds(gpu, copy, device_end(copy));
    }
    if (copy->way == DM_WITHIN &&
        dm_program_locate(pool, copy->from, copy->bytes) == DM_OUT_OF_BOUNDS) {
        return fail_bounds(gpu, copy, copy->from);
    }
    /* A unified buffer is mapped onto itself. The real nvptx plugin refuses to copy it. */
    if (copy->to == copy->from && location == DM_OUTSIDE_POOL && copy->way != DM_WITHIN) {
        return DEVMEM_OK;
    }
    const struct dm_device *device = &gpu->description;
    /* The real gcn plugin may put an OpenACC thread's copy on that thread's queue. */
    if (device->hardware->copy && !(gpu->has_openacc && dm_is_for_program())) {
        return dm_module_copy(device, copy->way, copy->to, copy->from, copy->bytes);
    }
    /* libgomp 12 and 14 copy within a device in whatever context the last allocation has left. */
    if (gpu->calls_cuda && copy->way == DM_WITHIN) {
        dm_gpu_attach(gpu);
    } else if (gpu->calls_cuda && location == DM_IN_BLOCK && dm_gpu_attach(gpu)) {
        return copy_with_cuda(gpu, copy);
    }
    if (pass_on(gpu->plugin, gpu->ordinal, copy)) {
        return DEVMEM_OK;
    }
    return dm_device_proves_lost(device)
               ? dm_device_check_not_lost(device)
               : dm_fail(DEVMEM_ERR_DEVICE,
                         "libgomp's plugin failed to copy %zu bytes %s device %d; its own message "
                         "is on standard error",
                         copy->bytes, dm_way_preposition(copy->way), gpu->id);
}

/* Tells libgomp whether the copy was made. The thread's last error is left to devmem's calls. */
static bool make_and_report(struct dm_gpu *gpu, struct dm_pool *pool, const struct copy *copy)
{
    dm_name_plugin_errors();
    if (dm_directive_failure) {
        const devmem_status status = make(gpu, pool, copy);
        *dm_directive_failure = status != DEVMEM_OK ? status : *dm_directive_failure;
        return true;
    }
    const struct dm_error earlier = dm_error_save();
    const bool is_done = make(gpu, pool, copy) == DEVMEM_OK;
    if (!is_done) {
        dm_log(DEVMEM_LOG_ERROR, "%s", devmem_last_error());
    }
    dm_error_restore(&earlier);
    return is_done;
}

static bool run(struct dm_plugin *plugin, int ordinal, struct copy copy)
{
    struct dm_gpu *gpu = dm_gpu_at(plugin, ordinal);
    struct dm_pool *pool = copy.bytes > 0 ? dm_gpu_pool(gpu) : NULL;
    const uint64_t start = dm_gpu_is_traced(gpu) ? dm_trace_now() : 0;
    const bool is_done = pool ? make_and_report(gpu, pool, &copy) : pass_on(plugin, ordinal, &copy);
    if (is_done && start) {
        static const char *const names[DM_WAYS] = {"upload", "download", "copy"};
        dm_trace_directive_copy(names[copy.way], start, gpu->id, device_end(&copy), host_end(&copy),
                                copy.bytes, 0);
    }
    return is_done;
}

bool dm_gpu_host2dev(struct dm_plugin *plugin, int ordinal, void *to, const void *from,
                     size_t bytes)
{
    return dm_attachments_intercept(from, bytes) ||
           run(plugin, ordinal, (struct copy){DM_UPLOAD, to, from, bytes});
}

struct source {
    struct dm_plugin *plugin;
    int ordinal;
};

static bool download(void *context, void *to, const void *from, size_t bytes)
{
    const struct source *source = context;
    return run(source->plugin, source->ordinal, (struct copy){DM_DOWNLOAD, to, from, bytes});
}

bool dm_gpu_dev2host(struct dm_plugin *plugin, int ordinal, void *to, const void *from,
                     size_t bytes)
{
    struct source source = {plugin, ordinal};
    return dm_download_override ? dm_download_override->run(dm_download_override, download, &source)
                                : download(&source, to, from, bytes);
}

bool dm_gpu_dev2dev(struct dm_plugin *plugin, int ordinal, void *to, const void *from, size_t bytes)
{
    return run(plugin, ordinal, (struct copy){DM_WITHIN, to, from, bytes});
}
