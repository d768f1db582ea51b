#include "devices/detection.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "devices/fast_path.h"
#include "devices/runtime.h"

#include <omp.h>

const struct dm_module *const dm_modules[] = {
    &dm_module_host,    &dm_module_emulated, &dm_module_nvidia_gpu,
    &dm_module_amd_gpu, &dm_module_generic,  NULL,
};

bool dm_has_pinned_in_place;

/* An empty copy fails only on a device that libgomp has finalised. */
static bool is_shut_down(int id)
{
    char byte = 0;
    return omp_target_memcpy(&byte, &byte, 0, 0, 0, id, omp_get_initial_device()) != 0;
}

static devmem_status examine(struct dm_device *device)
{
    if (!device->is_host && is_shut_down(device->id)) {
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
    const struct dm_module *const *module = dm_modules;
    while (!(*module)->recognise(device, probe)) { /* NOLINT: the last recognises any device */
        module++;
    }
    device->hardware = device->module = *module;
    if (device->hardware == &dm_module_nvidia_gpu && dm_has_pinned_in_place) {
        device->avoids_directives = true;
    }
    if (probe) {
        dm_runtime_free(device, probe);
    }
    return DEVMEM_OK;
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
