/**
 * @file devmem/pipeline.h
 * Running a kernel over host arrays of any size, a chunk at a time.
 *
 * Create a pipeline, add its arrays, and call devmem_pipeline_run(). While the kernel works on one
 * chunk, the next is uploaded and the last is downloaded. Several devices each take a chunk as they
 * become free. Where a callback does not suit, loop instead:
 *
 *     devmem_pipeline_start(pipeline);
 *     devmem_chunk chunk = {.struct_size = sizeof chunk};
 *     while (!devmem_pipeline_next(pipeline, 0, &chunk) && chunk.count)
 *         devmem_pipeline_done(pipeline, 0, kernel(&chunk));
 *     status = devmem_pipeline_finish(pipeline);
 *
 * - During a run nothing else may write the inputs, or use the outputs of unfinished chunks.
 * - A chunk has *finished* when its kernel has succeeded and its outputs are on the host. The
 *   outputs of any other chunk are untouched, unless the download itself failed.
 * - Device memory is held only during a run. A pipeline can run again, from its first chunk.
 * - Changing, starting or destroying a pipeline while it runs is DEVMEM_ERR_BUSY, except that one
 *   begun with devmem_pipeline_start() may be destroyed.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_PIPELINE_H
#define DEVMEM_PIPELINE_H

#include <devmem.h>

#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Arrays that have the same number of elements, and the way to cut them into chunks. */
typedef struct devmem_pipeline devmem_pipeline;

/** The most arrays, and the most devices, that a pipeline can have. */
#define DEVMEM_PIPELINE_MAX 64

/** What a kernel works on. Later versions add fields at the end. */
typedef struct devmem_chunk {
    size_t struct_size; /**< For devmem_pipeline_next(), set this to `sizeof(devmem_chunk)`. */
    size_t index;       /**< The chunk's number, from 0. */
    size_t first;       /**< The index of its first element in the whole arrays. */
    size_t count;       /**< Its number of elements. */
    size_t halo_before; /**< Input elements before those: the halo, or fewer near the start. */
    size_t halo_after;  /**< Input elements after those: the halo, or fewer near the end. */
    /**
     * For each array, in the order of adding, the device address of element `first`, for
     * `is_device_ptr`. It is 256-byte aligned, and the halo before it has negative indices. An
     * output starts undefined, so the kernel must write all `count` elements.
     */
    void *const *data;
    int device;   /**< The id for `device(...)`. */
    int reserved; /**< 0. */
} devmem_chunk;

/* ---- Describing the work --------------------------------------------------------------------- */

/**
 * Creates a pipeline over `count` elements, which may be 0. It touches no device. The caller ends
 * it with devmem_pipeline_destroy().
 */
DEVMEM_API devmem_status devmem_pipeline_create(size_t count, devmem_pipeline **out);

/** Ends a run that was left unfinished, and destroys the pipeline. NULL is fine. */
DEVMEM_API devmem_status devmem_pipeline_destroy(devmem_pipeline *pipeline);

/**
 * Adds an array that the kernel reads. The memory stays the caller's, and must stay where it is
 * until the pipeline is destroyed. An element may be of any size, such as a row of a matrix.
 *
 * @retval DEVMEM_ERR_ARGUMENT `host` is NULL and there are elements, `element_size` is 0, the size
 *         overflows, or there are too many arrays.
 */
DEVMEM_API devmem_status devmem_pipeline_add_input(devmem_pipeline *pipeline, const void *host,
                                                   size_t element_size);

/** The same for an array that the kernel writes. It is never uploaded. */
DEVMEM_API devmem_status devmem_pipeline_add_output(devmem_pipeline *pipeline, void *host,
                                                    size_t element_size);

/** The same for an array that the kernel reads and writes. */
DEVMEM_API devmem_status devmem_pipeline_add_in_place(devmem_pipeline *pipeline, void *host,
                                                      size_t element_size);

/**
 * Adds the start of a buffer's host bytes as an input (DEVMEM_TO), an output (DEVMEM_FROM) or both
 * (DEVMEM_TOFROM). An `element_size` of 0 is the buffer's own. The pipeline holds a slice of it
 * until it is destroyed. A pinned buffer is copied with no staging. A tracked one's copies wait for
 * each other, and so overlap less; to avoid that, add the address of an open host access instead.
 *
 * @retval DEVMEM_ERR_DIRECTION Another direction, or a read-only buffer as an output.
 * @retval DEVMEM_ERR_RANGE The buffer is too short.
 * @retval DEVMEM_ERR_UNSUPPORTED It is device-only.
 */
DEVMEM_API devmem_status devmem_pipeline_add_buffer(devmem_pipeline *pipeline,
                                                    devmem_buffer *buffer,
                                                    devmem_direction direction,
                                                    size_t element_size);

/**
 * Adds a device to share the chunks. With none, the pipeline runs on device 0.
 *
 * @retval DEVMEM_ERR_ARGUMENT It has been added already, or there are too many.
 */
DEVMEM_API devmem_status devmem_pipeline_add_device(devmem_pipeline *pipeline, int device);

/** Gives each chunk's inputs this many elements before and after its own. The default is none. */
DEVMEM_API devmem_status devmem_pipeline_set_halo(devmem_pipeline *pipeline, size_t before,
                                                  size_t after);

