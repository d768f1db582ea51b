/**
 * @file devmem/queue.h
 * Asynchronous enter, update, exit and copy; events; unified memory; CUDA interop.
 *
 * The contract:
 *
 * 1. **Order.** A queue's work runs in the order of submission. Different queues are unordered,
 *    except by devmem_queue_wait_event() and by rule 4.
 * 2. **Mapping state changes at submission.** An enter allocates and maps at once, and an exit
 *    unmaps at once. Only the copies happen later.
 * 3. **Kernels and host code are not ordered with queues.** Wait before a kernel or the host uses
 *    bytes that pending work writes, or changes bytes that it reads. Kernels and copies that had
 *    returned before a submission do come before it.
 * 4. **A buffer's pending work comes first** for every synchronous call that moves its bytes, for
 *    an exit on any queue, and for the submission of an enter that follows an asynchronous exit.
 * 5. **A bad argument fails at submission**, with the status of the synchronous call, and queues
 *    nothing.
 * 6. **A later failure** makes the queue skip the copies that have not begun, until a wait on it
 *    has reported that.
 *    Events recorded meanwhile report it too. So does the next synchronous call on a buffer whose
 *    work failed or was skipped, unless a wait has reported it already.
 *    After a fault that lasts for the process, such as an illegal address, the device is lost: the
 *    queue skips its copies for good, and every wait on it is DEVMEM_ERR_DEVICE and says why.
 * 7. **Destroying is safe.** Pending work keeps its buffers alive, and destroying wrapped memory
 *    that has no release callback waits for it. `fork` and `exit` wait for all pending work.
 *
 * When queued work is a buffer's last use, its release callback runs after that work, on a second
 * thread that the queue has. It holds up no copy, and may make any call. A wait, a poll or a
 * destroy covers the callbacks of the work that it covers, unless it is itself called from a
 * callback.
 * Other calls that wait for the work do not wait for them.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_QUEUE_H
#define DEVMEM_QUEUE_H

#include <devmem/copy.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An ordered list of work for one device. */
typedef struct devmem_queue devmem_queue;

/** A point in a queue. */
typedef struct devmem_event devmem_event;

/* ---- Queues ---------------------------------------------------------------------------------- */

/**
 * Creates a queue, with threads of its own. The caller ends it with devmem_queue_destroy().
 *
 * @retval DEVMEM_ERR_HOST_MEMORY There is no memory, or no thread can be started.
 * @retval DEVMEM_ERR_DEVICE The driver made no stream, or the device is lost.
 */
DEVMEM_API devmem_status devmem_queue_create(int device, devmem_queue **out);

/**
 * Waits for the queue's work, and destroys it. NULL is fine. If that work failed it says so, and
 * destroys the queue all the same.
 */
DEVMEM_API devmem_status devmem_queue_destroy(devmem_queue *queue);

/** Waits for the work submitted so far, and gives its first failure that no wait has reported. */
DEVMEM_API devmem_status devmem_queue_wait(devmem_queue *queue);

/**
 * The same for at most `seconds`, whatever other threads are doing; 0 polls.
 *
 * @retval DEVMEM_ERR_PENDING The work has not finished.
 * @retval DEVMEM_ERR_ARGUMENT `seconds` is negative or not a number.
 */
DEVMEM_API devmem_status devmem_queue_wait_for(devmem_queue *queue, double seconds);

/** Whether the work submitted so far has finished, well or not. */
DEVMEM_API bool devmem_queue_is_done(const devmem_queue *queue);

/* ---- Work, on the queue's device ------------------------------------------------------------- */

/** Like devmem_enter(). */
DEVMEM_API devmem_status devmem_queue_enter(devmem_queue *queue, devmem_buffer *buffer,
                                            devmem_direction direction);

/** Like devmem_enter_range(). */
DEVMEM_API devmem_status devmem_queue_enter_range(devmem_queue *queue, devmem_buffer *buffer,
                                                  devmem_direction direction, size_t offset,
                                                  size_t bytes);

/** Like devmem_update(), and so it too leaves attached pointers as they are. */
DEVMEM_API devmem_status devmem_queue_update(devmem_queue *queue, devmem_buffer *buffer,
                                             devmem_direction direction);

/** Like devmem_update_range(). */
DEVMEM_API devmem_status devmem_queue_update_range(devmem_queue *queue, devmem_buffer *buffer,
                                                   devmem_direction direction, size_t offset,
                                                   size_t bytes);

