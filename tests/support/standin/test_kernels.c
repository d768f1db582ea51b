/* Kernels and callbacks. This file lays an image out by hand, as GCC does. */
#include "test_standin_cuda.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static void double_byte(void *byte)
{
    *(unsigned char *)byte *= 2;
}

static atomic_int stage;

static void await_the_host(void *unused)
{
    (void)unused;
    stage = 1;
    while (stage != 2) {
        sched_yield();
    }
}

__attribute__((used, retain,
               section(".gnu.offload_funcs"))) static void (*host_versions[])(void *) = {
    double_byte, await_the_host};

static const char ptx[] = ".version 6.0\n"
                          ".global .align 4 .u32 counters[3];\n"
                          ".visible .entry double_byte (.param .u64 byte) { trap; }\n"
                          ".visible .entry await_the_host (.param .u64 unused) { trap; }\n"
                          ".visible .entry empty() { ret; }\n";

static CUmodule link_and_load(void)
{
    CUlinkState link = NULL;
    CUmodule module = NULL;
    void *image = NULL;
    assert_ok(cuLinkCreate_v2(0, NULL, NULL, &link));
    assert_ok(cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, NULL, 0, NULL, NULL));
    assert_ok(cuLinkComplete(link, &image, NULL));
    assert_ok(cuModuleLoadData(&module, image));
    assert_ok(cuLinkDestroy(link));
    return module;
}

static CUfunction kernel_of(CUmodule module, const char *name)
{
    CUfunction kernel = NULL;
    assert_ok(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static CUresult launch(CUfunction kernel, CUdeviceptr argument, CUstream stream)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&argument}, NULL);
}

static void a_kernel_runs_late_and_in_order_with_copies(void **state)
{
    (void)state;
    CUfunction kernel = kernel_of(link_and_load(), "double_byte");
    CUdeviceptr device = new_device_memory(1);
    unsigned char *pinned = new_pinned_memory(1);
    CUstream stream = new_stream();
    assert_ok(cuMemsetD8Async(device, 3, 1, stream));
    assert_ok(launch(kernel, device, stream));
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    assert_ok(launch(kernel, device, stream));
    assert_int_equal(device_byte(device), STANDIN_GARBAGE);
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(*pinned, 6);
    assert_int_equal(device_byte(device), 12);
}

static void a_launch_records_the_waits_before_it(void **state)
{
    (void)state;
    CUfunction kernel = kernel_of(link_and_load(), "double_byte");
    uint64_t waits = live().device_waits;
    assert_ok(cuMemFree_v2(new_device_memory(1)));
    assert_ok(launch(kernel, new_device_memory(1), NULL));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(live().device_waits_at_launch, waits + 1);
    assert_int_equal(live().device_waits, waits + 2);
}

static void *synchronize(void *stream)
{
    return (void *)(uintptr_t)cuStreamSynchronize(stream);
}

static void copies_go_on_beside_a_running_kernel(void **state)
{
    (void)state;
    CUmodule module = link_and_load();
    kernel_of(module, "double_byte");
    CUstream stream = new_stream();
    assert_ok(launch(kernel_of(module, "await_the_host"), 0, stream));
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, synchronize, stream), 0);
    }
    while (stage != 1) {
        sched_yield();
    }
    assert_int_equal(device_byte(new_device_memory(1)), STANDIN_GARBAGE);
    stage = 2;
    for (int i = 0; i < 2; i++) {
        void *result = NULL;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_ok((uintptr_t)result);
    }
}

static void a_kernel_belongs_to_its_context(void **state)
{
    (void)state;
    CUmodule module = link_and_load();
    CUfunction kernel = kernel_of(module, "double_byte");
    CUdeviceptr device = new_device_memory(1);
    CUcontext other = NULL;
    assert_ok(cuCtxCreate_v2(&other, 0, GPU));
    CUstream foreign = new_stream();
    assert_refused(launch(kernel, device, NULL), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuCtxPopCurrent_v2(NULL));
    assert_refused(launch(kernel, device, foreign), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuCtxDestroy_v2(other));

    assert_ok(launch(kernel, device, NULL));
    assert_ok(cuModuleUnload(module));
    assert_refused(launch(kernel, device, NULL), CUDA_ERROR_INVALID_HANDLE);
}