/**
 * Sets the elements in a chunk; the last may have fewer. A device holds three chunks at once. The
 * default, 0, has each run choose from the memory that is available then.
 */
DEVMEM_API devmem_status devmem_pipeline_set_chunk_size(devmem_pipeline *pipeline, size_t elements);

/* ---- Running --------------------------------------------------------------------------------- */

/**
 * Works on one chunk, and returns when its kernels have ended. Any status but DEVMEM_OK, such as
 * DEVMEM_ERR_CANCELLED, leaves this chunk unfinished and ends the run with that status.
 */
typedef devmem_status (*devmem_chunk_fn)(const devmem_chunk *chunk, void *context);

/** Hears that `finished` of the `total` elements are done. Returning false cancels the run. */
typedef bool (*devmem_progress_fn)(size_t finished, size_t total, void *context);

/**
 * Calls `kernel` once for each chunk, and returns when nothing is in flight any more. With one
 * device the calls come in order, on this thread. With several, each device has a thread of its
 * own, so calls for different devices overlap. `progress` may be NULL; it runs on this thread, when
 * the number of finished elements has grown.
 *
 * The run is no cancellation point, and the callbacks run with cancellation off. To end a run
 * early, call devmem_pipeline_cancel().
 *
 * It fails like devmem_pipeline_start(), or like devmem_pipeline_finish().
 */
DEVMEM_API devmem_status devmem_pipeline_run(devmem_pipeline *pipeline, devmem_chunk_fn kernel,
                                             devmem_progress_fn progress, void *context);

/**
 * Stops the run in progress, if there is one: it hands out no more chunks. It does not wait, and
 * may be called from any thread or callback. Chunks whose kernels have begun can finish.
 */
DEVMEM_API devmem_status devmem_pipeline_cancel(devmem_pipeline *pipeline);

/* ---- Running, with the loop in the caller ---------------------------------------------------- */

/**
 * For devmem_pipeline_next() on one thread: of the devices with no chunk out, whichever has its
 * next one ready.
 */
#define DEVMEM_ANY_DEVICE (INT_MIN + 1)

/**
 * Takes device memory and begins the first uploads. After a success, call devmem_pipeline_finish().
 *
 * @retval DEVMEM_ERR_ARGUMENT There is no array.
 * @retval DEVMEM_ERR_OVERLAP An output overlaps another array. Only with no halo may an output be
 *         an input too, and then element for element.
 * @retval DEVMEM_ERR_DEVICE_MEMORY Three chunks of the size that was set, or else of one element,
 *         do not fit on one of the devices.
 */
DEVMEM_API devmem_status devmem_pipeline_start(devmem_pipeline *pipeline);

/**
 * Waits for the device's next chunk, and fills in `chunk` as far as its `struct_size` reaches. Its
 * `count` is 0 when there is none, because the work has run out, failed or been cancelled. Each
 * device has one chunk out at a time, and may be served by a thread of its own. Ask a device that
 * had a chunk out once more after that is done: it may have another uploaded.
 *
 * @retval DEVMEM_ERR_ARGUMENT The pipeline is not started, or does not have this device.
 * @retval DEVMEM_ERR_BUSY The device's last chunk is still out.
 */
DEVMEM_API devmem_status devmem_pipeline_next(devmem_pipeline *pipeline, int device,
                                              devmem_chunk *chunk);

/**
 * Gives back the device's chunk, whose addresses become invalid. `outcome` is what a
 * devmem_chunk_fn would return; a failure shows in devmem_pipeline_finish().
 *
 * @retval DEVMEM_ERR_ARGUMENT The device has no chunk out.
 */
DEVMEM_API devmem_status devmem_pipeline_done(devmem_pipeline *pipeline, int device,
                                              devmem_status outcome);

/**
 * Waits for the downloads, frees the device memory, and gives the run's first failure. Chunks that
 * are still out stay unfinished, and their kernels must have ended.
 *
 * @retval DEVMEM_ERR_CANCELLED Nothing failed, but some chunks did not finish.
 * @retval DEVMEM_ERR_BUSY Another thread is in a call on this run, which goes on.
 */
DEVMEM_API devmem_status devmem_pipeline_finish(devmem_pipeline *pipeline);

/* ---- What has finished ----------------------------------------------------------------------- */

/** About the run in progress, or the last. Later versions add fields at the end. */
typedef struct devmem_pipeline_report {
    size_t struct_size;       /**< Set this to `sizeof(devmem_pipeline_report)` before the call. */
    size_t chunk_size;        /**< Chunk `i` begins at element `i * chunk_size`. */
    size_t chunks;            /**< 0 before the first run, and after one that could not start. */
    size_t finished_chunks;   /**< With several devices, they need not be the first ones. */
    size_t finished_elements; /**< The elements in those. */
} devmem_pipeline_report;

/** Fills in `report`, as far as its `struct_size` reaches. A failure leaves it untouched. */
DEVMEM_API devmem_status devmem_pipeline_get_report(const devmem_pipeline *pipeline,
                                                    devmem_pipeline_report *report);

/** Whether this chunk of that run has finished. One that it does not have is DEVMEM_ERR_RANGE. */
DEVMEM_API bool devmem_pipeline_chunk_finished(const devmem_pipeline *pipeline, size_t index);

#ifdef __cplusplus
}
#endif

#endif
