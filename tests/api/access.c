/* Tracked buffers: their rules, and eviction. */
#include "suite.h"

#include "driver.h"
#include "places.h"
#include "stall.h"

#include <devmem/access.h>

static devmem_buffer *tracked_buffer(size_t size, unsigned seed)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, DEVMEM_TRACKED, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    return buffer;
}

static devmem_access *begin(devmem_buffer *buffer, int place, devmem_access_mode mode, size_t first,
                            size_t end)
{
    devmem_access *access = NULL;
    assert_ok(devmem_access_begin(buffer, place, mode, first, end - first, &access));
    return access;
}

static void touch(devmem_buffer *buffer, int place, devmem_access_mode mode)
{
    assert_ok(devmem_access_end(begin(buffer, place, mode, 0, devmem_buffer_size(buffer))));
}

static void write_on_device(devmem_buffer *buffer, size_t first, size_t end, unsigned seed)
{
    devmem_access *access = begin(buffer, 0, DEVMEM_WRITE, first, end);
    poke_pattern(devmem_buffer_data(buffer), 0, first, end, seed);
    assert_ok(devmem_access_end(access));
}

static size_t stale_at(devmem_buffer *buffer, int place)
{
    size_t stale = 0;
    assert_ok(devmem_stale_bytes(buffer, place, 0, devmem_buffer_size(buffer), &stale));
    return stale;
}

