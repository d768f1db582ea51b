/*
 * Copies between a GPU and pageable memory, through pinned chunks. The driver stages such a copy
 * too, but on one thread, whose memcpy is several times slower than the link. Nothing here calls
 * OpenMP's device routines, so the GPU plugin can use it.
 */
#ifndef DM_TRANSFER_STAGING_H
#define DM_TRANSFER_STAGING_H

#include "memory/heap.h"
#include "transfer/copy.h"

enum {
    DM_STAGING_CHUNKS = 2,
    DM_STAGING_CHUNK = 2 << 20,
    DM_STAGING_THREADS = 4,
    /* A chunk for each thread. */
    DM_THREADED_STAGING_MIN = DM_STAGING_THREADS * DM_STAGING_CHUNK
};

/* One end of a staged copy is on this device, and the other is pageable. */
struct dm_stream {
    struct dm_device *device;
    void *handle;
};

/* What one thread stages through. All zero has nothing yet. */
struct dm_staging {
    struct dm_block *chunks[DM_STAGING_CHUNKS];
    void *markers[DM_STAGING_CHUNKS];
    void *pageable; /* in place of the chunks, where nothing can be pinned */
};

/* False if there is no pinned memory for it. */
bool dm_staging_prepare(struct dm_staging *staging, const struct dm_device *device);

/*
 * One chunk, for copies that wait. It is pinned if the device can pin. NULL if there is no memory.
 */
void *dm_staging_any_chunk(struct dm_staging *staging, const struct dm_device *device);

/* No copy may be using it. Pass no device if it has no markers that can be destroyed. */
void dm_staging_release(struct dm_staging *staging, const struct dm_device *device);

/* These two wait for the copy. The caller has waited for what was on the stream before. */
devmem_status dm_stage_on_this_thread(struct dm_stream stream, const struct dm_copy *copy,
                                      struct dm_staging *staging);

/* False if no memory can be pinned, or if a part of the copy fails. That may set the last error. */
bool dm_stage_on_threads(struct dm_stream stream, const struct dm_copy *copy);

/* ---- Choosing by measurement ---- */

/* What staging on several threads is compared with. Each has a verdict of its own. */
enum dm_staging_rival {
    DM_STAGING_OR_DRIVER,
    DM_STAGING_OR_ONE_THREAD,
    DM_STAGING_RIVALS
};

typedef devmem_status (*dm_plain_copy)(struct dm_stream stream, const struct dm_copy *copy,
                                       void *context);

/* Whether a copy of this size is worth handing to dm_copy_the_faster_way(). */
bool dm_staging_may_help(size_t bytes);

/*
 * Copies with `plain`, or by staging on several threads, after what is on the stream. The first
 * large copies on a device are made in pieces, each way in turn, to find out which is faster.
 * Adds the bytes that went through several threads to `*staged`.
 */
devmem_status dm_copy_the_faster_way(struct dm_stream stream, const struct dm_copy *copy,
                                     enum dm_staging_rival rival, dm_plain_copy plain,
                                     void *context, size_t *staged);

#endif
