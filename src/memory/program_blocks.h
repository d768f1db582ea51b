/*
 * Blocks of a pool for the program's own directives, launches and omp_target_alloc, which the GPU
 * plugin asks for. libgomp's device lock may be held, so nothing here evicts or calls OpenMP.
 *
 * What fits on the device without the pool must fit with it. So only small blocks share a slab, of
 * one page of the GPU's, as they do in the driver. Any other has a slab to itself, and so cannot
 * keep more memory from the device than it does without the pool.
 */
#ifndef DM_MEMORY_PROGRAM_BLOCKS_H
#define DM_MEMORY_PROGRAM_BLOCKS_H

#include "memory/pool.h"

enum dm_program_result {
    DM_PROGRAM_REUSED,    /* from memory that the pool had */
    DM_PROGRAM_ALLOCATED, /* from a new slab */
    DM_PROGRAM_NO_ROOM,   /* the device is full, even without the idle slabs */
    DM_PROGRAM_UNPOOLED,  /* the pool is off or cannot keep the record: allocate without it */
};

enum dm_program_result dm_program_allocate(struct dm_pool *pool, size_t bytes, void **out);

/* Where some bytes lie. */
enum dm_location {
    DM_OUTSIDE_POOL,
    DM_IN_BLOCK,      /* one of the program's, or anywhere in one slab of the buffers' */
    DM_OUT_OF_BOUNDS, /* they start in a slab, but not all of them have been allocated */
};

enum dm_location dm_program_locate(struct dm_pool *pool, const void *address, size_t bytes);

/*
 * Frees the block that starts at the address, if the result is DM_IN_BLOCK. Without
 * `may_call_driver`, a slab that should go back stays until a later call.
 */
enum dm_location dm_program_free(struct dm_pool *pool, void *address, bool may_call_driver);

/* Frees every block, for a device whose memory has gone. */
void dm_program_forget_blocks(struct dm_pool *pool);

/* Returns the idle slabs, unless the device is known to have `bytes` and `margin` free. */
void dm_pool_leave_free(struct dm_pool *pool, size_t bytes, size_t margin);

#endif
