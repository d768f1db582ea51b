/* The pool's reuse, limits and statistics, and running out of device memory. */
#include "suite.h"

#include "random.h"

#include <devmem/copy.h>

#include <omp.h>
#include <stdio.h>
#include <sys/mman.h>

static void unmap_pages(void *pages, void *size)
{
    munmap(pages, (size_t)size);
}

/* A buffer of pages that cost the host nothing, as long as only `alloc` is used. */
static devmem_buffer *sparse_buffer(size_t size)
{
    void *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(pages, size, 1, 0, &buffer));
    assert_ok(devmem_buffer_set_release(buffer, unmap_pages, (void *)size));
    return buffer;
}

/* Valgrind and TSan leave a program less than a terabyte of addresses in one piece. */
static size_t vast(size_t size)
{
#ifdef __SANITIZE_THREAD__
    const bool has_few = true;
#else
    const bool has_few = getenv("DEVMEM_TEST_VALGRIND");
#endif
    return has_few ? 8 * GIB : size;
}

static devmem_buffer *resident_buffer(size_t size)
{
    devmem_buffer *buffer = sparse_buffer(size);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    return buffer;
}

static size_t available(void)
{
    size_t bytes = 0;
    assert_ok(devmem_pool_available(0, &bytes));
    return bytes;
}

static void available_bytes_follow_use_limit_and_headroom(void **state)
{
    (void)state;
    need_own_memory();
    assert_refused(devmem_pool_available(0, NULL), ARGUMENT, "`out`");
    if (is_module("GENERIC") || is_module("THREADED")) {
        assert_int_equal(available(), DEVMEM_NO_LIMIT);
    } else if (getenv("DEVMEM_TEST_TOTAL_MIB")) {
        const size_t before = available();
        assert_ok(devmem_pool_set_headroom(0, stats_of(0).headroom + MIB));
        assert_int_equal(available(), before - MIB);
    }
    assert_ok(devmem_pool_set_limit(0, 10 * MIB));
    devmem_buffer *first = resident_buffer(4 * MIB);
    assert_int_equal(available(), 6 * MIB);
    devmem_buffer *rest = resident_buffer(available());
    assert_int_equal(available(), 0);
    assert_ok(devmem_buffer_destroy(first));
    assert_int_equal(available(), 4 * MIB);
    assert_ok(devmem_buffer_destroy(rest));
}

