/* Ordinary kernels on devmem's mappings: on the emulated device, and on a GPU. */
#include "fixture.h"

#include <math.h>
#include <omp.h>

enum {
    COUNT = 10000
};

static devmem_buffer *counting_buffer(double first)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(COUNT, sizeof(double), 0, &buffer));
    double *values = devmem_buffer_data(buffer);
    for (int index = 0; index < COUNT; index++) {
        values[index] = first + index;
    }
    return buffer;
}

static void add_one(double *values, int first, int end)
{
#pragma omp target teams distribute parallel for device(0) map(alloc : values [first:end - first])
    for (int index = first; index < end; index++) {
        values[index] += 1;
    }
}

static double sum_on_device(const double *values)
{
    double sum = 0;
#pragma omp target teams distribute parallel for device(0) reduction(+ : sum) map(tofrom : sum)
    for (int index = 0; index < COUNT; index++) {
        sum += values[index];
    }
    return sum;
}

static void need_emulator(void)
{
    if (!is_module("EMULATED")) {
        skip();
    }
}

/* A program with no device image runs its kernels on the host, while its data is on the GPU. */
static void kernels_see_the_device_copy(void **state)
{
    (void)state;
    devmem_buffer *buffer = counting_buffer(0);
    double *values = devmem_buffer_data(buffer);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    uintptr_t seen = 0;
#pragma omp target device(0) map(from : seen)
    seen = (uintptr_t)values;
    void *address = NULL;
    assert_ok(devmem_device_pointer(buffer, 0, 0, &address));
    assert_ptr_equal(seen, address);

    add_one(values, 0, COUNT);
    assert_true(values[5] == 5);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    for (int index = 0; index < COUNT; index++) {
        assert_true(values[index] == index + 1);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_kernel_can_name_a_window(void **state)
{
    (void)state;
    devmem_buffer *buffer = counting_buffer(0);
    double *values = devmem_buffer_data(buffer);
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_TO, 100 * sizeof *values, 50 * sizeof *values));
    add_one(values, 100, 150);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    for (int index = 0; index < COUNT; index++) {
        assert_true(values[index] == index + (index >= 100 && index < 150));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_kernel_sees_the_new_buffer_at_an_old_address(void **state)
{
    (void)state;
    static double values[COUNT];
    for (int round = 1; round <= 2; round++) {
        values[7] = round;
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_wrap(values, COUNT, sizeof *values, 0, &buffer));
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
        assert_true(sum_on_device(values) == round);
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void kernels_share_unified_memory_with_the_host(void **state)
{
    (void)state;
    devmem_buffer *buffer = NULL;
    if (devmem_buffer_create(COUNT, sizeof(double), DEVMEM_MANAGED, &buffer) ==
        DEVMEM_ERR_UNSUPPORTED) {
        skip();
    }
    double *values = devmem_buffer_data(buffer);
#pragma omp target device(0) is_device_ptr(values)
    values[1] = 5;
    assert_true(values[1] == 5);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    values[2] = 6;
    assert_true(sum_on_device(values) == 11);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_missing_upload_shows_even_in_recycled_storage(void **state)
{
    (void)state;
    need_emulator();
    devmem_buffer *buffer = counting_buffer(1);
    const double *values = devmem_buffer_data(buffer);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_true(sum_on_device(values) == COUNT * (COUNT + 1.0) / 2);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    assert_true(isnan(sum_on_device(values)));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void poison_can_be_switched_off(void **state)
{
    (void)state;
    need_emulator();
    need_pool();
    if (getenv("DEVMEM_TEST_VALGRIND")) {
        skip(); /* it would rightly say that what follows reads uninitialised memory */
    }
    devmem_buffer *buffer = patterned_buffer(1000, 1);
    devmem_emulate_set_poison(false);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    devmem_emulate_set_poison(true);
    assert_device_pattern(devmem_buffer_data(buffer), 0, 0, 1000, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static int threads_in_kernel(void)
{
    int threads = 0;
#pragma omp target parallel device(0) map(from : threads)
#pragma omp single
    threads = omp_get_num_threads();
    return threads;
}

static void kernels_use_every_core_wherever_they_are_launched(void **state)
{
    (void)state;
    need_emulator();
    assert_int_equal(threads_in_kernel(), omp_get_num_procs());
    int threads = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    threads = threads_in_kernel();
    assert_int_equal(threads, omp_get_num_procs());
}

static void a_thread_limit_stays_with_its_kernel(void **state)
{
    (void)state;
    need_emulator();
    const int host_limit = omp_get_thread_limit();
    int limit = 0;
#pragma omp target teams device(0) num_teams(1) thread_limit(1) map(from : limit)
#pragma omp parallel
    limit = omp_get_thread_limit();
    assert_int_equal(limit, 1);
#ifndef __clang__ /* whose version 14 does not take this clause on `target` */
#pragma omp target parallel device(0) thread_limit(1) num_threads(4) map(from : limit)
#pragma omp single
    limit = omp_get_num_threads();
    assert_int_equal(limit, 1);
#endif
    assert_int_equal(omp_get_thread_limit(), host_limit);
    assert_int_equal(threads_in_kernel(), omp_get_num_procs());
}

static void a_kernel_is_no_part_of_its_callers_team(void **state)
{
    (void)state;
    if (is_module("GENERIC")) { /* libomptarget's CPU devices run it on the caller's thread */
        skip();
    }
    int iterations[2] = {0};
#pragma omp parallel num_threads(2)
    {
        int count = 0;
#pragma omp target device(0) map(tofrom : count)
#pragma omp for nowait
        for (int index = 0; index < 100; index++) {
            count++;
        }
        iterations[omp_get_thread_num()] = count;
    }
    assert_int_equal(iterations[0], 100);
    assert_int_equal(iterations[1], 100);
}

static void nowait_kernels_finish_by_the_taskwait(void **state)
{
    (void)state;
    devmem_buffer *buffer = counting_buffer(0);
    double *values = devmem_buffer_data(buffer);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp target device(0) nowait
        values[0] = -1;
#pragma omp taskwait
    }
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_true(values[0] == -1);
    assert_ok(devmem_buffer_destroy(buffer));
}

int main(void)
{
    fixture_start();
    const struct CMUnitTest kernels[] = {
        DEVICE_TEST(kernels_see_the_device_copy),
        DEVICE_TEST(a_kernel_can_name_a_window),
        DEVICE_TEST(a_kernel_sees_the_new_buffer_at_an_old_address),
        DEVICE_TEST(a_missing_upload_shows_even_in_recycled_storage),
        DEVICE_TEST(kernels_share_unified_memory_with_the_host),
        DEVICE_TEST(poison_can_be_switched_off),
        DEVICE_TEST(kernels_use_every_core_wherever_they_are_launched),
        DEVICE_TEST(a_thread_limit_stays_with_its_kernel),
        DEVICE_TEST(a_kernel_is_no_part_of_its_callers_team),
        DEVICE_TEST(nowait_kernels_finish_by_the_taskwait),
    };
    return cmocka_run_group_tests(kernels, NULL, NULL) != 0;
}
