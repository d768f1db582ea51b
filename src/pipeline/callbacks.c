/* A run whose loop is devmem's: the steps of the pulled run, with a thread for each device. */
#include "pipeline/pipeline.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

struct worker {
    struct run *run;
    struct dm_pipeline_device *device;
    pthread_t thread;
};

/* It lies on the caller's stack, so every worker is joined before that thread leaves the call. */
struct run {
    struct dm_pipeline *pipeline;
    devmem_chunk_fn kernel;
    devmem_progress_fn progress;
    void *context;
    size_t reported;    /* the elements that `progress` last heard of */
    atomic_int news;    /* changes when the caller's thread has something to look at */
    atomic_int working; /* threads */
    size_t worker_count;
    struct worker workers[DEVMEM_PIPELINE_MAX];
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

static void serve(struct run *run, struct dm_pipeline_device *device,
                  void (*after_chunk)(struct run *))
{
    for (const devmem_chunk *chunk = NULL; (chunk = dm_pipeline_next_chunk(device));) {
        dm_pipeline_chunk_done(device, run->kernel(chunk, run->context));
        after_chunk(run);
    }
    dm_pipeline_wait_for_downloads(device);
}

static void stop_working(void *argument)
{
    struct run *run = argument;
    run->working--;
    announce(run);
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_cleanup_push(stop_working, worker->run);
    serve(worker->run, worker->device, announce);
    pthread_cleanup_pop(true);
    return NULL;
}

static void serve_on_threads(struct run *run)
{
    struct dm_pipeline *pipeline = run->pipeline;
    for (; run->worker_count < pipeline->device_count; run->worker_count++) {
        struct worker *worker = &run->workers[run->worker_count];
        *worker = (struct worker){.run = run, .device = &pipeline->devices[run->worker_count]};
        run->working++;
        const int error = pthread_create(&worker->thread, NULL, work, worker);
        if (error) {
            run->working--;
            (void)dm_pipeline_fail(pipeline->function, DEVMEM_ERR_HOST_MEMORY,
                                   "cannot start a thread for device %d: %s", worker->device->id,
                                   strerror(error));
            dm_pipeline_stop(pipeline);
            break;
        }
    }
    for (int seen = run->news; run->working > 0; seen = run->news) {
        report_progress(run);
        dm_sleep_while(&run->news, seen, INFINITY);
    }
}

static void join_and_end(struct run *run)
{
    while (run->worker_count > 0) {
        pthread_join(run->workers[--run->worker_count].thread, NULL);
    }
    dm_pipeline_end_run(run->pipeline);
}

/* A callback is ending the caller's thread, with pthread_exit(). */
static void abandon(void *argument)
{
    struct run *run = argument;
    dm_pipeline_lock(run->pipeline);
    run->pipeline->cancelled = true;
    dm_pipeline_unlock(run->pipeline, DEVMEM_OK);
    join_and_end(run);
    dm_pipeline_set_phase(run->pipeline, DM_PIPELINE_IDLE);
}

/*
 * The thread cannot be cancelled meanwhile, not even in a callback: a kernel that was cancelled
 * inside the OpenMP runtime could leave that locked, or still using the thread's stack.
 */
static void run_chunks(struct run *run)
{
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_cleanup_push(abandon, run);
    if (run->pipeline->device_count == 1) {
        serve(run, run->pipeline->devices, report_progress);
    } else {
        serve_on_threads(run);
    }
    join_and_end(run);
    report_progress(run);
    pthread_cleanup_pop(false);
    pthread_setcancelstate(cancellation, NULL);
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
    run_chunks(&run);
    return dm_pipeline_outcome(run.pipeline);
}