static void ten_thousand_rounds_leak_nothing(void **state)
{
    (void)state;
    need_own_memory();
    /* Each round may try allocating the headroom, and megabytes are slow under ASan. */
    assert_ok(devmem_pool_set_headroom(0, 4 * KIB));
    devmem_buffer *buffer = sparse_buffer(5000);
    const devmem_pool_stats before = stats_of(0);
    for (int round = 0; round < 10000; round++) {
        assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
        assert_ok(devmem_exit(buffer, 0, DEVMEM_DELETE));
    }
    const devmem_pool_stats after = stats_of(0);
    assert_int_equal(after.in_use, before.in_use);
    assert_int_equal(after.device_allocations - before.device_allocations, is_pooled() ? 1 : 10000);
    assert_int_equal(after.device_frees - before.device_frees, is_pooled() ? 0 : 10000);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void blocks_are_aligned_and_keep_their_contents(void **state)
{
    (void)state;
    need_pool();
    enum {
        BUFFERS = 64
    };
    devmem_buffer *buffers[BUFFERS] = {0};
    uint64_t random = 1;
    for (unsigned step = 0; step < 1000 + BUFFERS; step++) {
        const unsigned slot = step < 1000 ? (unsigned)random_below(&random, BUFFERS) : step - 1000;
        if (buffers[slot]) {
            assert_device_pattern(devmem_buffer_data(buffers[slot]), 0, 0,
                                  devmem_buffer_size(buffers[slot]), slot);
            assert_ok(devmem_buffer_destroy(buffers[slot]));
        }
        if (step < 1000) {
            buffers[slot] = patterned_buffer(random_size(&random, 0, 18), slot);
            assert_ok(devmem_enter(buffers[slot], 0, DEVMEM_TO));
            void *address = NULL;
            assert_ok(devmem_device_pointer(buffers[slot], 0, 0, &address));
            assert_int_equal((uintptr_t)address % 256, 0);
        }
    }
}

static void statistics_follow_each_step(void **state)
{
    (void)state;
    need_pool();
    const devmem_pool_stats before = stats_of(0);
    devmem_buffer *first = resident_buffer(1);
    devmem_buffer *second = resident_buffer(1000);
    devmem_pool_stats stats = stats_of(0);
    assert_int_equal(stats.in_use, 256 + 1024);
    assert_int_equal(stats.reserved, 2 * MIB);
    assert_int_equal(stats.largest_free_block, 2 * MIB - 256 - 1024);
    assert_int_equal(stats.mappings, 2);
    assert_int_equal(stats.device_allocations, before.device_allocations + 1);
    assert_ok(devmem_buffer_destroy(first));
    assert_ok(devmem_pool_trim(0, 0));
    assert_int_equal(stats_of(0).reserved, 2 * MIB);
    assert_ok(devmem_buffer_destroy(second));
    assert_int_equal(stats_of(0).largest_free_block, 2 * MIB);

    const size_t record = 32 * MIB;
    require(before.peak_reserved < record);
    assert_ok(devmem_buffer_destroy(resident_buffer(record)));
    stats = stats_of(0);
    assert_int_equal(stats.peak_in_use, record);
    assert_int_equal(stats.peak_reserved, record + 2 * MIB);
}

static void statistics_respect_the_callers_struct_size(void **state)
{
    (void)state;
    devmem_pool_stats stats = {0};
    assert_refused(devmem_pool_get_stats(0, &stats), ARGUMENT, "struct_size is 0");
    assert_refused(devmem_pool_get_stats(0, NULL), ARGUMENT, "`stats`");
    memset(&stats, 0xAA, sizeof stats);
    assert_refused(devmem_pool_get_stats(0, &stats), ARGUMENT, "struct_size");
    stats.struct_size = offsetof(devmem_pool_stats, peak_in_use);
    assert_ok(devmem_pool_get_stats(0, &stats));
    assert_int_equal(stats.in_use, 0);
    assert_int_equal(stats.peak_in_use, UINT64_C(0xAAAAAAAAAAAAAAAA));
}

static void trim_keeps_what_it_is_told_to(void **state)
{
    (void)state;
    need_pool();
    devmem_buffer *buffers[3];
    for (size_t index = 0; index < 3; index++) {
        buffers[index] = resident_buffer(4 * MIB);
    }
    assert_ok(devmem_buffer_destroy(buffers[0]));
    assert_ok(devmem_buffer_destroy(buffers[1]));
    assert_int_equal(stats_of(0).reserved, 12 * MIB);
    assert_ok(devmem_pool_trim(0, 5 * MIB));
    assert_int_equal(stats_of(0).reserved, 8 * MIB);
    assert_ok(devmem_pool_trim(0, 0));
    assert_int_equal(stats_of(0).reserved, 4 * MIB);
    assert_ok(devmem_buffer_destroy(buffers[2]));
}

static void idle_memory_is_bounded(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_pool_set_idle_limit(0, 9 * MIB));
    devmem_buffer *buffers[5];
    for (size_t index = 0; index < 5; index++) {
        buffers[index] = resident_buffer(index < 4 ? 4 * MIB : 20 * MIB);
    }
    for (size_t index = 0; index < 5; index++) {
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
    assert_int_equal(stats_of(0).reserved, 8 * MIB);
}

static void a_small_buffer_does_not_tie_up_a_large_slab(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_buffer_destroy(resident_buffer(32 * MIB)));
    devmem_buffer *tiny = resident_buffer(64);
    devmem_buffer *modest = resident_buffer(2 * MIB);
    assert_ok(devmem_pool_trim(0, 0));
    assert_in_range(stats_of(0).reserved, 4 * MIB, 6 * MIB);
    assert_ok(devmem_buffer_destroy(tiny));
    assert_ok(devmem_buffer_destroy(modest));
}

