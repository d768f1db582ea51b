/*
 * A pool of slabs: large allocations from a provider, which are cut into blocks and kept while they
 * are idle. Device memory and pinned memory each have such a pool. How large a slab is to be, and
 * when an idle one goes back, is for the pool's owner to decide.
 */
#ifndef DM_MEMORY_SLABS_H
#define DM_MEMORY_SLABS_H

#include "base/intervals.h"
#include "base/lock.h"
#include "memory/heap.h"

#include <devmem.h>

#include <sys/queue.h>

/* The totals of one user of a pool. */
struct dm_account {
    size_t in_use, peak_in_use;
    size_t reserved, peak_reserved;
    size_t idle;
    uint64_t allocations, frees; /* of slabs, at the provider */
};

/* Slabs whose blocks are alike in size, and count towards one account. */
struct dm_arena {
    struct dm_heap heap;
    size_t reserved;
    struct dm_account *account;
};

struct dm_slab {
    struct dm_interval addresses; /* of its blocks, and of their red zones if they have any */
    size_t size;
    void *allocation; /* the provider's own handle on it */
    struct dm_arena *arena;
    struct dm_block *idle_block; /* covers the slab while it is idle, and is NULL otherwise */
    uint64_t idle_since;         /* its account's `allocations` when it became so */
    uint64_t period;             /* 0, or the `allocations` between the last of its size and it */
    bool is_offered;             /* all of it, while victims are being chosen */
    TAILQ_ENTRY(dm_slab) idle_link;
};

struct dm_slab_pool;

/* Where slabs come from. Neither function sets the last error. */
struct dm_provider {
    /*
     * Given the slab's size and arena, sets its `allocation` and `addresses.start`. It fails with
     * DEVMEM_ERR_DEVICE_MEMORY or DEVMEM_ERR_HOST_MEMORY.
     */
    devmem_status (*obtain)(struct dm_slab_pool *pool, struct dm_slab *slab);
    void (*release)(struct dm_slab_pool *pool, const struct dm_slab *slab);
};

struct dm_slab_pool {
    const struct dm_provider *provider;
    /*
     * Held while a slab is on its way to or from the provider, so that whoever takes this lock next
     * finds all memory either in the pool or given back. Taken before `lock`.
     */
    struct dm_lock provider_lock;

    struct dm_lock lock; /* guards the rest, the arenas and the accounts; never held for long */
    struct dm_intervals slabs;
    size_t idle;
    size_t idle_limit;                /* a larger slab is the first to go back once it is idle */
    TAILQ_HEAD(, dm_slab) idle_slabs; /* in the order in which they go back */
};

/* ---- The caller holds `lock`, or a lock of its own that covers every use of the pool ---- */

void dm_account_add_use(struct dm_account *account, size_t size);
void dm_account_add_allocation(struct dm_account *account, size_t size);

/* Puts the first `size` bytes of a free block in use. False if the host is out of memory. */
bool dm_slabs_take(struct dm_slab_pool *pool, struct dm_block *block, size_t size);

/* Frees a block, which the caller has taken out of its account's `in_use`. Allocates nothing. */
void dm_slabs_give_back(struct dm_slab_pool *pool, struct dm_block *block);

/*
 * Moves the smallest idle slab of `least` to `most` bytes into the arena, from whichever it is in,
 * and gives its free block. NULL if there is none. With `aligned`, it must start on a granule.
 */
struct dm_block *dm_slabs_adopt_idle(struct dm_slab_pool *pool, struct dm_arena *arena,
                                     size_t least, size_t most, bool aligned);

/* The slab that holds the address, or NULL. */
struct dm_slab *dm_slabs_find(struct dm_slab_pool *pool, uintptr_t address);

/* ---- The caller holds neither lock ---- */

/* Adds a slab to the arena, and puts its first `size` bytes in use. Fails as the provider does. */
devmem_status dm_slabs_grow(struct dm_slab_pool *pool, struct dm_arena *arena, size_t slab_size,
                            size_t size, struct dm_block **out);

/* Says, with `lock` held, whether an idle slab is to go back now. */
typedef bool (*dm_slab_test)(const struct dm_slab_pool *pool, const struct dm_slab *slab,
                             size_t argument);

/* Gives idle slabs back to the provider, the longest idle first, while any passes the test. */
void dm_slabs_shed(struct dm_slab_pool *pool, dm_slab_test is_surplus, size_t argument);

#endif