static void adjacent_stale_ranges_move_as_one(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = tracked_buffer(1000, 1);
    write_on_device(buffer, 100, 200, 2);
    write_on_device(buffer, 300, 400, 2);
    write_on_device(buffer, 200, 300, 2);
    const devmem_pool_stats before = stats_of(0);
    devmem_access *access = begin(buffer, HOST, DEVMEM_READ, 50, 1000);
    assert_ptr_equal(devmem_access_address(access), (char *)devmem_buffer_data(buffer) + 50);
    assert_pattern(devmem_buffer_data(buffer), 100, 400, 2);
    assert_int_equal(stats_of(0).copies_from_device, before.copies_from_device + 1);
    assert_ok(devmem_access_end(access));
    assert_refused(devmem_access_end(access), HANDLE, "ended");
    assert_getter_refused(devmem_access_address(access), HANDLE);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void misuse_is_refused(void **state)
{
    (void)state;
    devmem_buffer *buffer = tracked_buffer(1000, 1);
    devmem_buffer *plain = patterned_buffer(10, 1);
    devmem_access *out = NULL;
    assert_true(devmem_buffer_is_tracked(buffer) && !devmem_buffer_is_tracked(plain));
    assert_refused(devmem_access_begin(plain, 0, DEVMEM_READ, 0, 1, &out), UNSUPPORTED, "TRACKED");
    assert_refused(devmem_access_begin(buffer, 0, 0, 0, 1, &out), ARGUMENT, "0 is not a mode");
    assert_refused(devmem_access_begin(buffer, 0, DEVMEM_READ, 1, SIZE_MAX, &out), RANGE, "end");
    assert_refused(devmem_access_begin(buffer, -1, DEVMEM_READ, 0, 1, &out), NO_DEVICE, "-1");
    assert_refused(devmem_access_begin(buffer, 0, DEVMEM_READ, 0, 1, NULL), ARGUMENT, "`out`");
    assert_ok(devmem_buffer_destroy(plain));
    assert_refused(devmem_buffer_create_on(0, 1, 1, DEVMEM_TRACKED, &plain), ARGUMENT, "tracked");
    for (int resident = 0; resident < 2; resident++) {
        assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), UNSUPPORTED, "devmem_access_begin");
        assert_refused(devmem_update(buffer, 0, DEVMEM_TO), UNSUPPORTED, "tracked");
        assert_refused(devmem_exit(buffer, 0, DEVMEM_FROM), UNSUPPORTED, "tracked");
        assert_refused(devmem_update_rect(buffer, 0, DEVMEM_TO, 0, NULL, 1, (size_t[]){1}),
                       UNSUPPORTED, "tracked");
        touch(buffer, 0, DEVMEM_READ);
    }
    devmem_access *open = begin(buffer, 0, DEVMEM_READ, 100, 200);
    assert_refused(devmem_access_begin(buffer, HOST, DEVMEM_WRITE, 199, 1, &out), BUSY,
                   "bytes 100 to 200 are open for reading on device 0");
    assert_refused(devmem_write(buffer, HOST, 199, 1, "x"), BUSY, "open for reading");
    assert_refused(devmem_evict(buffer, 0), BUSY, "open access");
    assert_refused(devmem_buffer_resize(buffer, 1), BUSY, "an access");
    assert_ok(devmem_buffer_destroy(buffer));
    assert_non_null(devmem_access_address(open));
    assert_ok(devmem_access_end(open));

    assert_ok(devmem_buffer_wrap_const("constant", 8, 1, DEVMEM_TRACKED, &buffer));
    assert_refused(devmem_access_begin(buffer, 0, DEVMEM_WRITE, 0, 1, &out), DIRECTION,
                   "read-only");
    open = begin(buffer, 0, DEVMEM_READ, 0, 8);
    assert_refused(devmem_buffer_destroy(buffer), BUSY, "access(es)");
    assert_ok(devmem_access_end(open));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_least_recently_used_buffer_leaves(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, 6 * MIB));
    devmem_buffer *buffers[4];
    for (unsigned index = 0; index < 4; index++) {
        buffers[index] = tracked_buffer(2 * MIB, index);
    }
    for (unsigned index = 0; index < 3; index++) {
        touch(buffers[index], 0, DEVMEM_READ);
    }
    write_on_device(buffers[1], 1000, 3000, 9);
    touch(buffers[2], 0, DEVMEM_READ);
    touch(buffers[0], 0, DEVMEM_READ);
    const devmem_pool_stats before = stats_of(0);
    touch(buffers[3], 0, DEVMEM_READ);
    for (unsigned index = 0; index < 4; index++) {
        assert_int_equal(devmem_is_mapped(buffers[index], 0), index != 1);
    }
    assert_int_equal(stats_of(0).evictions, before.evictions + 1);
    assert_int_equal(stats_of(0).bytes_from_device, before.bytes_from_device + 2000);
    assert_pattern(devmem_buffer_data(buffers[1]), 1000, 3000, 9);
    for (unsigned index = 0; index < 4; index++) {
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

static void a_buffer_that_was_held_leaves_in_its_turn(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, 4 * MIB));
    devmem_buffer *buffers[3];
    for (unsigned index = 0; index < 3; index++) {
        buffers[index] = tracked_buffer(2 * MIB, index);
    }
    devmem_access *access = begin(buffers[0], 0, DEVMEM_READ, 0, 1);
    touch(buffers[1], 0, DEVMEM_READ);
    touch(buffers[2], 0, DEVMEM_READ);
    assert_ok(devmem_access_end(access));
    touch(buffers[2], 0, DEVMEM_READ);
    touch(buffers[1], 0, DEVMEM_READ);
    for (unsigned index = 0; index < 3; index++) {
        assert_int_equal(devmem_is_mapped(buffers[index], 0), index != 0);
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

static void what_cannot_leave_is_named(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, 4 * MIB));
    devmem_buffer *manual = patterned_buffer(2 * MIB, 1);
    devmem_buffer *held = tracked_buffer(2 * MIB, 2);
    devmem_buffer *other = tracked_buffer(2 * MIB, 3);
    devmem_buffer *huge = tracked_buffer(5 * MIB, 4);
    devmem_access *out = NULL;
    assert_ok(devmem_buffer_set_name(held, "held"));
    touch(other, 0, DEVMEM_READ);
    devmem_access *open = begin(held, 0, DEVMEM_READ, 0, 1);
    assert_refused(devmem_access_begin(huge, 0, DEVMEM_READ, 0, 1, &out), DEVICE_MEMORY,
                   "pipeline");
    assert_true(devmem_is_mapped(other, 0));
    devmem_clear_error();
    assert_ok(devmem_enter(manual, 0, DEVMEM_TO)); /* evicts `other` */
    assert_ok(devmem_last_status());
    assert_refused(devmem_access_begin(other, 0, DEVMEM_READ, 0, 1, &out), DEVICE_MEMORY,
                   "1 tracked buffer(s) with an open access hold 2 MiB, among them "
                   "buffer \"held\"");
    assert_ok(devmem_access_end(open));

    /* Both cannot be there at once, so neither is begun, and the write does not count. */
    devmem_access *both[2];
    const devmem_access_request requests[] = {{held, 0, DEVMEM_WRITE, 0, MIB},
                                              {other, 0, DEVMEM_READ, 0, 1}};
    assert_refused(devmem_access_begin_all(requests, 2, both), DEVICE_MEMORY, "request 1: buffer");
    assert_true(!both[0] && !both[1] && stale_at(held, HOST) == 0);
    assert_ok(devmem_buffer_destroy(manual));
    assert_ok(devmem_access_begin_all(requests, 2, both));
    assert_int_equal(stale_at(held, HOST), MIB);
    assert_ok(devmem_access_end(both[0]));
    assert_refused(devmem_access_end_all(both, 2), HANDLE, "end_all: access");
    assert_getter_refused(devmem_access_address(both[1]), HANDLE);
    assert_refused(devmem_access_end_all(NULL, 1), ARGUMENT, "`accesses`");
    assert_ok(devmem_buffer_destroy(held));
    assert_ok(devmem_buffer_destroy(other));
    assert_ok(devmem_buffer_destroy(huge));
}

