/*
 * Pool blocks that libgomp takes for a mapping of its own. devmem offers one just before it makes
 * the directive, and the GPU plugin or the emulator gives that to libgomp in place of a new
 * allocation. The block comes back when libgomp frees it, whoever has ended the mapping.
 */
#ifndef DM_MEMORY_LOANS_H
#define DM_MEMORY_LOANS_H

#include "memory/pool.h"

/* What an offer has done, for its end to undo. */
struct dm_offer {
    struct dm_pool *pool;
    size_t admitted; /* bytes, where there is no plugin to take a block */
};

/* Makes sure that this thread's next mapping of `bytes` finds room, until the offer ends. */
devmem_status dm_offer_begin(struct dm_device *device, size_t bytes, struct dm_offer *out);
void dm_offer_end(const struct dm_offer *offer);

/* ---- For the plugins, under libgomp's lock ---- */

/* The block that this thread has offered, or NULL. */
void *dm_loan_take(size_t bytes);

/* False if the address is not a lent block's. It makes no driver call. */
bool dm_loan_give_back(void *address);

#endif
