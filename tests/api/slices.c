/* Slices, and resizing. */
#include "suite.h"

#include "places.h"

#include <omp.h>

static devmem_buffer *slice_of(devmem_buffer *parent, size_t offset, size_t bytes)
{
    devmem_buffer *slice = NULL;
    assert_ok(devmem_buffer_slice(parent, offset, bytes, &slice));
    return slice;
}

static void slices_of_slices_count_from_their_own_start(void **state)
{
    (void)state;
    devmem_buffer *parent = NULL;
    assert_ok(devmem_buffer_create(100, 8, 0, &parent));
    assert_ok(devmem_buffer_set_name(parent, "parent"));
    devmem_buffer *outer = slice_of(parent, 80, 400);
    devmem_buffer *inner = slice_of(outer, 3, 16);
    assert_ptr_equal(devmem_buffer_data(inner), (char *)devmem_buffer_data(parent) + 83);
    assert_int_equal(devmem_buffer_count(outer), 50);
    assert_int_equal(devmem_buffer_count(inner), 16);
    devmem_buffer *out = parent;
    assert_refused(devmem_buffer_slice(inner, 10, 7, &out), RANGE,
                   "a slice of buffer \"parent\" (16");
    assert_null(out);
    assert_refused(devmem_buffer_slice(inner, 1, SIZE_MAX, &out), RANGE, "past its end");
    assert_refused(devmem_buffer_set_release(inner, NULL, NULL), UNSUPPORTED, "wrapped");
    assert_ok(devmem_buffer_destroy(outer));
    assert_ok(devmem_buffer_destroy(inner));
    assert_ok(devmem_buffer_resize(parent, 1)); /* the refusals left no use behind */
    assert_ok(devmem_buffer_destroy(parent));
}

static void slices_share_one_mapping(void **state)
{
    (void)state;
    devmem_buffer *parent = patterned_buffer(1000, 1);
    unsigned char *host = devmem_buffer_data(parent);
    devmem_buffer *middle = slice_of(parent, 200, 400);
    devmem_buffer *across = slice_of(parent, 500, 300);
    devmem_buffer *outside = slice_of(parent, 900, 100);
    assert_ok(devmem_enter(middle, 0, DEVMEM_TO));
    size_t offset = 0;
    size_t bytes = 0;
    void *address = NULL;
    assert_ok(devmem_mapped_range(parent, 0, &offset, &bytes));
    assert_true(offset == 200 && bytes == 400);
    assert_ok(devmem_mapped_range(across, 0, &offset, &bytes));
    assert_true(offset == 0 && bytes == 100);
    assert_ok(devmem_device_pointer(across, 0, 1, &address));
    assert_ptr_equal(address, runtime_address(host + 501, 0));
    assert_refused(devmem_enter(outside, 0, DEVMEM_TO), ALREADY_MAPPED, "share one mapping");
    assert_refused(devmem_update(outside, 0, DEVMEM_TO), RANGE, "window");
    assert_refused(devmem_device_pointer(outside, 0, 0, &address), RANGE, "window");
    assert_refused(devmem_buffer_address(across, 0, &address), RANGE, "only 100 bytes");
    assert_refused(devmem_exit(across, 0, DEVMEM_FROM), RANGE, "only 100 of the 400");

    poke_pattern(host, 0, 200, 600, 2);
    assert_ok(devmem_update(across, 0, DEVMEM_FROM));
    assert_ok(devmem_update_range(middle, 0, DEVMEM_FROM, 10, 5));
    if (has_own_memory()) {
        assert_pattern(host, 0, 210, 1);
        assert_pattern(host, 215, 500, 1);
    }
    assert_pattern(host, 210, 215, 2);
    assert_pattern(host, 500, 600, 2);
    assert_pattern(host, 600, 1000, 1);

    assert_ok(devmem_buffer_destroy(middle));
    assert_ok(devmem_exit(parent, 0, DEVMEM_FROM));
    assert_pattern(host, 200, 600, 2);
    assert_ok(devmem_enter_range(across, 0, DEVMEM_TO, 10, 20));
    assert_device_pattern(host, 0, 510, 530, 2);
    assert_ok(devmem_exit(across, 0, DEVMEM_RELEASE));
    assert_ok(devmem_buffer_destroy(across));
    assert_ok(devmem_buffer_destroy(outside));
    assert_ok(devmem_buffer_destroy(parent));
}

static void an_empty_slice_at_the_end_updates_nothing(void **state)
{
    (void)state;
    devmem_buffer *parent = buffer_at((struct site){0, false}, 1000, 1);
    devmem_buffer *empty = slice_of(parent, 1000, 0);
    const uint64_t copies = stats_of(0).copies_to_device;
    assert_ok(devmem_update(empty, 0, DEVMEM_TO));
    assert_int_equal(stats_of(0).copies_to_device, copies);
    assert_ok(devmem_buffer_destroy(empty));
    assert_ok(devmem_buffer_destroy(parent));
}

static void count_call(void *data, void *calls)
{
    (void)data;
    ++*(int *)calls;
}