static void a_copy_to_the_host_does_not_hold_its_target_on_the_device(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, 3 * MIB));
    devmem_buffer *target = tracked_buffer(2 * MIB, 1);
    devmem_buffer *source = tracked_buffer(2 * MIB, 2);
    write_on_device(target, 0, 100, 3);
    assert_ok(devmem_copy(target, HOST, 0, source, 0, 0, 16));
    assert_int_equal(stale_at(target, HOST), 0);
    assert_pattern(devmem_buffer_data(target), 0, 16, 2);
    assert_pattern(devmem_buffer_data(target), 16, 100, 3);
    assert_ok(devmem_buffer_destroy(target));
    if (is_module("EMULATED")) { /* unified memory makes room too */
        assert_ok(devmem_buffer_create(2, MIB, DEVMEM_MANAGED, &target));
        assert_false(devmem_is_mapped(source, 0));
        assert_ok(devmem_buffer_destroy(target));
    }
    assert_ok(devmem_buffer_destroy(source));
}

static void a_prefetch_spares_the_access_its_copy(void **state)
{
    (void)state;
    need_own_memory();
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = tracked_buffer(1000, 1);
    assert_ok(devmem_queue_create(0, &queue));
    write_on_device(buffer, 400, 500, 2);
    const uint64_t uploaded = stats_of(0).bytes_to_device;
    stall(queue);
    assert_ok(devmem_queue_prefetch(queue, buffer, 0, 0, 800));
    assert_ok(devmem_queue_prefetch(queue, buffer, 0, 0, 1000));
    resume_soon();
    touch(buffer, 0, DEVMEM_READ);
    assert_int_equal(stats_of(0).bytes_to_device, uploaded + 900);
    assert_pattern(contents_at(buffer, 0), 0, 400, 1);
    assert_pattern(contents_at(buffer, 0), 400, 500, 2);
    if (standin_driver() && has_fast_path()) {
        standin_driver()->inject("cuMemcpyDtoHAsync_v2", 0, 1, 999);
        assert_ok(devmem_queue_prefetch(queue, buffer, HOST, 0, 1000));
        assert_refused(devmem_queue_wait(queue), DEVICE, "999");
        assert_int_equal(stale_at(buffer, HOST), 100);
    }
    assert_ok(devmem_queue_destroy(queue));

    assert_ok(devmem_buffer_resize(buffer, 2000));
    assert_pattern(devmem_buffer_data(buffer), 400, 500, 2);
    assert_true(stale_at(buffer, HOST) == 0 && stale_at(buffer, 0) == 2000);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_refused_copy_maps_nothing(void **state)
{
    (void)state;
    devmem_buffer *buffer = tracked_buffer(100, 1);
    devmem_buffer *source = tracked_buffer(10, 2);
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    assert_refused(devmem_copy(buffer, 0, 0, source, HOST, 0, 11), RANGE, "the source");
    assert_refused(devmem_queue_copy(queue, buffer, 0, 0, source, HOST, 0, 11), RANGE,
                   "the source");
    assert_refused(devmem_copy_rect(buffer, 0, 0, NULL, source, HOST, 0, NULL, 1, (size_t[]){11}),
                   RANGE, "the source");
    assert_refused(devmem_read(buffer, 0, 0, 10, NULL), ARGUMENT, "dst");
    assert_refused(devmem_fill(buffer, 0, 0, 10, "abc", 3), ARGUMENT, "patterns");
    devmem_access *access = begin(source, HOST, DEVMEM_WRITE, 0, 10);
    assert_refused(devmem_copy(buffer, 0, 0, source, HOST, 0, 10), BUSY, "the source");
    assert_false(devmem_is_mapped(buffer, 0));
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(source));
    assert_ok(devmem_buffer_destroy(buffer));
}

