/* Mapping ranges by address, beside directives. */
#include "../suite.h"

#include <devmem/map.h>
#include <devmem/queue.h>

#include <omp.h>

enum {
    SIZE = 8192,
    HALF = SIZE / 2
};

static _Alignas(64) unsigned char bytes[SIZE];

static void enter(unsigned char *start, size_t count)
{
    (void)start, (void)count;
#pragma omp target enter data map(to : start[:count]) device(0)
}

static void leave(unsigned char *start, size_t count)
{
    (void)start, (void)count;
#pragma omp target exit data map(from : start[:count]) device(0)
}

static bool is_present(size_t offset)
{
    return omp_target_is_present(bytes + offset, 0);
}

/* Clang's runtime cannot be asked where a mapping begins. */
static void need_exact_look_up(void)
{
#ifdef __clang__
    skip();
#endif
}

static void only_the_first_map_and_the_last_unmap_copy(void **state)
{
    (void)state;
    need_own_memory();
    /* Each bit says whether one of the four steps is a directive. */
    for (unsigned directives = 0; directives < 16; directives++) {
        for (unsigned step = 0; step < 2; step++) {
            fill_pattern(bytes, SIZE, 1 + step);
            if (directives >> step & 1) {
                enter(bytes, SIZE);
            } else {
                assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
            }
            assert_device_pattern(bytes, 0, 0, SIZE, 1);
        }
        for (unsigned step = 2; step < 4; step++) {
            assert_pattern(bytes, 0, SIZE, 2);
            if (directives >> step & 1) {
                leave(bytes, SIZE);
            } else {
                assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
            }
        }
        assert_pattern(bytes, 0, SIZE, 1);
        assert_false(is_present(0));
        assert_int_equal(stats_of(0).in_use, 0);
    }
}

static void a_sync_copies_only_its_range(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(bytes, SIZE, 1);
    enter(bytes, SIZE);
    fill_pattern(bytes, SIZE, 2);
    assert_ok(devmem_sync(bytes + 100, 50, 0, DEVMEM_TO));
    assert_device_pattern(bytes, 0, 0, 100, 1);
    assert_device_pattern(bytes, 0, 100, 150, 2);
    assert_device_pattern(bytes, 0, 150, SIZE, 1);
    assert_ok(devmem_sync(bytes + HALF, HALF, 0, DEVMEM_FROM));
    assert_pattern(bytes, 0, HALF, 2);
    assert_pattern(bytes, HALF, SIZE, 1);
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_RELEASE));
    assert_pattern(bytes, 0, HALF, 2);
}

static void a_delete_ends_the_mapping_at_once(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC));
    enter(bytes, SIZE);
    assert_ok(devmem_map(bytes + 8, 8, 0, DEVMEM_TO));
    fill_pattern(bytes, SIZE, 3);
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_DELETE));
    assert_false(is_present(0));
    assert_pattern(bytes, 0, SIZE, 3);
}

static void windows_of_one_array_are_separate_mappings(void **state)
{
    (void)state;
    need_own_memory();
    fill_pattern(bytes, SIZE, 1);
    assert_ok(devmem_map(bytes, HALF, 0, DEVMEM_TO));
    assert_ok(devmem_map(bytes + HALF, HALF, 0, DEVMEM_TO));
    for (size_t inset = 0; inset <= 8; inset += 8) {
        assert_refused(devmem_map(bytes + inset, SIZE - 2 * inset, 0, DEVMEM_TO), OVERLAP,
                       "one mapping");
        assert_refused(devmem_sync(bytes + inset, SIZE - 2 * inset, 0, DEVMEM_TO), RANGE,
                       "one mapping");
        assert_refused(devmem_unmap(bytes + inset, SIZE - 2 * inset, 0, DEVMEM_FROM), RANGE,
                       "one mapping");
    }
    assert_ok(devmem_unmap(bytes, HALF, 0, DEVMEM_FROM));
    assert_false(is_present(0));
    assert_true(is_present(HALF));
    assert_ok(devmem_unmap(bytes + HALF, HALF, 0, DEVMEM_FROM));
}

