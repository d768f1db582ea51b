/*
 * Pipelines, which are built on the public copy and queue calls.
 *
 * So no call frame may be open while they work. A frame is opened only together with the pipeline's
 * lock, for a few loads and stores; longer work is kept exclusive by the phase and by the
 * devices' states.
 */
#ifndef DM_PIPELINE_PIPELINE_H
#define DM_PIPELINE_PIPELINE_H

#include "base/error.h"
#include "base/handles.h"

#include <devmem/pipeline.h>
#include <devmem/queue.h>

enum {
    DM_CHUNK_BUFFERS = 3 /* one uploading, one under the kernel, one downloading */
};

struct dm_pipeline_array {
    devmem_buffer *buffer; /* the pipeline's own handle */
    uintptr_t host;
    size_t element_size;
    devmem_direction direction;
    size_t offset; /* of a chunk's first element in a chunk buffer */
};

/* Device memory for one chunk of every array. */
struct dm_chunk_buffer {
    devmem_buffer *handle;
    void *data[DEVMEM_PIPELINE_MAX];
    devmem_chunk chunk;
    devmem_event *copied; /* the upload, and later the download */
};

enum dm_pipeline_device_state {
    DM_PIPELINE_DEVICE_FREE,
    DM_PIPELINE_DEVICE_IN_CALL,
    DM_PIPELINE_DEVICE_CHUNK_OUT
};

/* One device's part in a run. One thread at a time works on it. */
struct dm_pipeline_device {
    struct dm_pipeline *pipeline;
    int id;
    enum dm_pipeline_device_state state; /* of a pulled run; guarded by the pipeline's lock */
    devmem_queue *uploads, *downloads;
    struct dm_chunk_buffer buffers[DM_CHUNK_BUFFERS];
    /*
     * How many of the device's chunks have begun their upload, been computed, and ended their
     * download. Its nth chunk is in buffer n % DM_CHUNK_BUFFERS.
     */
    size_t begun, computed, ended;
};

enum dm_pipeline_phase {
    DM_PIPELINE_IDLE,
    DM_PIPELINE_OWNED, /* by one call, which may be a whole devmem_pipeline_run() */
    DM_PIPELINE_PULLED
};

struct dm_pipeline {
    struct dm_slot *slot;

    /* Changed only by the call that owns the pipeline. */
    size_t count, halo_before, halo_after, given_chunk_size;
    size_t array_count, id_count, device_count;
    struct dm_pipeline_array arrays[DEVMEM_PIPELINE_MAX];
    int ids[DEVMEM_PIPELINE_MAX];       /* of the devices that were added */
    struct dm_pipeline_device *devices; /* during a run */
    const char *function;               /* that the run's failures are reported under */

    /* Guarded by the slot's lock. */
    enum dm_pipeline_phase phase;
    bool cancelled;
    devmem_pipeline_report report;
    bool *finished; /* for each chunk */
    size_t next_chunk, next_device;
    struct dm_error failure; /* the run's first */
};

/* ---- pipeline.c ---- */

/* Opens a frame and locks the pipeline. A failure leaves neither. */
devmem_status dm_pipeline_find(const char *function, const devmem_pipeline *handle,
                               struct dm_pipeline **out);

/* The same, for a pipeline whose run the caller takes part in. */
void dm_pipeline_lock(struct dm_pipeline *pipeline);

/* Undoes either, and returns `status`. */
devmem_status dm_pipeline_unlock(struct dm_pipeline *pipeline, devmem_status status);

/* Takes an idle pipeline for this call alone, until it sets another phase. */
devmem_status dm_pipeline_own(const char *function, const devmem_pipeline *handle,
                              struct dm_pipeline **out);
void dm_pipeline_set_phase(struct dm_pipeline *pipeline, enum dm_pipeline_phase phase);

/* dm_fail(), where no frame is open. */
#define dm_pipeline_fail(function, status, ...)                                                    \
    (dm_call_begin(function), dm_call_end(dm_fail(status, __VA_ARGS__)), (devmem_status)(status))

/* Puts `function` in place of the inner call that the last error names. Returns `status`. */
devmem_status dm_pipeline_blame(const char *function, devmem_status status);

/* ---- memory.c ---- */

/* Chooses the chunk size, and gives every device its chunk buffers. A failure leaves none. */
devmem_status dm_pipeline_allocate(struct dm_pipeline *pipeline, size_t *chunk_size);
void dm_pipeline_free_chunk_buffers(struct dm_pipeline *pipeline);

/* ---- chunks.c. What fails here stops the run, and is reported at its end. ---- */

/* Makes this thread's last error the run's failure, unless it has one. */
void dm_pipeline_stop(struct dm_pipeline *pipeline);

/* Gives the device the next chunk, and begins its upload. False if there is none. */
bool dm_pipeline_begin_upload(struct dm_pipeline_device *device);

/* Whether the device's next chunk has arrived there. */
bool dm_pipeline_has_chunk_ready(const struct dm_pipeline_device *device);

/* The next chunk, once it is on the device, or NULL. Each needs a dm_pipeline_chunk_done(). */
const devmem_chunk *dm_pipeline_next_chunk(struct dm_pipeline_device *device);
void dm_pipeline_chunk_done(struct dm_pipeline_device *device, devmem_status outcome);

void dm_pipeline_wait_for_downloads(struct dm_pipeline_device *device);

/* ---- run.c. The caller owns the pipeline. ---- */

devmem_status dm_pipeline_begin_run(struct dm_pipeline *pipeline);

/* Frees what the run held. */
void dm_pipeline_end_run(struct dm_pipeline *pipeline);

/* Gives the status of the run that has ended, and leaves the pipeline idle. */
devmem_status dm_pipeline_outcome(struct dm_pipeline *pipeline);

/* ---- pull.c. The caller holds the lock. ---- */

/* Takes a pulled run for this call alone. */
devmem_status dm_pipeline_take_over(struct dm_pipeline *pipeline);

#endif