/* Of every four bytes the first is written, the second is read twice, and the rest are free. */
static void conflicts_are_found_among_many_accesses(void **state)
{
    (void)state;
    devmem_access *open[100][4];
    const size_t size = 4 * COUNT_OF(open);
    devmem_buffer *buffer = tracked_buffer(size, 1);
    for (int round = 0; round < 2; round++) {
        for (size_t at = 0; at < size; at += 4) {
            open[at / 4][0] = begin(buffer, 0, DEVMEM_WRITE, at, at + 1);
            open[at / 4][1] = begin(buffer, 0, DEVMEM_READ, at + 1, at + 2);
            open[at / 4][2] = begin(buffer, HOST, DEVMEM_READ, at + 1, at + 2);
            open[at / 4][3] = begin(buffer, HOST, DEVMEM_WRITE, at + 3, at + 3);
        }
        for (size_t at = 0; at < size; at += 4) {
            char bytes[4] = {0};
            assert_refused(devmem_read(buffer, HOST, at, 1, bytes), BUSY, "for writing");
            assert_refused(devmem_write(buffer, HOST, at + 1, 3, bytes), BUSY, "for reading");
            assert_ok(devmem_read(buffer, HOST, at + 1, 3, bytes));
            assert_ok(devmem_copy(buffer, HOST, at + 2, buffer, HOST, at + 1, 2));
            assert_ok(devmem_access_end_all(open[at / 4], 4));
            assert_ok(devmem_write(buffer, HOST, at, 4, bytes));
        }
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void missing_lists_and_results_are_refused(void **state)
{
    (void)state;
    const devmem_access_request request = {0};
    devmem_access *access = NULL;
    assert_refused(devmem_access_begin_all(NULL, 1, &access), ARGUMENT, "`requests` is NULL");
    assert_refused(devmem_access_begin_all(&request, 1, NULL), ARGUMENT, "`out` is NULL");
    assert_refused(devmem_access_end_all(NULL, 1), ARGUMENT, "`accesses` is NULL");
    assert_refused(devmem_stale_bytes(NULL, HOST, 0, 1, NULL), ARGUMENT, "`out` is NULL");
    assert_ok(devmem_access_begin_all(NULL, 0, NULL));
    assert_ok(devmem_access_end_all(NULL, 0));
}

int run_access_tests(void)
{
    const struct CMUnitTest access[] = {
        DEVICE_TEST(adjacent_stale_ranges_move_as_one),
        DEVICE_TEST(misuse_is_refused),
        DEVICE_TEST(missing_lists_and_results_are_refused),
        DEVICE_TEST(a_refused_copy_maps_nothing),
        DEVICE_TEST(conflicts_are_found_among_many_accesses),
        DEVICE_TEST(the_least_recently_used_buffer_leaves),
        DEVICE_TEST(a_buffer_that_was_held_leaves_in_its_turn),
        DEVICE_TEST(what_cannot_leave_is_named),
        DEVICE_TEST(a_copy_to_the_host_does_not_hold_its_target_on_the_device),
        DEVICE_TEST(a_prefetch_spares_the_access_its_copy),
    };
    return cmocka_run_group_tests(access, NULL, NULL);
}
