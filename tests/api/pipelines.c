/* The contract of pipelines, with real kernels. */
#include "fixture.h"

#include <devmem/access.h>
#include <devmem/pipeline.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    UNTOUCHED = 7, /* not a multiple of 3, so never a result of triple() */
    CHUNK = 100,
    CHUNKS = 40,
    COUNT = CHUNK * CHUNKS - 13,
};

/* Callbacks may be on other threads, where cmocka cannot fail, so they only take notes. */
struct job {
    devmem_pipeline *pipeline;
    size_t count;
    uint32_t *in, *out;
    atomic_size_t calls[2]; /* by device */
    size_t stop_at;         /* a chunk */
    devmem_status stop_with;
    atomic_bool reached, released;
    size_t heard;
    pthread_t caller;
    atomic_bool saw_a_fault;
};

static void open_job(struct job *job, size_t count, size_t chunk_size)
{
    *job = (struct job){.count = count, .stop_at = SIZE_MAX, .caller = pthread_self()};
    job->in = malloc(count * sizeof *job->in);
    job->out = malloc(count * sizeof *job->out);
    require(job->in && job->out);
    for (size_t index = 0; index < count; index++) {
        job->in[index] = (uint32_t)index;
        job->out[index] = UNTOUCHED;
    }
    assert_ok(devmem_pipeline_create(count, &job->pipeline));
    assert_ok(devmem_pipeline_add_input(job->pipeline, job->in, sizeof *job->in));
    assert_ok(devmem_pipeline_add_output(job->pipeline, job->out, sizeof *job->out));
    assert_ok(devmem_pipeline_set_chunk_size(job->pipeline, chunk_size));
}

static void use_two_devices(const struct job *job)
{
    assert_ok(devmem_pipeline_add_device(job->pipeline, 0));
    assert_ok(devmem_pipeline_add_device(job->pipeline, 1));
}

static devmem_pipeline_report report_of(const devmem_pipeline *pipeline)
{
    devmem_pipeline_report report = {.struct_size = sizeof report};
    assert_ok(devmem_pipeline_get_report(pipeline, &report));
    return report;
}

/* Checks that exactly the chunks reported as finished were written, and gives their number. */
static size_t check_outputs(const struct job *job)
{
    const devmem_pipeline_report report = report_of(job->pipeline);
    size_t chunks = 0;
    size_t elements = 0;
    bool finished = false;
    for (size_t index = 0; index < job->count; index++) {
        if (report.chunks > 0 && index % report.chunk_size == 0) {
            finished = devmem_pipeline_chunk_finished(job->pipeline, index / report.chunk_size);
            chunks += finished;
        }
        elements += finished;
        require(job->out[index] == (finished ? 3 * index : UNTOUCHED));
    }
    assert_int_equal(report.finished_chunks, chunks);
    assert_int_equal(report.finished_elements, elements);
    assert_false(job->saw_a_fault);
    return chunks;
}

static void close_job(struct job *job)
{
    assert_ok(devmem_pipeline_destroy(job->pipeline));
    free(job->in);
    free(job->out);
}

static devmem_status triple(const devmem_chunk *chunk, void *context)
{
    struct job *job = context;
    const uint32_t *in = chunk->data[0];
    uint32_t *out = chunk->data[1];
    const size_t count = chunk->count;
#pragma omp target teams distribute parallel for simd device(chunk->device) is_device_ptr(in, out)
    for (size_t index = 0; index < count; index++) {
        out[index] = 3 * in[index];
    }
    job->calls[chunk->device]++;
    return chunk->index == job->stop_at ? job->stop_with : DEVMEM_OK;
}

static bool listen_in(size_t finished, size_t total, void *context)
{
    struct job *job = context;
    if (finished <= job->heard || total != job->count ||
        !pthread_equal(job->caller, pthread_self())) {
        job->saw_a_fault = true;
    }
    job->heard = finished;
    return true;
}

static void assert_moved(devmem_pool_stats before, size_t up, size_t down)
{
    const devmem_pool_stats after = stats_of(0);
    if (has_own_memory()) {
        assert_int_equal(after.bytes_to_device - before.bytes_to_device, up);
        assert_int_equal(after.bytes_from_device - before.bytes_from_device, down);
    }
    assert_int_equal(after.in_use, before.in_use);
}

