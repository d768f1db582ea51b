/* One pool serves the program's own allocations and devmem's buffers. */
#include "memory_tests.h"

#include "random.h"

#include <devmem/copy.h>

#include <pthread.h>

static size_t free_memory(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    child_require(devmem_device_get_properties(0, &properties) == DEVMEM_OK);
    return properties.free_memory;
}

static bool has_plugin(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    child_require(devmem_device_get_properties(0, &properties) == DEVMEM_OK);
    return properties.has_plugin;
}

static void map_and_unmap(unsigned char *host, size_t bytes, unsigned seed)
{
    fill_pattern(host, bytes, seed);
#pragma omp target enter data map(to : host [0:bytes]) device(0)
    memset(host, 0, bytes);
#pragma omp target exit data map(from : host [0:bytes]) device(0)
    assert_pattern(host, 0, bytes, seed);
}

static void warm_directives_allocate_nothing(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 4 * KIB, MIB, MIB + 1, 5 * MIB};
    unsigned char *host = malloc(5 * MIB);
    assert_true(has_plugin());
    devmem_pool_stats warm = {0};
    for (unsigned round = 0; round < 3; round++) {
        warm = round == 1 ? stats_of(0) : warm;
        for (size_t index = 0; index < COUNT_OF(sizes); index++) {
            map_and_unmap(host, sizes[index], round);
        }
    }
    const devmem_pool_stats after = stats_of(0);
    assert_int_equal(after.program_requests - warm.program_requests, 2 * COUNT_OF(sizes));
    assert_int_equal(after.program_device_allocations, warm.program_device_allocations);
    if (is_on_standin_cuda() || is_on_standin_gcn()) {
        const uint64_t allocations = driver_allocations();
        map_and_unmap(host, 5 * MIB, 9);
        assert_int_equal(driver_allocations(), allocations);
    }
    free(host);
}

static void the_old_statistics_leave_the_program_out(void **state)
{
    (void)state;
    assert_ok(devmem_pool_trim(0, 0));
    const devmem_pool_stats before = stats_of(0);
    void *block = omp_target_alloc(3 * MIB, 0);
    const devmem_pool_stats during = stats_of(0);
    assert_int_equal(during.in_use, 0);
    assert_int_equal(during.reserved, 0);
    assert_int_equal(during.device_allocations, before.device_allocations);
    assert_int_equal(during.program_in_use, 3 * MIB);
    assert_int_equal(during.program_reserved, 3 * MIB);
    omp_target_free(block, 0);
    assert_int_equal(stats_of(0).program_in_use, 0);
    assert_int_equal(stats_of(0).program_reserved, 3 * MIB);
    assert_ok(devmem_pool_trim(0, 0));
    assert_int_equal(stats_of(0).program_reserved, 0);
}

static void idle_slabs_pass_between_directives_and_buffers(void **state)
{
    (void)state;
    assert_ok(devmem_pool_trim(0, 0));
    void *block = omp_target_alloc(16 * MIB, 0);
    omp_target_free(block, 0);
    const devmem_pool_stats before = stats_of(0);

    devmem_buffer *buffer = NULL;
    void *address = NULL;
    assert_ok(devmem_buffer_create_on(0, 16 * MIB, 1, 0, &buffer));
    assert_ok(devmem_buffer_address(buffer, 0, &address));
    assert_ptr_equal(address, block);
    assert_int_equal(stats_of(0).reserved, 16 * MIB);
    assert_int_equal(stats_of(0).program_reserved, 0);
    assert_ok(devmem_buffer_destroy(buffer));

    assert_ptr_equal(omp_target_alloc(16 * MIB, 0), block);
    const devmem_pool_stats after = stats_of(0);
    assert_int_equal(after.reserved, 0);
    assert_int_equal(after.device_allocations, before.device_allocations);
    assert_int_equal(after.program_device_allocations, before.program_device_allocations);
    omp_target_free(block, 0);
}

