/* Runs that fail, are cancelled, or are refused. */
#include "job.h"

#include <devmem/copy.h>

#include <stdio.h>

/* ---- Stopping ---- */

static void a_failure_reports_exactly_what_finished(void **state)
{
    (void)state;
    for (int devices = 1; devices <= 2 && devices <= devmem_device_count(); devices++) {
        for (size_t stop_at = 0; stop_at < CHUNKS; stop_at += 13) {
            struct job job;
            open_job(&job, COUNT, CHUNK);
            if (devices == 2) {
                use_two_devices(&job);
            }
            job.stop_at = stop_at;
            job.stop_with = stop_at % 2 ? DEVMEM_ERR_CANCELLED : DEVMEM_ERR_DEVICE;
            assert_status(devmem_pipeline_run(job.pipeline, triple, NULL, &job), job.stop_with);
            char words[32];
            snprintf(words, sizeof words, "for chunk %zu (", stop_at);
            assert_contains(devmem_last_error(), words);
            assert_false(devmem_pipeline_chunk_finished(job.pipeline, stop_at));
            assert_int_equal(check_outputs(&job), job.calls[0] + job.calls[1] - 1);
            assert_true(devices == 2 || job.calls[0] == stop_at + 1);

            job.stop_at = SIZE_MAX;
            assert_ok(devmem_pipeline_run(job.pipeline, triple, NULL, &job));
            assert_int_equal(check_outputs(&job), CHUNKS);
            close_job(&job);
        }
    }
}

static bool stop_halfway(size_t finished, size_t total, void *context)
{
    (void)context;
    return finished < total / 2;
}

static void the_progress_callback_can_cancel(void **state)
{
    (void)state;
    struct job job;
    open_job(&job, COUNT, CHUNK);
    assert_refused(devmem_pipeline_run(job.pipeline, triple, stop_halfway, &job), CANCELLED,
                   "progress callback");
    assert_in_range(check_outputs(&job), CHUNKS / 2, CHUNKS / 2 + 3);
    close_job(&job);
}

static bool is_reached(struct job *job)
{
    return job->reached;
}

static bool is_released(struct job *job)
{
    return job->released;
}

static void *interfere(void *context)
{
    struct job *job = context;
    await(job, is_reached);
    if (devmem_pipeline_destroy(job->pipeline) != DEVMEM_ERR_BUSY ||
        devmem_pipeline_finish(job->pipeline) != DEVMEM_ERR_BUSY ||
        devmem_pipeline_start(job->pipeline) != DEVMEM_ERR_BUSY ||
        devmem_pipeline_cancel(job->pipeline) != DEVMEM_OK) {
        job->saw_a_fault = true;
    }
    job->released = true;
    return NULL;
}

static devmem_status pause_at_chunk_5(const devmem_chunk *chunk, void *context)
{
    struct job *job = context;
    if (chunk->index == 5) {
        job->reached = true;
        await(job, is_released);
    }
    return triple(chunk, job);
}

static void another_thread_can_only_cancel(void **state)
{
    (void)state;
    struct job job;
    pthread_t thread;
    open_job(&job, COUNT, CHUNK);
    require(pthread_create(&thread, NULL, interfere, &job) == 0);
    assert_refused(devmem_pipeline_run(job.pipeline, pause_at_chunk_5, NULL, &job), CANCELLED,
                   "cancelled with 6 of 40");
    pthread_join(thread, NULL);
    assert_int_equal(check_outputs(&job), 6);
    assert_ok(devmem_pipeline_cancel(job.pipeline)); /* no run is in progress */
    assert_ok(devmem_pipeline_run(job.pipeline, triple, NULL, &job));
    assert_int_equal(check_outputs(&job), 40);
    close_job(&job);
}

/* ---- Threads that end during a run ---- */

static bool listen_at_a_cancellation_point(size_t finished, size_t total, void *context)
{
    pthread_testcancel();
    return listen_in(finished, total, context);
}

static void *run_and_be_cancelled(void *context)
{
    struct job *job = context;
    job->caller = pthread_self();
    if (devmem_pipeline_run(job->pipeline, pause_at_chunk_5, listen_at_a_cancellation_point, job)) {
        job->saw_a_fault = true;
    }
    pthread_testcancel();
    return NULL;
}

static void a_cancelled_thread_finishes_its_run_first(void **state)
{
    (void)state;
    for (int devices = 1; devices <= 2 && devices <= devmem_device_count(); devices++) {
        struct job job;
        pthread_t thread;
        void *result = NULL;
        open_job(&job, COUNT, CHUNK);
        if (devices == 2) {
            use_two_devices(&job);
        }
        require(pthread_create(&thread, NULL, run_and_be_cancelled, &job) == 0);
        await(&job, is_reached);
        pthread_cancel(thread);
        job.released = true;
        pthread_join(thread, &result);
        assert_ptr_equal(result, PTHREAD_CANCELED);
        assert_int_equal(check_outputs(&job), CHUNKS);
        assert_int_equal(job.heard, COUNT);
        close_job(&job);
    }
}

