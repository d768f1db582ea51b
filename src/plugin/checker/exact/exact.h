/* The exact mode, as the rest of the checker calls it. Unless it is on, these do nothing. */
#ifndef DM_CHECKER_EXACT_EXACT_H
#define DM_CHECKER_EXACT_EXACT_H

#include "plugin/checker/arena.h"

extern bool dm_is_exact;

/* ---- accesses.c ---- */

/* The checker has started. It becomes exact now, or when a library that was built so is loaded. */
void dm_exact_start(void);

/* In a new kernels' process. */
void dm_exact_enter_kernel_process(void);

/* ---- device_bytes.c. The caller holds the lock of the blocks. ---- */

void dm_exact_block_begin(struct dm_checked *block);
void dm_exact_block_end(const struct dm_checked *block);

/* These two give true if they have reported a race. */
bool dm_exact_after_kernel(struct dm_checked *block);
bool dm_exact_before_copy(const struct dm_device_copy *copy, const struct dm_checked *to,
                          const struct dm_checked *from);

void dm_exact_after_copy(const struct dm_device_copy *copy, struct dm_checked *to,
                         const struct dm_checked *from);

/* ---- host_bytes.c ---- */

void dm_exact_host_freed(const void *address, size_t bytes);

#endif
