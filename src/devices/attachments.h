/*
 * Whether the program's directives have attached pointers inside a mapping, as
 * `map(to: grid->cells[0:n])` does. Such a pointer has one value on the host and another on the
 * device. Only the runtime knows where they are, so only `target update` can copy round them.
 */
#ifndef DM_DEVICES_ATTACHMENTS_H
#define DM_DEVICES_ATTACHMENTS_H

#include "devices/device.h"

/* What is known of one mapping. Start it with dm_attachments_none(). */
struct dm_attachments {
    uint32_t pointer_uploads; /* the device's count when the runtime was last asked */
    bool exist;
};

struct dm_attachments dm_attachments_none(const struct dm_device *device);

/* `host[0:bytes]` is the whole mapping, which the caller keeps as it is. */
bool dm_attachments_exist(struct dm_attachments *known, struct dm_device *device,
                          unsigned char *host, size_t bytes);

/* The GPU plugin and the emulator call this before every upload, and skip it if this says so. */
bool dm_attachments_intercept(int device, size_t bytes);

#endif