static void the_limit_refuses_only_buffers(void **state)
{
    (void)state;
    unsigned char *host = malloc(12 * MIB);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_pool_set_limit(0, 4 * MIB));
    void *block = omp_target_alloc(8 * MIB, 0);
    assert_non_null(block);
    assert_ok(devmem_buffer_create_on(0, 4 * MIB, 1, 0, &buffer));
    map_and_unmap(host, 12 * MIB, 1);
    devmem_buffer *other = NULL;
    assert_refused(devmem_buffer_create_on(0, 1, 1, 0, &other), DEVICE_MEMORY, "pool limit");
    omp_target_free(block, 0);
    assert_true(stats_of(0).program_reserved <= 4 * MIB);
    assert_ok(devmem_buffer_destroy(buffer));

    assert_ok(devmem_pool_set_limit(0, 0));
    map_and_unmap(host, KIB, 2);
    assert_int_equal(stats_of(0).program_reserved, 0);
    free(host);
}

static void a_pool_that_is_off_keeps_nothing_for_the_program(void **state)
{
    (void)state;
    unsigned char host[KIB];
    void *earlier = omp_target_alloc(KIB, 0);
    assert_ok(devmem_pool_set_enabled(0, false));
    const uint64_t requests = stats_of(0).program_requests;
    map_and_unmap(host, sizeof host, 1);
    omp_target_free(earlier, 0);
    assert_int_equal(stats_of(0).program_requests, requests);
    assert_int_equal(stats_of(0).program_reserved, 0);
}

/*
 * Random allocations that would just fit on the bare driver. A reused slab may be longer than its
 * block within the block's last 2 MiB page, which a real GPU gives to that block anyway.
 */
static void what_fits_bare_fits_with_the_pool(void **state)
{
    (void)state;
    enum {
        SLOTS = 12
    };
    need_standin(); /* a real GPU may be shared, so its free memory is no promise */
    assert_ok(devmem_pool_trim(0, 0));
    const size_t page = 2 * MIB;
    const size_t capacity = free_memory() / page;
    uint64_t random = random_seed(1);
    void *blocks[SLOTS] = {0};
    size_t pages[SLOTS] = {0};
    size_t used = 0;
    for (int step = 0; step < 120; step++) {
        const size_t slot = random_below(&random, SLOTS);
        omp_target_free(blocks[slot], 0);
        used -= pages[slot];
        const size_t room = capacity - used;
        /* One in four takes all that is left. */
        pages[slot] = random_below(&random, 4) == 0 ? room : random_below(&random, room / 2 + 1);
        used += pages[slot];
        const size_t bytes = pages[slot] * page - random_below(&random, MIB / 2);
        blocks[slot] = pages[slot] ? omp_target_alloc(bytes, 0) : NULL;
        assert_true(blocks[slot] || !pages[slot]);
    }
    for (size_t slot = 0; slot < SLOTS; slot++) {
        omp_target_free(blocks[slot], 0);
    }
}

static void a_small_block_holds_no_large_slab(void **state)
{
    (void)state;
    need_standin();
    assert_ok(devmem_pool_trim(0, 0));
    const size_t all = free_memory();
    omp_target_free(omp_target_alloc(all / 5, 0), 0);
    void *small = omp_target_alloc(all / 16, 0);
    void *rest = omp_target_alloc(all - all / 16, 0);
    assert_non_null(rest);
    omp_target_free(rest, 0);
    omp_target_free(small, 0);
}

static void buffers_get_what_the_program_has_left_idle(void **state)
{
    (void)state;
    need_standin();
    assert_ok(devmem_pool_trim(0, 0));
    size_t available = 0;
    assert_ok(devmem_pool_available(0, &available));
    omp_target_free(omp_target_alloc(available / 5, 0), 0);
    size_t still = 0;
    assert_ok(devmem_pool_available(0, &still));
    assert_true(still + 4 * KIB >= available);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create_on(0, available, 1, DEVMEM_UNINITIALIZED, &buffer));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void blocks_that_outlive_their_neighbours_hold_nothing_else(void **state)
{
    (void)state;
    need_standin();
    enum {
        COUNT = 100,
        BYTES = 200 * KIB
    };
    assert_ok(devmem_pool_trim(0, 0));
    void *blocks[COUNT];
    for (size_t index = 0; index < COUNT; index++) {
        blocks[index] = omp_target_alloc(BYTES, 0);
    }
    for (size_t index = 0; index < COUNT; index++) {
        omp_target_free(index % 10 ? blocks[index] : NULL, 0);
    }
    assert_ok(devmem_pool_trim(0, 0));
    assert_int_equal(stats_of(0).program_reserved, COUNT / 10 * BYTES);
    for (size_t index = 0; index < COUNT; index += 10) {
        omp_target_free(blocks[index], 0);
    }
}

