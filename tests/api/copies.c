/* Copies, reads, writes and fills, between every kind of place. */
#include "suite.h"

#include <devmem/access.h>

#include "places.h"

#include <pthread.h>

enum {
    SIZE = 20000
};

static void copies_reach_between_any_two_places(void **state)
{
    (void)state;
    struct site sites[5];
    const size_t count = list_sites(sites);
    for (size_t pair = 0; pair < count * count; pair++) {
        const struct site to = sites[pair / count];
        const struct site from = sites[pair % count];
        devmem_buffer *dst = buffer_at(to, SIZE, 1);
        devmem_buffer *src = buffer_at(from, SIZE, 2);
        assert_ok(devmem_copy(dst, to.place, 101, src, from.place, 7, 9000));
        assert_ok(devmem_copy(dst, to.place, SIZE, src, from.place, SIZE, 0));
        const unsigned char *result = contents_at(dst, to.place);
        assert_pattern(result, 0, 101, 1);
        assert_pattern(result + 101 - 7, 7, 9007, 2);
        assert_pattern(result, 9101, SIZE, 1);
        assert_pattern(contents_at(src, from.place), 0, SIZE, 2);
        if (!to.device_only && to.place != HOST && has_own_memory()) {
            assert_pattern(devmem_buffer_data(dst), 0, SIZE, 101);
        }

        devmem_buffer *clone = NULL;
        int place = 0;
        const unsigned flags = to.place == HOST ? DEVMEM_TRACKED : 0;
        assert_refused(devmem_buffer_clone(0, src, from.place, DEVMEM_TRACKED, &clone), ARGUMENT,
                       "only a host buffer");
        assert_ok(devmem_buffer_clone(to.place, src, from.place, flags, &clone));
        assert_int_equal(devmem_buffer_is_tracked(clone), flags != 0);
        assert_ok(devmem_buffer_destroy(src));
        assert_ok(devmem_buffer_place(clone, &place));
        assert_int_equal(place, to.place);
        assert_pattern(contents_at(clone, to.place), 0, SIZE, 2);
        assert_ok(devmem_buffer_destroy(clone));
        assert_ok(devmem_buffer_destroy(dst));
    }
}

