/**
 * @file devmem/pool.h
 * The device pool: limits, trimming and statistics.
 *
 * Each device has one pool. It takes slabs from the device and hands out 256-byte aligned blocks of
 * them in constant time. Under the GPU plugin it also serves the program's own directives and
 * kernel launches. The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_POOL_H
#define DEVMEM_POOL_H

#include <devmem.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A limit that never applies. */
#define DEVMEM_NO_LIMIT SIZE_MAX

/** A pool's counters and settings. Sizes are in bytes. Later versions add fields at the end. */
typedef struct devmem_pool_stats {
    size_t struct_size;            /**< Set this to `sizeof(devmem_pool_stats)` before the call. */
    size_t in_use;                 /**< Held by buffers, rounded up to 256 bytes or by 3%. */
    size_t peak_in_use;            /**< The most that has been in use. */
    size_t reserved;               /**< Taken from the device: in use, or kept for reuse. */
    size_t peak_reserved;          /**< The most that has been reserved. */
    size_t largest_free_block;     /**< The largest run of reserved memory that is not in use. */
    size_t limit;                  /**< See devmem_pool_set_limit(). */
    size_t idle_limit;             /**< See devmem_pool_set_idle_limit(). */
    size_t headroom;               /**< See devmem_pool_set_headroom(). */
    size_t mappings;               /**< Buffers that are mapped on the device now. */
    uint64_t device_allocations;   /**< Times that storage was taken from the device. */
    uint64_t device_frees;         /**< Times that storage was given back to it. */
    uint64_t bytes_to_device;      /**< Bytes uploaded by devmem. */
    uint64_t bytes_from_device;    /**< Bytes downloaded by devmem. */
    uint64_t copies_to_device;     /**< The number of uploads. */
    uint64_t copies_from_device;   /**< The number of downloads. */
    uint64_t bytes_within_device;  /**< Bytes copied from one address on the device to another. */
    uint64_t copies_within_device; /**< The number of those copies. */
    uint64_t evictions;            /**< Times that a tracked buffer was taken off the device. */
    /*
     * The fields above are about devmem's buffers alone. These are about the program's own
     * directives, kernel launches and `omp_target_alloc`, and are 0 without the GPU plugin.
     */
    size_t program_in_use;               /**< Held by the program's own allocations. */
    size_t program_reserved;             /**< Taken from the device for them, or kept for reuse. */
    uint64_t program_requests;           /**< The allocations that the program has asked for. */
    uint64_t program_device_allocations; /**< Those that had to go to the device. */
} devmem_pool_stats;

/**
 * Fills in `stats`, as far as its `struct_size` reaches. A failure leaves it untouched.
 *
 * @retval DEVMEM_ERR_ARGUMENT `stats` is NULL, or its `struct_size` was not set.
 */
DEVMEM_API devmem_status devmem_pool_get_stats(int device, devmem_pool_stats *stats);

/**
 * How many more bytes buffers could take on the device without evicting any, given its free memory,
 * the pool's idle memory, the limit and the headroom. It is DEVMEM_NO_LIMIT if none of those is
 * known to bound it. It is no promise: other code can take memory, and the bytes may be in pieces.
 */
DEVMEM_API devmem_status devmem_pool_available(int device, size_t *out);

/**
 * Caps the memory that devmem reserves on the device, like `DEVMEM_POOL_LIMIT`; beyond it, requests
 * are DEVMEM_ERR_DEVICE_MEMORY. Idle slabs above the new limit go back at once, and memory in use
 * stays. The default is DEVMEM_NO_LIMIT; 0 allows nothing. The program's own directives and
 * launches do not count towards it and are never refused, but no more than this is kept idle for
 * them.
 */
DEVMEM_API devmem_status devmem_pool_set_limit(int device, size_t bytes);

/**
 * Caps the memory in slabs that hold nothing, like `DEVMEM_POOL_IDLE_LIMIT`; beyond it, those idle
 * longest go back to the device. The default is a quarter of the device's memory, or 1 GiB where
 * that is unknown.
 */
DEVMEM_API devmem_status devmem_pool_set_idle_limit(int device, size_t bytes);

/**
 * Sets how much of the device devmem leaves free. A kernel launch allocates stacks and arguments,
 * and the OpenMP runtime ends the process if it cannot. The default depends on the device.
 */
DEVMEM_API devmem_status devmem_pool_set_headroom(int device, size_t bytes);

/**
 * Gives idle slabs back to the device until at most `keep_bytes` of them remain. Slabs that hold a
 * buffer stay. Under the GPU plugin this covers the slabs that the program's own directives have
 * left, and 0 also frees large kernel stacks. Call it before other code needs much of the device.
 */
DEVMEM_API devmem_status devmem_pool_trim(int device, size_t keep_bytes);

/**
 * Turns pooling on or off, like `DEVMEM_POOL`. While it is off the directives allocate and free
 * each new mapping's storage, and no idle slab is kept. Existing mappings stay as they are. The
 * limit, the headroom and the statistics apply either way.
 */
DEVMEM_API devmem_status devmem_pool_set_enabled(int device, bool enabled);

/* ---- Pinned host memory, which has one pool and one budget for all devices ------------------- */

/** Sizes are in bytes. Later versions add fields at the end. */
typedef struct devmem_pinned_stats {
    size_t struct_size;     /**< Set this to `sizeof(devmem_pinned_stats)` before the call. */
    size_t in_use;          /**< By buffers, created or wrapped, and by queues for staging. */
    size_t reserved;        /**< Page-locked: in use, or kept for reuse. */
    size_t limit;           /**< See devmem_pinned_set_limit(). */
    uint64_t registrations; /**< Times that the driver pinned memory. */
    uint64_t refusals;      /**< Times that memory stayed pageable. */
} devmem_pinned_stats;

/** Like devmem_pool_get_stats(). */
DEVMEM_API devmem_status devmem_pinned_get_stats(devmem_pinned_stats *stats);

/**
 * Caps the memory that devmem pins, like `DEVMEM_PINNED_LIMIT`; beyond it, buffers stay pageable.
 * The default is a quarter of the host's memory. At most a quarter of the limit is kept idle.
 */
DEVMEM_API devmem_status devmem_pinned_set_limit(size_t bytes);

/** Unpins and frees the pool's idle slabs. */
DEVMEM_API devmem_status devmem_pinned_trim(void);

#ifdef __cplusplus
}
#endif

#endif
