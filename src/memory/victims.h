/*
 * Choosing which blocks to free so that a request fits.
 *
 * The caller offers blocks in the order in which it would rather lose them, until some of them
 * would make room. Only those are victims: the ones in a run of neighbours that is long enough, or
 * else the ones in slabs that could go back whole. The pool stays locked from the first offer until
 * every block has been withdrawn.
 */
#ifndef DM_MEMORY_VICTIMS_H
#define DM_MEMORY_VICTIMS_H

#include "memory/slabs.h"

/* What a request lacks. Either of the first two will do. */
struct dm_shortage {
    size_t block_size; /* a free block of this size; 0 if the request is not for a block */
    size_t slab_bytes; /* this much given back to the device; never 0 */
    size_t over_limit; /* with a block, this much must also go out of use, wherever it lies */
    bool has_block;    /* such a block is free already, and only the limit is in the way */
};

/* Start it with the shortage, and the rest zero. */
struct dm_victims {
    struct dm_shortage shortage;
    size_t offered_bytes, whole_slab_bytes;
    const struct dm_block *first, *last; /* of the run, once there is one */
    size_t bytes_in_run;                 /* that are in use */
};

/*
 * Offers a block in use; or with NULL, `bytes` that are an allocation of their own. Tells whether
 * the offers now make room, after which there must be no more.
 */
bool dm_victims_offer(struct dm_victims *victims, struct dm_block *block, size_t bytes);

/* Then this tells which are needed. Ask once for each offer, in the same order. */
bool dm_victims_include(struct dm_victims *victims, const struct dm_block *block, size_t bytes);

/* Finally, withdraw each offer, whether or not room was found. It takes NULL. */
void dm_victims_withdraw(struct dm_block *block);

#endif
