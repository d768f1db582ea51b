/**
 * @file devmem/pipeline.h
 * Runs a kernel over host arrays of any size, one chunk at a time.
 *
 * Create a pipeline, add its arrays, and call devmem_pipeline_run(). While the kernel works on one
 * chunk, devmem uploads the next chunk and downloads the previous one. With several devices, each
 * takes a chunk whenever it becomes free. If a callback does not suit your program, write the loop
 * yourself:
 *
 *     devmem_pipeline_start(pipeline);
 *     devmem_chunk chunk = {.struct_size = sizeof chunk};
 *     while (!devmem_pipeline_next(pipeline, 0, &chunk) && chunk.count)
 *         devmem_pipeline_done(pipeline, 0, kernel(&chunk));
 *     status = devmem_pipeline_finish(pipeline);
 *
 * - During a run nothing else may write to the inputs, or use the outputs of unfinished chunks.
 * - A chunk has *finished* when its kernel has succeeded and its outputs are on the host. The host
 *   outputs of any other chunk are unchanged, unless the download itself failed.
 * - A pipeline holds device memory only during a run. It can be run again, and then starts from its
 *   first chunk.
 * - Changing, starting or destroying a running pipeline fails with DEVMEM_ERR_BUSY. The exception
 *   is that a pipeline started with devmem_pipeline_start() may be destroyed.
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

/**
 * The handle of a pipeline: a set of arrays with the same number of elements, and the settings for
 * cutting them into chunks.
 */
typedef struct devmem_pipeline devmem_pipeline;

/** The most arrays, and the most devices, that a pipeline can have. */
#define DEVMEM_PIPELINE_MAX 64

/** The chunk that a kernel is to work on. Later versions add fields at the end. */
typedef struct devmem_chunk {
    size_t struct_size; /**< For devmem_pipeline_next(), set this to `sizeof(devmem_chunk)`. */
    size_t index;       /**< The chunk's number, from 0. */
    size_t first;       /**< The index of its first element in the whole arrays. */
    size_t count;       /**< The number of elements in the chunk. */
    size_t halo_before; /**< Extra input elements before it: the halo, or fewer near the start. */
    size_t halo_after;  /**< Extra input elements after it: the halo, or fewer near the end. */
    /**
     * The device address of element `first` of each array, in the order that the arrays were added,
     * for use in `is_device_ptr`. Each address is 256-byte aligned, and the halo before it has
     * negative indices. An output starts undefined, so the kernel must write all `count` elements.
     */
    void *const *data;
    int device;   /**< The device to name in the kernel's `device` clause. */
    int reserved; /**< Always 0. */
} devmem_chunk;

/* ---- Describing the work --------------------------------------------------------------------- */

/**
 * Creates a pipeline for arrays of `count` elements. `count` may be 0. The call uses no device.
 * Free the pipeline with devmem_pipeline_destroy().
 */
DEVMEM_API devmem_status devmem_pipeline_create(size_t count, devmem_pipeline **out);

/** Destroys a pipeline, first ending any run that was left unfinished. NULL does nothing. */
DEVMEM_API devmem_status devmem_pipeline_destroy(devmem_pipeline *pipeline);

/**
 * Adds an array that the kernel reads. The caller still owns the memory, and must not move or free
 * it until the pipeline is destroyed. An element may be of any size, such as a row of a matrix.
 *
 * @retval DEVMEM_ERR_ARGUMENT `host` is NULL although the pipeline has elements, `element_size` is
 *         0, the size overflows, or there are too many arrays.
 */
DEVMEM_API devmem_status devmem_pipeline_add_input(devmem_pipeline *pipeline, const void *host,
                                                   size_t element_size);

/**
 * Adds an array that the kernel writes, and that is never uploaded. It otherwise works like
 * devmem_pipeline_add_input().
 */
DEVMEM_API devmem_status devmem_pipeline_add_output(devmem_pipeline *pipeline, void *host,
                                                    size_t element_size);

/**
 * Adds an array that the kernel both reads and writes. It otherwise works like
 * devmem_pipeline_add_input().
 */
