/* Ranges that the OpenMP runtime has mapped, and the buffers that borrow those mappings. */
#ifndef DM_BUFFER_BORROWING_H
#define DM_BUFFER_BORROWING_H

#include "buffer/buffer.h"
#include "devices/counted.h"

/*
 * Where a range lies among the runtime's mappings. No buffer is entered between the begin and the
 * end of a look-up.
 */
struct dm_look_up {
    struct dm_hold hold;
    bool is_window; /* the mapping is a buffer's, so it has no count, and is not held */
    bool
        has_policy; /* some of the bytes are in the window of a buffer that devmem maps by itself */
};

/* False, and no end is due, while a buffer on these bytes is in the middle of its enter. */
bool dm_look_up_try_to_begin(struct dm_device *device, const unsigned char *host, size_t bytes,
                             struct dm_look_up *out);
void dm_look_up_end(const struct dm_device *device, const struct dm_look_up *look_up);

/* It waits for such an enter, which may need the pool, so the caller must have no offer open. */
struct dm_look_up dm_look_up_begin(struct dm_device *device, const unsigned char *host,
                                   size_t bytes);

/* Fails, with the remedy, unless the range is inside one mapping. */
devmem_status dm_check_presence(enum dm_presence presence, const struct dm_device *device,
                                const void *host, size_t bytes);

/* Waits for the queued work of each buffer that has some of the range. */
devmem_status dm_await_range(struct dm_device *device, const void *host, size_t bytes);

/* Finds out where the locked mapping's bytes are now, if anywhere. */
void dm_borrowed_refresh(struct dm_mapping *mapping);

#endif
