/*
 * Which mappings another library has been given, and so must not be exited. A mapping has no room
 * for a count, so the counts are in a table. Each mark goes with a hold on the buffer.
 */
#ifndef DM_BUFFER_EXPORTED_H
#define DM_BUFFER_EXPORTED_H

#include "buffer/buffer.h"

/* Hold the mapping. */
devmem_status dm_mapping_mark_exported(const struct dm_mapping *mapping);

/* Needs no mapping's lock, whose holder could be waiting for the calling thread's queue. */
void dm_mapping_unmark_exported(const struct dm_mapping *mapping);

DM_COLD devmem_status dm_mapping_check_unexported_slowly(const struct dm_mapping *mapping);

/* DEVMEM_ERR_BUSY if it has a mark. Hold the mapping. */
DM_INLINE devmem_status dm_mapping_check_unexported(const struct dm_mapping *mapping)
{
    const uint64_t uses = atomic_load_explicit(&mapping->buffer->uses, memory_order_acquire);
    return dm_likely(uses % DM_USE_PIN == 0) ? DEVMEM_OK
                                             : dm_mapping_check_unexported_slowly(mapping);
}

#endif