static void every_overlap_with_a_directive_is_refused(void **state)
{
    (void)state;
    need_own_memory();
    static const size_t ranges[][2] = {{0, 1001}, {999, 1001}, {1000, 1001}, {1999, 2}, {0, SIZE}};
    fill_pattern(bytes, SIZE, 1);
    enter(bytes + 1000, 1000);
    fill_pattern(bytes, SIZE, 2);
    for (size_t index = 0; index < COUNT_OF(ranges); index++) {
        assert_refused(devmem_map(bytes + ranges[index][0], ranges[index][1], 0, DEVMEM_TO),
                       OVERLAP, "device 0");
    }
    assert_refused(devmem_unmap(bytes + 1000, 1001, 0, DEVMEM_FROM), RANGE, "1001 bytes");
    assert_refused(devmem_sync(bytes + 2000, 8, 0, DEVMEM_TO), NOT_MAPPED, "devmem_map");
    assert_refused(devmem_unmap(bytes, SIZE, 0, DEVMEM_DELETE), NOT_MAPPED, "8192 bytes");
    assert_false(is_present(0));
    leave(bytes + 1000, 1000); /* which is the last reference only if the refusals took none */
    assert_pattern(bytes, 1000, 2000, 1);
    assert_pattern(bytes, 2000, SIZE, 2);
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    assert_refused(devmem_map(NULL, 8, 0, DEVMEM_TO), ARGUMENT, "NULL");
    assert_refused(devmem_map(bytes, (size_t)-8, 0, DEVMEM_TO), ARGUMENT, "negative");
    assert_refused(devmem_map(bytes, 8, 999, DEVMEM_TO), NO_DEVICE, "999");
    assert_refused(devmem_map(bytes, 8, 0, DEVMEM_FROM), DIRECTION, "map with alloc");
    assert_refused(devmem_sync(bytes, 8, 0, DEVMEM_TOFROM), DIRECTION, "tofrom");
    assert_refused(devmem_unmap(bytes, 8, 0, DEVMEM_TO), DIRECTION, "to");
    assert_ok(devmem_map(NULL, 0, 0, DEVMEM_TO));
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
    assert_ok(devmem_unmap(bytes + 8, 0, 0, DEVMEM_DELETE)); /* as a directive, that would end it */
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
}

static void a_full_device_is_a_status(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_pool_set_limit(0, HALF));
    assert_refused(devmem_map(bytes, SIZE, 0, DEVMEM_TO), DEVICE_MEMORY, "limit");
    assert_ok(devmem_pool_set_limit(0, SIZE_MAX));
    if (has_bounded_memory()) { /* an alloc does not touch the host's bytes */
        assert_status(devmem_map(bytes, 512 * GIB, 0, DEVMEM_ALLOC), DEVMEM_ERR_DEVICE_MEMORY);
    }
    assert_false(is_present(0));
}

static void a_warm_map_allocates_nothing(void **state)
{
    (void)state;
    need_pool();
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
    const devmem_pool_stats first = stats_of(0);
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
    if (first.in_use == 0) { /* with no plugin of devmem's, the runtime allocates */
        assert_false(is_module("EMULATED"));
        skip();
    }
    for (int round = 0; round < 10; round++) {
        assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
        leave(bytes, SIZE);
    }
    assert_int_equal(stats_of(0).device_allocations, first.device_allocations);
    assert_int_equal(stats_of(0).bytes_to_device, first.bytes_to_device + 10 * (size_t)SIZE);
}

static void a_buffers_window_is_a_mapping(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    fill_pattern(bytes, SIZE, 1);
    assert_ok(devmem_buffer_wrap(bytes, HALF, 1, 0, &buffer));
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_sync(bytes, HALF, 0, DEVMEM_FROM)); /* which follows the queue's upload */
    assert_pattern(bytes, 0, SIZE, 1);
    fill_pattern(bytes, SIZE, 2);
    assert_ok(devmem_map(bytes + 8, 8, 0, DEVMEM_TO));
    for (int round = 0; round < 3; round++) { /* it has no count, with the pool or without */
        assert_ok(devmem_unmap(bytes + 8, 8, 0, DEVMEM_FROM));
    }
    assert_pattern(bytes, 0, SIZE, 2);
    assert_refused(devmem_buffer_borrow(bytes, 8, 1, 0, 0, &(devmem_buffer *){NULL}),
                   ALREADY_MAPPED, "slice");
    assert_refused(devmem_map(bytes + 8, HALF, 0, DEVMEM_TO), OVERLAP, "one mapping");
    assert_refused(devmem_unmap(bytes, HALF, 0, DEVMEM_DELETE), UNSUPPORTED, "devmem_exit");
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_pattern(bytes, 0, HALF, 1);
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
}

