/*
 * Pipelines, which are built on the public copy and queue calls.
 *
 * So no call frame may be open while they work. A frame is opened only together with the pipeline's
 * lock, for a few loads and stores; longer work is kept exclusive by the phase and by lanes'
 * states.
 */
#ifndef DM_ACCESS_PIPELINE_H
#define DM_ACCESS_PIPELINE_H

#include "base/error.h"
#include "base/handles.h"

#include <devmem/pipeline.h>
#include <devmem/queue.h>

enum {
    DM_BAYS = 3 /* one uploading, one under the kernel, one downloading */
};

struct dm_pipeline_array {
    devmem_buffer *buffer; /* the pipeline's own handle */
    uintptr_t host;
    size_t element_size;
    devmem_direction direction;
    size_t offset; /* of a chunk's first element in a bay */
};

/* Device memory for one chunk of every array. */
struct dm_bay {
    devmem_buffer *buffer;
    void *data[DEVMEM_PIPELINE_MAX];
    devmem_chunk chunk;
    devmem_event *copied; /* the upload, and later the download */
};

enum dm_lane_state {
    DM_LANE_FREE,
    DM_LANE_IN_CALL,
    DM_LANE_CHUNK_OUT
};

/* One device's part in a run. One thread at a time works on it. */
struct dm_lane {
    struct dm_pipeline *pipeline;
    int device;
    enum dm_lane_state state; /* of a pulled run; guarded by the pipeline's lock */
    devmem_queue *uploads, *downloads;
    struct dm_bay bays[DM_BAYS];
    /* The lane's chunks that have passed each step. Its nth is in bay n % DM_BAYS. */
    size_t staged, computed, retired;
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
    size_t array_count, device_count, lane_count;
    struct dm_pipeline_array arrays[DEVMEM_PIPELINE_MAX];
    int devices[DEVMEM_PIPELINE_MAX];
    struct dm_lane *lanes;
    const char *function; /* that the run's failures are reported under */

    /* Guarded by the slot's lock. */
    enum dm_pipeline_phase phase;
    bool cancelled;
    devmem_pipeline_report report;
    bool *finished; /* for each chunk */
    size_t next_chunk, next_lane;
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

/* ---- pipeline_memory.c ---- */

/* Chooses the chunk size, and gives every lane its bays. A failure leaves none. */
devmem_status dm_pipeline_allocate(struct dm_pipeline *pipeline, size_t *chunk_size);
void dm_pipeline_free_bays(struct dm_pipeline *pipeline);

/* ---- pipeline_lane.c. What fails here stops the run, and is reported at its end. ---- */

/* Makes this thread's last error the run's failure, unless it has one. */
void dm_pipeline_stop(struct dm_pipeline *pipeline);

/* Claims a chunk and begins its upload. False if there is none. */
bool dm_lane_stage(struct dm_lane *lane);

bool dm_lane_is_ready(const struct dm_lane *lane);

/* The next chunk, once it is on the device, or NULL. Each needs a dm_lane_done(). */
const devmem_chunk *dm_lane_next(struct dm_lane *lane);
void dm_lane_done(struct dm_lane *lane, devmem_status outcome);

/* Waits for the downloads. */
void dm_lane_drain(struct dm_lane *lane);

/* ---- pipeline_run.c. The caller owns the pipeline. ---- */

devmem_status dm_pipeline_begin_run(struct dm_pipeline *pipeline);

/* Frees what the run held. */
void dm_pipeline_end_run(struct dm_pipeline *pipeline);

/* Gives the status of the run that has ended, and leaves the pipeline idle. */
devmem_status dm_pipeline_outcome(struct dm_pipeline *pipeline);

/* ---- pipeline_pull.c. The caller holds the lock. ---- */

/* Takes a pulled run for this call alone. */
devmem_status dm_pipeline_take_over(struct dm_pipeline *pipeline);

#endif
