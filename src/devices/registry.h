/* The table from device ids to devices, and whether this process may still use them. */
#ifndef DM_DEVICES_REGISTRY_H
#define DM_DEVICES_REGISTRY_H

#include "devices/device.h"

#include <devmem/copy.h>

enum {
    DM_DEVICES_MAX = 1024
};

enum dm_phase {
    DM_NOT_STARTED,
    DM_RUNNING,
    DM_FORKED,
    DM_EXITING
};

extern _Atomic(enum dm_phase) dm_registry_phase;
extern _Atomic(struct dm_device *) dm_registry[DM_DEVICES_MAX];

/* Whether devices that were handed out may be used. It cannot change during a call. */
static inline bool dm_registry_is_running(void)
{
    return atomic_load_explicit(&dm_registry_phase, memory_order_relaxed) == DM_RUNNING;
}

/* Fails in a forked child and during exit. */
devmem_status dm_registry_check_usable(void);

/* Has the OpenMP runtime choose its devices, without using any. Gives their number. */
int dm_registry_start_runtime(void);

devmem_status dm_device_get_slowly(int id, struct dm_device **out);

/* The device with this id, which is detected on first use. It is never freed. */
static inline devmem_status dm_device_get(int id, struct dm_device **out)
{
    if ((unsigned)id < DM_DEVICES_MAX && dm_registry_is_running() && !dm_call_is_nested()) {
        *out = atomic_load_explicit(&dm_registry[id], memory_order_acquire);
        if (*out) {
            return DEVMEM_OK;
        }
    }
    struct dm_device *device = NULL; /* so that the caller's variable can stay in a register */
    const devmem_status status = dm_device_get_slowly(id, &device);
    *out = device;
    return status;
}

/* The same for OpenMP's default device. */
devmem_status dm_default_device_get(struct dm_device **out);

/* A device in use that can pin host memory, or else the default one if it can, or NULL. */
struct dm_device *dm_any_pinning_device(void);

/* dm_device_get() for a place. The host gives NULL, and works in a forked child and during exit. */
static inline devmem_status dm_place_get(int place, struct dm_device **out)
{
    *out = NULL;
    return place == DEVMEM_PLACE_HOST ? DEVMEM_OK : dm_device_get(place, out);
}

#endif
