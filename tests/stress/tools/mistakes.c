/*
 * A user's mistakes with devmem's memory, which ASan or Valgrind must report. Each access is really
 * made, and the tool's reports are counted.
 */
#include "fixture.h"

#include <devmem/copy.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

static volatile unsigned reports;

void __asan_on_error(void)
{
    reports++;
}
#define REPORTS reports
#else
#include <valgrind/valgrind.h>
#define REPORTS VALGRIND_COUNT_ERRORS
#endif

enum {
    NEIGHBOURS = 3
};

static const size_t sizes[] = {1, 100, 256, 4096, 2 * MIB};

static bool is_reported(const volatile unsigned char *address)
{
    static volatile unsigned char kept;
    const unsigned before = REPORTS;
    kept = *address;
    (void)kept;
    return REPORTS > before;
}

static void check_bounds(const unsigned char *bytes, size_t size)
{
    assert_false(is_reported(bytes) || is_reported(bytes + size - 1));
    assert_true(is_reported(bytes + size));
    assert_true(is_reported(bytes - 8));
}

static devmem_buffer *create(int place, size_t size, unsigned flags)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create_on(place, size, 1, flags, &buffer));
    assert_int_equal(devmem_buffer_is_pinned(buffer), flags == DEVMEM_PINNED);
    return buffer;
}

static unsigned char *address_on(const devmem_buffer *buffer, int place)
{
    void *address = NULL;
    assert_ok(devmem_buffer_address(buffer, place, &address));
    return address;
}

static void check_neighbours(int place, unsigned flags)
{
    for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        devmem_buffer *buffers[NEIGHBOURS];
        for (size_t index = 0; index < NEIGHBOURS; index++) {
            buffers[index] = create(place, *size, flags);
        }
        for (size_t index = 0; index < NEIGHBOURS; index++) {
            const unsigned char *bytes = address_on(buffers[index], place);
            check_bounds(bytes, *size);
            assert_ok(devmem_buffer_destroy(buffers[index]));
            assert_true(is_reported(bytes) && is_reported(bytes + *size - 1));
        }
    }
}

/* A GPU's memory is out of the tools' sight. */
static void need_watched_device(void)
{
    if (is_module("NVIDIA_GPU")) {
        skip();
    }
}

static void host_buffers_are_watched(void **state)
{
    (void)state;
    check_neighbours(DEVMEM_PLACE_HOST, 0);
}

static void pinned_buffers_are_watched(void **state)
{
    (void)state;
    if (!is_module("NVIDIA_GPU")) {
        skip();
    }
    check_neighbours(DEVMEM_PLACE_HOST, DEVMEM_PINNED);
    assert_ok(devmem_pinned_trim());
}

static void device_only_buffers_are_watched(void **state)
{
    (void)state;
    need_watched_device();
    check_neighbours(0, 0);
}

static void a_kernel_that_overruns_a_mapping_is_reported(void **state)
{
    (void)state;
    need_watched_device();
    need_own_memory();
    devmem_buffer *buffers[] = {patterned_buffer(KIB, 1), patterned_buffer(KIB, 2)};
    assert_ok(devmem_enter(buffers[0], 0, DEVMEM_TO));
    assert_ok(devmem_enter(buffers[1], 0, DEVMEM_TO));
    unsigned char *bytes = devmem_buffer_data(buffers[0]);
    for (size_t count = KIB; count <= KIB + 1; count++) {
        const unsigned before = REPORTS;
#pragma omp target
        for (size_t index = 0; index < count; index++) {
            ((volatile unsigned char *)bytes)[index] = 0;
        }
        assert_int_equal(REPORTS - before, count - KIB);
    }
    const unsigned char *stale = address_on(buffers[0], 0);
    assert_ok(devmem_exit(buffers[0], 0, DEVMEM_DELETE));
    assert_true(is_reported(stale));
    assert_ok(devmem_buffer_destroy(buffers[0]));
    assert_ok(devmem_buffer_destroy(buffers[1]));
}

static void the_bounds_follow_a_resize(void **state)
{
    (void)state;
    need_watched_device();
    static const size_t steps[] = {1010, 1024, 1001, 256, 5000, 8};
    devmem_buffer *buffer = create(0, 1000, 0);
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        assert_ok(devmem_buffer_resize(buffer, steps[step]));
        devmem_buffer *neighbour = create(0, 256, 0);
        check_bounds(address_on(buffer, 0), steps[step]);
        check_bounds(address_on(neighbour, 0), 256);
        assert_ok(devmem_buffer_destroy(neighbour));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

/* A busy pool keeps freed blocks whole, and rounds sizes up. */
static void shelved_blocks_are_watched(void **state)
{
    (void)state;
    need_watched_device();
    assert_ok(devmem_pool_trim(0, 0));
    devmem_buffer *ballast = create(0, 32 * MIB, DEVMEM_UNINITIALIZED);
    check_neighbours(0, 0);
    check_neighbours(0, 0);
    assert_ok(devmem_buffer_destroy(ballast));
}

static void red_zones_are_on_nobodys_books(void **state)
{
    (void)state;
    need_watched_device();
    assert_ok(devmem_pool_trim(0, 0));
    assert_ok(devmem_pool_set_limit(0, 4 * KIB));
    devmem_buffer *buffers[] = {create(0, 2 * KIB, 0), create(0, 2 * KIB, 0)};
    assert_int_equal(stats_of(0).in_use, 4 * KIB);
    for (size_t index = 0; index < 2; index++) {
        check_bounds(address_on(buffers[index], 0), 2 * KIB);
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

int main(void)
{
    fixture_start();
    const struct CMUnitTest mistakes[] = {
        DEVICE_TEST(host_buffers_are_watched),
        DEVICE_TEST(pinned_buffers_are_watched),
        DEVICE_TEST(device_only_buffers_are_watched),
        DEVICE_TEST(a_kernel_that_overruns_a_mapping_is_reported),
        DEVICE_TEST(the_bounds_follow_a_resize),
        DEVICE_TEST(shelved_blocks_are_watched),
        DEVICE_TEST(red_zones_are_on_nobodys_books),
    };
    return cmocka_run_group_tests(mistakes, NULL, NULL) != 0;
}