/* ---- Results ---- */

static void every_size_of_chunk_gives_the_result(void **state)
{
    (void)state;
    const size_t sizes[] = {1, 2, 24, 25, 49, 50, 51, SIZE_MAX, 0};
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        struct job job;
        open_job(&job, 50, sizes[index]);
        const devmem_pool_stats before = stats_of(0);
        assert_ok(devmem_pipeline_run(job.pipeline, triple, listen_in, &job));
        assert_moved(before, 200, 200);
        assert_int_equal(check_outputs(&job), sizes[index] ? 49 / sizes[index] + 1 : 1);
        assert_int_equal(job.calls[0], report_of(job.pipeline).chunks);
        assert_int_equal(job.heard, 50);
        close_job(&job);
    }
}

static void no_elements_need_no_kernel(void **state)
{
    (void)state;
    struct job job = {0};
    assert_ok(devmem_pipeline_create(0, &job.pipeline));
    assert_ok(devmem_pipeline_add_in_place(job.pipeline, NULL, 4));
    assert_ok(devmem_pipeline_run(job.pipeline, triple, listen_in, &job));
    assert_int_equal(job.calls[0], 0);
    assert_int_equal(check_outputs(&job), 0);
    close_job(&job);
}

static devmem_status mix(const devmem_chunk *chunk, void *context)
{
    (void)context;
    const unsigned char *triples = chunk->data[0];
    uint64_t *sums = chunk->data[1];
    const uint16_t *weights = chunk->data[2];
    unsigned char *lasts = chunk->data[3];
    const size_t count = chunk->count;
#pragma omp target device(chunk->device) is_device_ptr(triples, sums, weights, lasts)
    for (size_t index = 0; index < count; index++) {
        sums[index] += (uint64_t)triples[3 * index] * weights[index];
        lasts[index] = triples[3 * index + 2];
    }
    const uintptr_t bits =
        (uintptr_t)triples | (uintptr_t)sums | (uintptr_t)weights | (uintptr_t)lasts;
    return bits % 256 == 0 ? DEVMEM_OK : DEVMEM_ERR_ARGUMENT;
}

