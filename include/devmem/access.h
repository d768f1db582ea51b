/**
 * @file devmem/access.h
 * Tracks where a buffer's bytes are current, and copies only the stale ones.
 *
 * A *tracked buffer* is one that is created with DEVMEM_TRACKED. devmem records which of its bytes
 * are current at each *place*, that is, on the host and on each device. At first they are all
 * current on the host. Before a kernel or host code uses the bytes, you must begin an *access*,
 * which says what range will be read or written, and where. devmem then fetches the bytes that are
 * *stale* (out of date) there. End the access after the use. Kernels use devmem_buffer_data() as
 * usual.
 *
 * - A tracked buffer is mapped on a device either whole or not at all.
 * - When a device runs short of memory, devmem *evicts* tracked buffers that have no open access
 *   there: it copies back the bytes that are current only on that device, and unmaps the buffers.
 *   It chooses the least recently used buffers whose eviction makes room.
 * - The calls of devmem/copy.h and devmem/queue.h begin and end their own accesses. A queued copy
 *   first waits for the buffer's pending work, and fetches the bytes that it will read. If a copy
 *   fails or is skipped, each byte of its destination has either its old value or its new one. A
 *   rectangular copy also fetches the gaps between its destination's rows, and marks them stale
 *   elsewhere.
 * - A tensor exported through devmem/dlpack.h holds an access open until its deleter runs.
 * - devmem_queue_prefetch() fetches a range ahead of its access.
 * - Enter, update and exit fail with DEVMEM_ERR_UNSUPPORTED. A resize first evicts the buffer from
 *   every device.
 * - Destroying the buffer copies nothing back. If it wraps your memory, begin a read access on the
 *   host first, to bring the results there.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_ACCESS_H
#define DEVMEM_ACCESS_H

#include <devmem/copy.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Flag for creating or wrapping a host buffer: make it a tracked buffer. This flag cannot be
 * combined with DEVMEM_MANAGED.
 */
#define DEVMEM_TRACKED 0x8u

/** The handle of an access: one use of a range of a tracked buffer, at one place. */
typedef struct devmem_access devmem_access;

/** What an access does with its bytes. */
typedef enum devmem_access_mode {
    DEVMEM_READ = 1,
    DEVMEM_WRITE = 2, /**< Every byte of the range will be written, so none is fetched. */
    DEVMEM_READ_WRITE = 3
} devmem_access_mode;

/** Returns whether the buffer was created with DEVMEM_TRACKED. */
DEVMEM_API bool devmem_buffer_is_tracked(const devmem_buffer *buffer);

/**
 * Begins an access to a range of a tracked buffer, at a place. It maps the buffer there if
 * necessary, and fetches the range's stale bytes. Those come from the host if they are current
 * there, and otherwise from a device. An access that writes makes the range stale at every other
 * place. Until devmem_access_end(), the buffer is neither freed nor evicted from the access's
 * device.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 * @retval DEVMEM_ERR_BUSY The range overlaps an open access, at any place, and one of the two
 *         accesses writes.
 * @retval DEVMEM_ERR_DIRECTION The access would write to a read-only buffer.
 * @retval DEVMEM_ERR_DEVICE_MEMORY The buffer does not fit, even after evicting others.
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
    size_t offset;           /**< The start of the range, in bytes. */
    size_t bytes;            /**< The length of the range. */
} devmem_access_request;

/**
 * Begins `count` accesses together, and stores them in `out[0]` to `out[count - 1]`. If one of them
 * fails, none is begun. None of their buffers is evicted to make room for another of them. The call
 * fails in the same ways as devmem_access_begin().
 */
DEVMEM_API devmem_status devmem_access_begin_all(const devmem_access_request *requests,
                                                 size_t count, devmem_access **out);

/**
 * Returns the address of the access's range at the access's place, for use in `is_device_ptr`. The
 * address is valid until the access ends.
 */
DEVMEM_API void *devmem_access_address(const devmem_access *access);

/**
 * Ends an access. It copies nothing and allocates no memory. Any thread may call it. Passing NULL
 * does nothing.
 */
DEVMEM_API devmem_status devmem_access_end(devmem_access *access);

/**
 * Ends `count` accesses. If some of the handles are invalid, it still ends the others, and returns
 * the last failure.
 */
DEVMEM_API devmem_status devmem_access_end_all(devmem_access *const *accesses, size_t count);

/**
 * Counts the bytes of a range that are stale at a place. A read access there would have to fetch
 * that many.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 */
DEVMEM_API devmem_status devmem_stale_bytes(const devmem_buffer *buffer, int place, size_t offset,
                                            size_t bytes, size_t *out);

/**
 * Evicts a tracked buffer from a device now. The call also succeeds if the buffer is not on that
 * device.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is not tracked.
 * @retval DEVMEM_ERR_BUSY The buffer has an open access on that device.
 */
DEVMEM_API devmem_status devmem_evict(devmem_buffer *buffer, int device);

#ifdef __cplusplus
}
#endif

#endif
