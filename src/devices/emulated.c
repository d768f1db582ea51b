/* EMULATED: a device of devmem's own libgomp plugin. */
#include "devices/builtin.h"
#include "devices/emulation.h"

#include <stdio.h>
#include <string.h>

/* libgomp numbers the devices of its nvptx plugin first, and the emulator takes that place. */
static devmem_status recognise(devmem_module_device *device, void *probe)
{
    (void)probe;
    if (device->id >= dm_emulator.offered) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    device->takes_host_addresses = true;
    device->alignment = DM_EMULATOR_ALIGNMENT;
    snprintf(device->name, sizeof device->name, "devmem emulated device %d", device->id);
    /* A launch allocates only its arguments and firstprivate data here. */
    const size_t share = dm_emulator.capacity / 64;
    device->headroom = share < 1 << 20 ? share : 1 << 20;
    return DEVMEM_OK;
}

static bool query_memory(const devmem_module_device *device, size_t *free_bytes,
                         size_t *total_bytes)
{
    const size_t used = dm_emulator.used[device->id];
    *total_bytes = dm_emulator.capacity;
    *free_bytes = used < *total_bytes ? *total_bytes - used : 0;
    return true;
}

/* A recycled block may hold the very bytes that the program forgot to upload. */
void dm_device_freshen(const struct dm_device *device, void *address, size_t bytes)
{
    if (device->id < dm_emulator.offered &&
        atomic_load_explicit(&dm_emulator.poison, memory_order_relaxed) && !dm_emulator.check) {
        memset(address, DM_EMULATOR_POISON, bytes);
    }
}

static devmem_status fill(const devmem_module_device *device, void *to, size_t bytes,
                          const void *pattern, size_t pattern_size)
{
    if (pattern_size != 1) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    dm_emulator.fill(device->id, to, *(const unsigned char *)pattern, bytes);
    return DEVMEM_OK;
}

const devmem_module dm_module_emulated = {
    .struct_size = sizeof(devmem_module),
    .name = "EMULATED",
    .flags = DEVMEM_MODULE_OWN_KIND_ONLY,
    .recognise = recognise,
    .query_memory = query_memory,
    .fill = fill,
};
