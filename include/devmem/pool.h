/**
 * @file devmem/pool.h
 * Limits, trims and measures the memory that devmem holds on each device.
 *
 * Each device has one *pool*. The pool allocates large pieces of device memory, called *slabs*, and
 * hands out 256-byte aligned blocks from them in constant time. A slab is *idle* when none of it is
 * in use. Under the GPU plugin, the pool also serves the program's own directives and kernel
 * launches. The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_POOL_H
#define DEVMEM_POOL_H

#include <devmem.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The value that stands for no limit. */
#define DEVMEM_NO_LIMIT SIZE_MAX

/** A pool's counters and settings. Sizes are in bytes. Later versions add fields at the end. */
typedef struct devmem_pool_stats {
    size_t struct_size; /**< Set this to `sizeof(devmem_pool_stats)` before the call. */
    /** Held by buffers. Each buffer's size is rounded up to 256 bytes, or by up to 3%. */
    size_t in_use;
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
     * The fields above count only devmem's buffers. The fields below count the program's own
     * directives, kernel launches and `omp_target_alloc` calls, and are 0 without the GPU plugin.
     */
    size_t program_in_use;               /**< Held by the program's own allocations. */
    size_t program_reserved;             /**< Taken from the device for them, or kept for reuse. */
    uint64_t program_requests;           /**< The allocations that the program has asked for. */
    uint64_t program_device_allocations; /**< Requests that needed new device memory. */
} devmem_pool_stats;

/**
 * Gets the counters and settings of a device's pool. It fills in only the first `struct_size` bytes
 * of `stats`, and leaves the struct unchanged if it fails.
 *
 * @retval DEVMEM_ERR_ARGUMENT `stats` is NULL, or its `struct_size` was not set.
 */
DEVMEM_API devmem_status devmem_pool_get_stats(int device, devmem_pool_stats *stats);

/**
 * Estimates how many more bytes buffers could use on the device, without any being evicted. The
 * estimate allows for the device's free memory, the pool's idle memory, the limit and the headroom.
 * It is DEVMEM_NO_LIMIT if none of those sets a known bound. An allocation of that size can still
 * fail, because other code can take memory, and because the free bytes may not be contiguous.
 */
DEVMEM_API devmem_status devmem_pool_available(int device, size_t *out);

/**
 * Limits the memory that devmem reserves on the device, as `DEVMEM_POOL_LIMIT` does. A request that
 * would exceed the limit fails with DEVMEM_ERR_DEVICE_MEMORY. Idle slabs above the new limit are
 * freed at once, but memory that is in use stays. The default is DEVMEM_NO_LIMIT, and a limit of 0
 * allows nothing.
 *
 * The program's own directives and kernel launches do not count towards the limit, and are never
 * refused. However, the pool keeps no more than the limit idle for them.
 */
DEVMEM_API devmem_status devmem_pool_set_limit(int device, size_t bytes);

/**
 * Limits the memory that the pool keeps in idle slabs, as `DEVMEM_POOL_IDLE_LIMIT` does. Above the
 * limit, the pool frees the slabs that have been idle longest. The default is a quarter of the
 * device's memory, or 1 GiB if the size of that memory is unknown.
 */
DEVMEM_API devmem_status devmem_pool_set_idle_limit(int device, size_t bytes);

/**
 * Sets the *headroom*, which is the device memory that devmem leaves free for kernel launches. A
 * launch allocates stacks and arguments, and the OpenMP runtime ends the process if it cannot. The
 * default depends on the device.
 */
DEVMEM_API devmem_status devmem_pool_set_headroom(int device, size_t bytes);

/**
 * Frees idle slabs until at most `keep_bytes` of them remain. Call it before other code needs much
 * of the device's memory. Slabs that hold a buffer stay. Under the GPU plugin it also frees the
 * idle slabs that the program's own directives have left, and a `keep_bytes` of 0 frees large
 * kernel stacks too.
 */
DEVMEM_API devmem_status devmem_pool_trim(int device, size_t keep_bytes);

/**
 * Turns pooling on or off for a device, as `DEVMEM_POOL` does. While pooling is off, OpenMP's
 * directives allocate and free the storage of each new mapping, and no idle slab is kept. Existing
 * mappings stay as they are. The limit, the headroom and the statistics apply either way.
 */
DEVMEM_API devmem_status devmem_pool_set_enabled(int device, bool enabled);

/* ---- Pinned host memory, which has one pool and one budget for all devices ------------------- */

/**
 * The counters and the limit of pinned host memory. Sizes are in bytes. Later versions add fields
 * at the end.
 */
typedef struct devmem_pinned_stats {
    size_t struct_size;     /**< Set this to `sizeof(devmem_pinned_stats)` before the call. */
    size_t in_use;          /**< Used by created or wrapped buffers, and by queues for staging. */
    size_t reserved;        /**< Page-locked: in use, or kept for reuse. */
    size_t limit;           /**< See devmem_pinned_set_limit(). */
    uint64_t registrations; /**< Times that the driver pinned memory. */
    uint64_t refusals;      /**< Times that memory could not be pinned, and stayed pageable. */
} devmem_pinned_stats;

/**
 * Gets the counters and the limit of pinned host memory. It treats `stats` as
 * devmem_pool_get_stats() does.
 */
DEVMEM_API devmem_status devmem_pinned_get_stats(devmem_pinned_stats *stats);

/**
 * Limits the host memory that devmem pins, as `DEVMEM_PINNED_LIMIT` does. A buffer that would
 * exceed the limit stays pageable. The default is a quarter of the host's memory. At most a quarter
 * of the limit is kept idle.
 */
DEVMEM_API devmem_status devmem_pinned_set_limit(size_t bytes);

/** Unpins and frees the idle slabs of the pinned pool. */
DEVMEM_API devmem_status devmem_pinned_trim(void);

#ifdef __cplusplus
}
#endif

#endif