static void others_are_left_as_much_as_lies_idle(void **state)
{
    (void)state;
    need_standin();
    assert_ok(devmem_pool_trim(0, 0));
    const size_t all = free_memory();
    void *most = omp_target_alloc(all / 8 * 6, 0);
    omp_target_free(omp_target_alloc(all / 16, 0), 0);
    assert_int_equal(stats_of(0).program_reserved, all / 8 * 6 + all / 16);
    omp_target_free(omp_target_alloc(all / 16 * 3, 0), 0);
    assert_true(free_memory() >= all / 8);
    omp_target_free(most, 0);
}

static void change_size_at_every_step(void)
{
    size_t most = 0;
    for (size_t step = 0; step < 100; step++) {
        omp_target_free(omp_target_alloc(MIB + step * 64 * KIB, 0), 0);
        most = stats_of(0).program_reserved > most ? stats_of(0).program_reserved : most;
    }
    /* The last few sizes, where all of them would come to 400 MiB. */
    child_require(most <= 10 * (MIB + 100 * (64 * KIB)));

    /* A step that needs a few sizes by turns keeps them all. */
    for (size_t step = 0, allocations = 0; step < 3; step++) {
        allocations = step == 1 ? stats_of(0).program_device_allocations : allocations;
        for (size_t size = 10 * MIB; size <= 20 * MIB; size += 2 * MIB) {
            omp_target_free(omp_target_alloc(size, 0), 0);
        }
        child_require(step == 0 || stats_of(0).program_device_allocations == allocations);
    }
}

static void need_many_sizes_by_turns(void)
{
    for (size_t step = 0, allocations = 0; step < 8; step++) {
        allocations = step == 4 ? stats_of(0).program_device_allocations : allocations;
        for (size_t index = 0; index < 30; index++) {
            omp_target_free(omp_target_alloc(2 * MIB + index * (256 * KIB), 0), 0);
        }
        child_require(step < 4 || stats_of(0).program_device_allocations == allocations);
    }
}

static void free_beside_another_library(void)
{
    void *block = omp_target_alloc(256 * MIB, 0);
    child_require(block);
    uint64_t other = 0;
    child_require(cuda_call("cuMemAlloc_v2", (uintptr_t)&other, free_memory() - 32 * MIB, 0) == 0);
    omp_target_free(block, 0);
    child_require(free_memory() >= 256 * MIB);
}

static void keep_nothing_idle(void)
{
    omp_target_free(omp_target_alloc(MIB, 0), 0);
    child_require(stats_of(0).idle_limit == 0 && stats_of(0).program_reserved == 0);
}

static void keep_a_third_idle(void)
{
    const size_t third = free_memory() / 3 / MIB * MIB;
    omp_target_free(omp_target_alloc(third, 0), 0);
    child_require(stats_of(0).program_reserved == third);
}

static void idle_memory_is_bounded(void **state)
{
    (void)state;
    need_standin();
    run_child(change_size_at_every_step, "STANDIN_CUDA_MEMORY=1073741824");
    run_child(need_many_sizes_by_turns, "STANDIN_CUDA_MEMORY=1073741824");
    if (is_on_standin_cuda()) {
        run_child(free_beside_another_library, "STANDIN_CUDA_MEMORY=2147483648");
    }
    assert_string_equal(run_child(keep_nothing_idle, "DEVMEM_POOL_IDLE_LIMIT=0"), "");
    assert_string_equal(run_child(keep_a_third_idle, "DEVMEM_POOL_IDLE_LIMIT= None"), "");
    assert_string_equal(run_child(keep_a_third_idle, "DEVMEM_POOL_IDLE_LIMIT=0.5 GiB"), "");
}

static void *use_both_ways(void *argument)
{
    enum {
        MOST = 3 * MIB
    };
    uint64_t random = (uintptr_t)argument;
    unsigned char *host = malloc(MOST);
    unsigned char back[64];
    child_require(host);
    for (unsigned round = 0; round < 64; round++) {
        const size_t bytes = sizeof back + random_below(&random, round % 8 ? 64 * KIB : MOST - KIB);
        const size_t last = bytes - sizeof back;
        fill_pattern(host, sizeof back, round + (unsigned)(uintptr_t)argument);
        unsigned char *block = omp_target_alloc(bytes, 0);
        devmem_buffer *buffer = NULL;
        child_require(block && upload(block + last, host, sizeof back) == 0);
        child_require(!devmem_buffer_create_on(0, bytes, 1, 0, &buffer));
        child_require(round % 16 || !devmem_pool_trim(0, 0));
        child_require(download(back, block + last, sizeof back) == 0);
        child_require(memcmp(back, host, sizeof back) == 0);
        child_require(!devmem_buffer_destroy(buffer));
        omp_target_free(block, 0);
    }
    free(host);
    return NULL;
}

