/* What a kernel's threads record as they run. It is in kernel_faults.c. */
#ifndef DM_CHECKER_KERNEL_H
#define DM_CHECKER_KERNEL_H

#include "plugin/checker/arena.h"

/* Guards the running kernel's records, among its own threads. The next two need it. */
void dm_sightings_lock(void);
void dm_sightings_unlock(void);

void dm_add_sighting(struct dm_sighting sighting, bool is_fatal);
void dm_note_touch(struct dm_checked *block, bool reads, bool writes);

/* False beside the block, and between the members of a struct that are mapped. */
bool dm_is_mapped_byte(const struct dm_checked *block, const unsigned char *address);

/* The variable that the running kernel has at a host address, or NULL. */
const struct dm_binding *dm_binding_at(const unsigned char *address);

/* Whether an address that has no binding is in a variable that a GPU's kernel could not reach. */
bool dm_is_host_static(const unsigned char *address);

/* After a kernel, in the process that ran it. */
void dm_close_touched_blocks(void);

#endif
