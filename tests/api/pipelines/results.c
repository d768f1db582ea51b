/* The results of pipelines, and the memory that they take. */
#include "job.h"

#include <devmem/access.h>

#include <stdio.h>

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
    assert_ok(devmem_pipeline_add_buffer(pipeline, triples, DEVMEM_TO, 3));
    assert_ok(devmem_buffer_destroy(triples));
    assert_ok(devmem_pipeline_add_in_place(pipeline, sums, sizeof *sums));
    assert_ok(devmem_pipeline_add_input(pipeline, weights, sizeof *weights));
    assert_ok(devmem_pipeline_add_buffer(pipeline, lasts, DEVMEM_FROM, 0));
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
    assert_ok(devmem_pipeline_add_buffer(job.pipeline, tracked, DEVMEM_TO, 0));
    assert_ok(devmem_pipeline_add_output(job.pipeline, job.out, sizeof *job.out));

    assert_ok(devmem_access_begin(tracked, 0, DEVMEM_READ, 0, MIB, &access));
    assert_refused(devmem_pipeline_start(job.pipeline), DEVICE_MEMORY, "no room");
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_pipeline_run(job.pipeline, triple_within_limit, NULL, &job));
    assert_in_range(check_outputs(&job), 6, 13);
    close_job(&job);
    assert_ok(devmem_buffer_destroy(tracked));
}

int run_result_tests(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(every_size_of_chunk_gives_the_result),
        DEVICE_TEST(no_elements_need_no_kernel),
        DEVICE_TEST(arrays_of_every_kind_move_once_in_each_run),
        DEVICE_TEST(halos_are_cut_at_the_ends),
        DEVICE_TEST(ten_times_the_limit_runs_within_it),
        DEVICE_TEST(chunks_shrink_until_they_fit),
        DEVICE_TEST(tracked_data_makes_way_and_stays_right),
    };
    return cmocka_run_group_tests_name("results", tests, NULL, NULL);
}