DEVMEM_API devmem_status devmem_pipeline_add_in_place(devmem_pipeline *pipeline, void *host,
                                                      size_t element_size);

/**
 * Adds a buffer as an input (DEVMEM_TO), an output (DEVMEM_FROM) or both (DEVMEM_TOFROM). The array
 * begins at the buffer's first host byte. If `element_size` is 0, the buffer's own element size is
 * used. The pipeline holds a slice of the buffer until the pipeline is destroyed.
 *
 * A pinned buffer is copied directly, with no staging through other host memory. The copies of a
 * tracked buffer wait for each other, and so overlap less. To avoid that, open an access on the
 * host, and add its address instead of the buffer.
 *
 * @retval DEVMEM_ERR_DIRECTION The direction is none of those three, or the buffer is read-only and
 *         would be an output.
 * @retval DEVMEM_ERR_RANGE The buffer is too short.
 * @retval DEVMEM_ERR_UNSUPPORTED The buffer is device-only.
 */
DEVMEM_API devmem_status devmem_pipeline_add_buffer(devmem_pipeline *pipeline,
                                                    devmem_buffer *buffer,
                                                    devmem_direction direction,
                                                    size_t element_size);

/**
 * Adds a device to those that share the chunks. If you add none, the pipeline runs on device 0.
 *
 * @retval DEVMEM_ERR_ARGUMENT The device has been added already, or there are too many devices.
 */
DEVMEM_API devmem_status devmem_pipeline_add_device(devmem_pipeline *pipeline, int device);

/**
 * Sets the *halo*, which is the number of extra input elements that each chunk gets before and
 * after its own. By default there is no halo.
 */
DEVMEM_API devmem_status devmem_pipeline_set_halo(devmem_pipeline *pipeline, size_t before,
                                                  size_t after);

/**
 * Sets the number of elements in a chunk. The last chunk may have fewer. A device holds three
 * chunks at once. With the default, 0, each run chooses a size from the memory that is available
 * when it starts.
 */
DEVMEM_API devmem_status devmem_pipeline_set_chunk_size(devmem_pipeline *pipeline, size_t elements);

/* ---- Running --------------------------------------------------------------------------------- */

/**
 * A callback that processes one chunk, and returns when its kernels have finished. If it returns
 * any status but DEVMEM_OK, such as DEVMEM_ERR_CANCELLED, the chunk stays unfinished and the run
 * ends with that status.
 */
typedef devmem_status (*devmem_chunk_fn)(const devmem_chunk *chunk, void *context);

/**
 * A callback that is told that `finished` of the `total` elements are done. It returns false to
 * cancel the run.
 */
typedef bool (*devmem_progress_fn)(size_t finished, size_t total, void *context);

/**
 * Runs the pipeline. It calls `kernel` once for each chunk, and returns when no kernel or copy is
 * still in progress. With one device, it calls `kernel` on this thread, for the chunks in order.
 * With several, each device has a thread of its own, so calls for different devices overlap.
 * `progress` may be NULL. It is called on this thread when the number of finished elements has
 * grown.
 *
 * This function is not a pthread cancellation point, and the callbacks run with thread cancellation
 * disabled. To stop a run early, call devmem_pipeline_cancel().
 *
 * The call fails in the same ways as devmem_pipeline_start() and devmem_pipeline_finish().
 */
DEVMEM_API devmem_status devmem_pipeline_run(devmem_pipeline *pipeline, devmem_chunk_fn kernel,
                                             devmem_progress_fn progress, void *context);

/**
 * Cancels the run in progress, if there is one. The pipeline hands out no more chunks, but chunks
 * whose kernels have begun can still finish. The call does not wait, and may be made from any
 * thread or callback.
 */
DEVMEM_API devmem_status devmem_pipeline_cancel(devmem_pipeline *pipeline);

/* ---- Running, with the loop in the caller ---------------------------------------------------- */

/**
 * A device argument for devmem_pipeline_next(), for a loop on one thread. Among the devices that
 * have no chunk outstanding, it selects whichever has its next chunk ready.
 */
