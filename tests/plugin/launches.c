/* Kernel launches through the GPU plugin. */
#include "child.h"
#include "cuda.h"
#include "driver.h"
#include "fixture.h"

#include <devmem/copy.h>

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    LENGTH = 1000
};

/* What a default launch allocates on the stand-in. */
#define STACKS (528 * MIB)
#define SMALL_GPU "STANDIN_CUDA_MEMORY=4294967296"

/* Launches a reduction, with that many teams or with 0 the default, and checks its answer. */
static void launch(int device, int teams)
{
    long sum = 0;
    if (teams == 0) {
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(sum) device(device)
        for (long index = 0; index < LENGTH; index++) {
            sum += index;
        }
    } else {
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(sum) num_teams(teams)
        for (long index = 0; index < LENGTH; index++) {
            sum += index;
        }
    }
    child_require(sum == LENGTH * (LENGTH - 1) / 2);
}

static size_t free_memory(void)
{
    size_t free_bytes = 0;
    size_t total = 0;
    child_require(!cuda_call("cuMemGetInfo_v2", (uintptr_t)&free_bytes, (uintptr_t)&total, 0));
    return free_bytes;
}

static void a_warm_launch_allocates_nothing(void **state)
{
    (void)state;
    need_standin();
    const struct driver *driver = standin_driver();
    /* These launches have no device clause, with which libgomp 14 adds a download of its own. */
    launch(0, 500);
    const uint64_t before = driver->calls(NULL);
    for (int teams = 500; teams > 490; teams--) {
        launch(0, teams);
        launch(0, 1);
    }
    /* Each asks twice for its context, uploads, launches, waits and downloads. */
    assert_int_equal(driver->calls(NULL) - before, 20 * 6);
}

static void a_new_slab_leaves_the_stacks_alone(void **state)
{
    (void)state;
    need_standin();
    launch(0, 0);
    const uint64_t before = standin_driver()->calls("cuMemAlloc_v2");
    void *block = omp_target_alloc(77 * MIB, 0);
    launch(0, 0);
    assert_int_equal(standin_driver()->calls("cuMemAlloc_v2") - before, 1);
    omp_target_free(block, 0);
}

static void a_trim_frees_the_stacks(void **state)
{
    (void)state;
    need_standin();
    assert_ok(devmem_pool_trim(0, 0));
    const size_t before = free_memory();
    launch(0, 0);
    assert_true(free_memory() <= before - STACKS);
    assert_ok(devmem_pool_trim(0, 0));
    assert_int_equal(free_memory(), before);
}

static void launches_ignore_the_limit(void **state)
{
    (void)state;
    assert_ok(devmem_pool_set_limit(0, 0));
    launch(0, 0);
    assert_int_equal(stats_of(0).program_reserved, 0);
}

/* ---- Programs that just fit. Each role passes without the plugin too. ---- */

static void *allocate(size_t bytes)
{
    void *block = omp_target_alloc(bytes, 0);
    child_require(block);
    return block;
}

static void launch_where_idle_slabs_are(void)
{
    launch(0, 1);
    omp_target_free(allocate(MIB), 0);
    void *scratch = allocate(STACKS);
    allocate(4 * GIB - STACKS - 8 * MIB);
    omp_target_free(scratch, 0);
    launch(0, 2);
    launch(0, 500);
    launch(0, 0);
}

/* The stacks must go for the block, and then the idle block for the stacks. */
static void take_turns_with_the_stacks(size_t spare)
{
    void *most = allocate(4 * GIB - STACKS - spare);
    for (int round = 0; round < 3; round++) {
        launch(0, 0);
        omp_target_free(allocate(STACKS), 0);
    }
    omp_target_free(most, 0);
}

static void take_turns_to_the_last_page(void)
{
    take_turns_with_the_stacks(4 * KIB);
    omp_target_free(allocate(4 * GIB), 0);
}

/* Here the launches' arguments have a slab already, so they do not make the pool look for room. */
static void take_turns_beside_a_small_block(void)
{
    allocate(KIB);
    take_turns_with_the_stacks(2 * MIB);
}

static void leave_the_stacks_room_to_cuda(void)
{
    launch(0, 0);
    allocate(3 * GIB + 256 * MIB);
    uintptr_t address = 0;
    child_require(cuda_call("cuMemAlloc_v2", (uintptr_t)&address, 512 * MIB, 0) == 0);
}

static void fill_the_device_with_buffers_after_a_launch(void)
{
    launch(0, 0);
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_create_on(0, 4 * GIB - stats_of(0).headroom, 1,
                                           DEVMEM_UNINITIALIZED, &buffer));
    launch(0, 0);
    child_require(!devmem_buffer_destroy(buffer));
}

static void what_fits_bare_fits_with_its_stacks(void **state)
{
    (void)state;
    need_standin();
    run_child(launch_where_idle_slabs_are, SMALL_GPU, "DEVMEM_PLUGIN=off");
    assert_string_equal(run_child(launch_where_idle_slabs_are, SMALL_GPU), "");
    run_child(take_turns_to_the_last_page, SMALL_GPU, "DEVMEM_PLUGIN=off");
    assert_string_equal(run_child(take_turns_to_the_last_page, SMALL_GPU), "");
    run_child(take_turns_beside_a_small_block, SMALL_GPU, "DEVMEM_PLUGIN=off");
    assert_string_equal(run_child(take_turns_beside_a_small_block, SMALL_GPU), "");
    run_child(leave_the_stacks_room_to_cuda, SMALL_GPU, "DEVMEM_PLUGIN=off");
    run_child(leave_the_stacks_room_to_cuda, SMALL_GPU);
    assert_string_equal(run_child(fill_the_device_with_buffers_after_a_launch, SMALL_GPU), "");
}

