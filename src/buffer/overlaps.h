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

/* These two do not count borrowed windows. */
bool dm_is_in_window(struct dm_device *device, uintptr_t address);
bool dm_overlaps_window(struct dm_device *device, uintptr_t start, size_t bytes);

/*
 * Tells how the range lies among the buffers' windows, and keeps new ones from getting storage
 * until the thaw. It gives false, and does neither, while a buffer there is in the middle of its
 * enter.
 */
bool dm_windows_try_to_freeze(struct dm_device *device, uintptr_t start, size_t bytes,
                              enum dm_presence *out);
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
