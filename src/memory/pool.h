/*
 * A device's pool: slabs of its memory, and blocks of them for buffers.
 *
 * Blocks of very different sizes live in separate arenas, so that a small, long-lived block cannot
 * keep a huge slab from going back to the device. Under the GPU plugin the same pool also serves
 * the program's own directives and launches; program_blocks.h has that part.
 */
#ifndef DM_MEMORY_POOL_H
#define DM_MEMORY_POOL_H

#include "base/watch.h"
#include "devices/device.h"
#include "memory/victims.h"

/* For blocks of up to 1, 8, 64 and 512 MiB, and above. */
enum {
    DM_ARENAS = 5
};

enum {
    DM_RECENT_SIZES = 1024
};

#define DM_MIB ((size_t)1 << 20)
#define DM_GPU_PAGE (2 * DM_MIB)
#define DM_REQUEST_MAX (SIZE_MAX / 4) /* sums of a few sizes cannot overflow */

/* How a pool allocates on its device: through OpenMP, or through the GPU plugin. */
struct dm_device_allocator {
    /* NULL if the device has no room. */
    void *(*allocate)(void *context, size_t bytes);
    void (*free)(void *context, void *address);
    /* Optional. Frees the stacks that libgomp has kept from the last launch. */
    void (*free_stacks)(void *context);
    void *context;
};

struct dm_pool {
    /* It comes first, for the provider. Its lock guards the accounts and arenas. */
    struct dm_slab_pool slabs;
    struct dm_device_allocator allocator;
    const struct dm_device *description; /* the device's, which may be the GPU plugin's record */
    struct dm_device *_Atomic device;    /* the registry's record, once the API has used the pool */
    bool is_watched;                     /* by ASan or Valgrind */

    /*
     * Held by the API while it takes memory from the device, so that what one thread has checked
     * stays true, and while a setting changes. Taken before libgomp's device lock and the slabs'
     * locks, so the GPU plugin never takes it.
     */
    struct dm_lock growth;
    atomic_bool enabled;
    size_t limit, headroom; /* written under `growth` and the slabs' lock, as is the idle limit */
    size_t used_by_others;  /* on the device, before the first unified buffer; written likewise */

    atomic_size_t unified_bytes;              /* of unified buffers, which are in no slab */
    const struct dm_evictor *_Atomic evictor; /* NULL until the device has had evictable blocks */
    _Atomic(uint64_t) evictions;

    struct dm_account buffers;
    struct dm_arena arenas[DM_ARENAS];

    struct dm_account program;
    struct dm_arena small_program_blocks, large_program_blocks;
    struct dm_intervals program_blocks;
    uint64_t program_requests;
    /* The device's free memory and the pool's slabs when it was last asked; SIZE_MAX if unknown. */
    size_t free_when_asked, reserved_when_asked;
    size_t least_idle_since_asked; /* of the program's */
    size_t stale_limit;            /* with more idle than this, slabs that fit nothing go back */
    size_t recent_sizes[DM_RECENT_SIZES]; /* of the program's newest slabs, as a ring */
};

static inline size_t dm_surplus(size_t have, size_t need)
{
    return have > need ? have - need : 0;
}

extern const struct dm_provider dm_device_provider;

/* The device's pool, which is made from the arguments if it has none. NULL if that fails. */
struct dm_pool *dm_pool_open(const struct dm_device *description,
                             struct dm_device_allocator allocator);

/* The device's pool, which is made on first use and never freed. */
devmem_status dm_pool_get(struct dm_device *device, struct dm_pool **out);

/* The same for a device that is known to have one. */
struct dm_pool *dm_pool_of(const struct dm_device *device);

struct dm_pool_request {
    size_t bytes;
    size_t outside_slabs; /* bytes in no slab that count towards the limit */
    bool is_for_block;
    struct dm_block *block; /* the result, if so */
};

/* What a request that has just failed lacks. */
struct dm_shortage dm_pool_shortage(struct dm_pool *pool, const struct dm_pool_request *request);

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

/* Allocates nothing. */
void dm_pool_free(struct dm_pool *pool, struct dm_block *block);

/*
 * The two halves of dm_pool_free(). The first makes no device call, and returns whether the second
 * has work to do.
 */
bool dm_pool_take_back(struct dm_pool *pool, struct dm_block *block);
void dm_pool_shed_excess(struct dm_pool *pool);

/*
 * For storage that a directive is about to allocate, which ends the process if it cannot. Succeeds
 * only if the device has the room, counts it as in use, and keeps other threads from taking it
 * until dm_pool_admitted(). dm_pool_discharge() takes it off the books once it has been freed.
 */
devmem_status dm_pool_admit(struct dm_pool *pool, size_t bytes);
void dm_pool_admitted(struct dm_pool *pool);
void dm_pool_discharge(struct dm_pool *pool, size_t bytes);

/* Whether the device has `bytes` for unified buffers beyond its headroom, without idle slabs. */
devmem_status dm_pool_check_room(struct dm_device *device, size_t bytes);

/* Evicts until new slabs of `bytes` in all would fit. */
devmem_status dm_pool_make_room(struct dm_pool *pool, size_t bytes);

/* Returns idle slabs beyond `keep`, and those that the settings forbid. */
void dm_pool_shed(struct dm_pool *pool, size_t keep);

/* Whether the settings forbid some of the idle slabs. Hold the slabs' lock. */
bool dm_pool_has_too_much_idle(const struct dm_pool *pool);

/* The device's free and total memory. False if it does not say. */
bool dm_pool_query_memory(const struct dm_pool *pool, size_t *free_bytes, size_t *total_bytes);

/* Frees what libgomp has kept on the device for the next launch, where the GPU plugin can. */
void dm_pool_free_stacks(struct dm_pool *pool);

/* Whether the device grants that much now. */
bool dm_pool_can_allocate(struct dm_pool *pool, size_t bytes);

#endif