/* The pool puts these as far apart as they are on the host, which makes them look like one. */
static void mappings_with_a_gap_are_told_apart(void **state)
{
    (void)state;
    need_pool();
    need_exact_look_up();
    enum {
        PITCH = 256,
        PART = 200,
        PARTS = 4
    };
    for (size_t part = 0; part < PARTS; part++) {
        assert_ok(devmem_map(bytes + part * PITCH, PART, 0, DEVMEM_ALLOC));
    }
    for (size_t first = 8; first < (size_t)(PARTS - 1) * PITCH; first += PITCH) {
        assert_refused(devmem_sync(bytes + first, PITCH, 0, DEVMEM_TO), RANGE, "one mapping");
        assert_refused(devmem_map(bytes + first, PITCH, 0, DEVMEM_TO), OVERLAP, "one mapping");
    }
    for (size_t part = 0; part < PARTS; part++) {
        assert_ok(devmem_unmap(bytes + part * PITCH + 8, 8, 0, DEVMEM_RELEASE));
    }
}

static void neighbours_of_one_construct_are_told_apart(void **state)
{
    (void)state;
    need_own_memory();
    need_exact_look_up();
    unsigned char *first = bytes;
    unsigned char *second = bytes + HALF;
    (void)second;
#pragma omp target data map(alloc : first[:HALF], second[:HALF]) device(0)
    {
        assert_refused(devmem_map(first + 100, HALF, 0, DEVMEM_TO), OVERLAP, "one mapping");
        assert_ok(devmem_sync(first + 100, HALF - 100, 0, DEVMEM_TO));
        assert_ok(devmem_sync(second + 100, HALF - 100, 0, DEVMEM_TO));
    }
    assert_false(is_present(0) || is_present(HALF));
}

static void a_map_follows_a_queued_exit(void **state)
{
    (void)state;
    need_own_memory();
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = patterned_buffer(8 * MIB, 1);
    unsigned char *host = devmem_buffer_data(buffer);
    unsigned char *tail = host + 8 * MIB - SIZE;
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    poke_pattern(tail, 0, 0, SIZE, 2);
    assert_ok(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
    assert_ok(devmem_map(tail, SIZE, 0, DEVMEM_TO));
    assert_device_pattern(tail, 0, 0, SIZE, 2);
    assert_ok(devmem_unmap(tail, SIZE, 0, DEVMEM_RELEASE));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_partly_pinned_range_makes_a_round_trip(void **state)
{
    (void)state;
    need_own_memory();
    static _Alignas(4096) unsigned char pages[4 * 4096];
    devmem_buffer *pinned = NULL;
    assert_ok(devmem_buffer_wrap(pages + 4096, 4096, 1, DEVMEM_PINNED, &pinned));
    fill_pattern(pages, sizeof pages, 1);
    assert_ok(devmem_map(pages, sizeof pages, 0, DEVMEM_TO));
    assert_ok(devmem_map(pages, sizeof pages, 0, DEVMEM_TO));
    fill_pattern(pages, sizeof pages, 2);
    assert_ok(devmem_unmap(pages, sizeof pages, 0, DEVMEM_FROM));
    assert_pattern(pages, 0, sizeof pages, 2);
    assert_ok(devmem_unmap(pages, sizeof pages, 0, DEVMEM_FROM));
    assert_pattern(pages, 0, sizeof pages, 1);
    assert_ok(devmem_buffer_destroy(pinned));
}

static void the_initial_device_is_the_host(void **state)
{
    (void)state;
    const int host = omp_get_initial_device();
    fill_pattern(bytes, SIZE, 1);
    assert_ok(devmem_map(bytes, SIZE, host, DEVMEM_ALLOC));
    assert_ok(devmem_unmap(bytes, SIZE, host, DEVMEM_FROM));
    assert_pattern(bytes, 0, SIZE, 1);
    assert_refused(devmem_map(bytes, SIZE, host + 1, DEVMEM_TO), NO_DEVICE, "no device");
}

int run_map_range_tests(void)
{
    const struct CMUnitTest map_ranges[] = {
        DEVICE_TEST(only_the_first_map_and_the_last_unmap_copy),
        DEVICE_TEST(a_sync_copies_only_its_range),
        DEVICE_TEST(a_delete_ends_the_mapping_at_once),
        DEVICE_TEST(windows_of_one_array_are_separate_mappings),
        DEVICE_TEST(every_overlap_with_a_directive_is_refused),
        DEVICE_TEST(bad_arguments_are_named),
        DEVICE_TEST(a_full_device_is_a_status),
        DEVICE_TEST(a_warm_map_allocates_nothing),
        DEVICE_TEST(a_buffers_window_is_a_mapping),
        DEVICE_TEST(mappings_with_a_gap_are_told_apart),
        DEVICE_TEST(neighbours_of_one_construct_are_told_apart),
        DEVICE_TEST(a_map_follows_a_queued_exit),
        DEVICE_TEST(a_partly_pinned_range_makes_a_round_trip),
        DEVICE_TEST(the_initial_device_is_the_host),
    };
    return cmocka_run_group_tests(map_ranges, NULL, NULL);
}
