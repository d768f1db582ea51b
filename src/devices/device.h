/* A device, and the module that serves it. */
#ifndef DM_DEVICES_DEVICE_H
#define DM_DEVICES_DEVICE_H

#include "base/call.h"
#include "base/intervals.h"
#include "base/lock.h"

#include <stdint.h>

enum dm_action {
    DM_ENTER,
    DM_UPDATE,
    DM_EXIT,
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

struct dm_device;
struct dm_pool;

/* Runs one OpenMP directive on `host[0:bytes]`. The caller has checked that it cannot fail. */
typedef void (*dm_directive)(int device, unsigned char *host, size_t bytes);

struct dm_module {
    const char *name;
    /* The matrix, by action and direction. */
    dm_directive directives[DM_ACTIONS][DEVMEM_DELETE + 1];
    /* Whether it may be bound only to devices that it recognised. */
    bool own_kind_only;

    /* The rest describes hardware, and is taken from the module that recognised the device. */

    /*
     * Whether the device is this module's kind; if so, fills in its name, driver and headroom.
     * `probe` is an allocation on it, or NULL if it shares the host's memory. If its driver has a
     * fault, it gives false and sets the last error. It makes no OpenMP call, and takes no lock of
     * the registry's, since the GPU plugin calls it with libgomp's device lock held.
     */
    bool (*recognise)(struct dm_device *device, void *probe);
    /* Optional. Tries out the device's fast path through `probe`, and may call OpenMP for that. */
    void (*start)(struct dm_device *device, void *probe);
    /*
     * Optional. Copies as libgomp's plugin for this kind of device does, but reports a failure,
     * which that plugin does not.
     */
    devmem_status (*checked_copy)(const struct dm_device *device, enum dm_way way, void *to,
                                  const void *from, size_t bytes);
    /* Optional. False if the device does not say. */
    bool (*query_memory)(const struct dm_device *device, size_t *free_bytes, size_t *total_bytes);
    /* Optional. Makes recycled storage look as fresh storage does. */
    void (*freshen)(void *address, size_t bytes);
    /* Optional. Like memset. */
    devmem_status (*set_bytes)(struct dm_device *device, void *address, int value, size_t bytes);
    /* What omp_target_alloc is known to align to; 0 if nothing is known. */
    size_t alignment;
    /* Whether any host address would serve as one of the device's. */
    bool takes_host_addresses;
};

extern const struct dm_module dm_module_nvidia_gpu, dm_module_amd_gpu, dm_module_generic,
    dm_module_emulated, dm_module_host;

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
    const struct dm_module *hardware;
    uintptr_t driver; /* the hardware module's handle on it */
    size_t headroom;  /* what a kernel launch may need to allocate */
    void *allocation;
    char name[128];
    bool has_managed_memory;
    bool has_plugin; /* the GPU plugin serves it, and so hears of every failed copy */

    /* An NVIDIA GPU's; constant too, but for the last three. */
    bool fast, can_prefetch;
    int gpu, compute_major, compute_minor;
    size_t max_pitch, multiprocessors;
    char pci_id[16];
    _Atomic(uint64_t) peers_tried;
    struct dm_lock marker_lock;
    void *runtime_marker;

    _Atomic(struct dm_pool *) pool; /* made and owned by the layer above */

    /*
     * Set if a directive might be skipped, as cancellation is on; might fail unnoticed; or might
     * end the process, as a GPU is lost.
     */
    atomic_bool avoids_directives;

    /* The upper layers' too. */
    atomic_size_t unified_bytes;
    atomic_size_t queued_frees;    /* blocks that queued exits have yet to give back */
    struct dm_intervals residents; /* tracked buffers, by time of use */
    _Atomic(uint64_t) clock, evictions;

    struct dm_lock lock;            /* guards the rest */
    const struct dm_module *module; /* constant while `mappings` is not 0 */
    size_t mappings;
    struct dm_intervals mapped; /* the host ranges of those that are not empty */
};

static inline void dm_device_count_copy(struct dm_device *device, enum dm_way way, size_t bytes)
{
    atomic_fetch_add_explicit(&device->traffic.bytes[way], bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&device->traffic.copies[way], 1, memory_order_relaxed);
}

static inline void dm_device_freshen(const struct dm_device *device, void *address, size_t bytes)
{
    if (device->hardware->freshen) {
        device->hardware->freshen(address, bytes);
    }
}

static inline bool dm_device_query_memory(const struct dm_device *device, size_t *free_bytes,
                                          size_t *total_bytes)
{
    return device->hardware->query_memory &&
           device->hardware->query_memory(device, free_bytes, total_bytes);
}

#endif
