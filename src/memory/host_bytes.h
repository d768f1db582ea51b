/* A buffer's host bytes: ordinary, pinned or unified. */
#ifndef DM_MEMORY_HOST_BYTES_H
#define DM_MEMORY_HOST_BYTES_H

#include "devices/device.h"

enum dm_host_kind {
    DM_HOST_NOT_OURS,
    DM_HOST_HEAP,
    DM_HOST_PINNED_BLOCK,
    DM_HOST_PINNED_IN_PLACE, /* wrapped memory */
    DM_HOST_MANAGED,
    DM_HOST_EMULATED, /* managed memory of an emulated device */
};

/* All zero owns nothing. */
struct dm_host_bytes {
    void *allocation;
    struct dm_device *unified_with; /* the device that shares the address, or NULL */
    size_t size;
    enum dm_host_kind kind;
    unsigned flags; /* DEVMEM_PINNED, if that was asked for */
};

static inline bool dm_host_bytes_are_pinned(const struct dm_host_bytes *bytes)
{
    return bytes->kind == DM_HOST_PINNED_BLOCK || bytes->kind == DM_HOST_PINNED_IN_PLACE;
}

/* `flags` are a buffer's. The bytes are unified if there is a device. */
devmem_status dm_host_bytes_allocate(size_t size, unsigned flags, struct dm_device *device,
                                     struct dm_host_bytes *out, unsigned char **address);

/* Pins wrapped memory, if it can. */
struct dm_host_bytes dm_host_bytes_pin(void *address, size_t size, bool read_only);

/* Leaves them owning nothing. */
void dm_host_bytes_free(struct dm_host_bytes *bytes);

/* Fails for bytes that went with the driver's context, in a forked child or during exit. */
devmem_status dm_host_bytes_check(const struct dm_host_bytes *bytes);

#endif