#define DEVMEM_ANY_DEVICE (INT_MIN + 1)

/**
 * Starts a run whose loop is in the caller. It allocates the device memory and begins the first
 * uploads. If it succeeds, you must later call devmem_pipeline_finish().
 *
 * @retval DEVMEM_ERR_ARGUMENT No array has been added.
 * @retval DEVMEM_ERR_OVERLAP An output overlaps another array. An output may also be an input only
 *         if there is no halo, and the two coincide element for element.
 * @retval DEVMEM_ERR_DEVICE_MEMORY One of the devices has no room for three chunks of the size that
 *         was set or, if none was set, for three chunks of one element.
 */
DEVMEM_API devmem_status devmem_pipeline_start(devmem_pipeline *pipeline);

/**
 * Waits for a device's next chunk, and describes it in `chunk`. It fills in only the first
 * `struct_size` bytes. `chunk->count` is 0 if there is no next chunk, because the work has run out,
 * failed or been cancelled.
 *
 * The chunk is *outstanding* until you call devmem_pipeline_done(). Each device can have one chunk
 * outstanding at a time, and may be served by a thread of its own. After each
 * devmem_pipeline_done(), ask that device for a chunk again, even if an earlier call has reported
 * that there are none: this device may already have uploaded one.
 *
 * @retval DEVMEM_ERR_ARGUMENT The pipeline is not started, or does not have this device.
 * @retval DEVMEM_ERR_BUSY The device's previous chunk is still outstanding.
 */
DEVMEM_API devmem_status devmem_pipeline_next(devmem_pipeline *pipeline, int device,
                                              devmem_chunk *chunk);

/**
 * Reports that the work on a device's outstanding chunk is over. The chunk's addresses become
 * invalid. `outcome` is the status that a devmem_chunk_fn would return. If it is a failure,
 * devmem_pipeline_finish() reports it.
 *
 * @retval DEVMEM_ERR_ARGUMENT The device has no chunk outstanding.
 */
DEVMEM_API devmem_status devmem_pipeline_done(devmem_pipeline *pipeline, int device,
                                              devmem_status outcome);

/**
 * Ends a run that devmem_pipeline_start() began. It waits for the downloads, frees the device
 * memory, and returns the run's first failure. Chunks that are still outstanding stay unfinished,
 * and their kernels must have ended before this call.
 *
 * @retval DEVMEM_ERR_CANCELLED Nothing failed, but some chunks did not finish.
 * @retval DEVMEM_ERR_BUSY Another thread is in a call on this run. The run continues.
 */
DEVMEM_API devmem_status devmem_pipeline_finish(devmem_pipeline *pipeline);

/* ---- What has finished ----------------------------------------------------------------------- */

/** The progress of the current run, or of the latest one. Later versions add fields at the end. */
typedef struct devmem_pipeline_report {
    size_t struct_size; /**< Set this to `sizeof(devmem_pipeline_report)` before the call. */
    size_t chunk_size;  /**< Chunk `i` begins at element `i * chunk_size`. */
    /**
     * The number of chunks in the run. It is 0 before the first run, and after a run that could not
     * start.
     */
    size_t chunks;
    /** The number of finished chunks. With several devices, they need not be the first ones. */
    size_t finished_chunks;
    size_t finished_elements; /**< The number of elements in the finished chunks. */
} devmem_pipeline_report;

/**
 * Gets the progress of the current run, or of the latest one. It fills in only the first
 * `struct_size` bytes of `report`, and leaves the struct unchanged if it fails.
 */
DEVMEM_API devmem_status devmem_pipeline_get_report(const devmem_pipeline *pipeline,
                                                    devmem_pipeline_report *report);

/**
 * Returns whether a chunk of the current or latest run has finished. If the run has no chunk with
 * this index, the call fails with DEVMEM_ERR_RANGE.
 */
DEVMEM_API bool devmem_pipeline_chunk_finished(const devmem_pipeline *pipeline, size_t index);

#ifdef __cplusplus
}
#endif

#endif
