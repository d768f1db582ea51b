/*
 * Page-locked host memory, under one budget: a pool of it, and pins on the program's own.
 *
 * The pool's slabs are ordinary pages that are registered with the driver, not the driver's own
 * allocations, so that they outlive its contexts at exit. Nothing here sets the last error: NULL
 * means that the memory stays pageable.
 */
#ifndef DM_MEMORY_PINNED_H
#define DM_MEMORY_PINNED_H

#include "devices/device.h"
#include "memory/heap.h"

struct dm_pin;

struct dm_block *dm_pinned_allocate(size_t bytes);
/* The same through this device's driver, and with no OpenMP call. */
struct dm_block *dm_pinned_allocate_with(const struct dm_device *device, size_t bytes);
void dm_pinned_free(struct dm_block *block);

struct dm_pin *dm_pin(void *host, size_t bytes, bool read_only);
void dm_unpin(struct dm_pin *pin);

/* Whether the range may be partly pinned. A driver refuses to copy such a range. */
bool dm_crosses_pinned_edge(const void *host, size_t bytes);

/* How much of the front of such a range is all pinned, or all not. */
size_t dm_bytes_before_pinned_edge(const void *host, size_t bytes);

#endif
