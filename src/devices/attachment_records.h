/*
 * The pointers that devmem has attached, and to what. A directive can end a mapping unseen, so a
 * record may be out of date: it counts only while the device's pointer has the value that it gives.
 */
#ifndef DM_DEVICES_ATTACHMENT_RECORDS_H
#define DM_DEVICES_ATTACHMENT_RECORDS_H

#include "devices/device.h"

struct dm_attachment {
    const void *on_host, *on_device; /* the pointer's two values when it was attached */
    size_t count;                    /* kept only under libomptarget, which has none of its own */
};

/* All zero if the pointer has no record. */
struct dm_attachment dm_attachment_of(const struct dm_device *device, const void *pointer_address);

/* It can fail only for a pointer that has no record yet. */
devmem_status dm_attachment_record(const struct dm_device *device, const void *pointer_address,
                                   struct dm_attachment attachment);

/* A record outlasts a detach, and is forgotten when devmem makes or ends the pointer's mapping. */
bool dm_has_attachment_records(const struct dm_device *device, const void *host, size_t bytes);
void dm_forget_attachment_records(const struct dm_device *device, const void *host, size_t bytes);

#endif
