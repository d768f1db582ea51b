/*
 * Each device's table of mapped host ranges, which finds overlaps before the runtime can.
 *
 * A window stays in the table after its exit, parked, until its buffer goes or another window needs
 * the place. So entering it again costs no search.
 */
#ifndef DM_BUFFER_CLAIMS_H
#define DM_BUFFER_CLAIMS_H

#include "buffer/buffer.h"

/* Sets the mapping's window, unless it overlaps another's. The caller holds the mapping. */
devmem_status dm_claim(struct dm_mapping *mapping, uintptr_t start, uintptr_t end);

/*
 * The same for memory that has just been allocated. Only a buffer whose memory was freed while it
 * was mapped can be in the way, and then the window is left out of the table.
 */
void dm_claim_fresh_memory(struct dm_mapping *mapping, uintptr_t start, uintptr_t end);

bool dm_is_claimed(struct dm_device *device, uintptr_t address);

void dm_claim_park(struct dm_mapping *mapping);

/* Takes a parked window out of the table, before its record goes. */
void dm_claim_drop(struct dm_mapping *mapping);

#endif
