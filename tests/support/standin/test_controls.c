/* The ways in which a test steers the stand-in driver. */
#include "test_standin_cuda.h"

#include <pthread.h>
#include <sched.h>

static void chosen_calls_fail_and_are_counted(void **state)
{
    (void)state;
    uint64_t all = standin_cuda_calls(NULL);
    uint64_t own = standin_cuda_calls("cuCtxSynchronize");
    standin_cuda_fail("cuCtxSynchronize", 1, 2, CUDA_ERROR_UNKNOWN);
    assert_ok(cuCtxSynchronize());
    assert_ok(cuStreamSynchronize(NULL));
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_UNKNOWN);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_UNKNOWN);
    assert_ok(cuCtxSynchronize());
    assert_int_equal(standin_cuda_calls("cuCtxSynchronize") - own, 4);
    assert_int_equal(standin_cuda_calls(NULL) - all, 5);

    standin_cuda_fail("cuCtxSynchronize", 0, 9, CUDA_ERROR_UNKNOWN);
    standin_cuda_fail(NULL, 0, 9, CUDA_ERROR_UNKNOWN);
    assert_int_equal(cuStreamSynchronize(NULL), CUDA_ERROR_UNKNOWN);
    standin_cuda_fail(NULL, 0, 0, 0);
    assert_ok(cuCtxSynchronize());
}

static void an_error_that_cuda_h_calls_lasting_lasts(void **state)
{
    CUdeviceptr device = new_device_memory(1);
    CUstream stream = new_stream();
    for (int error = 700; error < 730; error++) {
        bool lasts = error == 700 || error == 702 || error == 710 ||
                     (error >= 714 && error <= 719) || error == 721;
        standin_cuda_fail("cuStreamQuery", 0, 1, error);
        assert_int_equal(cuStreamQuery(stream), error);
        assert_int_equal(cuMemsetD8Async(device, 1, 1, NULL), lasts ? error : 0);
        assert_int_equal(cuStreamSynchronize(stream), lasts ? error : 0);
        assert_ok(cuCtxSetCurrent(*state));
        standin_cuda_fail(NULL, 0, 0, 0);
        assert_ok(cuCtxSynchronize());
    }
}

static void *synchronize(void *stream)
{
    return (void *)(uintptr_t)cuStreamSynchronize(stream);
}

static void a_held_wait_blocks_only_its_caller(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(1);
    CUstream stream = new_stream();
    assert_ok(cuMemsetD8Async(device, 1, 1, stream));
    CUevent event = new_event(stream);
    standin_cuda_hold(true);

    pthread_t thread;
    uint64_t before = standin_cuda_calls("cuStreamSynchronize");
    assert_int_equal(pthread_create(&thread, NULL, synchronize, stream), 0);
    while (standin_cuda_calls("cuStreamSynchronize") == before) {
        sched_yield();
    }
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    assert_int_equal(device_byte(device), STANDIN_GARBAGE);

    standin_cuda_hold(false);
    void *result = NULL;
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_ok((uintptr_t)result);
    assert_int_equal(device_byte(device), 1);
}

int run_control_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(chosen_calls_fail_and_are_counted),
        TEST(an_error_that_cuda_h_calls_lasting_lasts),
        TEST(a_held_wait_blocks_only_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

static void the_environment_sets_faults(void **state)
{
    (void)state;
    CUdeviceptr device = 0;
    assert_int_equal(cuMemAllocManaged(&device, 1, CU_MEM_ATTACH_GLOBAL), CUDA_ERROR_OUT_OF_MEMORY);

    device = new_device_memory(1);
    CUstream stream = new_stream();
    unsigned char byte = 0;
    assert_ok(cuMemcpyHtoD_v2(device, "\1", 1));
    assert_ok(cuStreamWaitEvent(stream, new_event(NULL), 0));
    assert_ok(cuMemcpyDtoHAsync_v2(&byte, device, 1, stream));
    assert_int_equal(byte, STANDIN_GARBAGE);

    assert_ok(cuMemcpyHtoDAsync_v2(device, "\2", 1, NULL));
    assert_int_equal(device_byte(device), 1);
}

int run_fault_tests(void)
{
    const struct CMUnitTest tests[] = {TEST(the_environment_sets_faults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int make_calls_to_report(void)
{
    void *context = NULL;
    create_context(&context);
    new_device_memory(1000);
    CUdeviceptr device = new_device_memory(1);
    assert_ok(cuMemFree_v2(device));
    assert_invalid(cuMemFree_v2(device));
    return 0;
}