static void the_limit_holds_and_can_be_used_in_full(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, 10 * MIB + 256));
    /* Leaves idle slabs, which must go back before the exact size fits. */
    assert_ok(devmem_buffer_destroy(resident_buffer(100)));
    assert_ok(devmem_buffer_destroy(resident_buffer(3 * MIB)));
    devmem_buffer *large = resident_buffer(10 * MIB);
    devmem_buffer *last = resident_buffer(256);
    assert_int_equal(stats_of(0).reserved, 10 * MIB + 256);
    devmem_buffer *refused = sparse_buffer(1);
    assert_refused(devmem_enter(refused, 0, DEVMEM_ALLOC), DEVICE_MEMORY, "pool limit of 10.0 MiB");
    assert_false(devmem_is_mapped(refused, 0));
    assert_ok(devmem_buffer_destroy(large));
    assert_ok(devmem_enter(refused, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_destroy(refused));
    assert_ok(devmem_buffer_destroy(last));
}

static void awkward_sizes_fill_the_limit(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_pool_set_limit(0, 64 * MIB));
    devmem_buffer *buffers[30];
    for (size_t index = 0; index < 30; index++) {
        buffers[index] = resident_buffer(2 * MIB + 10 * KIB);
    }
    for (size_t index = 0; index < 30; index++) {
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

static void a_busy_pool_reuses_blocks_and_still_empties(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_pool_set_idle_limit(0, 0));
    enum {
        BUFFERS = 1500
    };
    static devmem_buffer *buffers[BUFFERS];
    uint64_t random = 1;
    for (size_t step = 0; step < (size_t)5 * BUFFERS; step++) {
        const size_t slot = step < BUFFERS ? step : random_below(&random, BUFFERS);
        const size_t count = random_size(&random, 5, 15);
        assert_ok(devmem_buffer_destroy(buffers[slot]));
        assert_ok(devmem_buffer_create_on(0, count, 8, DEVMEM_UNINITIALIZED, &buffers[slot]));
        assert_ok(devmem_fill(buffers[slot], 0, 0, count * 8, &slot, 8));
    }
    assert_true(stats_of(0).in_use > 40 * MIB);
    for (size_t slot = 0; slot < BUFFERS; slot++) {
        size_t ends[2];
        assert_ok(devmem_read(buffers[slot], 0, 0, 8, &ends[0]));
        assert_ok(
            devmem_read(buffers[slot], 0, devmem_buffer_size(buffers[slot]) - 8, 8, &ends[1]));
        assert_true(ends[0] == slot && ends[1] == slot);
        assert_ok(devmem_buffer_destroy(buffers[slot]));
    }
    assert_int_equal(stats_of(0).reserved, 0);
}

static void alternating_sizes_warm_up(void **state)
{
    (void)state;
    need_pool();
    const uint64_t before = stats_of(0).device_allocations;
    for (int round = 0; round < 6; round++) {
        assert_ok(devmem_buffer_destroy(resident_buffer(round % 2 ? 20 * MIB : 48 * MIB)));
    }
    assert_int_equal(stats_of(0).device_allocations, before + 1);
}

static void the_last_room_can_be_in_any_slab(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_buffer_destroy(resident_buffer(16 * MIB)));
    devmem_buffer *tenant = resident_buffer(9 * MIB);
    assert_ok(devmem_pool_set_limit(0, 16 * MIB));
    assert_ok(devmem_buffer_destroy(resident_buffer(100)));
    assert_ok(devmem_buffer_destroy(tenant));
}

static void a_lowered_limit_spares_what_is_in_use(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *kept = patterned_buffer(4096, 1);
    devmem_buffer *refused = sparse_buffer(1);
    assert_ok(devmem_enter(kept, 0, DEVMEM_TO));
    /* The slab has room, but the limit is reached exactly, and then passed. */
    for (size_t limit = 4096; limit >= 1024; limit /= 4) {
        assert_ok(devmem_pool_set_limit(0, limit));
        assert_refused(devmem_enter(refused, 0, DEVMEM_ALLOC), DEVICE_MEMORY, "limit");
    }
    assert_device_pattern(devmem_buffer_data(kept), 0, 0, 4096, 1);
    assert_ok(devmem_buffer_destroy(kept));
    assert_int_equal(stats_of(0).reserved, 0);
    assert_ok(devmem_buffer_destroy(refused));
}