static void a_slice_keeps_its_parent_alive(void **state)
{
    (void)state;
    struct site sites[5];
    for (size_t site = list_sites(sites); site-- > 0;) {
        devmem_buffer *parent = buffer_at(sites[site], 1000, 1);
        devmem_buffer *slice = slice_of(parent, 0, 900);
        assert_ok(devmem_buffer_destroy(parent));
        assert_getter_refused(devmem_buffer_size(parent), HANDLE);
        assert_ok(devmem_buffer_destroy(buffer_at(sites[site], 1000, 2)));
        assert_pattern(contents_at(slice, sites[site].place), 0, 900, 1);
        assert_ok(devmem_buffer_destroy(slice));
    }
    char bytes[10];
    int calls = 0;
    devmem_buffer *wrapped = NULL;
    assert_ok(devmem_buffer_wrap(bytes, 10, 1, 0, &wrapped));
    devmem_buffer *slice = slice_of(wrapped, 1, 2);
    assert_refused(devmem_buffer_destroy(wrapped), BUSY, "1 slice(s)");
    assert_ok(devmem_buffer_set_release(wrapped, count_call, &calls));
    assert_ok(devmem_buffer_destroy(wrapped));
    assert_int_equal(calls, 0);
    assert_ok(devmem_buffer_destroy(slice));
    assert_int_equal(calls, 1);
}

static void resizing_keeps_the_contents_at_every_place(void **state)
{
    (void)state;
    struct site sites[5];
    static const size_t sizes[] = {1000, 1010, 300000, 700, 900, 0, 50};
    for (size_t site = list_sites(sites); site-- > 0;) {
        const int place = sites[site].place;
        const bool mirrored = place != HOST && !sites[site].device_only && has_own_memory();
        devmem_buffer *buffer = buffer_at(sites[site], 1000, 1);
        size_t kept = 1000;
        for (size_t step = 0; step < COUNT_OF(sizes); step++) {
            const size_t size = sizes[step];
            assert_ok(devmem_buffer_resize(buffer, size));
            assert_int_equal(devmem_buffer_size(buffer), size);
            kept = kept < size ? kept : size;
            for (int side = 0; side <= mirrored; side++) {
                const unsigned char *bytes = contents_at(buffer, side ? HOST : place);
                assert_pattern(bytes, 0, kept, side ? 101 : 1);
                assert_true(
                    kept == size ||
                    (bytes[kept] == 0 && !memcmp(bytes + kept, bytes + kept + 1, size - kept - 1)));
            }
            if (mirrored || sites[site].device_only) {
                assert_int_equal(stats_of(place).in_use, (size + 255) / 256 * 256);
            }
        }
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void resizing_cuts_windows_to_fit(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = patterned_buffer(1000, 1);
    const void *old = devmem_buffer_data(buffer);
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_ALLOC, 100, 500));
    poke_pattern(old, 0, 100, 600, 2);
    static const size_t steps[][2] = {{2000, 500}, {400, 300}, {50, 0}};
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        size_t bytes = 0;
        old = devmem_buffer_data(buffer);
        assert_ok(devmem_buffer_resize(buffer, steps[step][0]));
        assert_false(omp_target_is_present((const char *)old + 100, 0));
        assert_ok(devmem_mapped_range(buffer, 0, NULL, &bytes));
        assert_int_equal(bytes, steps[step][1]);
        assert_ok(devmem_update(buffer, 0, DEVMEM_FROM));
        assert_pattern(devmem_buffer_data(buffer), 100, 100 + bytes, 2);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_refused_resize_changes_nothing(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, false}, 1000, 1);
    const int last = devmem_device_count() - 1;
    if (last > 0) {
        assert_ok(devmem_enter(buffer, last, DEVMEM_TO));
    }
    const void *host = devmem_buffer_data(buffer);
    devmem_buffer *slice = slice_of(buffer, 0, 1);
    assert_refused(devmem_buffer_resize(buffer, 2000), BUSY, "a slice");
    assert_refused(devmem_buffer_resize(slice, 2000), UNSUPPORTED, "it is a slice");
    assert_ok(devmem_buffer_destroy(slice));
    assert_refused(devmem_buffer_resize(buffer, SIZE_MAX), HOST_MEMORY, "cannot supply");
    if (has_own_memory()) { /* on the second device, after the first has been prepared */
        assert_ok(devmem_pool_set_limit(last, 3 * MIB));
        assert_refused(devmem_buffer_resize(buffer, 4 * MIB), DEVICE_MEMORY, "limit");
        assert_ok(devmem_pool_set_limit(last, DEVMEM_NO_LIMIT));
        assert_int_equal(stats_of(0).in_use, 1024);
    }
    assert_ptr_equal(devmem_buffer_data(buffer), host);
    assert_pattern(contents_at(buffer, 0), 0, 1000, 1);
    assert_ok(devmem_buffer_resize(buffer, 4 * MIB));
    assert_pattern(contents_at(buffer, last), 0, 1000, last ? 101 : 1);
    assert_ok(devmem_buffer_destroy(buffer));

    assert_ok(devmem_buffer_wrap(&slice, 1, 8, 0, &buffer));
    assert_refused(devmem_buffer_resize(buffer, 2), UNSUPPORTED, "not devmem's");
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_slice_tests(void)
{
    const struct CMUnitTest slices[] = {
        DEVICE_TEST(slices_of_slices_count_from_their_own_start),
        DEVICE_TEST(slices_share_one_mapping),
        DEVICE_TEST(an_empty_slice_at_the_end_updates_nothing),
        DEVICE_TEST(a_slice_keeps_its_parent_alive),
        DEVICE_TEST(resizing_keeps_the_contents_at_every_place),
        DEVICE_TEST(resizing_cuts_windows_to_fit),
        DEVICE_TEST(a_refused_resize_changes_nothing),
    };
    return cmocka_run_group_tests(slices, NULL, NULL);
}
