/*
 * The steps of the calls in <devmem/map.h>, on a device that has its own memory. No range is empty.
 * All but the first must be run by dm_counted_run().
 */
#ifndef DM_TRANSFER_BY_ADDRESS_H
#define DM_TRANSFER_BY_ADDRESS_H

#include "devices/counted.h"

struct dm_span {
    struct dm_device *device;
    unsigned char *host;
    size_t bytes;
    unsigned char *address; /* on the device, once dm_span_locate() has found it */
};

/* ---- by_address.c ---- */

/* Checks what every call takes. `*out` stays NULL if the device uses the host's memory. */
devmem_status dm_span_check_call(enum dm_action action, devmem_direction direction, int id,
                                 struct dm_device **out);

devmem_status dm_span_map(const struct dm_span *span, bool uploads);

/* Fails unless the span is inside one mapping. It waits for queued work on those bytes. */
devmem_status dm_span_locate(struct dm_span *span);

/* These are for a span that has been located. */
devmem_status dm_span_sync(const struct dm_span *span, devmem_direction direction);
devmem_status dm_span_check_unmap(const struct dm_span *span, devmem_direction direction);
devmem_status dm_span_unmap(const struct dm_span *span, devmem_direction direction);

/* ---- pointers.c ---- */

/* The attached pointers of a run of the host's bytes, so that a table needs only one question. */
struct dm_pointer_run {
    struct dm_span span;
    struct dm_attached *attached; /* a reference, or NULL */
};

devmem_status dm_pointers_examine(struct dm_device *device, const void *first, size_t bytes,
                                  struct dm_pointer_run *out);
bool dm_pointer_is_attached(const struct dm_pointer_run *run, const void *pointer_address);

/* The pointer is in the run, and is not NULL. */
devmem_status dm_pointer_attach(const struct dm_pointer_run *run, const void *pointer_address);
devmem_status dm_pointer_detach(struct dm_device *device, const void *pointer_address);

devmem_status dm_check_pointer_address(const void *pointer_address);
void *dm_pointer_value(const void *pointer_address);

#endif
