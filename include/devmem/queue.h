/**
 * @file devmem/queue.h
 * Enters, updates, exits and copies buffers asynchronously, on queues. It also covers events,
 * prefetching, and sharing a context or a stream with CUDA code.
 *
 * A *queue* runs copies in the background. Work is *pending* from when it is submitted until it has
 * finished. These rules hold for all queues:
 *
 * 1. **Order.** A queue runs its work in the order of submission. Work on different queues runs in
 *    no fixed order, except as devmem_queue_wait_event() and rule 4 require.
 * 2. **Mappings change at submission.** An enter allocates and maps at once, and an exit unmaps at
 *    once. Only the copies happen later.
 * 3. **Kernels and host code do not wait for queues.** Wait for pending work before a kernel or the
 *    host uses bytes that the work writes, or changes bytes that it reads. Kernels and copies that
 *    returned before a submission do come before the submitted work.
 * 4. **Some operations wait for a buffer's pending work.** These are every synchronous call that
 *    moves the buffer's bytes, an exit of the buffer on any queue, and the submission of an enter
 *    that follows an asynchronous exit.
 * 5. **A bad argument fails at submission.** The call returns the status that the synchronous call
 *    would, and queues nothing.
 * 6. **If work fails later**, the queue skips the copies that have not begun, until a wait on the
 *    queue has reported the failure. Events that are recorded in the meantime report the failure
 *    too. So does the next synchronous call on a buffer whose work failed or was skipped, unless a
 *    wait has reported it already. After a fault that lasts for the rest of the process, such as an
 *    illegal address, the device is *lost*. The queue then skips all its copies, and every wait on
 *    it fails with DEVMEM_ERR_DEVICE and gives the reason.
 * 7. **A buffer may be destroyed while it has pending work.** The work keeps the buffer alive. If
 *    the buffer wraps memory and has no release callback, destroying it waits for the work. `fork`
 *    and `exit` wait for all pending work.
 *
 * When queued work is the last use of a buffer, the buffer's release callback runs after that work,
 * on the queue's second thread. The callback delays no copy, and may call any function. Waiting
 * for, polling or destroying a queue counts work as finished only when its callbacks have run too,
 * and so does waiting for or polling an event. That does not apply if the call is itself made from
 * a callback. Other calls that wait for the work do not wait for its callbacks.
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

/** The handle of a queue, which is an ordered list of work for one device. */
typedef struct devmem_queue devmem_queue;

/** The handle of an event, which marks a point in a queue's work. */
typedef struct devmem_event devmem_event;

/* ---- Queues ---------------------------------------------------------------------------------- */

/**
 * Creates a queue for a device. The queue has threads of its own. Free it with
 * devmem_queue_destroy().
 *
 * @retval DEVMEM_ERR_HOST_MEMORY The host is out of memory, or a thread cannot be started.
 * @retval DEVMEM_ERR_DEVICE The driver could not create a stream, or the device is lost.
 */
DEVMEM_API devmem_status devmem_queue_create(int device, devmem_queue **out);

/**
 * Waits for the queue's work, and destroys the queue. If that work failed, the call returns the
 * failure, but still destroys the queue. Passing NULL does nothing.
 */
DEVMEM_API devmem_status devmem_queue_destroy(devmem_queue *queue);

/**
 * Waits for the work submitted so far. It returns the first failure of that work that no wait has
 * yet reported.
 */
DEVMEM_API devmem_status devmem_queue_wait(devmem_queue *queue);

/**
 * Waits like devmem_queue_wait(), but for at most `seconds`. The time limit holds whatever other
 * threads are doing. A limit of 0 polls the queue.
 *
 * @retval DEVMEM_ERR_PENDING The work has not finished.
 * @retval DEVMEM_ERR_ARGUMENT `seconds` is negative or not a number.
 */
DEVMEM_API devmem_status devmem_queue_wait_for(devmem_queue *queue, double seconds);

/** Returns whether the work submitted so far has finished, successfully or not. */
DEVMEM_API bool devmem_queue_is_done(const devmem_queue *queue);

/* ---- Work, on the queue's device ------------------------------------------------------------- */

/** Maps a buffer on the queue's device, and queues any upload. See devmem_enter(). */
DEVMEM_API devmem_status devmem_queue_enter(devmem_queue *queue, devmem_buffer *buffer,
                                            devmem_direction direction);

/** Maps one range of a buffer, and queues any upload. See devmem_enter_range(). */
DEVMEM_API devmem_status devmem_queue_enter_range(devmem_queue *queue, devmem_buffer *buffer,
                                                  devmem_direction direction, size_t offset,
                                                  size_t bytes);

/**
 * Queues a copy of a buffer's mapped bytes to or from the device. Like devmem_update(), it leaves
 * attached pointers as they are.
 */
DEVMEM_API devmem_status devmem_queue_update(devmem_queue *queue, devmem_buffer *buffer,
                                             devmem_direction direction);

/** Queues a copy of one range to or from the device. See devmem_update_range(). */
DEVMEM_API devmem_status devmem_queue_update_range(devmem_queue *queue, devmem_buffer *buffer,
                                                   devmem_direction direction, size_t offset,
                                                   size_t bytes);

