/* What the layers below src/access need of a tracked buffer. */
#ifndef DM_BUFFER_TRACKING_H
#define DM_BUFFER_TRACKING_H

#include "buffer/buffer.h"
#include "devices/transfer.h"

#include <devmem/access.h>

struct dm_access;

/* Queues one copy. */
typedef devmem_status (*dm_enqueue_fn)(void *context, struct dm_buffer *buffer, size_t offset,
                                       struct dm_address to, struct dm_address from, size_t bytes);

struct dm_tracking {
    /* Makes a new buffer tracked, and frees its tracker when it ends. */
    devmem_status (*start)(struct dm_buffer *buffer);
    void (*stop)(struct dm_buffer *buffer);

    /* Counts as a use, so that making room for a copy's one end does not evict its other. Hold it.
     */
    void (*touch)(struct dm_buffer *buffer, const struct dm_device *device);

    /*
     * An access for a copy, to a checked range of a pinned view. Those of one `group` may overlap.
     * The open only claims the range; `prepare` maps and fetches. A write counts only if the close
     * says that it `happened`.
     */
    devmem_status (*open)(const struct dm_view *view, struct dm_device *device,
                          devmem_access_mode mode, size_t offset, size_t bytes, const void *group,
                          struct dm_access **out);
    devmem_status (*prepare)(struct dm_access *access, struct dm_address *address);
    void (*close)(struct dm_access *access, bool happened);

    /* The same view and range. */
    devmem_status (*prefetch)(const struct dm_view *view, struct dm_device *device, size_t offset,
                              size_t bytes, dm_enqueue_fn enqueue, void *context);

    /* Before and after a resize, with the buffer locked. */
    devmem_status (*go_home)(struct dm_buffer *buffer);
    void (*resized)(struct dm_buffer *buffer);
};

/* Defined in src/access. */
extern const struct dm_tracking dm_tracking;

#define dm_fail_tracked()                                                                          \
    dm_fail(DEVMEM_ERR_UNSUPPORTED, "it is tracked, so devmem maps and moves it; use "             \
                                    "devmem_access_begin instead")

#endif
