#include "devices/detection.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "devices/attachments.h"
#include "devices/builtin.h"
#include "devices/fast_path.h"
#include "devices/loss.h"
#include "devices/modules.h"
#include "devices/plugin_link.h"
#include "devices/runtime.h"

#include <omp.h>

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
    devmem_status status = DEVMEM_ERR_UNSUPPORTED;
    /* The last module recognises any device. */
    for (size_t index = 0; status == DEVMEM_ERR_UNSUPPORTED; index++) {
        status = dm_module_recognise(dm_module_at(index), device, probe);
    }
    if (status == DEVMEM_OK) {
        dm_error_restore(&earlier);
    }
    return status;
}

/* Whether a directive could be skipped, fail unnoticed, or meet a fault and end the process. */
static bool directives_are_unsafe(const struct dm_device *device)
{
    return (device->own_memory && omp_get_cancellation()) ||
           (device->hardware->copy && !device->has_plugin) ||
           (device->hardware->check_health && dm_any_device_is_lost());
}

static devmem_status examine(struct dm_device *device)
{
    /* This is the call that opens the device, unless the program has done so already. */
    if (!device->is_host && dm_open_in_best_context(device->id, is_shut_down)) {
        return dm_fail(DEVMEM_ERR_EXITING,
                       "the OpenMP runtime has shut device %d down, as the process is exiting",
                       device->id);
    }
    /* Nothing can have mapped this byte, so it is refused only where all memory is shared. */
    device->own_memory = !device->is_host && dm_runtime_is_unmapped(device, &device->id, 1);
    void *probe = device->own_memory ? dm_runtime_allocate(device, DM_PROBE_BYTES) : NULL;
    if (device->own_memory && !probe) {
        return dm_fail(DEVMEM_ERR_DEVICE_MEMORY,
                       "device %d has no free memory at all; free some, and try again", device->id);
    }
    const devmem_status status = find_module(device, probe);
    if (status == DEVMEM_OK) {
        device->has_plugin = dm_plugin_serves[device->id];
        device->can_ask_for_attached =
            probe && !DM_LIBOMPTARGET && dm_can_ask_for_attached(device, probe);
        dm_fast_path_start(device, probe);
        device->has_managed_memory =
            !device->own_memory || device->info.takes_host_addresses ||
            (device->info.has_managed_memory && device->native->managed_allocate);
        device->avoids_directives = directives_are_unsafe(device);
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
    const devmem_status status = examine(device);
    if (status != DEVMEM_OK) {
        dm_free(allocation);
        return status;
    }
    dm_log(DEVMEM_LOG_INFO, "registered device %d: %s, module %s, %s", id, device->name,
           device->module->name, device->own_memory ? "own memory" : "shares the host's memory");
    *out = device;
    return DEVMEM_OK;
}
