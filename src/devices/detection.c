#include "devices/detection.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "devices/cuda_primary.h"
#include "devices/fast_path.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"

#include <omp.h>

const struct dm_module *const dm_modules[] = {
    &dm_module_host,    &dm_module_emulated, &dm_module_nvidia_gpu,
    &dm_module_amd_gpu, &dm_module_generic,  NULL,
};

/*
 * An empty copy fails on a device that libgomp has finalised. With four dimensions it never reaches
 * the driver, and so fails for no other reason.
 */
static bool is_shut_down(int id)
{
    const size_t none[4] = {0};
    char byte = 0;
    return !DM_LIBOMPTARGET && omp_target_memcpy_rect(&byte, &byte, 1, 4, none, none, none, none,
                                                      none, id, omp_get_initial_device()) != 0;
}

static devmem_status find_module(struct dm_device *device, void *probe)
{
    const struct dm_error earlier = dm_error_save();
    devmem_clear_error();
    const struct dm_module *const *module = dm_modules;
    while (!(*module)->recognise(device, probe)) { /* NOLINT: the last recognises any device */
        if (devmem_last_status() != DEVMEM_OK) {
            return devmem_last_status();
        }
        module++;
    }
    dm_error_restore(&earlier);
    device->hardware = device->module = *module;
    return DEVMEM_OK;
}

/* Whether a directive's copy could fail unnoticed. */
static bool directives_are_unsafe(const struct dm_device *device)
{
    return !DM_LIBOMPTARGET && device->hardware->checked_copy && !device->has_plugin;
}

/*
 * The GPU plugin opens a device in the primary context. This does so where there is no plugin.
 * libgomp numbers its nvptx devices first, and as CUDA does.
 */
static struct dm_primary offer_primary_context(const struct dm_device *device)
{
    return !DM_LIBOMPTARGET && !device->is_host && !dm_plugin_opens_nvptx &&
                   dm_has_loaded_real_plugin("nvptx")
               ? dm_primary_enter(device->id)
               : (struct dm_primary){0};
}

static devmem_status examine(struct dm_device *device, struct dm_primary primary)
{
    /* This is the call that opens the device, unless the program has done so already. */
    const bool is_closed = !device->is_host && is_shut_down(device->id);
    dm_primary_leave(primary);
    if (is_closed) {
        return dm_fail(DEVMEM_ERR_EXITING,
                       "the OpenMP runtime has shut device %d down, as the process is exiting",
                       device->id);
    }
    /* Nothing can have mapped this byte, so it is refused only where all memory is shared. */
    device->own_memory = !device->is_host && dm_runtime_is_unmapped(device, &device->id, 1);
    device->avoids_directives = device->own_memory && omp_get_cancellation();
    device->has_managed_memory = !device->own_memory;
    void *probe = device->own_memory ? dm_runtime_allocate(device, DM_PROBE_BYTES) : NULL;
    if (device->own_memory && !probe) {
        return dm_fail(DEVMEM_ERR_DEVICE_MEMORY,
                       "device %d has no free memory at all; free some, and try again", device->id);
    }
    const devmem_status status = find_module(device, probe);
    if (status == DEVMEM_OK) {
        device->has_plugin = dm_plugin_serves[device->id];
        if (device->hardware->start) {
            device->hardware->start(device, probe);
        }
        device->avoids_directives |= directives_are_unsafe(device);
    }
    if (probe) {
        dm_runtime_free(device, probe);
    }
    return status;
}

devmem_status dm_device_detect(int id, bool is_host, struct dm_device **out)
{
    void *allocation = NULL;
    struct dm_device *device = dm_alloc_aligned(sizeof *device, true, &allocation);
    if (!device) {
        return dm_fail_bookkeeping();
    }
    device->allocation = allocation;
    device->id = id;
    device->is_host = is_host;
    const struct dm_primary primary = offer_primary_context(device);
    const devmem_status status = examine(device, primary);
    /* After a failure libgomp may have adopted the context all the same, so it is kept then. */
    if (status == DEVMEM_OK && device->driver != (uintptr_t)primary.context) {
        dm_primary_release(primary);
    } else if (primary.context) {
        dm_offered_primary[id] = primary;
    }
    if (status != DEVMEM_OK) {
        dm_free(allocation);
        return status;
    }
    dm_log(DEVMEM_LOG_INFO, "registered device %d: %s, module %s, %s", id, device->name,
           device->module->name, device->own_memory ? "own memory" : "shares the host's memory");
    *out = device;
    return DEVMEM_OK;
}