/**
 * Like devmem_exit(). If its download fails, the device's bytes are gone. A mapping that was
 * made with the pool off is exited before this returns.
 */
DEVMEM_API devmem_status devmem_queue_exit(devmem_queue *queue, devmem_buffer *buffer,
                                           devmem_direction direction);

/** Like devmem_copy(). The places need not include the queue's device, but are fastest if so. */
DEVMEM_API devmem_status devmem_queue_copy(devmem_queue *queue, devmem_buffer *dst, int dst_place,
                                           size_t dst_offset, devmem_buffer *src, int src_place,
                                           size_t src_offset, size_t bytes);

/**
 * Moves a range to a place ahead of its use there. For a DEVMEM_MANAGED buffer it is a hint, and
 * does nothing on a device that cannot follow it. A DEVMEM_TRACKED one is mapped at once, and its
 * stale bytes are fetched; that fails like a read access.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is of another kind.
 */
DEVMEM_API devmem_status devmem_queue_prefetch(devmem_queue *queue, devmem_buffer *buffer,
                                               int place, size_t offset, size_t bytes);

/* ---- Events ---------------------------------------------------------------------------------- */

/**
 * Creates an event that is done when the work submitted so far is. It may outlive the queue. The
 * caller ends it with devmem_event_destroy().
 */
DEVMEM_API devmem_status devmem_queue_record(devmem_queue *queue, devmem_event **out);

/** Holds the queue's later work back until the event is done, and takes over its failure. */
DEVMEM_API devmem_status devmem_queue_wait_event(devmem_queue *queue, devmem_event *event);

/** Waits for the event, and gives the failure of the work before it, each time that it is asked. */
DEVMEM_API devmem_status devmem_event_wait(devmem_event *event);

/** The same for at most `seconds`, like devmem_queue_wait_for(). */
DEVMEM_API devmem_status devmem_event_wait_for(devmem_event *event, double seconds);

/** Whether the work before the event has finished, well or not. */
DEVMEM_API bool devmem_event_is_done(const devmem_event *event);

/** Destroys the event, without waiting. Queues that wait for it still do. NULL is fine. */
DEVMEM_API devmem_status devmem_event_destroy(devmem_event *event);

/* ---- Callbacks and OpenMP tasks -------------------------------------------------------------- */

/** `status` is DEVMEM_OK, or the failure of the work before it, which devmem_last_error() explains.
 */
typedef void (*devmem_queue_fn)(void *context, devmem_status status);

/**
 * Calls the function once, when the work submitted so far has finished, well or not. It runs as a
 * release callback does: on the queue's second thread, in order, holding up no later work. If this
 * call fails, the function is not called.
 */
DEVMEM_API devmem_status devmem_queue_call(devmem_queue *queue, devmem_queue_fn function,
                                           void *context);

/**
 * Fulfils the `omp_event_handle_t` of a task's `detach` clause when the work submitted so far has
 * finished. Tasks and kernels that `depend` on that task then follow the work, with no thread
 * waiting.
 *
 * Call it inside that task, which may then return. Under GCC a kernel with `depend` holds its
 * thread until its dependences are met, even with `nowait`, and if that thread runs the task then
 * this call waits too.
 *
 * So that no task waits for ever, the event is also fulfilled if that work fails, which the next
 * wait on the queue reports; and at once if this call fails.
 */
DEVMEM_API devmem_status devmem_queue_fulfill(devmem_queue *queue, uintptr_t event);

/* ---- CUDA interop ---------------------------------------------------------------------------- */

/**
 * The `CUcontext` that holds the device's memory, which is usually the GPU's primary one. Push it
 * round your CUDA calls, and make no OpenMP or devmem call before you pop it. Do not destroy it.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The device is not an NVIDIA GPU.
 */
DEVMEM_API devmem_status devmem_device_cuda_context(int device, void **out);

/**
 * The queue's `CUstream`, which stays the queue's. Work that you put on it runs after all that was
 * submitted before this call, and before all that is submitted after it; so ask again each time,
 * and keep other threads off the queue until your work is on the stream.
 * The call blocks only while earlier work is being staged or is waiting for another queue. Waits on
 * the queue and later events cover your work, but it does not keep your buffers alive.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The device is not an NVIDIA GPU, or has no fast path.
 * @retval DEVMEM_ERR_DEVICE The device is lost.
 */
DEVMEM_API devmem_status devmem_queue_cuda_stream(devmem_queue *queue, void **out);

#ifdef __cplusplus
}
#endif

#endif
