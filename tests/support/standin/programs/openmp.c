/* An unchanged OpenMP program gets a GPU's answers from the stand-in driver. */
#include "library.h"
#include "test_standin_cuda.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum {
    COUNT = 1000,
    GARBAGE = (int)(0x01010101U * STANDIN_GARBAGE)
};

#pragma omp declare target
static int scale = 3;
static int table[4];
static const int primes[4] = {2, 3, 5, 7};
static int *last_in_table = &table[3];
#pragma omp end declare target

static int linked[4];
#pragma omp declare target link(linked)

/* A kernel's own body is given the variable's address, but a function has only its name. */
#pragma omp declare target
__attribute__((noinline)) static void add_one_to_linked(void)
{
    linked[2]++;
}
#pragma omp end declare target

static void add_one(int *values)
{
#pragma omp target teams distribute parallel for simd map(alloc : values [0:COUNT])
    for (int i = 0; i < COUNT; i++) {
        values[i]++;
    }
}

static int sum_of(const int *values)
{
    int sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(alloc : values [0:COUNT])
    for (int i = 0; i < COUNT; i++) {
        sum += values[i];
    }
    return sum;
}

/* This must come first: the host changes `scale` before the image is loaded. */
static void a_declared_variable_has_a_copy_on_each_gpu(void **state)
{
    (void)state;
    int seen = 0;
    scale = 4;
#pragma omp target map(from : seen)
    seen = scale++;
    assert_int_equal(seen, 3);
    assert_int_equal(scale, 4);

    scale = 10;
#pragma omp target update to(scale) device(1)
    for (int device = 0; device < 2; device++) {
#pragma omp target device(device)
        *last_in_table = scale * primes[device];
    }
    assert_int_equal(table[3], 0);
#pragma omp target update from(table) device(0)
    assert_int_equal(table[3], 4 * 2);
#pragma omp target update from(table) device(1)
    assert_int_equal(table[3], 10 * 3);
}

static void a_kernel_may_write_a_declared_variable_by_name_and_by_address(void **state)
{
    (void)state;
    int *second = &table[1];
#pragma omp target
    {
        table[0] = 5;
        *second = 6;
    }
#pragma omp target update from(table)
    assert_int_equal(table[0], 5);
    assert_int_equal(table[1], 6);
}

static void a_link_variable_is_the_copy_that_is_mapped(void **state)
{
    (void)state;
    linked[2] = 1;
#pragma omp target data map(tofrom : linked)
    {
        linked[2] = 50;
#pragma omp target map(alloc : linked)
        add_one_to_linked();
        assert_int_equal(linked[2], 50);
    }
    assert_int_equal(linked[2], 2);
}

static void a_missing_copy_gives_a_wrong_answer(void **state)
{
    (void)state;
    int values[COUNT] = {0};
#pragma omp target data map(to : values)
    add_one(values);
    assert_int_equal(values[7], 0);
#pragma omp target data map(from : values)
    add_one(values);
    assert_int_equal(values[7], GARBAGE + 1);
}

static void every_thread_of_a_kernel_knows_its_gpu(void **state)
{
    (void)state;
    for (int device = 0; device < 2; device++) {
        int knowing = 0;
#pragma omp target parallel num_threads(3) device(device) reduction(+ : knowing) map(knowing)
        knowing = !omp_is_initial_device() && omp_get_device_num() == device;
        assert_int_equal(knowing, 3);
    }
    assert_true(omp_is_initial_device());
    assert_int_equal(omp_get_device_num(), omp_get_initial_device());
}

static void threads_launch_kernels_at_once(void **state)
{
    (void)state;
    int right = 0;
#pragma omp parallel num_threads(4) reduction(+ : right)
    {
        int values[COUNT] = {0};
        omp_set_default_device(omp_get_thread_num() % 2);
#pragma omp target data map(to : values)
        for (int round = 1; round <= 10; round++) {
            add_one(values);
            right += sum_of(values) == round * COUNT;
        }
    }
    assert_int_equal(right, 4 * 10);
}

static void each_library_has_its_own_image(void **state)
{
    (void)state;
    assert_int_equal(add_to_device_total(1), 101);
    for (int round = 0; round < 2; round++) {
        void *module = dlopen(MODULE, RTLD_NOW);
        assert_non_null(module);
        int (*add)(int) = (int (*)(int))(uintptr_t)dlsym(module, "add_to_device_total");
        assert_int_equal(add(20), 120);
        assert_int_equal(dlclose(module), 0);
    }
    assert_int_equal(add_to_device_total(1), 102);
}

/* These are the figures that devmem's GPU plugin is measured against. */
static void a_warm_step_makes_27_calls_and_allocates_its_stacks_twice(void **state)
{
    (void)state;
    int values[COUNT] = {0};
#pragma omp target data map(to : values)
    {
        add_one(values);
        struct standin_cuda_counters before;
        struct standin_cuda_counters after;
        standin_cuda_get_counters(0, &before);
        uint64_t calls = standin_cuda_calls(NULL);
        uint64_t waits = live().device_waits;
        add_one(values);
        assert_int_equal(live().device_waits_at_launch - waits, 1);
        assert_int_equal(sum_of(values), 2 * COUNT);
        assert_int_equal(standin_cuda_calls(NULL) - calls, 27);
        standin_cuda_get_counters(0, &after);
        assert_int_equal(after.allocations - before.allocations, 4);
        assert_int_equal(after.bytes_allocated >> 20, 528);
    }
}

static int check_violations(void **state)
{
    (void)state;
    assert_int_equal(standin_cuda_violations(), 0);
    return 0;
}

#define PROGRAM_TEST(name) cmocka_unit_test_teardown(name, check_violations)

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "exit") == 0) {
#pragma omp target
        exit(EXIT_FAILURE);
    }
    const struct CMUnitTest tests[] = {
        PROGRAM_TEST(a_declared_variable_has_a_copy_on_each_gpu),
        PROGRAM_TEST(a_kernel_may_write_a_declared_variable_by_name_and_by_address),
        PROGRAM_TEST(a_link_variable_is_the_copy_that_is_mapped),
        PROGRAM_TEST(a_missing_copy_gives_a_wrong_answer),
        PROGRAM_TEST(every_thread_of_a_kernel_knows_its_gpu),
        PROGRAM_TEST(threads_launch_kernels_at_once),
        PROGRAM_TEST(each_library_has_its_own_image),
        PROGRAM_TEST(a_warm_step_makes_27_calls_and_allocates_its_stacks_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
