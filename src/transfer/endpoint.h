/* One end of a copy: a buffer at a place, held still while bytes move. */
#ifndef DM_TRANSFER_ENDPOINT_H
#define DM_TRANSFER_ENDPOINT_H

#include "buffer/mapping.h"
#include "devices/transfer.h"

struct dm_endpoint {
    /* The caller sets these, and zeroes the rest. */
    devmem_buffer *handle;
    int place;
    bool is_written;
    bool has_gaps;     /* so a write leaves some bytes of its range as they were */
    bool is_queued;    /* so its pending work is not waited for */
    bool mirrors_host; /* it gets the buffer's own host bytes, as even a read-only one may */

    struct dm_view view;        /* pinned, while `view.buffer` is set */
    struct dm_device *device;   /* NULL for the host */
    struct dm_mapping *mapping; /* the same */
    struct dm_access *access;   /* in place of the mapping, for a tracked buffer */
    const void *group;
    bool is_locked;
    bool is_at_fault;
};

/* Opens one endpoint, or two if `second` is not NULL. Close them even if this fails. */
devmem_status dm_endpoints_open(struct dm_endpoint *first, struct dm_endpoint *second);

/*
 * Checks and claims a range of the handle, and changes nothing else. `*out` is its address once the
 * endpoint has been prepared.
 */
devmem_status dm_endpoint_claim(struct dm_endpoint *endpoint, size_t offset, size_t bytes,
                                struct dm_address *out);

/* Maps and fetches a tracked buffer's range. Call it when nothing is left to check. */
devmem_status dm_endpoint_prepare(struct dm_endpoint *endpoint, struct dm_address *out);

/* The same for both ends of a copy. */
devmem_status dm_endpoints_prepare(struct dm_endpoint *target, struct dm_address *to,
                                   struct dm_endpoint *source, struct dm_address *from);

/* Claims and prepares. */
devmem_status dm_endpoint_locate(struct dm_endpoint *endpoint, size_t offset, size_t bytes,
                                 struct dm_address *out);

struct dm_phrase dm_endpoint_describe(const struct dm_endpoint *endpoint);

/* Gives `status`; if that is a failure, the message then names the endpoint at fault. */
devmem_status dm_endpoints_close(struct dm_endpoint *first, struct dm_endpoint *second,
                                 devmem_status status);

#endif
