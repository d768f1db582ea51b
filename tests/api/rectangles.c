/* Rectangular copies and updates, against a plain loop. */
#include "suite.h"

#include "places.h"
#include "random.h"

enum {
    SIZE = 60000,
    MOST = 5
};

struct layout {
    size_t offset;
    size_t pitches[MOST - 1];
};

/* Often with no gaps, and sometimes with the outer dimensions in reverse order. */
static struct layout random_layout(uint64_t *random, size_t dimensions, const size_t *extent)
{
    struct layout layout = {0};
    const bool reversed = random_below(random, 4) == 0;
    size_t span = extent[0];
    for (size_t step = 1; step < dimensions; step++) {
        const size_t axis = reversed ? dimensions - step : step;
        layout.pitches[axis - 1] = span + (random_below(random, 2) ? random_below(random, 9) : 0);
        span = layout.pitches[axis - 1] * extent[axis];
    }
    layout.offset = random_below(random, 40);
    require(layout.offset + span <= SIZE);
    return layout;
}

static void copy_by_loop(unsigned char *to, struct layout there, const unsigned char *from,
                         struct layout here, size_t dimensions, const size_t *extent)
{
    size_t rows = 1;
    for (size_t axis = 1; axis < dimensions; axis++) {
        rows *= extent[axis];
    }
    for (size_t row = 0; row < rows; row++) {
        size_t to_offset = there.offset;
        size_t from_offset = here.offset;
        for (size_t axis = 1, rest = row; axis < dimensions; rest /= extent[axis++]) {
            to_offset += rest % extent[axis] * there.pitches[axis - 1];
            from_offset += rest % extent[axis] * here.pitches[axis - 1];
        }
        memcpy(to + to_offset, from + from_offset, extent[0]);
    }
}

static void random_shapes_match_a_plain_loop(void **state)
{
    (void)state;
    struct site sites[5];
    const size_t site_count = list_sites(sites);
    static unsigned char source[SIZE];
    static unsigned char expected[SIZE];
    fill_pattern(source, SIZE, 2);
    uint64_t random = 1;
    for (int round = 0; round < 400; round++) {
        const size_t dimensions = 1 + random_below(&random, MOST);
        size_t extent[MOST] = {1 + random_below(&random, 24)};
        for (size_t axis = 1; axis < dimensions; axis++) {
            extent[axis] = 1 + random_below(&random, 5);
        }
        const struct layout here = random_layout(&random, dimensions, extent);
        struct layout there = random_layout(&random, dimensions, extent);
        const bool in_place = round % 3 == 0;
        if (round % 6 == 0) {
            memcpy(there.pitches, here.pitches, sizeof here.pitches);
        }
        const struct site from = sites[random_below(&random, site_count)];
        const struct site to = in_place ? from : sites[random_below(&random, site_count)];
        devmem_buffer *src = buffer_at(from, SIZE, 2);
        devmem_buffer *dst = in_place ? src : buffer_at(to, SIZE, 1);
        fill_pattern(expected, SIZE, in_place ? 2 : 1);
        copy_by_loop(expected, there, source, here, dimensions, extent);
        assert_ok(devmem_copy_rect(dst, to.place, there.offset, there.pitches, src, from.place,
                                   here.offset, here.pitches, dimensions, extent));
        require(memcmp(contents_at(dst, to.place), expected, SIZE) == 0);
        assert_ok(devmem_buffer_destroy(src));
        assert_ok(devmem_buffer_destroy(in_place ? NULL : dst));
    }
}

