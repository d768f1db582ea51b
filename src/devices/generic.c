/* GENERIC: any OpenMP device that no other module recognises. */
#include "devices/directives.h"

#include <stdio.h>

static bool recognise(struct dm_device *device, void *probe)
{
    (void)probe;
    snprintf(device->name, sizeof device->name, "OpenMP device %d", device->id);
    device->headroom = (size_t)16 << 20;
    return true;
}

const struct dm_module dm_module_generic = {
    .name = "GENERIC",
    .directives = DM_DIRECTIVES,
    .recognise = recognise,
};
