/*
 * A device's pool: slabs from the runtime, and blocks of them for buffers.
 *
 * Blocks of very different sizes live in separate arenas, so that a small, long-lived block cannot
 * keep a huge slab from going back to the device.
 */
#ifndef DM_MEMORY_POOL_H
#define DM_MEMORY_POOL_H

#include "base/watch.h"
#include "devices/device.h"
#include "memory/shelf.h"

#include <sys/queue.h>

/* For blocks of up to 1, 8, 64 and 512 MiB, and above. */
enum {
    DM_ARENAS = 5
};

struct dm_arena {
    struct dm_heap heap;
    size_t reserved;
};

struct dm_slab {
    struct dm_arena *arena;
    void *allocation;
    void *watched_pages; /* if the pool is watched, the blocks lie here, with red zones, instead */
    struct dm_block *idle_block; /* covers the slab, while it is idle */
    TAILQ_ENTRY(dm_slab) idle_link;
};

struct dm_pool {
    struct dm_device *device;
    bool is_watched; /* by ASan or Valgrind */

    /*
     * Held while memory is taken from or returned to the device, so that what one thread has
     * checked stays true, and while a setting changes. Taken before `lock`.
     */
    struct dm_lock growth;
    atomic_bool enabled;
    size_t limit, idle_limit, headroom; /* written under both locks */

    struct dm_lock lock; /* guards the rest; never held across a call to the runtime */
    size_t in_use, peak_in_use;
    size_t reserved, peak_reserved;
    size_t idle;
    TAILQ_HEAD(, dm_slab) idle_slabs; /* in the order in which they go back */
    uint64_t device_allocations, device_frees;
    struct dm_shelf shelf; /* its blocks are neither in use nor free in their heap */
    struct dm_arena arenas[DM_ARENAS];
};

devmem_status dm_pool_create(struct dm_device *device, struct dm_pool **out);

/* The device's pool, which is made on first use and never freed. */
static inline devmem_status dm_pool_get(struct dm_device *device, struct dm_pool **out)
{
    *out = atomic_load_explicit(&device->pool, memory_order_acquire);
    return *out ? DEVMEM_OK : dm_pool_create(device, out);
}

enum dm_reclaimed {
    DM_RECLAIMED,
    DM_RECLAIM_LATER,
    DM_RECLAIMED_NOTHING,
    DM_RECLAIM_FAILED
};

/*
 * Asked to free some of a full device's memory, with no pool lock held. If it cannot, it adds why
 * to the last error. NULL until there is a tracked buffer.
 */
extern _Atomic(enum dm_reclaimed (*)(struct dm_device *device)) dm_pool_reclaim;

/* What the limit, the headroom and the device's free memory allow. SIZE_MAX is no bound. */
struct dm_pool_space {
    size_t capacity;  /* if devmem held nothing on the device */
    size_t available; /* beside what it holds */
};

struct dm_pool_space dm_pool_measure(struct dm_pool *pool);

/* Whether `bytes` would fit if devmem held nothing else on the device. */
bool dm_pool_could_hold(struct dm_pool *pool, size_t bytes);

/* A block of at least `bytes`, which is not 0. */
devmem_status dm_pool_allocate(struct dm_device *device, size_t bytes, struct dm_block **out);

/* Says that a block which was for `before` bytes is now for `after`, which it can hold. */
static inline void dm_pool_note_resize(const struct dm_pool *pool, const struct dm_block *block,
                                       size_t before, size_t after)
{
    if (pool->is_watched && before != after) {
        dm_watch_resize((void *)block->address, before, after);
    }
}

/* Gives back what lies beyond the first `bytes`, which is not 0, if it can. */
void dm_pool_shrink(struct dm_pool *pool, struct dm_block *block, size_t bytes);

/* Allocates nothing. `size` is the block's, whose record then need not be read. */
void dm_pool_free_sized(struct dm_pool *pool, struct dm_block *block, size_t size);

static inline void dm_pool_free(struct dm_pool *pool, struct dm_block *block)
{
    dm_pool_free_sized(pool, block, block->size);
}

/*
 * For storage that a directive is about to allocate, which ends the process if it cannot. Succeeds
 * only if the device has the room, counts it as in use, and keeps other threads from taking it
 * until dm_pool_admitted(). dm_pool_discharge() takes it off the books once it has been freed.
 */
devmem_status dm_pool_admit(struct dm_pool *pool, size_t bytes);
void dm_pool_admitted(struct dm_pool *pool);
void dm_pool_discharge(struct dm_pool *pool, size_t bytes);

/* Whether the device has `bytes` free beyond its headroom, once idle slabs have gone back. */
devmem_status dm_pool_check_room(struct dm_device *device, size_t bytes);

/* Returns idle slabs beyond `keep` and those that the settings forbid. Hold `growth`. */
void dm_pool_shed(struct dm_pool *pool, size_t keep);

#endif