static void contiguous_rows_go_as_one_copy(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = buffer_at((struct site){0, false}, SIZE, 1);
    const devmem_pool_stats before = stats_of(0);
    assert_ok(devmem_update_rect(buffer, 0, DEVMEM_TO, 0, (size_t[]){40, 4000}, 3,
                                 (size_t[]){40, 100, 10}));
    assert_int_equal(stats_of(0).copies_to_device, before.copies_to_device + 1);
    assert_int_equal(stats_of(0).bytes_to_device, before.bytes_to_device + 40000);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void an_update_moves_only_the_rectangle(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = buffer_at((struct site){0, false}, 100, 1);
    assert_ok(devmem_update_rect(buffer, 0, DEVMEM_FROM, 23, (size_t[]){10}, 2, (size_t[]){4, 3}));
    assert_ok(devmem_update_rect(buffer, 0, DEVMEM_TO, 9, (size_t[]){10}, 2, (size_t[]){1, 10}));
    const unsigned char *host = devmem_buffer_data(buffer);
    const unsigned char *device = contents_at(buffer, 0);
    for (size_t index = 0; index < 100; index++) {
        const bool in_box = index / 10 >= 2 && index / 10 < 5 && index % 10 >= 3 && index % 10 < 7;
        assert_int_equal(host[index], pattern_at(in_box ? 1 : 101, index));
        assert_int_equal(device[index], pattern_at(index % 10 == 9 ? 101 : 1, index));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void null_pitches_pack_and_a_zero_pitch_repeats(void **state)
{
    (void)state;
    devmem_buffer *text = NULL;
    devmem_buffer *only = buffer_at((struct site){0, true}, 6, 1);
    assert_ok(devmem_buffer_wrap_const("abcdef", 6, 1, 0, &text));
    assert_ok(
        devmem_copy_rect(only, 0, 0, NULL, text, HOST, 1, (size_t[]){0}, 2, (size_t[]){2, 3}));
    assert_memory_equal(contents_at(only, 0), "bcbcbc", 6);
    assert_ok(devmem_enter(text, 0, DEVMEM_ALLOC));
    assert_ok(devmem_update_rect(text, 0, DEVMEM_TO, 0, NULL, 2, (size_t[]){3, 2}));
    assert_memory_equal(contents_at(text, 0), "abcdef", 6);
    assert_refused(devmem_update_rect(text, 0, DEVMEM_FROM, 0, NULL, 1, (size_t[]){1}), DIRECTION,
                   "read-only");
    assert_ok(devmem_buffer_destroy(only));
    assert_ok(devmem_buffer_destroy(text));
}

static void bad_shapes_are_refused(void **state)
{
    (void)state;
    devmem_buffer *b = buffer_at((struct site){0, false}, 100, 1);
    const size_t box[DEVMEM_RECT_MAX + 1] = {10, 10, 1, 1, 1, 1, 1, 1, 1};
    assert_ok(devmem_update_rect(b, 0, DEVMEM_FROM, 0, NULL, DEVMEM_RECT_MAX, box));
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, NULL, 0, box), ARGUMENT, "not 0");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, NULL, 9, box), ARGUMENT, "not 9");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, NULL, 2, NULL), ARGUMENT, "`extent`");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TOFROM, 0, NULL, 2, box), DIRECTION, "tofrom");
    assert_refused(devmem_update_rect(b, HOST, DEVMEM_TO, 0, NULL, 2, box), NO_DEVICE, "no device");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 1, NULL, 2, box), RANGE, "past its end");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, (size_t[]){9}, 2, box), ARGUMENT, "of 9");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, (size_t[]){SIZE_MAX / 9 + 1}, 2, box),
                   RANGE, "overflow");
    assert_refused(devmem_update_rect(b, 0, DEVMEM_TO, 0, NULL, 3, (size_t[]){1, 4 * GIB, 4 * GIB}),
                   RANGE, "overflow");
    assert_ok(devmem_update_rect(b, 0, DEVMEM_TO, 100, NULL, 3, (size_t[]){SIZE_MAX, SIZE_MAX, 0}));
    assert_pattern(contents_at(b, 0), 0, 100, 1);
    assert_ok(devmem_buffer_destroy(b));
}

int run_rectangle_tests(void)
{
    const struct CMUnitTest rectangles[] = {
        DEVICE_TEST(random_shapes_match_a_plain_loop),
        DEVICE_TEST(contiguous_rows_go_as_one_copy),
        DEVICE_TEST(an_update_moves_only_the_rectangle),
        DEVICE_TEST(null_pitches_pack_and_a_zero_pitch_repeats),
        DEVICE_TEST(bad_shapes_are_refused),
    };
    return cmocka_run_group_tests(rectangles, NULL, NULL);
}
