/* Each device's table of mapped host ranges, which finds overlaps before the runtime can. */
#ifndef DM_BUFFER_OVERLAPS_H
#define DM_BUFFER_OVERLAPS_H

#include "buffer/buffer.h"

/*
 * Sets the window of a mapping that the caller has locked. With `checks`, it fails if that overlaps
 * another's. Memory that has just been allocated needs no check.
 */
devmem_status dm_window_add(struct dm_mapping *mapping, uintptr_t start, size_t bytes, bool checks);
void dm_window_remove(struct dm_mapping *mapping);

bool dm_is_in_window(struct dm_device *device, uintptr_t address);

#endif