static devmem_status exit_at_chunk_5(const devmem_chunk *chunk, void *context)
{
    if (chunk->index == 5) {
        pthread_exit(NULL);
    }
    return triple(chunk, context);
}

static void *run_until_the_kernel_exits(void *context)
{
    struct job *job = context;
    if (devmem_pipeline_run(job->pipeline, exit_at_chunk_5, NULL, job) != DEVMEM_ERR_CANCELLED) {
        job->saw_a_fault = true;
    }
    return NULL;
}

static bool exit_at_once(size_t finished, size_t total, void *context)
{
    (void)finished, (void)total;
    struct job *job = context;
    job->released = true;
    pthread_exit(NULL);
}

static void *run_until_the_progress_callback_exits(void *context)
{
    struct job *job = context;
    devmem_pipeline_run(job->pipeline, pause_at_chunk_5, exit_at_once, job);
    job->saw_a_fault = true;
    return NULL;
}

static void a_callback_may_end_its_thread(void **state)
{
    (void)state;
    void *(*const runs[])(void *) = {run_until_the_kernel_exits,
                                     run_until_the_progress_callback_exits};
    for (int devices = 1; devices <= 2 && devices <= devmem_device_count(); devices++) {
        for (size_t index = 0; index < COUNT_OF(runs); index++) {
            struct job job;
            pthread_t thread;
            open_job(&job, COUNT, CHUNK);
            if (devices == 2) {
                use_two_devices(&job);
            }
            require(pthread_create(&thread, NULL, runs[index], &job) == 0);
            pthread_join(thread, NULL);
            assert_int_equal(check_outputs(&job), job.calls[0] + job.calls[1]);
            assert_ok(devmem_pipeline_run(job.pipeline, triple, NULL, &job));
            assert_int_equal(check_outputs(&job), CHUNKS);
            close_job(&job);
        }
    }
}

/* ---- Refusals ---- */

static void overlapping_arrays_are_refused(void **state)
{
    (void)state;
    struct job job = {.stop_at = SIZE_MAX};
    uint32_t values[5] = {1, 2, 3, 4, 5};
    assert_ok(devmem_pipeline_create(4, &job.pipeline));
    assert_ok(devmem_pipeline_add_input(job.pipeline, values, 4));
    assert_ok(devmem_pipeline_add_output(job.pipeline, values, 4));
    assert_ok(devmem_pipeline_set_halo(job.pipeline, 0, 1));
    assert_refused(devmem_pipeline_start(job.pipeline), OVERLAP, "halo");
    assert_ok(devmem_pipeline_set_halo(job.pipeline, 0, 0));
    assert_ok(devmem_pipeline_run(job.pipeline, triple, NULL, &job));
    assert_memory_equal(values, ((uint32_t[]){3, 6, 9, 12, 5}), sizeof values);
    assert_ok(devmem_pipeline_add_input(job.pipeline, values + 1, 4));
    assert_refused(devmem_pipeline_start(job.pipeline), OVERLAP, "overlaps array 2");
    assert_ok(devmem_pipeline_destroy(job.pipeline));

    assert_ok(devmem_pipeline_create(4, &job.pipeline));
    assert_ok(devmem_pipeline_add_in_place(job.pipeline, values, 4));
    assert_ok(devmem_pipeline_set_halo(job.pipeline, 1, 0));
    assert_refused(devmem_pipeline_start(job.pipeline), OVERLAP, "halo");
    assert_ok(devmem_pipeline_set_halo(job.pipeline, 0, 0));
    assert_ok(devmem_pipeline_add_output(job.pipeline, values, 4));
    assert_refused(devmem_pipeline_start(job.pipeline), OVERLAP, "overlaps array 1");
    close_job(&job);
}

