/* The primary context, as cudaSetDevice and cudaDeviceReset use it. */
#include "test_standin_cuda.h"

static bool is_active(void)
{
    unsigned flags = 0;
    int active = 0;
    assert_ok(cuDevicePrimaryCtxGetState(GPU, &flags, &active));
    return active;
}

static bool is_allocated(CUdeviceptr address)
{
    CUcontext owner = NULL;
    return cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, address) == CUDA_SUCCESS;
}

static CUcontext current(void)
{
    CUcontext context = NULL;
    assert_ok(cuCtxGetCurrent(&context));
    return context;
}

static CUcontext retain(void)
{
    CUcontext primary = NULL;
    assert_ok(cuDevicePrimaryCtxRetain(&primary, GPU));
    return primary;
}

static void the_last_release_destroys_what_is_in_it(void **state)
{
    assert_false(is_active());
    CUcontext primary = retain();
    assert_ptr_equal(retain(), primary);
    assert_ptr_equal(current(), *state);
    assert_ok(cuCtxPushCurrent_v2(primary));
    CUdeviceptr device = new_device_memory(1);
    assert_refused(cuCtxDestroy_v2(primary), CUDA_ERROR_INVALID_CONTEXT);

    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));
    assert_true(is_active() && is_allocated(device));
    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));
    assert_false(is_active() || is_allocated(device));
    assert_refused(cuDevicePrimaryCtxRelease_v2(GPU), CUDA_ERROR_INVALID_CONTEXT);
    assert_ptr_equal(current(), primary);
    assert_ok(cuCtxPopCurrent_v2(NULL));
}

static void a_reset_empties_it_and_releases_nothing(void **state)
{
    (void)state;
    CUcontext primary = retain();
    assert_ok(cuCtxPushCurrent_v2(primary));
    CUdeviceptr device = new_device_memory(1);
    CUstream stream = new_stream();
    assert_ok(cuDevicePrimaryCtxReset_v2(GPU));
    assert_false(is_active());
    assert_refused(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);

    assert_ptr_equal(retain(), primary);
    assert_ok(cuCtxSynchronize());
    assert_false(is_allocated(device));
    assert_refused(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuCtxPopCurrent_v2(NULL));
    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));
    assert_true(is_active());
    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));
}

static void setting_a_context_replaces_the_top_of_the_stack(void **state)
{
    CUcontext primary = retain();
    assert_ok(cuCtxPushCurrent_v2(*state));
    assert_ok(cuCtxSetCurrent(primary));
    assert_ptr_equal(current(), primary);
    assert_ok(cuCtxSetCurrent(NULL));
    assert_ptr_equal(current(), *state);
    assert_ok(cuCtxSetCurrent(NULL));
    assert_null(current());
    assert_ok(cuCtxSetCurrent(NULL));
    assert_ok(cuCtxSetCurrent(*state));
    assert_ptr_equal(current(), *state);
    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));
}

int run_primary_context_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_last_release_destroys_what_is_in_it),
        TEST(a_reset_empties_it_and_releases_nothing),
        TEST(setting_a_context_replaces_the_top_of_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
