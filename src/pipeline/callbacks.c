/* A run whose loop is devmem's: the steps of the pulled run, with a thread for each device. */
#include "pipeline/pipeline.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

struct run {
    struct dm_pipeline *pipeline;
    devmem_chunk_fn kernel;
    devmem_progress_fn progress;
    void *context;
    size_t reported;    /* the elements that `progress` last heard of */
    atomic_int news;    /* changes when the caller's thread has something to look at */
    atomic_int working; /* threads */
};

struct worker {
    struct run *run;
    struct dm_lane *lane;
    pthread_t thread;
};

static void report_progress(struct run *run)
{
    struct dm_pipeline *pipeline = run->pipeline;
    dm_pipeline_lock(pipeline);
    const size_t finished = pipeline->report.finished_elements;
    dm_pipeline_unlock(pipeline, DEVMEM_OK);
    if (!run->progress || finished == run->reported) {
        return;
    }
    run->reported = finished;
    if (!run->progress(finished, pipeline->count, run->context) && finished < pipeline->count) {
        const struct dm_error before = dm_error_save();
        (void)dm_pipeline_fail(pipeline->function, DEVMEM_ERR_CANCELLED,
                               "the progress callback cancelled the run at %zu of %zu elements",
                               finished, pipeline->count);
        dm_pipeline_stop(pipeline);
        dm_error_restore(&before);
    }
}

static void announce(struct run *run)
{
    run->news++;
    dm_wake_all(&run->news);
}

static void serve(struct run *run, struct dm_lane *lane, void (*after_chunk)(struct run *))
{
    for (const devmem_chunk *chunk = NULL; (chunk = dm_lane_next(lane));) {
        dm_lane_done(lane, run->kernel(chunk, run->context));
        after_chunk(run);
    }
    dm_lane_drain(lane);
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    serve(worker->run, worker->lane, announce);
    worker->run->working--;
    announce(worker->run);
    return NULL;
}

static void serve_on_threads(struct run *run)
{
    struct dm_pipeline *pipeline = run->pipeline;
    struct worker workers[DEVMEM_PIPELINE_MAX];
    size_t started = 0;
    for (; started < pipeline->lane_count; started++) {
        struct worker *worker = &workers[started];
        *worker = (struct worker){.run = run, .lane = &pipeline->lanes[started]};
        run->working++;
        const int error = pthread_create(&worker->thread, NULL, work, worker);
        if (error) {
            run->working--;
            (void)dm_pipeline_fail(pipeline->function, DEVMEM_ERR_HOST_MEMORY,
                                   "cannot start a thread for device %d: %s", worker->lane->device,
                                   strerror(error));
            dm_pipeline_stop(pipeline);
            break;
        }
    }
    for (int seen = run->news; run->working > 0; seen = run->news) {
        report_progress(run);
        dm_sleep_while(&run->news, seen, INFINITY);
    }
    while (started > 0) {
        pthread_join(workers[--started].thread, NULL);
    }
}

devmem_status devmem_pipeline_run(devmem_pipeline *pipeline, devmem_chunk_fn kernel,
                                  devmem_progress_fn progress, void *context)
{
    struct run run = {.kernel = kernel, .progress = progress, .context = context};
    devmem_status status = dm_pipeline_own(__func__, pipeline, &run.pipeline);
    if (status != DEVMEM_OK) {
        return status;
    }
    status = kernel ? dm_pipeline_begin_run(run.pipeline)
                    : dm_pipeline_fail(__func__, DEVMEM_ERR_ARGUMENT, "`kernel` is NULL");
    if (status != DEVMEM_OK) {
        dm_pipeline_set_phase(run.pipeline, DM_PIPELINE_IDLE);
        return status;
    }
    if (run.pipeline->lane_count == 1) {
        serve(&run, run.pipeline->lanes, report_progress);
    } else {
        serve_on_threads(&run);
    }
    dm_pipeline_end_run(run.pipeline);
    report_progress(&run);
    return dm_pipeline_outcome(run.pipeline);
}
