/* An address on the host or on a device. */
#ifndef DM_DEVICES_ADDRESS_H
#define DM_DEVICES_ADDRESS_H

#include "devices/device.h"

struct dm_address {
    struct dm_device *device; /* NULL if the host can use the pointer */
    unsigned char *pointer;
};

static inline struct dm_address dm_on_host(const void *pointer)
{
    return (struct dm_address){NULL, (unsigned char *)pointer};
}

static inline struct dm_address dm_on_device(struct dm_device *device, void *pointer)
{
    return (struct dm_address){device->own_memory ? device : NULL, pointer};
}

static inline struct dm_address dm_address_plus(struct dm_address address, size_t bytes)
{
    return (struct dm_address){address.device,
                               (unsigned char *)((uintptr_t)address.pointer + bytes)};
}

static inline bool dm_addresses_overlap(struct dm_address a, size_t a_bytes, struct dm_address b,
                                        size_t b_bytes)
{
    const uintptr_t first = (uintptr_t)a.pointer;
    const uintptr_t second = (uintptr_t)b.pointer;
    return a.device == b.device && first < second + b_bytes && second < first + a_bytes;
}

#endif
