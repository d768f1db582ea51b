/* Each device's table of mapped host ranges, which finds overlaps before the runtime can. */
#ifndef DM_BUFFER_OVERLAPS_H
#define DM_BUFFER_OVERLAPS_H

#include "buffer/buffer.h"
#include "devices/counted.h"

/*
 * Sets the window of a mapping that the caller has locked. With `checks`, it fails if that overlaps
 * another's. Memory that has just been allocated needs no check.
 */
devmem_status dm_window_add(struct dm_mapping *mapping, uintptr_t start, size_t bytes, bool checks);
void dm_window_remove(struct dm_mapping *mapping);

/* Gives a new mapping all of its buffer as a window that it borrows. */
void dm_window_borrow(struct dm_mapping *mapping);

struct dm_window_sighting {
    enum dm_presence presence; /* of the range in the first window that it overlaps */
    const unsigned char *start;
    bool has_policy; /* so devmem may end the window at any time */
};

/* These two do not count borrowed windows. */
bool dm_is_in_window(struct dm_device *device, uintptr_t address);
struct dm_window_sighting dm_look_for_window(struct dm_device *device, uintptr_t start,
                                             size_t bytes);

/*
 * Keeps new windows from getting storage until the thaw. It gives false, and does not, while a
 * buffer on some of the range is in the middle of its enter.
 */
bool dm_windows_try_to_freeze(struct dm_device *device, uintptr_t start, size_t bytes);
void dm_windows_thaw(const struct dm_device *device);

bool dm_has_borrowed_windows(struct dm_device *device);
bool dm_has_borrowed_exports(struct dm_device *device, uintptr_t start, size_t bytes);

/*
 * Of the buffers that have a window in the range and may have queued work, the one whose record
 * comes next after `after`, with a plain use added. NULL if there is none.
 */
struct dm_buffer *dm_next_buffer_with_work(struct dm_device *device, uintptr_t start, size_t bytes,
                                           const struct dm_buffer *after);

#endif