static void overlapping_copies_behave_like_memmove(void **state)
{
    (void)state;
    /* Longer than one staging step, at distances on both sides of where the method changes. */
    const size_t bytes = 9 * MIB + 5;
    const size_t distances[] = {0, 1, MIB + 3};
    for (size_t index = 0; index < 2 * COUNT_OF(distances); index++) {
        const size_t to = index % 2 ? distances[index / 2] : 0;
        const size_t from = index % 2 ? 0 : distances[index / 2];
        devmem_buffer *buffer = buffer_at((struct site){0, true}, bytes + to + from, 1);
        devmem_buffer *slice = NULL;
        assert_ok(devmem_buffer_slice(buffer, from, bytes, &slice));
        assert_ok(devmem_copy(buffer, 0, to, slice, 0, 0, bytes));
        const unsigned char *result = contents_at(buffer, 0);
        assert_pattern(result, 0, to, 1);
        assert_pattern(result + to - from, from, from + bytes, 1);
        assert_pattern(result, to + bytes, bytes + to + from, 1);
        assert_ok(devmem_buffer_destroy(slice));
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void a_long_copy_between_devices_is_whole(void **state)
{
    (void)state;
    need_two_devices();
    const size_t size = 17 * MIB + 1;
    devmem_buffer *first = buffer_at((struct site){0, true}, size, 1);
    devmem_buffer *second = NULL;
    assert_ok(devmem_buffer_clone(1, first, 0, 0, &second));
    assert_pattern(contents_at(second, 1), 0, size, 1);
    assert_ok(devmem_buffer_destroy(first));
    assert_ok(devmem_buffer_destroy(second));
}

static void reads_writes_and_fills_touch_only_their_range(void **state)
{
    (void)state;
    struct site sites[5];
    static const size_t pattern_sizes[] = {1, 2, 3, 4, 8, 24, 4099};
    for (size_t site = list_sites(sites); site-- > 0;) {
        const int place = sites[site].place;
        devmem_buffer *buffer = buffer_at(sites[site], SIZE, 1);
        unsigned char expected[SIZE];
        unsigned char other[SIZE];
        fill_pattern(expected, SIZE, 1);
        fill_pattern(other, SIZE, 2);
        assert_ok(devmem_write(buffer, place, 5, 1000, other));
        memcpy(expected + 5, other, 1000);
        for (size_t index = 0; index < COUNT_OF(pattern_sizes); index++) {
            const size_t size = pattern_sizes[index];
            const size_t offset = 1000 + 8 * index + index % 3;
            const size_t bytes = 17000 / size * size;
            assert_ok(devmem_fill(buffer, place, offset, bytes, other + index, size));
            for (size_t byte = 0; byte < bytes; byte++) {
                expected[offset + byte] = other[index + byte % size];
            }
            assert_memory_equal(contents_at(buffer, place), expected, SIZE);
        }
        assert_ok(devmem_read(buffer, place, 999, 3, other));
        assert_memory_equal(other, expected + 999, 3);
        assert_pattern(other, 3, SIZE, 2);
        assert_ok(devmem_read(buffer, place, SIZE, 0, NULL));
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void bad_copies_name_the_side_and_move_nothing(void **state)
{
    (void)state;
    devmem_buffer *plain = patterned_buffer(100, 1);
    devmem_buffer *only = buffer_at((struct site){0, true}, 100, 2);
    devmem_buffer *constant = NULL;
    assert_ok(devmem_buffer_wrap_const("constant", 8, 1, 0, &constant));
    assert_ok(devmem_enter(constant, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_set_name(plain, "plain"));
    char byte = 0;
    assert_refused(
        devmem_copy(plain, HOST, 50, only, 0, 0, 51), RANGE,
        "devmem_copy: the destination: buffer \"plain\" (100 bytes): 51 bytes at offset 50");
    assert_refused(devmem_copy(plain, HOST, 0, only, 0, SIZE_MAX, 2), RANGE, "the source");
    assert_refused(devmem_copy(plain, HOST, 0, NULL, 0, 0, 1), HANDLE, "the source");
    assert_refused(devmem_copy(plain, 0, 0, only, 0, 0, 1), NOT_MAPPED, "the destination");
    assert_refused(devmem_copy(plain, -1, 0, only, 0, 0, 1), NO_DEVICE, "no device -1");
    assert_refused(devmem_copy(plain, HOST, 0, only, HOST, 0, 1), UNSUPPORTED, "no host bytes");
    assert_refused(devmem_copy(constant, HOST, 0, only, 0, 0, 1), DIRECTION, "read-only");
    assert_refused(devmem_write(constant, 0, 0, 1, &byte), DIRECTION, "read-only");
    assert_refused(devmem_write(only, 0, 0, 1, NULL), ARGUMENT, "`src`");
    assert_refused(devmem_read(only, 0, 100, 1, &byte), RANGE, "devmem_read: buffer");
    assert_refused(devmem_fill(only, 0, 0, 10, "abc", 3), ARGUMENT, "no whole number");
    assert_refused(devmem_fill(only, 0, 0, 10, "abc", 0), ARGUMENT, "0-byte");
    assert_ok(devmem_enter_range(plain, 0, DEVMEM_TO, 10, 20));
    assert_refused(devmem_copy(only, 0, 0, plain, 0, 9, 2), RANGE, "window");
    assert_pattern(contents_at(plain, HOST), 0, 100, 1);
    assert_pattern(contents_at(only, 0), 0, 100, 2);
    assert_ok(devmem_read(plain, 0, 29, 1, &byte));
    assert_int_equal((unsigned char)byte, pattern_at(1, 29));
    assert_ok(devmem_buffer_destroy(plain));
    assert_ok(devmem_buffer_destroy(only));
    assert_ok(devmem_buffer_destroy(constant));
}

static void *copy_halves(void *buffer)
{
    return (void *)(uintptr_t)devmem_copy(buffer, 0, 0, buffer, 0, 500, 500);
}

static void a_thread_that_is_new_to_the_device_can_copy_within_it(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, true}, 1000, 1);
    pthread_t thread;
    void *status = NULL;
    require(pthread_create(&thread, NULL, copy_halves, buffer) == 0);
    pthread_join(thread, &status);
    assert_null(status);
    const unsigned char *result = contents_at(buffer, 0);
    assert_memory_equal(result, result + 500, 500);
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_copy_tests(void)
{
    const struct CMUnitTest copies[] = {
        DEVICE_TEST(copies_reach_between_any_two_places),
        DEVICE_TEST(overlapping_copies_behave_like_memmove),
        DEVICE_TEST(a_long_copy_between_devices_is_whole),
        DEVICE_TEST(reads_writes_and_fills_touch_only_their_range),
        DEVICE_TEST(bad_copies_name_the_side_and_move_nothing),
        DEVICE_TEST(a_thread_that_is_new_to_the_device_can_copy_within_it),
    };
    return cmocka_run_group_tests(copies, NULL, NULL);
}