static void bad_descriptions_are_refused(void **state)
{
    (void)state;
    char bytes[10] = {0};
    devmem_pipeline *pipeline = NULL;
    devmem_buffer *fixed = NULL;
    devmem_buffer *remote = NULL;
    assert_ok(devmem_buffer_wrap_const(bytes, 10, 1, 0, &fixed));
    assert_ok(devmem_buffer_create_on(0, 10, 1, 0, &remote));
    assert_refused(devmem_pipeline_create(10, NULL), ARGUMENT, "`out`");
    assert_refused(devmem_pipeline_create(SIZE_MAX, &pipeline), ARGUMENT, "elements");
    assert_ok(devmem_pipeline_create(10, &pipeline));
    assert_refused(devmem_pipeline_start(pipeline), ARGUMENT, "start: the pipeline has no array");
    assert_refused(devmem_pipeline_run(pipeline, NULL, NULL, NULL), ARGUMENT, "`kernel`");
    assert_refused(devmem_pipeline_add_input(pipeline, NULL, 1), ARGUMENT, "add_input: ");
    assert_refused(devmem_pipeline_add_output(pipeline, bytes, 0), ARGUMENT, "add_output: ");
    assert_refused(devmem_pipeline_add_in_place(pipeline, bytes, SIZE_MAX), ARGUMENT, "in_place: ");
    assert_refused(devmem_pipeline_add_buffer(pipeline, NULL, DEVMEM_TO, 0), HANDLE, "NULL");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, DEVMEM_TO, 2), RANGE, "too short");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, DEVMEM_FROM, 0), DIRECTION,
                   "read-only");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, DEVMEM_ALLOC, 0), DIRECTION,
                   "tofrom");
    assert_refused(devmem_pipeline_add_buffer(pipeline, remote, DEVMEM_TO, 0), UNSUPPORTED,
                   "device-only");
    assert_refused(devmem_pipeline_add_device(pipeline, 99), NO_DEVICE, "99");
    assert_ok(devmem_pipeline_add_device(pipeline, 0));
    assert_refused(devmem_pipeline_add_device(pipeline, 0), ARGUMENT, "already");
    for (int index = 0; index < DEVMEM_PIPELINE_MAX; index++) {
        assert_ok(devmem_pipeline_add_input(pipeline, bytes, 1));
    }
    assert_refused(devmem_pipeline_add_input(pipeline, bytes, 1), ARGUMENT, "at most 64");
    assert_refused(devmem_pipeline_get_report(pipeline, NULL), ARGUMENT, "`report`");
    assert_getter_refused(devmem_pipeline_chunk_finished(pipeline, 0), RANGE);
    assert_ok(devmem_pipeline_destroy(pipeline));
    assert_refused(devmem_pipeline_cancel(pipeline), HANDLE, "has been destroyed");
    assert_refused(devmem_pipeline_start((devmem_pipeline *)fixed), HANDLE, "pipeline handle");
    assert_ok(devmem_pipeline_destroy(NULL));
    assert_ok(devmem_buffer_destroy(fixed));
    assert_ok(devmem_buffer_destroy(remote));
}

static void a_destroyed_pipeline_is_refused(void **state)
{
    (void)state;
    devmem_pipeline *pipeline = NULL;
    devmem_buffer *buffer = NULL;
    devmem_pipeline_report report = {.struct_size = sizeof report};
    assert_ok(devmem_buffer_create(8, 1, 0, &buffer));
    assert_ok(devmem_pipeline_create(8, &pipeline));
    assert_refused(devmem_pipeline_add_buffer(pipeline, buffer, DEVMEM_TOFROM, SIZE_MAX), RANGE,
                   "too short");
    assert_ok(devmem_pipeline_destroy(pipeline));
    assert_status(devmem_pipeline_add_buffer(pipeline, buffer, DEVMEM_TO, 0), DEVMEM_ERR_HANDLE);
    assert_status(devmem_pipeline_add_device(pipeline, 0), DEVMEM_ERR_HANDLE);
    assert_status(devmem_pipeline_set_chunk_size(pipeline, 1), DEVMEM_ERR_HANDLE);
    assert_status(devmem_pipeline_get_report(pipeline, &report), DEVMEM_ERR_HANDLE);
    assert_getter_refused(devmem_pipeline_chunk_finished(pipeline, 0), HANDLE);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void steps_out_of_order_are_refused(void **state)
{
    (void)state;
    struct job job;
    open_job(&job, COUNT, CHUNK);
    devmem_chunk chunk = {0};
    assert_refused(devmem_pipeline_next(job.pipeline, 0, &chunk), ARGUMENT, "struct_size");
    chunk.struct_size = sizeof chunk;
    assert_refused(devmem_pipeline_next(job.pipeline, 0, &chunk), ARGUMENT, "not running");
    assert_refused(devmem_pipeline_finish(job.pipeline), ARGUMENT, "not running");
    assert_ok(devmem_pipeline_start(job.pipeline));
    assert_refused(devmem_pipeline_set_halo(job.pipeline, 1, 1), BUSY, "in use");
    assert_refused(devmem_pipeline_done(job.pipeline, 0, DEVMEM_OK), ARGUMENT, "no chunk out");
    assert_refused(devmem_pipeline_next(job.pipeline, 1, &chunk), ARGUMENT, "not one of");
    assert_ok(devmem_pipeline_next(job.pipeline, 0, &chunk));
    assert_refused(devmem_pipeline_next(job.pipeline, 0, &chunk), BUSY, "still out");
    close_job(&job); /* in mid-run; the teardown checks that it freed the chunks */
}

int run_stopping_tests(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_failure_reports_exactly_what_finished),
        DEVICE_TEST(the_progress_callback_can_cancel),
        DEVICE_TEST(another_thread_can_only_cancel),
        DEVICE_TEST(a_cancelled_thread_finishes_its_run_first),
        DEVICE_TEST(a_callback_may_end_its_thread),
        DEVICE_TEST(overlapping_arrays_are_refused),
        DEVICE_TEST(bad_descriptions_are_refused),
        DEVICE_TEST(a_destroyed_pipeline_is_refused),
        DEVICE_TEST(steps_out_of_order_are_refused),
    };
    return cmocka_run_group_tests_name("stopping", tests, NULL, NULL);
}