static void arrays_of_every_kind_move_once_in_each_run(void **state)
{
    (void)state;
    static uint64_t sums[COUNT];
    static uint16_t weights[COUNT];
    devmem_buffer *triples = patterned_buffer((size_t)3 * COUNT, 1);
    devmem_buffer *lasts = NULL;
    assert_ok(devmem_buffer_create(COUNT + 1, 1, DEVMEM_PINNED, &lasts));
    for (size_t index = 0; index < COUNT; index++) {
        sums[index] = weights[index] = (uint16_t)index;
    }
    devmem_pipeline *pipeline = NULL;
    assert_ok(devmem_pipeline_create(COUNT, &pipeline));
    assert_ok(devmem_pipeline_add_buffer(pipeline, triples, 3, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(triples));
    assert_ok(devmem_pipeline_add_in_place(pipeline, sums, sizeof *sums));
    assert_ok(devmem_pipeline_add_input(pipeline, weights, sizeof *weights));
    assert_ok(devmem_pipeline_add_buffer(pipeline, lasts, 0, DEVMEM_FROM));
    const unsigned char *last = devmem_buffer_data(lasts);
    for (size_t run = 1; run <= 2; run++) {
        const devmem_pool_stats before = stats_of(0);
        assert_ok(devmem_pipeline_set_chunk_size(pipeline, 333 * run));
        assert_ok(devmem_pipeline_run(pipeline, mix, NULL, NULL));
        assert_moved(before, (size_t)COUNT * (3 + 8 + 2), (size_t)COUNT * (8 + 1));
        for (size_t index = 0; index < COUNT; index++) {
            require(sums[index] == index + run * index * pattern_at(1, 3 * index));
            require(last[index] == pattern_at(1, 3 * index + 2));
        }
        assert_int_equal(last[COUNT], 0);
    }
    assert_ok(devmem_pipeline_destroy(pipeline));
    assert_ok(devmem_buffer_destroy(lasts));
}

struct halo {
    ptrdiff_t before, after;
};

static devmem_status sum_window(const devmem_chunk *chunk, void *context)
{
    const struct halo halo = *(const struct halo *)context;
    const uint32_t *in = chunk->data[0];
    uint32_t *out = chunk->data[1];
    const ptrdiff_t count = (ptrdiff_t)chunk->count;
    const ptrdiff_t low = -(ptrdiff_t)chunk->halo_before;
    const ptrdiff_t end = count + (ptrdiff_t)chunk->halo_after;
#pragma omp target device(chunk->device) is_device_ptr(in, out) firstprivate(halo)
    for (ptrdiff_t index = 0; index < count; index++) {
        out[index] = 0;
        for (ptrdiff_t other = index - halo.before; other <= index + halo.after; other++) {
            out[index] += other >= low && other < end ? in[other] : 0;
        }
    }
    return DEVMEM_OK;
}

static void halos_are_cut_at_the_ends(void **state)
{
    (void)state;
    struct halo halos[] = {{1, 1}, {0, 3}, {70, 0}, {130, 250}, {1000, 1000}};
    const ptrdiff_t count = 450;
    for (size_t test = 0; test < COUNT_OF(halos); test++) {
        const struct halo halo = halos[test];
        struct job job;
        open_job(&job, (size_t)count, CHUNK);
        assert_ok(devmem_pipeline_set_halo(job.pipeline, (size_t)halo.before, (size_t)halo.after));
        const devmem_pool_stats before = stats_of(0);
        assert_ok(devmem_pipeline_run(job.pipeline, sum_window, NULL, &halos[test]));
        size_t uploaded = 0;
        for (ptrdiff_t index = 0; index < count; index++) {
            uint32_t sum = 0;
            for (ptrdiff_t other = 0; other < count; other++) {
                sum +=
                    other >= index - halo.before && other <= index + halo.after ? job.in[other] : 0;
                uploaded += index % CHUNK == 0 && other >= index - halo.before &&
                            other < index + CHUNK + halo.after;
            }
            assert_int_equal(job.out[index], sum);
        }
        assert_moved(before, 4 * uploaded, 4 * (size_t)count);
        close_job(&job);
    }
}

/* ---- Memory ---- */

static devmem_status triple_within_limit(const devmem_chunk *chunk, void *context)
{
    const devmem_pool_stats stats = stats_of(0);
    return stats.reserved <= stats.limit ? triple(chunk, context) : DEVMEM_ERR_DEVICE_MEMORY;
}

static void ten_times_the_limit_runs_within_it(void **state)
{
    (void)state;
    struct job job;
    open_job(&job, 10 * MIB / 4, 0);
    assert_ok(devmem_pool_set_limit(0, MIB));
    const devmem_pool_stats before = stats_of(0);
    assert_ok(devmem_pipeline_run(job.pipeline, triple_within_limit, NULL, &job));
    assert_moved(before, 10 * MIB, 10 * MIB);
    assert_in_range(check_outputs(&job), 60, 130);
    close_job(&job);
}

static void chunks_shrink_until_they_fit(void **state)
{
    (void)state;
    struct job job;
    devmem_buffer *hog = NULL;
    open_job(&job, 20000, 0);
    assert_ok(devmem_pool_set_limit(0, MIB));
    assert_ok(devmem_buffer_create_on(0, MIB - 32 * KIB, 1, 0, &hog));
    devmem_clear_error();
    assert_ok(devmem_pipeline_run(job.pipeline, triple_within_limit, NULL, &job));
    assert_string_equal(devmem_last_error(), "");
    assert_in_range(check_outputs(&job), 15, 64);
    close_job(&job);

    open_job(&job, 20000, 5000);
    assert_refused(devmem_pipeline_run(job.pipeline, triple, NULL, &job), DEVICE_MEMORY,
                   "smaller chunk size");
    assert_ok(devmem_buffer_destroy(hog));
    assert_ok(devmem_pool_set_limit(0, 600));
    assert_ok(devmem_pipeline_set_chunk_size(job.pipeline, 0));
    assert_refused(devmem_pipeline_start(job.pipeline), DEVICE_MEMORY, "of 1 element (");
    assert_int_equal(check_outputs(&job), 0);
    close_job(&job);
}

static void tracked_data_makes_way_and_stays_right(void **state)
{
    (void)state;
    need_own_memory();
    struct job job;
    devmem_buffer *tracked = NULL;
    devmem_access *access = NULL;
    open_job(&job, MIB / 4, 0);
    assert_ok(devmem_pipeline_destroy(job.pipeline));
    assert_ok(devmem_pool_set_limit(0, MIB));

    /* It fills the device, which alone has its contents. */
    assert_ok(devmem_buffer_create(job.count, sizeof *job.in, DEVMEM_TRACKED, &tracked));
    assert_ok(devmem_write(tracked, 0, 0, MIB, job.in));
    assert_int_equal(stats_of(0).in_use, MIB);
    assert_ok(devmem_pipeline_create(job.count, &job.pipeline));
    assert_ok(devmem_pipeline_add_buffer(job.pipeline, tracked, 0, DEVMEM_TO));
    assert_ok(devmem_pipeline_add_output(job.pipeline, job.out, sizeof *job.out));

    assert_ok(devmem_access_begin(tracked, 0, DEVMEM_READ, 0, MIB, &access));
    assert_refused(devmem_pipeline_start(job.pipeline), DEVICE_MEMORY, "no room");
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_pipeline_run(job.pipeline, triple_within_limit, NULL, &job));
    assert_in_range(check_outputs(&job), 6, 13);
    close_job(&job);
    assert_ok(devmem_buffer_destroy(tracked));
}

