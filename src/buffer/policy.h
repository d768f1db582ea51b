/*
 * A policy maps a buffer and moves its bytes in the program's place. An upper layer hands one in,
 * with the flag that asks for it, and keeps what it needs in dm_buffer.policy_state.
 */
#ifndef DM_BUFFER_POLICY_H
#define DM_BUFFER_POLICY_H

#include "base/fence.h"
#include "buffer/buffer.h"

/* A range that one end of a copy will use. It has been checked against the view. */
struct dm_claim_request {
    const struct dm_view *view;
    struct dm_device *device; /* NULL for the host */
    size_t offset, bytes;
    bool reads, writes;
    const void *call; /* one call's claims may overlap; NULL if the claim will outlast its call */
};

struct dm_policy {
    unsigned flag;
    const char *adjective;    /* for messages: "it is ..." */
    const char *mapping_call; /* what the program calls in place of devmem_enter */

    /* At the buffer's beginning and its end. */
    devmem_status (*start)(struct dm_buffer *buffer);
    void (*stop)(struct dm_buffer *buffer);

    /* With the buffer locked, but none of its mappings. The first takes it off every device. */
    devmem_status (*before_resize)(struct dm_buffer *buffer);
    void (*after_resize)(struct dm_buffer *buffer);

    /*
     * A copy claims its ends, prepares them, and moves the bytes. A destination on the host is
     * prepared last. The copy ends each claim with its outcome, or with the fence of its job.
     */
    devmem_status (*claim)(const struct dm_claim_request *request, void **claim);
    devmem_status (*prepare)(void *claim, struct dm_address *address);
    void (*end_claim)(void *claim, devmem_status outcome, struct dm_fence *job);
};

/* Call it at load time. */
void dm_buffer_offer_policy(const struct dm_policy *offered);

#define dm_fail_has_policy(buffer)                                                                 \
    dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is %s, so devmem maps and moves it; use %s instead",       \
            (buffer)->policy->adjective, (buffer)->policy->mapping_call)

#endif
