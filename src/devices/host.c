/* HOST: device 0 of a process that has no offload device. */
#include "devices/directives.h"

#include <stdio.h>
#include <unistd.h>

static bool recognise(struct dm_device *device, void *probe)
{
    (void)probe;
    if (device->is_host) {
        snprintf(device->name, sizeof device->name, "Host (no offload device)");
    }
    return device->is_host;
}

static bool query_memory(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes)
{
    (void)device;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page;
    *total_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    return true;
}

const struct dm_module dm_module_host = {
    .name = "HOST",
    .directives = DM_DIRECTIVES,
    .own_kind_only = true,
    .recognise = recognise,
    .query_memory = query_memory,
    .takes_host_addresses = true,
};
