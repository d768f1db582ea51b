/* The stand-in driver runs work as late as it may, and no later. */
#include "test_standin_cuda.h"

static void a_wait_runs_only_what_it_covers(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(4);
    CUstream stream = new_stream();
    CUstream other = new_stream();
    assert_ok(cuMemsetD8Async(device, 1, 1, stream));
    CUevent event = new_event(stream);
    assert_ok(cuMemsetD8Async(device, 2, 1, stream));
    assert_ok(cuMemsetD8Async(device + 1, 3, 1, other));
    assert_int_equal(device_byte(device), STANDIN_GARBAGE);
    assert_ok(cuEventSynchronize(event));
    assert_int_equal(device_byte(device), 1);
    assert_ok(cuStreamQuery(stream));
    assert_int_equal(device_byte(device), 2);
    assert_ok(cuStreamDestroy_v2(other));
    assert_int_equal(device_byte(device + 1), STANDIN_GARBAGE);
    assert_ok(cuCtxSynchronize());
    assert_int_equal(device_byte(device + 1), 3);
}

static void only_a_wait_or_a_blocking_stream_follows_the_legacy_one(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(1);
    unsigned char *pinned = new_pinned_memory(1);
    CUstream stream = new_stream();
    unsigned char pageable = 1;
    assert_ok(cuMemcpyHtoD_v2(device, &pageable, 1));
    pageable = 2;
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    *pinned = 0;
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(*pinned, STANDIN_GARBAGE);

    CUevent event = new_event(CU_STREAM_LEGACY);
    assert_ok(cuStreamWaitEvent(stream, event, 0));
    assert_ok(cuMemcpyHtoD_v2(device, &pageable, 1));
    assert_ok(cuEventRecord(event, NULL));
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(*pinned, 1);

    assert_ok(cuStreamCreate(&stream, 0));
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    assert_ok(cuStreamSynchronize(NULL));
    assert_int_equal(*pinned, 2);
}

static void pinned_memory_is_read_late_and_pageable_memory_at_once(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(2);
    unsigned char *pinned = new_pinned_memory(1);
    unsigned char pageable[2] = {1, 1};
    CUstream stream = new_stream();
    uint64_t before = live().pageable_async_copies;
    *pinned = 1;
    assert_ok(cuMemcpyHtoDAsync_v2(device, pinned, 1, stream));
    assert_ok(cuMemcpyHtoDAsync_v2(device + 1, pageable, 1, stream));
    *pinned = pageable[0] = 2;
    assert_ok(cuMemcpyDtoHAsync_v2(pageable, device, 2, stream));
    assert_memory_equal(pageable, "\2\1", 2);
    assert_int_equal(live().pageable_async_copies - before, 2);
}

static void a_free_waits_for_the_whole_gpu(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(1);
    unsigned char *pinned = new_pinned_memory(1);
    CUstream stream = new_stream();
    uint64_t waits = live().device_waits;
    assert_ok(cuMemsetD8Async(device, 1, 1, stream));
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    CUdeviceptr unrelated = new_device_memory(1);
    assert_int_equal(*pinned, STANDIN_GARBAGE);
    assert_int_equal(live().device_waits, waits);
    assert_ok(cuMemFree_v2(unrelated));
    assert_int_equal(*pinned, 1);

    assert_ok(cuMemsetD8Async(device, 2, 1, stream));
    assert_ok(cuMemFreeHost(pinned));
    assert_int_equal(device_byte(device), 2);
    assert_int_equal(live().device_waits, waits + 2);
}

static void the_legacy_backlog_is_bounded(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(1);
    CUstream stream = new_stream();
    for (int i = 0; i < 1100; i++) {
        assert_ok(cuMemcpyHtoD_v2(device, "\1", 1));
    }
    assert_ok(cuMemcpyHtoD_v2(device, "\2", 1));
    unsigned char byte = 0;
    assert_ok(cuMemcpyDtoHAsync_v2(&byte, device, 1, stream));
    assert_int_equal(byte, 1);
}

int run_ordering_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_wait_runs_only_what_it_covers),
        TEST(only_a_wait_or_a_blocking_stream_follows_the_legacy_one),
        TEST(pinned_memory_is_read_late_and_pageable_memory_at_once),
        TEST(a_free_waits_for_the_whole_gpu),
        TEST(the_legacy_backlog_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