static void a_kernel_with_too_little_stack_fails_for_good(void **state)
{
    (void)state;
    CUfunction kernel = kernel_of(link_and_load(), "double_byte");
    CUdeviceptr packed[] = {new_device_memory(1), new_device_memory(600), 100};
    size_t bytes = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    assert_invalid(cuLaunchKernel(kernel, 1, 1, 1, 32, 33, 1, 0, NULL, NULL, extra));
    assert_ok(cuLaunchKernel(kernel, 2, 1, 1, 32, 3, 1, 0, NULL, NULL, extra));
    assert_ok(cuCtxSynchronize());
    assert_ok(cuLaunchKernel(kernel, 2, 1, 1, 32, 4, 1, 0, NULL, NULL, extra));
    assert_refused(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuMemFree_v2(packed[0]), CUDA_ERROR_ILLEGAL_ADDRESS);
    standin_cuda_fail(NULL, 0, 0, 0);
}

static void plain_ptx_runs_only_if_it_is_empty(void **state)
{
    (void)state;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    assert_refused(cuModuleLoadData(&module, "text"), CUDA_ERROR_INVALID_IMAGE);
    assert_ok(cuModuleLoadData(&module, ptx));
    assert_int_equal(cuModuleGetFunction(&kernel, module, "double"), CUDA_ERROR_NOT_FOUND);
    assert_refused(cuModuleGetFunction(&kernel, module, "double_byte"), CUDA_ERROR_NOT_SUPPORTED);
    assert_ok(cuLaunchKernel(kernel_of(module, "empty"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));

    CUdeviceptr address = 0;
    size_t bytes = 0;
    assert_int_equal(cuModuleGetGlobal_v2(&address, &bytes, module, "byte"), CUDA_ERROR_NOT_FOUND);
    assert_ok(cuModuleGetGlobal_v2(&address, &bytes, module, "counters"));
    assert_int_equal(bytes, 12);
    assert_int_equal(device_byte(address + 11), 0);
    assert_invalid(cuMemFree_v2(address));
}

struct visit {
    const unsigned char *pinned;
    int seen;
    pthread_t thread;
    CUresult probes[2], other_call;
};

static void visit_driver(CUstream stream, CUresult status, void *data)
{
    struct visit *visit = data;
    CUdevice device = 0;
    visit->seen = status == CUDA_SUCCESS ? *visit->pinned : -1;
    visit->thread = pthread_self();
    visit->probes[0] = cuCtxGetDevice(&device);
    visit->probes[1] = cuMemGetAddressRange_v2(NULL, NULL, 1);
    visit->other_call = cuStreamQuery(stream);
}

static void a_callback_runs_in_order_and_may_not_call_the_driver(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(1);
    unsigned char *pinned = new_pinned_memory(1);
    CUstream stream = new_stream();
    struct visit visit = {.pinned = pinned};
    assert_ok(cuMemsetD8Async(device, 7, 1, stream));
    assert_ok(cuMemcpyDtoHAsync_v2(pinned, device, 1, stream));
    assert_ok(cuStreamAddCallback(stream, visit_driver, &visit, 0));
    assert_int_equal(visit.seen, 0);
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(visit.seen, 7);
    assert_false(pthread_equal(visit.thread, pthread_self()));
    assert_int_equal(visit.probes[0], CUDA_ERROR_NOT_PERMITTED);
    assert_int_equal(visit.probes[1], CUDA_ERROR_NOT_PERMITTED);
    assert_refused(visit.other_call, CUDA_ERROR_NOT_PERMITTED);
}

int run_kernel_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_runs_late_and_in_order_with_copies),
        TEST(a_launch_records_the_waits_before_it),
        TEST(copies_go_on_beside_a_running_kernel),
        TEST(a_kernel_belongs_to_its_context),
        TEST(a_kernel_with_too_little_stack_fails_for_good),
        TEST(plain_ptx_runs_only_if_it_is_empty),
        TEST(a_callback_runs_in_order_and_may_not_call_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
