/* Every cell of the matrix, with its ranges and states. */
#include "suite.h"

#include "driver.h"

#include <omp.h>

enum {
    SIZE = 5000,
    FIRST = 700,
    END = 4100,
    BYTES = END - FIRST
};
enum {
    OLD = 1,
    HOST = 2,
    DEVICE = 3
}; /* patterns */

struct traffic {
    uint64_t up, down;
};

/* What has crossed the link: by the stand-in driver's own count where it is loaded. */
static struct traffic traffic_now(bool by_driver)
{
    if (by_driver && standin_driver()) {
        struct standin_cuda_counters counters;
        standin_driver()->get_counters(0, &counters);
        return (struct traffic){counters.bytes_to_device, counters.bytes_from_device};
    }
    const devmem_pool_stats stats = stats_of(0);
    return (struct traffic){stats.bytes_to_device, stats.bytes_from_device};
}

#define assert_moves(call, bytes_up, bytes_down)                                                   \
    do {                                                                                           \
        const struct traffic before[] = {traffic_now(false), traffic_now(true)};                   \
        assert_ok(call);                                                                           \
        for (int source = 0; source < 2; source++) {                                               \
            assert_int_equal(traffic_now(source).up - before[source].up, bytes_up);                \
            assert_int_equal(traffic_now(source).down - before[source].down, bytes_down);          \
        }                                                                                          \
    } while (0)

static void enter_uploads_the_window_only(devmem_direction direction)
{
    need_own_memory();
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_enter_range(buffer, 0, direction, FIRST, BYTES), BYTES, 0);
    assert_pattern(host, 0, SIZE, HOST);
    fill_pattern(host, SIZE, OLD);
    assert_device_pattern(host, 0, FIRST, END, HOST);
    assert_false(omp_target_is_present(host + FIRST - 1, 0));
    assert_false(omp_target_is_present(host + END, 0));
    assert_moves(devmem_buffer_destroy(buffer), 0, 0);
}

static void enter_to(void **state)
{
    (void)state;
    enter_uploads_the_window_only(DEVMEM_TO);
}

static void enter_tofrom(void **state)
{
    (void)state;
    enter_uploads_the_window_only(DEVMEM_TOFROM);
}

static void enter_alloc(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = patterned_buffer(SIZE, 77); /* a pattern that no device has held */
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_enter(buffer, 0, DEVMEM_ALLOC), 0, 0);
    unsigned char copy[SIZE];
    peek_device(host, 0, copy, SIZE);
    assert_memory_not_equal(copy, host, 64);
    assert_pattern(host, 0, SIZE, 77);
    assert_ok(devmem_buffer_destroy(buffer));
}

/* A buffer whose window is mapped, with one pattern on the host and another on the device. */
static devmem_buffer *diverged_buffer(devmem_direction entered_with)
{
    need_own_memory();
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    assert_ok(devmem_enter_range(buffer, 0, entered_with, FIRST, BYTES));
    poke_pattern(devmem_buffer_data(buffer), 0, FIRST, END, DEVICE);
    return buffer;
}

static void assert_only_range_has(const void *host, size_t first, size_t end, unsigned seed)
{
    assert_pattern(host, 0, first, HOST);
    assert_pattern(host, first, end, seed);
    assert_pattern(host, end, SIZE, HOST);
}