static void more_than_the_device_holds_is_a_status(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *kept = patterned_buffer(4096, 1);
    assert_ok(devmem_enter(kept, 0, DEVMEM_TO));
    /* However much the kernel overcommits, no address space holds 65 TiB twice. */
    const size_t size = vast((has_bounded_memory() ? 1 : 65) * (1024 * GIB));
    char complaint[64];
    snprintf(complaint, sizeof complaint, "no room for %zu", size);
    devmem_buffer *huge = sparse_buffer(size);
    assert_refused(devmem_enter(huge, 0, DEVMEM_TO), DEVICE_MEMORY, complaint);
    assert_false(devmem_is_mapped(huge, 0));
    assert_ok(devmem_enter_range(huge, 0, DEVMEM_ALLOC, 5 * GIB, MIB));
    assert_device_pattern(devmem_buffer_data(kept), 0, 0, 4096, 1);
    assert_ok(devmem_buffer_destroy(huge));
    assert_ok(devmem_buffer_destroy(kept));
}

static void a_full_device_still_has_its_headroom(void **state)
{
    (void)state;
    need_own_memory();
    if (!has_bounded_memory()) {
        skip();
    }
    enum {
        MOST = 256
    };
    devmem_buffer *buffers[MOST];
    size_t count = 0;
    for (size_t size = vast(256 * GIB); size >= 4 * KIB && count < MOST;) {
        buffers[count] = sparse_buffer(size);
        const devmem_status status = devmem_enter(buffers[count], 0, DEVMEM_ALLOC);
        if (status == DEVMEM_OK) {
            count++;
        } else {
            assert_status(status, DEVMEM_ERR_DEVICE_MEMORY);
            assert_ok(devmem_buffer_destroy(buffers[count]));
            size /= 2;
        }
    }
    assert_in_range(count, 1, MOST - 1);
    const devmem_pool_stats stats = stats_of(0);
    assert_true(stats.headroom >= MIB);
    assert_true(stats.in_use > 200 * MIB);
    void *launch = omp_target_alloc(stats.headroom / 10 * 9, 0);
    assert_non_null(launch);
    omp_target_free(launch, 0);
    while (count > 0) {
        assert_ok(devmem_buffer_destroy(buffers[--count]));
    }
}

static void pooling_can_change_under_live_mappings(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffers[2];
    for (unsigned pooled = 0; pooled < 2; pooled++) {
        assert_ok(devmem_pool_set_enabled(0, pooled));
        buffers[pooled] = patterned_buffer(1024, pooled);
        assert_ok(devmem_enter(buffers[pooled], 0, DEVMEM_TO));
    }
    assert_int_equal(stats_of(0).reserved, 1024 + 2 * MIB);
    for (unsigned pooled = 0; pooled < 2; pooled++) {
        assert_ok(devmem_pool_set_enabled(0, !pooled));
        void *host = devmem_buffer_data(buffers[pooled]);
        memset(host, 0, 1024);
        assert_ok(devmem_exit(buffers[pooled], 0, DEVMEM_FROM));
        assert_pattern(host, 0, 1024, pooled);
        assert_ok(devmem_buffer_destroy(buffers[pooled]));
    }
    assert_int_equal(stats_of(0).reserved, 0);
}

int run_pool_tests(void)
{
    const struct CMUnitTest pool[] = {
        DEVICE_TEST(available_bytes_follow_use_limit_and_headroom),
        DEVICE_TEST(ten_thousand_rounds_leak_nothing),
        DEVICE_TEST(blocks_are_aligned_and_keep_their_contents),
        DEVICE_TEST(statistics_follow_each_step),
        DEVICE_TEST(statistics_respect_the_callers_struct_size),
        DEVICE_TEST(trim_keeps_what_it_is_told_to),
        DEVICE_TEST(idle_memory_is_bounded),
        DEVICE_TEST(a_small_buffer_does_not_tie_up_a_large_slab),
        DEVICE_TEST(the_limit_holds_and_can_be_used_in_full),
        DEVICE_TEST(awkward_sizes_fill_the_limit),
        DEVICE_TEST(alternating_sizes_warm_up),
        DEVICE_TEST(the_last_room_can_be_in_any_slab),
        DEVICE_TEST(a_lowered_limit_spares_what_is_in_use),
        DEVICE_TEST(a_busy_pool_reuses_blocks_and_still_empties),
        DEVICE_TEST(more_than_the_device_holds_is_a_status),
        DEVICE_TEST(a_full_device_still_has_its_headroom),
        DEVICE_TEST(pooling_can_change_under_live_mappings),
    };
    return cmocka_run_group_tests(pool, NULL, NULL);
}
