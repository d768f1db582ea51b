/* A device, and the module that serves it. */
#ifndef DM_DEVICES_DEVICE_H
#define DM_DEVICES_DEVICE_H

#include "base/call.h"
#include "base/lock.h"

#include <devmem/module.h>

#include <stdint.h>

enum dm_action {
    DM_ENTER = DEVMEM_MODULE_ENTER,
    DM_UPDATE = DEVMEM_MODULE_UPDATE,
    DM_EXIT = DEVMEM_MODULE_EXIT,
    DM_ACTIONS
};
enum dm_way {
    DM_UPLOAD,
    DM_DOWNLOAD,
    DM_WITHIN,
    DM_WAYS
};

/* For messages, before "device N". */
static inline const char *dm_way_preposition(enum dm_way way)
{
    return way == DM_UPLOAD ? "to" : way == DM_DOWNLOAD ? "from" : "within";
}

struct dm_traffic {
    _Atomic(uint64_t) bytes[DM_WAYS];
    _Atomic(uint64_t) copies[DM_WAYS];
};

struct dm_device {
    struct dm_traffic traffic;

    /* Constant once the registry has handed the device out. */
    int id;
    bool is_host;
    bool own_memory;
    const char *name;
    size_t headroom; /* what a kernel launch may need to allocate */
    bool has_managed_memory;
    bool has_plugin;           /* the GPU plugin serves it, and so hears of every failed copy */
    bool can_ask_for_attached; /* see attachments.h */
    bool fast; /* it has streams, which are switched on and have passed their trial */
    const devmem_module *hardware; /* the module that recognised it */
    const devmem_module *native; /* the same, or an empty table if its streams are not to be used */
    devmem_module_device info;   /* what that module has said about it */
    void *allocation;

    /*
     * Set if a directive might be skipped, as cancellation is on; might fail unnoticed; or might
     * end the process, as a GPU is lost.
     */
    atomic_bool avoids_directives;

    struct dm_lock lock;         /* guards the rest */
    const devmem_module *module; /* runs the directives; constant while `mappings` is not 0 */
    size_t mappings;
};

static inline void dm_device_count_copy(struct dm_device *device, enum dm_way way, size_t bytes)
{
    atomic_fetch_add_explicit(&device->traffic.bytes[way], bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&device->traffic.copies[way], 1, memory_order_relaxed);
}

/* Makes recycled storage look as fresh storage does. Only the emulator needs that. */
void dm_device_freshen(const struct dm_device *device, void *address, size_t bytes);

static inline bool dm_device_query_memory(const struct dm_device *device, size_t *free_bytes,
                                          size_t *total_bytes)
{
    return device->hardware->query_memory &&
           device->hardware->query_memory(&device->info, free_bytes, total_bytes);
}

#endif