/**
 * Unmaps a buffer from the queue's device, and queues any download. See devmem_exit(). If the
 * download later fails, the device's bytes are lost. If the mapping was made with the pool off, the
 * whole exit is complete before this call returns.
 */
DEVMEM_API devmem_status devmem_queue_exit(devmem_queue *queue, devmem_buffer *buffer,
                                           devmem_direction direction);

/**
 * Queues a copy between any two places. See devmem_copy(). Neither place need be the queue's
 * device, but the copy is fastest if one of them is.
 */
DEVMEM_API devmem_status devmem_queue_copy(devmem_queue *queue, devmem_buffer *dst, int dst_place,
                                           size_t dst_offset, devmem_buffer *src, int src_place,
                                           size_t src_offset, size_t bytes);

/**
 * Queues the move of a range to a place, ahead of its use there. For a DEVMEM_MANAGED buffer this
 * is a hint, and does nothing on a device that cannot follow it. A DEVMEM_TRACKED buffer is mapped
 * at once, and the queue fetches its stale bytes. The call can then fail in the same ways as
 * beginning a read access.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is neither managed nor tracked.
 */
DEVMEM_API devmem_status devmem_queue_prefetch(devmem_queue *queue, devmem_buffer *buffer,
                                               int place, size_t offset, size_t bytes);

/* ---- Events ---------------------------------------------------------------------------------- */

/**
 * Creates an event that completes when the work submitted so far has finished. The event may
 * outlive the queue. Free it with devmem_event_destroy().
 */
DEVMEM_API devmem_status devmem_queue_record(devmem_queue *queue, devmem_event **out);

/**
 * Makes the queue's later work wait until an event completes. If the work before the event failed,
 * that becomes a failure of this queue too.
 */
DEVMEM_API devmem_status devmem_queue_wait_event(devmem_queue *queue, devmem_event *event);

/**
 * Waits for an event. If the work before the event failed, every call returns that failure, not
 * only the first.
 */
DEVMEM_API devmem_status devmem_event_wait(devmem_event *event);

/** Waits for an event for at most `seconds`, as devmem_queue_wait_for() does for a queue. */
DEVMEM_API devmem_status devmem_event_wait_for(devmem_event *event, double seconds);

/** Returns whether the work before the event has finished, successfully or not. */
DEVMEM_API bool devmem_event_is_done(const devmem_event *event);

/**
 * Destroys an event, without waiting for it. Queues that were told to wait for the event still do
 * so. Passing NULL does nothing.
 */
DEVMEM_API devmem_status devmem_event_destroy(devmem_event *event);

/* ---- Callbacks and OpenMP tasks -------------------------------------------------------------- */

/**
 * A callback for devmem_queue_call(). `status` is DEVMEM_OK, or the failure of the work that came
 * before the callback. devmem_last_error() then explains that failure.
 */
typedef void (*devmem_queue_fn)(void *context, devmem_status status);

/**
 * Arranges for `function` to be called once, when the work submitted so far has finished,
 * successfully or not. The function runs as a release callback does: on the queue's second thread,
 * in order, and without delaying later work. If this call fails, the function is not called.
 */
DEVMEM_API devmem_status devmem_queue_call(devmem_queue *queue, devmem_queue_fn function,
                                           void *context);

/**
 * Fulfils an OpenMP task's event when the work submitted so far has finished. `event` is the
 * `omp_event_handle_t` of the task's `detach` clause. Tasks and kernels that `depend` on that task
 * then run after the queued work, and no thread has to wait for it.
 *
 * Call this function inside that task, which may then return. Under GCC a kernel with `depend`
 * blocks its thread until its dependences are met, even with `nowait`. If that same thread runs the
 * task, this call also waits for the work.
 *
 * The event is always fulfilled, so that no task waits for ever. If the queued work fails, the next
 * wait on the queue reports the failure. If this call itself fails, it fulfils the event at once.
 */
DEVMEM_API devmem_status devmem_queue_fulfill(devmem_queue *queue, uintptr_t event);

/* ---- CUDA interop ---------------------------------------------------------------------------- */

/**
 * Gets the `CUcontext` that holds the device's memory, which is usually the GPU's primary context.
 * Push the context before your CUDA calls and pop it after them, and make no OpenMP or devmem call
 * in between. Do not destroy it.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The device is not an NVIDIA GPU.
 */
DEVMEM_API devmem_status devmem_device_cuda_context(int device, void **out);

/**
 * Gets the queue's `CUstream`, so that you can put your own CUDA work on it. The queue still owns
 * the stream. Your work runs after everything that was submitted before this call, and before
 * everything that is submitted after it. So call this function again each time that you have work
 * to add, and keep other threads from using the queue until your work is on the stream.
 *
 * The call blocks only while earlier work is being staged through pinned memory, or is waiting for
 * another queue. Waits on the queue, and events recorded later, include your work. Your work does
 * not keep its buffers alive, as the queue's own work does.
 *
 * @retval DEVMEM_ERR_UNSUPPORTED The device is not an NVIDIA GPU, or has no fast path.
 * @retval DEVMEM_ERR_DEVICE The device is lost.
 */
DEVMEM_API devmem_status devmem_queue_cuda_stream(devmem_queue *queue, void **out);

#ifdef __cplusplus
}
#endif

#endif