/* ---- Overlap, and several devices ---- */

/* Gives up after 20 seconds, which only a broken pipeline needs. */
static void await(struct job *job, bool (*condition)(struct job *))
{
    for (int round = 0; !condition(job); round++) {
        if (round == 20000) {
            job->saw_a_fault = true;
            return;
        }
        usleep(1000);
    }
}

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
    return job->calls[0] >= CHUNKS - 2; /* device 1 has one chunk, and may have staged another */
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
    assert_refused(devmem_pipeline_add_buffer(pipeline, NULL, 0, DEVMEM_TO), HANDLE, "NULL");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, 2, DEVMEM_TO), RANGE, "too short");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, 0, DEVMEM_FROM), DIRECTION,
                   "read-only");
    assert_refused(devmem_pipeline_add_buffer(pipeline, fixed, 0, DEVMEM_ALLOC), DIRECTION,
                   "tofrom");
    assert_refused(devmem_pipeline_add_buffer(pipeline, remote, 0, DEVMEM_TO), UNSUPPORTED,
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

int main(void)
{
    fixture_start();
    const struct CMUnitTest pipelines[] = {
        DEVICE_TEST(every_size_of_chunk_gives_the_result),
        DEVICE_TEST(no_elements_need_no_kernel),
        DEVICE_TEST(arrays_of_every_kind_move_once_in_each_run),
        DEVICE_TEST(halos_are_cut_at_the_ends),
        DEVICE_TEST(ten_times_the_limit_runs_within_it),
        DEVICE_TEST(chunks_shrink_until_they_fit),
        DEVICE_TEST(tracked_data_makes_way_and_stays_right),
        DEVICE_TEST(copies_go_on_while_a_chunk_is_out),
        DEVICE_TEST(a_slow_device_gets_fewer_chunks),
        DEVICE_TEST(one_thread_can_pull_from_two_devices),
        DEVICE_TEST(the_link_model_has_one_engine_and_sleeps),
        DEVICE_TEST(a_failure_reports_exactly_what_finished),
        DEVICE_TEST(the_progress_callback_can_cancel),
        DEVICE_TEST(another_thread_can_only_cancel),
        DEVICE_TEST(overlapping_arrays_are_refused),
        DEVICE_TEST(bad_descriptions_are_refused),
        DEVICE_TEST(steps_out_of_order_are_refused),
    };
    return cmocka_run_group_tests(pipelines, NULL, NULL) != 0;
}
