/* HOST: device 0 of a process that has no offload device. */
#include "devices/builtin.h"

#include <stdio.h>
#include <unistd.h>

static devmem_status recognise(devmem_module_device *device, void *probe)
{
    (void)probe;
    snprintf(device->name, sizeof device->name, "Host (no offload device)");
    device->takes_host_addresses = true;
    device->headroom = 0;
    return device->is_host ? DEVMEM_OK : DEVMEM_ERR_UNSUPPORTED;
}

static bool query_memory(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes)
{
    (void)device;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page;
    *total_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    return true;
}

const devmem_module dm_module_host = {
    .struct_size = sizeof(devmem_module),
    .name = "HOST",
    .flags = DEVMEM_MODULE_OWN_KIND_ONLY,
    .recognise = recognise,
    .query_memory = query_memory,
};
