/* OpenACC programs run on the stand-in driver, asynchronous ones too. */
#include "test_standin_cuda.h"

#ifdef __clang__ /* The linter knows no OpenACC. */
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#endif

enum {
    COUNT = 1000
};

static void a_kernel_works_on_the_device_copy(void **state)
{
    (void)state;
    int values[COUNT] = {0};
    int sum = 0;
    uint64_t launches = standin_cuda_calls("cuLaunchKernel");
#pragma acc data copyin(values)
    {
#pragma acc parallel loop
        for (int i = 0; i < COUNT; i++) {
            values[i] += i;
        }
#pragma acc parallel loop reduction(+ : sum)
        for (int i = 0; i < COUNT; i++) {
            sum += values[i];
        }
    }
    assert_int_equal(sum, COUNT * (COUNT - 1) / 2);
    assert_int_equal(values[7], 0);
    assert_int_equal(standin_cuda_calls("cuLaunchKernel") - launches, 2);
    assert_int_equal(standin_cuda_violations(), 0);
}

static void a_queue_runs_late_and_waits_for_another(void **state)
{
    (void)state;
    int values[COUNT] = {0};
    uint64_t callbacks = standin_cuda_calls("cuStreamAddCallback");
#pragma acc enter data copyin(values) async(1)
#pragma acc parallel loop present(values) async(1)
    for (int i = 0; i < COUNT; i++) {
        values[i] += i;
    }
#pragma acc parallel loop present(values) wait(1) async(2)
    for (int i = 0; i < COUNT; i++) {
        values[i] *= 2;
    }
#pragma acc exit data copyout(values) async(2)
#pragma acc wait
    assert_int_equal(values[7], 14);
    assert_true(standin_cuda_calls("cuStreamAddCallback") > callbacks);
    assert_int_equal(standin_cuda_violations(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_works_on_the_device_copy),
        cmocka_unit_test(a_queue_runs_late_and_waits_for_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