static void update_to(void **state)
{
    (void)state;
    devmem_buffer *buffer = diverged_buffer(DEVMEM_ALLOC);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_update_range(buffer, 0, DEVMEM_TO, 1000, 1000), 1000, 0);
    assert_device_pattern(host, 0, FIRST, 1000, DEVICE);
    assert_device_pattern(host, 0, 1000, 2000, HOST);
    assert_device_pattern(host, 0, 2000, END, DEVICE);
    assert_moves(devmem_update(buffer, 0, DEVMEM_TO), BYTES, 0);
    assert_device_pattern(host, 0, FIRST, END, HOST);
    assert_pattern(host, 0, SIZE, HOST);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void update_from(void **state)
{
    (void)state;
    devmem_buffer *buffer = diverged_buffer(DEVMEM_TO);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_update_range(buffer, 0, DEVMEM_FROM, 1000, 1000), 0, 1000);
    assert_only_range_has(host, 1000, 2000, DEVICE);
    assert_moves(devmem_update(buffer, 0, DEVMEM_FROM), 0, BYTES);
    assert_only_range_has(host, FIRST, END, DEVICE);
    assert_device_pattern(host, 0, FIRST, END, DEVICE);
    assert_true(devmem_is_mapped(buffer, 0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void exit_unmaps(devmem_direction direction, bool downloads)
{
    /* Entering with tofrom must not decide what the exit copies. */
    devmem_buffer *buffer = diverged_buffer(downloads ? DEVMEM_ALLOC : DEVMEM_TOFROM);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_exit(buffer, 0, direction), 0, downloads ? BYTES : 0);
    assert_only_range_has(host, FIRST, END, downloads ? DEVICE : HOST);
    assert_false(devmem_is_mapped(buffer, 0));
    assert_false(omp_target_is_present(host + FIRST, 0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void exit_from(void **state)
{
    (void)state;
    exit_unmaps(DEVMEM_FROM, true);
}

static void exit_tofrom(void **state)
{
    (void)state;
    exit_unmaps(DEVMEM_TOFROM, true);
}

static void exit_release(void **state)
{
    (void)state;
    exit_unmaps(DEVMEM_RELEASE, false);
}

static void exit_delete(void **state)
{
    (void)state;
    exit_unmaps(DEVMEM_DELETE, false);
}

static void shared_memory_is_aliased_and_never_copied(void **state)
{
    (void)state;
    if (has_own_memory()) {
        skip();
    }
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_moves(devmem_enter(buffer, 0, DEVMEM_TO), 0, 0);
    void *address = NULL;
    assert_ok(devmem_device_pointer(buffer, 0, FIRST, &address));
    assert_ptr_equal(address, host + FIRST);
    assert_int_equal(stats_of(0).reserved, 0);
    fill_pattern(host, SIZE, DEVICE);
    assert_moves(devmem_update(buffer, 0, DEVMEM_FROM), 0, 0);
    assert_moves(devmem_exit(buffer, 0, DEVMEM_FROM), 0, 0);
    assert_pattern(host, 0, SIZE, DEVICE);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void other_cells_are_refused(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    assert_refused(devmem_enter(buffer, 0, DEVMEM_FROM), DIRECTION, "or alloc, not from");
    assert_refused(devmem_enter(buffer, 0, DEVMEM_RELEASE), DIRECTION, "not release");
    assert_refused(devmem_enter(buffer, 0, DEVMEM_DELETE), DIRECTION, "not delete");
    assert_refused(devmem_enter(buffer, 0, (devmem_direction)0), DIRECTION, "not 0");
    assert_false(devmem_is_mapped(buffer, 0));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_refused(devmem_update(buffer, 0, DEVMEM_TOFROM), DIRECTION, "to or from, not tofrom");
    assert_refused(devmem_update(buffer, 0, DEVMEM_ALLOC), DIRECTION, "not alloc");
    assert_refused(devmem_update(buffer, 0, DEVMEM_RELEASE), DIRECTION, "not release");
    assert_refused(devmem_update(buffer, 0, DEVMEM_DELETE), DIRECTION, "not delete");
    assert_refused(devmem_update(buffer, 0, (devmem_direction)33), DIRECTION, "not 33");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_TO), DIRECTION, "or delete, not to");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_ALLOC), DIRECTION, "not alloc");
    assert_refused(devmem_exit(buffer, 0, (devmem_direction)-1), DIRECTION, "not -1");
    assert_true(devmem_is_mapped(buffer, 0));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_second_enter_points_to_update(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, OLD);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    fill_pattern(host, SIZE, HOST);
    assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), ALREADY_MAPPED, "devmem_update");
    assert_refused(devmem_enter_range(buffer, 0, DEVMEM_ALLOC, 0, 0), ALREADY_MAPPED, "device 0");
    assert_device_pattern(host, 0, 0, SIZE, has_own_memory() ? OLD : HOST);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_device_pattern(host, 0, 0, SIZE, HOST);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void nothing_works_on_an_unmapped_buffer(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    for (int round = 0; round < 2; round++) { /* never entered, then exited */
        void *address = NULL;
        assert_refused(devmem_update(buffer, 0, DEVMEM_TO), NOT_MAPPED, "devmem_enter");
        assert_refused(devmem_update_range(buffer, 0, DEVMEM_FROM, 0, 0), NOT_MAPPED, "device 0");
        assert_refused(devmem_exit(buffer, 0, DEVMEM_DELETE), NOT_MAPPED, "device 0");
        assert_refused(devmem_device_pointer(buffer, 0, 0, &address), NOT_MAPPED, "device 0");
        assert_refused(devmem_mapped_range(buffer, 0, NULL, NULL), NOT_MAPPED, "device 0");
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
        assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void ranges_are_checked(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    static const size_t outside_buffer[][2] = {
        {0, SIZE + 1}, {SIZE, 1}, {SIZE + 1, 0}, {1, SIZE_MAX}, {SIZE_MAX, 2}};
    for (size_t index = 0; index < COUNT_OF(outside_buffer); index++) {
        const size_t *range = outside_buffer[index];
        assert_refused(devmem_enter_range(buffer, 0, DEVMEM_TO, range[0], range[1]), RANGE, "end");
        assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
        assert_refused(devmem_update_range(buffer, 0, DEVMEM_FROM, range[0], range[1]), RANGE,
                       "5000 bytes");
        assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    }
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_TO, FIRST, BYTES));
    static const size_t outside_window[][2] = {{FIRST - 1, 2}, {END - 1, 2}, {0, 1}, {0, SIZE}};
    for (size_t index = 0; index < COUNT_OF(outside_window); index++) {
        const size_t *range = outside_window[index];
        assert_refused(devmem_update_range(buffer, 0, DEVMEM_FROM, range[0], range[1]), RANGE,
                       "3400 bytes at offset 700");
    }
    assert_ok(devmem_update_range(buffer, 0, DEVMEM_FROM, FIRST, BYTES));
    assert_pattern(devmem_buffer_data(buffer), 0, SIZE, HOST);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void device_pointers_agree_with_the_runtime(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    const unsigned char *host = devmem_buffer_data(buffer);
    assert_ok(devmem_enter_range(buffer, 0, DEVMEM_TO, FIRST, BYTES));
    size_t offset = 0;
    size_t bytes = 0;
    assert_ok(devmem_mapped_range(buffer, 0, &offset, &bytes));
    assert_true(offset == FIRST && bytes == BYTES);
    void *address = NULL;
    assert_ok(devmem_device_pointer(buffer, 0, END - 1, &address));
    assert_ptr_equal(address, runtime_address(host + END - 1, 0));
    assert_int_equal(address != host + END - 1, has_own_memory());
    assert_refused(devmem_device_pointer(buffer, 0, END, &address), RANGE, "offset 4100");
    assert_null(address);
    assert_refused(devmem_device_pointer(buffer, 0, FIRST - 1, &address), RANGE, "offset 699");
    assert_refused(devmem_device_pointer(buffer, 0, FIRST, NULL), ARGUMENT, "`out`");
    assert_ok(devmem_buffer_destroy(buffer));
}

static void empty_buffers_and_ranges_move_nothing(void **state)
{
    (void)state;
    devmem_buffer *full = patterned_buffer(SIZE, HOST);
    unsigned char *host = devmem_buffer_data(full);
    assert_ok(devmem_enter(full, 0, DEVMEM_TO));
    assert_moves(devmem_update_range(full, 0, DEVMEM_TO, SIZE, 0), 0, 0);

    /* The last lies inside a mapping, where an empty directive would count, and then unmap. */
    devmem_buffer *empty[3];
    assert_ok(devmem_buffer_create(0, 8, 0, &empty[0]));
    assert_ok(devmem_buffer_wrap(NULL, 0, 8, 0, &empty[1]));
    assert_ok(devmem_buffer_wrap(host + 10, 0, 8, 0, &empty[2]));
    for (size_t index = 0; index < 3; index++) {
        void *address = &address;
        assert_int_equal(devmem_buffer_count(empty[index]), 0);
        assert_moves(devmem_enter(empty[index], 0, DEVMEM_TO), 0, 0);
        assert_true(devmem_is_mapped(empty[index], 0));
        assert_ok(devmem_device_pointer(empty[index], 0, 0, &address));
        assert_null(address);
        assert_moves(devmem_update(empty[index], 0, DEVMEM_FROM), 0, 0);
        assert_moves(devmem_exit(empty[index], 0, DEVMEM_DELETE), 0, 0);
        assert_ok(devmem_buffer_destroy(empty[index]));
    }
    assert_device_pattern(host, 0, 0, SIZE, HOST);
    assert_ok(devmem_buffer_destroy(full));
}

static void a_buffer_can_be_on_two_devices(void **state)
{
    (void)state;
    need_two_devices();
    devmem_buffer *buffer = patterned_buffer(SIZE, OLD);
    unsigned char *host = devmem_buffer_data(buffer);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_false(devmem_is_mapped(buffer, 1));
    fill_pattern(host, SIZE, HOST);
    assert_moves(devmem_enter_range(buffer, 1, DEVMEM_TO, FIRST, BYTES), 0, 0);
    assert_device_pattern(host, 0, 0, SIZE, OLD);
    assert_device_pattern(host, 1, FIRST, END, HOST);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_pattern(host, 0, SIZE, OLD);
    assert_ok(devmem_update(buffer, 1, DEVMEM_FROM));
    assert_pattern(host, FIRST, END, HOST);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(stats_of(1).in_use, 0);
    assert_false(omp_target_is_present(host + FIRST, 1));
}

static void copies_happen_in_a_cancelled_taskgroup(void **state)
{
    (void)state;
    if (!omp_get_cancellation()) {
        skip();
    }
    devmem_buffer *buffer = patterned_buffer(SIZE, HOST);
    unsigned char *host = devmem_buffer_data(buffer);
    devmem_status statuses[2] = {DEVMEM_ERR_DEVICE, DEVMEM_ERR_DEVICE};
#pragma omp parallel num_threads(1)
#pragma omp taskgroup
#pragma omp task shared(statuses)
    {
#pragma omp task if (0)
        {
#pragma omp cancel taskgroup
        } statuses[0] = devmem_enter(buffer, 0, DEVMEM_TO);
        fill_pattern(host, SIZE, OLD);
        statuses[1] = devmem_exit(buffer, 0, DEVMEM_FROM);
    }
    assert_ok(statuses[0]);
    assert_ok(statuses[1]);
    assert_pattern(host, 0, SIZE, HOST);
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_matrix_tests(void)
{
    const struct CMUnitTest matrix[] = {
        DEVICE_TEST(enter_to),
        DEVICE_TEST(enter_tofrom),
        DEVICE_TEST(enter_alloc),
        DEVICE_TEST(update_to),
        DEVICE_TEST(update_from),
        DEVICE_TEST(exit_from),
        DEVICE_TEST(exit_tofrom),
        DEVICE_TEST(exit_release),
        DEVICE_TEST(exit_delete),
        DEVICE_TEST(shared_memory_is_aliased_and_never_copied),
        DEVICE_TEST(other_cells_are_refused),
        DEVICE_TEST(a_second_enter_points_to_update),
        DEVICE_TEST(nothing_works_on_an_unmapped_buffer),
        DEVICE_TEST(ranges_are_checked),
        DEVICE_TEST(device_pointers_agree_with_the_runtime),
        DEVICE_TEST(empty_buffers_and_ranges_move_nothing),
        DEVICE_TEST(a_buffer_can_be_on_two_devices),
        DEVICE_TEST(copies_happen_in_a_cancelled_taskgroup),
    };
    return cmocka_run_group_tests(matrix, NULL, NULL);
}
