/* Copies that overlap kernels, and several devices. */
#include "job.h"

#include <time.h>
#include <unistd.h>

static void copies_go_on_while_a_chunk_is_out(void **state)
{
    (void)state;
    need_own_memory();
    struct job job;
    open_job(&job, COUNT, CHUNK);
    const devmem_pool_stats before = stats_of(0);
    devmem_chunk chunk = {.struct_size = sizeof chunk};
    assert_ok(devmem_pipeline_start(job.pipeline));
    assert_ok(devmem_pipeline_next(job.pipeline, 0, &chunk));
    assert_ok(devmem_pipeline_done(job.pipeline, 0, triple(&chunk, &job)));
    assert_ok(devmem_pipeline_next(job.pipeline, 0, &chunk));
    const size_t bytes = sizeof(uint32_t) * CHUNK;
    for (int round = 0; stats_of(0).bytes_to_device != before.bytes_to_device + 3 * bytes ||
                        stats_of(0).bytes_from_device != before.bytes_from_device + bytes;
         round++) {
        require(round < 20000);
        usleep(1000);
    }
    assert_refused(devmem_pipeline_finish(job.pipeline), CANCELLED, "ended with 1 of 40");
    assert_int_equal(check_outputs(&job), 1);
    close_job(&job);
}

static bool device_0_has_done_the_rest(struct job *job)
{
    return job->calls[0] >= CHUNKS - 2; /* device 1 has one chunk, and may have uploaded another */
}

static devmem_status triple_slowly_on_device_1(const devmem_chunk *chunk, void *context)
{
    if (chunk->device == 1) {
        await(context, device_0_has_done_the_rest);
    }
    return triple(chunk, context);
}

static void a_slow_device_gets_fewer_chunks(void **state)
{
    (void)state;
    need_two_devices();
    struct job job;
    open_job(&job, COUNT, CHUNK);
    use_two_devices(&job);
    assert_ok(devmem_pipeline_run(job.pipeline, triple_slowly_on_device_1, listen_in, &job));
    assert_int_equal(check_outputs(&job), CHUNKS);
    assert_in_range(job.calls[1], 1, 2);
    assert_int_equal(job.calls[0] + job.calls[1], CHUNKS);
    assert_int_equal(job.heard, COUNT);
    assert_int_equal(stats_of(1).in_use, 0);
    close_job(&job);
}

static void one_thread_can_pull_from_two_devices(void **state)
{
    (void)state;
    need_two_devices();
    struct job job;
    open_job(&job, COUNT, CHUNK);
    use_two_devices(&job);
    devmem_chunk chunk = {.struct_size = sizeof chunk};
    assert_ok(devmem_pipeline_start(job.pipeline));
    while (devmem_pipeline_next(job.pipeline, DEVMEM_ANY_DEVICE, &chunk) == DEVMEM_OK &&
           chunk.count) {
        assert_ok(devmem_pipeline_done(job.pipeline, chunk.device, triple(&chunk, &job)));
    }
    assert_ok(devmem_pipeline_finish(job.pipeline));
    assert_int_equal(check_outputs(&job), CHUNKS);
    assert_true(job.calls[0] > 0 && job.calls[1] > 0);
    close_job(&job);
}

static devmem_status do_nothing(const devmem_chunk *chunk, void *context)
{
    (void)chunk;
    (void)context;
    return DEVMEM_OK;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A busy machine only makes a run longer, and adds nothing to its processor time. */
static void the_link_model_has_one_engine_and_sleeps(void **state)
{
    (void)state;
    if (!is_module("EMULATED")) {
        skip();
    }
    assert_refused(devmem_emulate_set_link(12, 0), ARGUMENT, "bandwidth");
    assert_refused(devmem_emulate_set_link(0, 1000001), ARGUMENT, "latency");
    static char bytes[40000];
    devmem_pipeline *pipeline = NULL;
    assert_ok(devmem_pipeline_create(sizeof bytes, &pipeline));
    assert_ok(devmem_pipeline_add_in_place(pipeline, bytes, 1));
    assert_ok(devmem_pipeline_set_chunk_size(pipeline, sizeof bytes / 4));
    for (size_t has_latency = 0; has_latency < 2; has_latency++) {
        /* Either way each of the eight copies takes 25 ms. */
        assert_ok(devmem_emulate_set_link(has_latency ? 0 : 400000, has_latency * 25000));
        const double wall = seconds_on(CLOCK_MONOTONIC);
        const double processor = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        const devmem_status status = devmem_pipeline_run(pipeline, do_nothing, NULL, NULL);
        assert_ok(devmem_emulate_set_link(0, 0));
        assert_ok(status);
        assert_true(seconds_on(CLOCK_MONOTONIC) - wall >= 0.199);
        assert_true(seconds_on(CLOCK_PROCESS_CPUTIME_ID) - processor < 0.1);
    }
    assert_ok(devmem_pipeline_destroy(pipeline));
}

int run_overlap_tests(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(copies_go_on_while_a_chunk_is_out),
        DEVICE_TEST(a_slow_device_gets_fewer_chunks),
        DEVICE_TEST(one_thread_can_pull_from_two_devices),
        DEVICE_TEST(the_link_model_has_one_engine_and_sleeps),
    };
    return cmocka_run_group_tests_name("overlap", tests, NULL, NULL);
}
