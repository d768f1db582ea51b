/* EMULATED: a device of devmem's own libgomp plugin. */
#include "devices/directives.h"
#include "devices/emulation.h"

#include <stdio.h>
#include <string.h>

/* libgomp numbers the devices of its nvptx plugin first, and the emulator takes that place. */
static bool recognise(struct dm_device *device, void *probe)
{
    (void)probe;
    if (device->id >= dm_emulator.offered) {
        return false;
    }
    device->has_managed_memory = true;
    snprintf(device->name, sizeof device->name, "devmem emulated device %d", device->id);
    /* A launch allocates only its arguments and firstprivate data here. */
    const size_t share = dm_emulator.capacity / 64;
    device->headroom = share < 1 << 20 ? share : 1 << 20;
    return true;
}

static bool query_memory(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes)
{
    const size_t used = dm_emulator.used[device->id];
    *total_bytes = dm_emulator.capacity;
    *free_bytes = used < *total_bytes ? *total_bytes - used : 0;
    return true;
}

/* A recycled block may hold the very bytes that the program forgot to upload. */
static void freshen(void *address, size_t bytes)
{
    if (atomic_load_explicit(&dm_emulator.poison, memory_order_relaxed) && !dm_emulator.check) {
        memset(address, DM_EMULATOR_POISON, bytes);
    }
}

static devmem_status set_bytes(struct dm_device *device, void *address, int value, size_t bytes)
{
    dm_emulator.fill(device->id, address, value, bytes);
    return DEVMEM_OK;
}

const struct dm_module dm_module_emulated = {
    .name = "EMULATED",
    .directives = DM_DIRECTIVES,
    .own_kind_only = true,
    .recognise = recognise,
    .query_memory = query_memory,
    .freshen = freshen,
    .set_bytes = set_bytes,
    .alignment = DM_EMULATOR_ALIGNMENT,
    .takes_host_addresses = true,
};
