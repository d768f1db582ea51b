/**
 * @file devmem/access.h
 * Tracked buffers: say what you will read or write, and where, and devmem moves the stale bytes.
 *
 * A buffer made with DEVMEM_TRACKED knows which of its bytes are current at each place; at first
 * they all are on the host. Every use of its bytes, by a kernel or by host code, must lie in an
 * access. Kernels use devmem_buffer_data() as usual.
 *
 * - It is on a device whole or not at all. When the device runs short, tracked buffers with no open
 *   access there are evicted, and what only that device holds is written back to the host. The
 *   victims are the least recently used ones whose leaving makes room.
 * - The calls of devmem/copy.h and devmem/queue.h act as accesses of their own. A queued copy first
 *   waits for the buffer's pending work, and fetches what it will read. If a copy fails or is
 *   skipped, each byte of its destination keeps its old value or has its new one. A rectangular
 *   copy fetches and invalidates the gaps between its destination's rows too.
 * - A tensor exported through devmem/dlpack.h is an access until its deleter runs.
 * - devmem_queue_prefetch() fetches a range ahead of its access.
 * - Enter, update and exit are DEVMEM_ERR_UNSUPPORTED. A resize first evicts it everywhere.
 * - A destroy copies nothing back, so read wrapped memory on the host before that.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_ACCESS_H
#define DEVMEM_ACCESS_H

#include <devmem/copy.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Flag for creating or wrapping a host buffer: track it. Not with DEVMEM_MANAGED. */
#define DEVMEM_TRACKED 0x8u

/** The use of a range at a place, from a begin to its end. */
typedef struct devmem_access devmem_access;

/** What an access does with its bytes. */
typedef enum devmem_access_mode {
    DEVMEM_READ = 1,
    DEVMEM_WRITE = 2, /**< Every byte of the range will be written, so none is fetched. */
    DEVMEM_READ_WRITE = 3
} devmem_access_mode;

/** Whether the buffer was made with DEVMEM_TRACKED. */
DEVMEM_API bool devmem_buffer_is_tracked(const devmem_buffer *buffer);

/**
 * Maps the buffer at the place if need be, and fetches the range's stale bytes: from the host where
 * it has them, and otherwise from a device. A write makes the range stale everywhere else. The
 * access keeps the buffer alive, and on its device, until devmem_access_end().
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 * @retval DEVMEM_ERR_BUSY The range overlaps an open access, at any place, and one of them writes.
 * @retval DEVMEM_ERR_DIRECTION It would write to a read-only buffer.
 * @retval DEVMEM_ERR_DEVICE_MEMORY It does not fit, even after eviction.
 * @retval DEVMEM_ERR_RANGE The range is not inside the buffer.
 */
DEVMEM_API devmem_status devmem_access_begin(devmem_buffer *buffer, int place,
                                             devmem_access_mode mode, size_t offset, size_t bytes,
                                             devmem_access **out);

/** The arguments of one devmem_access_begin(). This struct will not grow. */
typedef struct devmem_access_request {
    devmem_buffer *buffer;   /**< A tracked buffer. */
    int place;               /**< Where the bytes are used. */
    devmem_access_mode mode; /**< What is done with them. */
    size_t offset;           /**< The start of the range. */
    size_t bytes;            /**< Its length. */
} devmem_access_request;

/**
 * Begins `count` accesses, and puts them in `out[0]` to `out[count - 1]`; or begins none. None of
 * their buffers is evicted to make room for another. It fails like devmem_access_begin().
 */
DEVMEM_API devmem_status devmem_access_begin_all(const devmem_access_request *requests,
                                                 size_t count, devmem_access **out);

/** The address of the access's range at its place, for `is_device_ptr`. It lasts until the end. */
DEVMEM_API void *devmem_access_address(const devmem_access *access);

/** Ends the access. Moves nothing, and needs no memory. Any thread may call it. NULL is fine. */
DEVMEM_API devmem_status devmem_access_end(devmem_access *access);

/** Ends `count` accesses, even if some of them are bad, and gives the last failure. */
DEVMEM_API devmem_status devmem_access_end_all(devmem_access *const *accesses, size_t count);

/**
 * How many bytes of a range a read at the place would have to fetch.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 */
DEVMEM_API devmem_status devmem_stale_bytes(const devmem_buffer *buffer, int place, size_t offset,
                                            size_t bytes, size_t *out);

/**
 * Evicts a tracked buffer from a device now. It is fine if it is not there.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 * @retval DEVMEM_ERR_BUSY It has an open access there.
 */
DEVMEM_API devmem_status devmem_evict(devmem_buffer *buffer, int device);

#ifdef __cplusplus
}
#endif

#endif
