/* The stand-in driver is as strict as the tests that run on it assume. */
#include "test_standin_cuda.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct standin_cuda_counters counters(int gpu)
{
    struct standin_cuda_counters out;
    standin_cuda_get_counters(gpu, &out);
    return out;
}

static void copies_stay_inside_one_live_allocation(void **state)
{
    (void)state;
    CUdeviceptr first = 0;
    CUdeviceptr second = 0;
    unsigned char host[257] = {0};
    assert_ok(cuMemAlloc_v2(&first, 256));
    assert_ok(cuMemAlloc_v2(&second, 10));
    struct standin_cuda_counters before = counters(GPU);

    assert_ok(cuMemcpyHtoD_v2(first + 252, "abcd", 4));
    assert_ok(cuMemcpyDtoDAsync_v2(second + 1, first + 252, 4, NULL));
    assert_ok(cuMemcpyDtoH_v2(host, second, 6));
    assert_memory_equal(host, ((unsigned char[]){0xA5, 'a', 'b', 'c', 'd', 0xA5}), 6);

    assert_invalid(cuMemcpyHtoD_v2(first, host, 257));
    assert_invalid(cuMemcpyDtoH_v2(host, second + 10, 1));
    assert_invalid(cuMemcpyDtoDAsync_v2(first + 1, first, 2, NULL));
    assert_invalid(cuMemFree_v2(first + 1));
    assert_ok(cuMemFree_v2(first));
    assert_invalid(cuMemFree_v2(first));
    assert_invalid(cuMemcpyDtoH_v2(host, first, 1));

    assert_int_equal(counters(GPU).bytes_to_device - before.bytes_to_device, 4);
    assert_int_equal(counters(GPU).bytes_from_device - before.bytes_from_device, 6);
    assert_int_equal(counters(0).allocations, 0);
}

static void the_host_cannot_read_a_device_address(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    int ends[2];
    int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (key < 0) {
        skip(); /* The processor has no protection keys. */
    }
    pkey_free(key);
    assert_ok(cuMemAlloc_v2(&address, 1));
    assert_int_equal(pipe(ends), 0);
    /* The kernel reports the fault that a load would die of. */
    assert_int_equal(write(ends[1], (const void *)address, 1), -1);
    close(ends[0]);
    close(ends[1]);
}

static void capacity_is_enforced(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    size_t free_bytes = 0;
    size_t total = 0;
    assert_ok(cuMemAlloc_v2(&address, 1));
    assert_ok(cuMemGetInfo_v2(&free_bytes, &total));
    assert_int_equal(free_bytes, total - 256);
    assert_int_equal(cuMemAlloc_v2(&address, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(cuMemAlloc_v2(&address, free_bytes + 1), CUDA_ERROR_OUT_OF_MEMORY);
    assert_ok(cuMemAlloc_v2(&address, free_bytes));
}

static void memory_is_garbage_and_costs_nothing_until_it_is_written(void **state)
{
    (void)state;
    const size_t bytes = (size_t)40 << 30;
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_SELF, &before);
    CUdeviceptr address = new_device_memory(bytes);
    assert_ok(cuMemsetD8_v2(address + bytes / 2, 1, 1));
    assert_int_equal(device_byte(address + bytes / 2), 1);
    assert_int_equal(device_byte(address), STANDIN_GARBAGE);
    assert_int_equal(device_byte(address + bytes - 1), STANDIN_GARBAGE);
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 1 << 20); /* KiB */

    assert_ok(cuMemFree_v2(address));
    new_device_memory(bytes);
    assert_invalid(cuMemFree_v2(address));
}

static void many_allocations_keep_their_contents(void **state)
{
    (void)state;
    enum {
        COUNT = 200000
    };
    static CUdeviceptr addresses[COUNT];
    for (int i = 0; i < COUNT; i++) {
        assert_ok(cuMemAlloc_v2(&addresses[i], sizeof i));
        assert_int_equal(addresses[i] % 256, 0);
        assert_ok(cuMemcpyHtoD_v2(addresses[i], &i, sizeof i));
        if (i % 2 == 1) {
            assert_ok(cuMemFree_v2(addresses[i - 1]));
        }
    }
    for (int i = 1; i < COUNT; i += 2) {
        int value = 0;
        assert_ok(cuMemcpyDtoH_v2(&value, addresses[i], sizeof value));
        assert_int_equal(value, i);
    }
}

static void *get_device(void *result)
{
    CUdevice device = 0;
    *(CUresult *)result = cuCtxGetDevice(&device);
    return NULL;
}

static void each_thread_has_its_own_context_stack(void **state)
{
    pthread_t thread;
    CUresult result = CUDA_SUCCESS;
    assert_int_equal(pthread_create(&thread, NULL, get_device, &result), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(result, CUDA_ERROR_INVALID_CONTEXT);

    CUdeviceptr address = 0;
    CUcontext context = NULL;
    CUdevice device = 0;
    assert_ok(cuMemAlloc_v2(&address, 1));
    assert_ok(cuCtxPopCurrent_v2(NULL));
    assert_refused(cuMemFree_v2(address), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    assert_ptr_equal(context, *state);
    assert_ok(cuCtxPushCurrent_v2(context));
    assert_ok(cuCtxGetDevice(&device));
    assert_int_equal(device, GPU);
}

static void a_forked_child_is_refused(void **state)
{
    (void)state;
    CUdeviceptr address = 0;
    pid_t child = fork();
    if (child == 0) {
        _exit(cuInit(0) != CUDA_ERROR_NOT_INITIALIZED ||
              cuMemAlloc_v2(&address, 1) != CUDA_ERROR_NOT_INITIALIZED);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(cuMemAlloc_v2(&address, 1));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "faults") == 0) {
        return run_fault_tests();
    }
    if (argc > 1 && strcmp(argv[1], "report") == 0) {
        return make_calls_to_report();
    }
    const struct CMUnitTest tests[] = {
        TEST(copies_stay_inside_one_live_allocation),
        TEST(the_host_cannot_read_a_device_address),
        TEST(capacity_is_enforced),
        TEST(memory_is_garbage_and_costs_nothing_until_it_is_written),
        TEST(many_allocations_keep_their_contents),
        TEST(each_thread_has_its_own_context_stack),
        TEST(a_forked_child_is_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    failed += run_ordering_tests();
    failed += run_rule_tests();
    failed += run_kernel_tests();
    failed += run_primary_context_tests();
    return failed + run_control_tests();
}