/* ---- Beside CUDA ---- */

static void launch_round_set_device(void)
{
    const int last = omp_get_num_devices() - 1;
    launch(0, 0);
    launch(last, 0);
    cuda_set_device(0);
    launch(0, 0);
    cuda_set_device(last);
    launch(0, 0);
    launch(last, 0);
}

static void open_with_devmem_first(void)
{
    for (int device = 0; device < devmem_device_count(); device++) {
        child_require(devmem_device_name(device));
    }
    launch_round_set_device();
}

static void kernels_work_after_cuda_set_device(void **state)
{
    (void)state;
    need_nvidia();
    run_child(launch_round_set_device, NULL);
    run_child(open_with_devmem_first, "DEVMEM_PLUGIN=off");
    if (is_on_standin_cuda()) { /* this is the fault that the primary context avoids */
        const char *const settings[] = {"DEVMEM_PLUGIN=off", NULL};
        assert_int_equal(child_run("launch_round_set_device", settings)->status, 1);
    }
}

static void reset_at_the_end(void)
{
    launch(0, 0);
    child_require(cuda_call("cuDevicePrimaryCtxReset_v2", 0, 0, 0) == 0);
}

static void open_with_devmem_and_reset(void)
{
    child_require(devmem_device_name(0));
    reset_at_the_end();
}

static void reset_and_use_cuda_again(void)
{
    reset_at_the_end();
    cuda_set_device(0);
}

static void a_program_may_end_with_cuda_device_reset(void **state)
{
    (void)state;
    need_nvidia();
    assert_string_equal(run_child(reset_at_the_end, NULL), "");
    assert_string_equal(run_child(open_with_devmem_and_reset, "DEVMEM_PLUGIN=off"), "");
    run_child(reset_and_use_cuda_again, NULL);
}

/* The copy must be in order with device 0's kernels, although the thread was last on device 1. */
static void a_copy_within_a_device_follows_its_kernels(void **state)
{
    (void)state;
    need_two_devices();
    int *source = omp_target_alloc(sizeof *source, 0);
    int *copy = omp_target_alloc(sizeof *copy, 0);
#pragma omp target device(0) is_device_ptr(source, copy)
    {
        *source = 7;
        *copy = 0;
    }
    launch(1, 0);
    assert_int_equal(omp_target_memcpy(copy, source, sizeof *copy, 0, 0, 0, 0), 0);
    int seen = 0;
#pragma omp target device(0) is_device_ptr(copy) map(from : seen)
    seen = *copy;
    assert_int_equal(seen, 7);
    omp_target_free(source, 0);
    omp_target_free(copy, 0);
}

static void *launch_for_ever(void *launches)
{
    for (;; ++*(atomic_int *)launches) {
#pragma omp target device(0)
        {
        }
    }
    return NULL;
}

static void exit_beside_launches(void)
{
    static atomic_int launches;
    for (int count = 0; count < 3; count++) {
        pthread_t thread;
        child_require(pthread_create(&thread, NULL, launch_for_ever, &launches) == 0);
    }
    while (launches < 20) {
        sched_yield();
    }
}

static void a_program_may_exit_while_its_threads_launch(void **state)
{
    (void)state;
    need_standin(); /* a real driver has exit handlers of its own */
    for (int round = 0; round < 10; round++) {
        run_child(exit_beside_launches, NULL);
    }
}

static void *launch_on_a_new_thread(void *unused)
{
#pragma omp target device(0)
    {
    }
    for (int round = 0; round < 20; round++) {
        launch(0, 0);
    }
    return unused;
}

static void new_threads_launch_with_or_without_variables(void **state)
{
    (void)state;
    launch(0, 0);
    const uint64_t requests = stats_of(0).program_requests;
    pthread_t threads[3];
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        assert_int_equal(pthread_create(&threads[index], NULL, launch_on_a_new_thread, NULL), 0);
    }
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        pthread_join(threads[index], NULL);
    }
    assert_int_equal(stats_of(0).program_requests - requests, 20 * COUNT_OF(threads));
    assert_int_equal(stats_of(0).program_in_use, 0);
}

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {
        CHILD_ROLE(launch_where_idle_slabs_are),
        CHILD_ROLE(take_turns_to_the_last_page),
        CHILD_ROLE(take_turns_beside_a_small_block),
        CHILD_ROLE(fill_the_device_with_buffers_after_a_launch),
        CHILD_ROLE(launch_round_set_device),
        CHILD_ROLE(open_with_devmem_first),
        CHILD_ROLE(reset_at_the_end),
        CHILD_ROLE(open_with_devmem_and_reset),
        CHILD_ROLE(reset_and_use_cuda_again),
        CHILD_ROLE(exit_beside_launches),
        CHILD_ROLE(leave_the_stacks_room_to_cuda),
    };
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_warm_launch_allocates_nothing),
        DEVICE_TEST(a_new_slab_leaves_the_stacks_alone),
        DEVICE_TEST(a_trim_frees_the_stacks),
        DEVICE_TEST(launches_ignore_the_limit),
        DEVICE_TEST(new_threads_launch_with_or_without_variables),
        DEVICE_TEST(a_copy_within_a_device_follows_its_kernels),
        cmocka_unit_test(a_program_may_exit_while_its_threads_launch),
        cmocka_unit_test(what_fits_bare_fits_with_its_stacks),
        cmocka_unit_test(kernels_work_after_cuda_set_device),
        cmocka_unit_test(a_program_may_end_with_cuda_device_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
