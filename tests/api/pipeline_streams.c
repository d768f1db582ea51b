/*
 * Pipelines on the stand-in drivers, which run each copy as late as they may and can fail any. The
 * runtime's own copies play the part of kernels, so that this needs no GPU image.
 */
#include "driver.h"
#include "fixture.h"
#include "standin/standin_hsa.h"

#include <devmem/copy.h>
#include <devmem/pipeline.h>

#include <dlfcn.h>
#include <omp.h>

enum {
    CHUNK = 1000,
    CHUNKS = 12,
    SIZE = CHUNK * CHUNKS,
    DRIVER_ERROR = 999,
};

static devmem_status copy_across(const devmem_chunk *chunk, void *context)
{
    (void)context;
    const int id = chunk->device;
    const int host = omp_get_initial_device();
    char bytes[CHUNK];
    const bool failed = omp_target_memcpy(bytes, chunk->data[0], chunk->count, 0, 0, host, id) ||
                        omp_target_memcpy(chunk->data[1], bytes, chunk->count, 0, 0, id, host);
    return failed ? DEVMEM_ERR_UNSUPPORTED : DEVMEM_OK;
}

/* Has the HSA runtime fail one asynchronous copy, of either direction, after `skip` others. */
static void fail_hsa_copy(int skip)
{
    void *address =
        dlsym(dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD), "standin_hsa_inject");
    void (*inject)(enum standin_hsa_fault, int, int) = NULL;
    require(address);
    memcpy(&inject, &address, sizeof address);
    inject(STANDIN_HSA_FAIL_COPY, skip, 1);
}

/* Runs a pipeline, and checks its outputs against its report. Gives the chunks that finished. */
static size_t run(unsigned flags, int devices, const char *failing, int skip)
{
    devmem_buffer *in = NULL;
    devmem_buffer *out = NULL;
    devmem_pipeline *pipeline = NULL;
    assert_ok(devmem_buffer_create(SIZE, 1, flags, &in));
    assert_ok(devmem_buffer_create(SIZE, 1, flags, &out));
    fill_pattern(devmem_buffer_data(in), SIZE, 1);
    fill_pattern(devmem_buffer_data(out), SIZE, 2);
    assert_ok(devmem_pipeline_create(SIZE, &pipeline));
    assert_ok(devmem_pipeline_add_buffer(pipeline, in, DEVMEM_TO, 0));
    assert_ok(devmem_pipeline_add_buffer(pipeline, out, DEVMEM_FROM, 0));
    assert_ok(devmem_pipeline_set_chunk_size(pipeline, CHUNK));
    for (int device = 0; device < devices; device++) {
        assert_ok(devmem_pipeline_add_device(pipeline, device));
    }
    if (failing && is_module("AMD_GPU")) {
        fail_hsa_copy(skip);
        assert_refused(devmem_pipeline_run(pipeline, copy_across, NULL, NULL), DEVICE,
                       "HSA runtime failed to copy");
    } else if (failing) {
        const struct driver *driver = need_standin_fast_path();
        driver->inject(failing, skip, 1, DRIVER_ERROR);
        assert_refused(devmem_pipeline_run(pipeline, copy_across, NULL, NULL), DEVICE, "error 999");
        driver->inject(NULL, 0, 0, 0);
    } else {
        assert_ok(devmem_pipeline_run(pipeline, copy_across, NULL, NULL));
    }
    size_t count = 0;
    for (size_t index = 0; index < CHUNKS; index++) {
        const bool finished = devmem_pipeline_chunk_finished(pipeline, index);
        assert_pattern(devmem_buffer_data(out), index * CHUNK, (index + 1) * CHUNK,
                       finished ? 1 : 2);
        count += finished;
    }
    assert_ok(devmem_pipeline_destroy(pipeline));
    /* The run has reported the failure, so the buffers do not. */
    assert_ok(devmem_read(in, DEVMEM_PLACE_HOST, 0, 1, &(char){0}));
    assert_ok(devmem_read(out, DEVMEM_PLACE_HOST, 0, 1, &(char){0}));
    assert_ok(devmem_buffer_destroy(in));
    assert_ok(devmem_buffer_destroy(out));
    return count;
}

static void copies_and_kernels_keep_their_order(void **state)
{
    (void)state;
    for (int devices = 1; devices <= 2; devices++) {
        assert_int_equal(run(0, devices, NULL, 0), CHUNKS);
        assert_int_equal(run(DEVMEM_PINNED, devices, NULL, 0), CHUNKS);
    }
}

static void any_copy_can_fail(void **state)
{
    (void)state;
    if (is_module("AMD_GPU")) {
        for (int trial = 0; trial < 4 * CHUNKS; trial++) {
            const unsigned flags = trial % 2 ? DEVMEM_PINNED : 0;
            assert_in_range(run(flags, 1, "any", trial / 2), 0, CHUNKS - 1);
            assert_in_range(run(flags, 2, "any", trial / 2), 0, CHUNKS - 1);
        }
        return;
    }
    for (int trial = 0; trial < 4 * CHUNKS; trial++) {
        const unsigned flags = trial % 2 ? DEVMEM_PINNED : 0;
        const char *symbol = trial / 2 % 2 ? "cuMemcpyHtoDAsync_v2" : "cuMemcpyDtoHAsync_v2";
        assert_int_equal(run(flags, 1, symbol, trial / 4), trial / 4);
        assert_in_range(run(flags, 2, symbol, trial / 4), 0, CHUNKS - 1);
    }
}

int main(void)
{
    fixture_start();
    const struct CMUnitTest streams[] = {
        DEVICE_TEST(copies_and_kernels_keep_their_order),
        DEVICE_TEST(any_copy_can_fail),
    };
    return cmocka_run_group_tests(streams, NULL, NULL) != 0;
}
