/* One end of a copy: a range of a buffer at a place, kept as it is while bytes move. */
#ifndef DM_TRANSFER_ENDPOINT_H
#define DM_TRANSFER_ENDPOINT_H

#include "base/fence.h"
#include "transfer/copy.h"

struct dm_endpoint {
    /* The caller sets these, and zeroes the rest. */
    devmem_buffer *handle;
    int place;
    size_t offset, bytes;
    bool is_whole;      /* in place of that range */
    bool is_also_read;  /* a destination, of which some bytes may stay as they were */
    bool is_queued;     /* so its pending work is not waited for */
    bool is_updated;    /* it is a window that is copied to or from its own host bytes */
    bool outlasts_call; /* the caller will take over its claim */

    struct dm_position position; /* of the range */
    struct dm_view view;         /* in use, while `view.buffer` is set */
    struct dm_device *device;    /* NULL for the host */
    struct dm_mapping *mapping;  /* the same */
    void *claim;                 /* in place of the mapping, where the buffer has a policy */
    bool is_written, is_locked, is_at_fault;
};

/* Checks and locks them, and changes nothing. Either may be NULL. Close them even if this fails. */
devmem_status dm_endpoints_check(struct dm_endpoint *target, struct dm_endpoint *source);

/* Has their policies map and fetch what they need, unless `status` is a failure already. */
devmem_status dm_endpoints_prepare(devmem_status status, struct dm_endpoint *target,
                                   struct dm_endpoint *source);

static inline devmem_status dm_endpoints_open(struct dm_endpoint *target,
                                              struct dm_endpoint *source)
{
    return dm_endpoints_prepare(dm_endpoints_check(target, source), target, source);
}

/*
 * Gives `status`; if that is a failure, the message then names the endpoint at fault. `job` is the
 * fence of the queued work that will make the copy, or NULL.
 */
devmem_status dm_endpoints_close(struct dm_endpoint *target, struct dm_endpoint *source,
                                 devmem_status status, struct dm_fence *job);

struct dm_phrase dm_endpoint_describe(const struct dm_endpoint *endpoint);

#endif