static void threads_share_the_pool(void **state)
{
    (void)state;
    pthread_t threads[4];
    for (uintptr_t index = 0; index < COUNT_OF(threads); index++) {
        assert_int_equal(pthread_create(&threads[index], NULL, use_both_ways, (void *)(index + 1)),
                         0);
    }
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        pthread_join(threads[index], NULL);
    }
    assert_int_equal(stats_of(0).program_in_use, 0);
}

/* ---- Switching it off ---- */

static void is_off(void)
{
    omp_target_free(omp_target_alloc(KIB, 0), 0);
    child_require(!has_plugin() && stats_of(0).program_requests == 0);
    child_require(devmem_plugin_set_enabled(false) == DEVMEM_OK);
    child_require(devmem_plugin_set_enabled(true) == DEVMEM_ERR_BUSY);
}

static void turn_off(void)
{
    child_require(devmem_plugin_set_enabled(false) == DEVMEM_OK);
    is_off();
}

static void turn_on(void)
{
    child_require(devmem_plugin_set_enabled(true) == DEVMEM_OK);
    omp_target_free(omp_target_alloc(KIB, 0), 0);
    child_require(devmem_plugin_set_enabled(false) == DEVMEM_ERR_BUSY);
    child_require(has_plugin() && stats_of(0).program_requests == 1);
}

static void turn_on_too_late(void)
{
    child_require(omp_get_num_devices() > 0);
    child_require(devmem_plugin_set_enabled(true) == DEVMEM_ERR_BUSY);
    child_require(strstr(devmem_last_error(), "before the first device call") && !has_plugin());
}

static void emulate(void)
{
    child_require(devmem_emulate(1) == DEVMEM_OK);
    child_require(strcmp(devmem_device_module(0), "EMULATED") == 0 && !has_plugin());
}

static void it_is_chosen_before_the_first_device_call(void **state)
{
    (void)state;
    assert_string_equal(run_child(is_off, "DEVMEM_PLUGIN=off"), "");
    assert_string_equal(run_child(turn_off, NULL), "");
    assert_string_equal(run_child(turn_on, "DEVMEM_PLUGIN=0"), "");
    assert_string_equal(run_child(turn_on_too_late, "DEVMEM_PLUGIN=no"), "");
    assert_string_equal(run_child(emulate, NULL), "");
}

static const struct CMUnitTest tests[] = {
    DEVICE_TEST(warm_directives_allocate_nothing),
    DEVICE_TEST(the_old_statistics_leave_the_program_out),
    DEVICE_TEST(idle_slabs_pass_between_directives_and_buffers),
    DEVICE_TEST(the_limit_refuses_only_buffers),
    DEVICE_TEST(a_pool_that_is_off_keeps_nothing_for_the_program),
    DEVICE_TEST(what_fits_bare_fits_with_the_pool),
    DEVICE_TEST(a_small_block_holds_no_large_slab),
    DEVICE_TEST(buffers_get_what_the_program_has_left_idle),
    DEVICE_TEST(blocks_that_outlive_their_neighbours_hold_nothing_else),
    DEVICE_TEST(others_are_left_as_much_as_lies_idle),
    cmocka_unit_test(idle_memory_is_bounded),
    DEVICE_TEST(threads_share_the_pool),
    cmocka_unit_test(it_is_chosen_before_the_first_device_call),
};

static const struct child_role roles[] = {CHILD_ROLE(is_off),
                                          CHILD_ROLE(turn_off),
                                          CHILD_ROLE(turn_on),
                                          CHILD_ROLE(turn_on_too_late),
                                          CHILD_ROLE(emulate),
                                          CHILD_ROLE(change_size_at_every_step),
                                          CHILD_ROLE(need_many_sizes_by_turns),
                                          CHILD_ROLE(free_beside_another_library),
                                          CHILD_ROLE(keep_nothing_idle),
                                          CHILD_ROLE(keep_a_third_idle)};

const struct part pooling_part = PART(tests, roles);
