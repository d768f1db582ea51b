/* Creating, wrapping, naming and destroying buffers, and checked handles. */
#include "suite.h"

#include <omp.h>

static void created_buffers_are_zeroed_and_aligned(void **state)
{
    (void)state;
    static const size_t counts[] = {1, 3, 100, 4097, 300000};
    for (size_t index = 0; index < COUNT_OF(counts); index++) {
        const size_t size = counts[index] * 12;
        assert_ok(devmem_buffer_destroy(patterned_buffer(size, 1))); /* dirties the heap */
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create(counts[index], 12, 0, &buffer));
        const unsigned char *bytes = devmem_buffer_data(buffer);
        assert_int_equal((uintptr_t)bytes % 64, 0);
        assert_int_equal(devmem_buffer_size(buffer), size);
        assert_int_equal(devmem_buffer_count(buffer), counts[index]);
        assert_int_equal(devmem_buffer_element_size(buffer), 12);
        assert_false(devmem_buffer_is_read_only(buffer));
        assert_true(bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
        assert_ok(devmem_buffer_destroy(buffer));
    }
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    char bytes[8];
    devmem_buffer *out = (devmem_buffer *)bytes;
    assert_refused(devmem_buffer_create(1, 0, 0, &out), ARGUMENT, "element size is 0");
    assert_null(out);
    assert_refused(devmem_buffer_create(1, 1, 0, NULL), ARGUMENT, "`out` is NULL");
    assert_refused(devmem_buffer_create(1, 1, 0x80000001U, &out), ARGUMENT, "0x80000000");
    assert_refused(devmem_buffer_create(SIZE_MAX / 2 + 1, 2, 0, &out), ARGUMENT, "overflow");
    assert_refused(devmem_buffer_create(SIZE_MAX, 1, 0, &out), HOST_MEMORY, "cannot supply");
    assert_refused(devmem_buffer_create(GIB, GIB, 0, &out), HOST_MEMORY, "1 EiB");
    assert_refused(devmem_buffer_wrap(NULL, 1, 1, 0, &out), ARGUMENT, "`host` is NULL");
    assert_refused(devmem_buffer_wrap(bytes, 8, 1, DEVMEM_UNINITIALIZED, &out), ARGUMENT, "0x1");
    assert_refused(devmem_buffer_wrap(bytes, SIZE_MAX, 1, 0, &out), ARGUMENT, "end of memory");
    assert_refused(devmem_buffer_wrap_const(bytes, 1, 0, 0, &out), ARGUMENT, "wrap_const:");
    assert_null(out);
}

static void assert_bad_handle(devmem_buffer *handle, const char *cause)
{
    void *address = &address;
    assert_refused(devmem_enter(handle, 0, DEVMEM_TO), HANDLE, cause);
    assert_refused(devmem_enter_range(handle, 0, DEVMEM_TO, 0, 0), HANDLE, cause);
    assert_refused(devmem_update(handle, 0, DEVMEM_TO), HANDLE, cause);
    assert_refused(devmem_update_range(handle, 0, DEVMEM_TO, 0, 0), HANDLE, cause);
    assert_refused(devmem_exit(handle, 0, DEVMEM_FROM), HANDLE, cause);
    assert_refused(devmem_device_pointer(handle, 0, 0, &address), HANDLE, cause);
    assert_null(address);
    assert_refused(devmem_mapped_range(handle, 0, NULL, NULL), HANDLE, cause);
    assert_refused(devmem_buffer_set_name(handle, "x"), HANDLE, cause);
    assert_refused(devmem_buffer_set_release(handle, NULL, NULL), HANDLE, cause);
    assert_getter_refused(devmem_buffer_data(handle), HANDLE);
    assert_getter_refused(devmem_buffer_size(handle), HANDLE);
    assert_getter_refused(devmem_buffer_count(handle), HANDLE);
    assert_getter_refused(devmem_buffer_element_size(handle), HANDLE);
    assert_getter_refused(devmem_buffer_name(handle), HANDLE);
    assert_getter_refused(devmem_buffer_is_read_only(handle), HANDLE);
    assert_getter_refused(devmem_is_mapped(handle, 0), HANDLE);
}

static void handles_are_checked(void **state)
{
    devmem_buffer *stale = patterned_buffer(16, 1);
    assert_ok(devmem_buffer_destroy(stale));
    devmem_buffer *successor = patterned_buffer(16, 2); /* takes the same slot */
    assert_bad_handle(stale, "has been destroyed");
    assert_refused(devmem_buffer_destroy(stale), HANDLE, "has been destroyed");
    assert_bad_handle(NULL, "is NULL");
    assert_ok(devmem_buffer_destroy(NULL));
    assert_bad_handle((devmem_buffer *)state, "no buffer handle");
    assert_bad_handle((devmem_buffer *)1, "no buffer handle");
    assert_bad_handle((devmem_buffer *)UINTPTR_MAX, "no buffer handle");
    assert_bad_handle(devmem_buffer_data(successor), "no buffer handle");
    assert_int_equal(devmem_buffer_size(successor), 16);
    assert_ok(devmem_buffer_destroy(successor));
}

static void names_are_copied_and_appear_in_errors(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(100, 1);
    assert_string_equal(devmem_buffer_name(buffer), "");
    char name[] = "velocity %s";
    assert_ok(devmem_buffer_set_name(buffer, name));
    name[0] = '?';
    assert_ok(devmem_buffer_set_name(buffer, devmem_buffer_name(buffer)));
    assert_string_equal(devmem_buffer_name(buffer), "velocity %s");
    assert_refused(devmem_update(buffer, 0, DEVMEM_TO), NOT_MAPPED,
                   "devmem_update: buffer \"velocity %s\" (100 bytes): it is not mapped");

    char long_name[5000] = "two\nlines";
    memset(long_name + 9, 'x', sizeof long_name - 10);
    assert_ok(devmem_buffer_set_name(buffer, long_name));
    assert_string_equal(devmem_buffer_name(buffer), long_name);
    assert_refused(devmem_update(buffer, 0, DEVMEM_TO), NOT_MAPPED, "call devmem_enter first");
    assert_null(strchr(devmem_last_error(), '\n'));
    assert_ok(devmem_buffer_destroy(buffer));

    buffer = patterned_buffer(100, 1);
    assert_string_equal(devmem_buffer_name(buffer), "");
    assert_ok(devmem_buffer_destroy(buffer));
}

struct release_record {
    int calls;
    void *data;
    bool was_present;
    devmem_buffer *companion;
};

static void record_release(void *data, void *context)
{
    struct release_record *record = context;
    record->calls++;
    record->data = data;
    record->was_present = has_own_memory() && omp_target_is_present(data, 0);
    assert_ok(devmem_buffer_destroy(record->companion));
}

static void the_release_callback_runs_once_after_unmapping(void **state)
{
    (void)state;
    double values[32] = {0};
    struct release_record replaced = {0};
    struct release_record record = {.companion = patterned_buffer(8, 1)};
    assert_refused(devmem_buffer_set_release(record.companion, record_release, &record),
                   UNSUPPORTED, "wrapped memory");
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(values, 32, sizeof *values, 0, &buffer));
    assert_ptr_equal(devmem_buffer_data(buffer), values);
    assert_ok(devmem_buffer_set_release(buffer, record_release, &replaced));
    assert_ok(devmem_buffer_set_release(buffer, record_release, &record));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(replaced.calls, 0);
    assert_int_equal(record.calls, 1);
    assert_ptr_equal(record.data, values);
    assert_false(record.was_present);
    assert_getter_refused(devmem_buffer_size(record.companion), HANDLE);

    assert_ok(devmem_buffer_wrap(values, 32, sizeof *values, 0, &buffer));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(record.calls, 1);
}

static void nothing_is_downloaded_into_a_read_only_buffer(void **state)
{
    (void)state;
    static const char text[] = "in a page that cannot be written";
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap_const(text, sizeof text, 1, 0, &buffer));
    assert_true(devmem_buffer_is_read_only(buffer));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TOFROM));
    assert_ok(devmem_update(buffer, 0, DEVMEM_TO));
    char copy[sizeof text];
    peek_device(text, 0, copy, sizeof copy);
    assert_string_equal(copy, text);
    assert_refused(devmem_update(buffer, 0, DEVMEM_FROM), DIRECTION, "read-only");
    assert_refused(devmem_update_range(buffer, 0, DEVMEM_FROM, 1, 2), DIRECTION, "read-only");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_FROM), DIRECTION, "read-only");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_TOFROM), DIRECTION, "read-only");
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_last_error_outlasts_successes(void **state)
{
    (void)state;
    assert_refused(devmem_update(NULL, 0, DEVMEM_TO), HANDLE, "devmem_update");
    assert_true(devmem_device_count() > 0);
    assert_contains(devmem_last_error(), "devmem_update");
    devmem_clear_error();
    assert_string_equal(devmem_last_error(), "");
    assert_ok(devmem_last_status());
}

static void other_libraries_can_set_the_last_error(void **state)
{
    (void)state;
    assert_refused(devmem_set_error(DEVMEM_ERR_BUSY, "100% theirs"), BUSY, "100% theirs");
    assert_status(devmem_set_error(DEVMEM_ERR_PEER, devmem_last_error() + 5), DEVMEM_ERR_PEER);
    assert_string_equal(devmem_last_error(), "theirs");
    assert_refused(devmem_set_error(DEVMEM_ERR_RANGE, NULL), RANGE, "DEVMEM_ERR_RANGE");
}

static void sizes_are_read_as_settings_are(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        size_t bytes;
    } sizes[] = {{"7 bytes", 7},         {"7B", 7},
                 {" 2 KiB ", 2048},      {"2ki", 2048},
                 {"1.5 GB", 1536 * MIB}, {"1.5e9", 1500000000}};
    size_t bytes = 0;
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        assert_ok(devmem_parse_size(sizes[index].text, &bytes));
        assert_int_equal(bytes, sizes[index].bytes);
    }
    static const char *const others[] = {
        "2 kx", "1.5", "18446744073709551616", "184467440737095516150", "99999999999 T", "\033[2J"};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        assert_status(devmem_parse_size(others[index], &bytes), DEVMEM_ERR_ARGUMENT);
        assert_int_equal(bytes, 0);
        assert_null(strchr(devmem_last_error(), '\033'));
    }
    assert_refused(devmem_parse_size("50%", &bytes), ARGUMENT, "no total to take a percentage of");
    assert_refused(devmem_parse_size(NULL, &bytes), ARGUMENT, "`text`");
    assert_refused(devmem_parse_size("1", NULL), ARGUMENT, "`bytes`");
}

static void statuses_have_fixed_numbers(void **state)
{
    (void)state;
    static const char *const names[] = {
        "ARGUMENT",    "HANDLE",         "DIRECTION",  "RANGE",       "NO_DEVICE",
        "MODULE",      "ALREADY_MAPPED", "NOT_MAPPED", "OVERLAP",     "DEVICE_MEMORY",
        "HOST_MEMORY", "BUSY",           "FORKED",     "UNSUPPORTED", "DEVICE",
        "EXITING",     "PENDING",        "CANCELLED",  "PEER"};
    assert_string_equal(devmem_status_name(0), "DEVMEM_OK");
    for (unsigned number = 1; number <= COUNT_OF(names); number++) {
        assert_string_equal(devmem_status_name(number) + strlen("DEVMEM_ERR_"), names[number - 1]);
    }
    assert_string_equal(devmem_status_name((devmem_status)999), "unknown status");
    assert_string_equal(devmem_version(), PROJECT_VERSION);
}

int run_buffer_tests(void)
{
    const struct CMUnitTest buffers[] = {
        DEVICE_TEST(created_buffers_are_zeroed_and_aligned),
        DEVICE_TEST(bad_arguments_are_named),
        DEVICE_TEST(handles_are_checked),
        DEVICE_TEST(names_are_copied_and_appear_in_errors),
        DEVICE_TEST(the_release_callback_runs_once_after_unmapping),
        DEVICE_TEST(nothing_is_downloaded_into_a_read_only_buffer),
        DEVICE_TEST(the_last_error_outlasts_successes),
        DEVICE_TEST(other_libraries_can_set_the_last_error),
        DEVICE_TEST(sizes_are_read_as_settings_are),
        DEVICE_TEST(statuses_have_fixed_numbers),
    };
    return cmocka_run_group_tests(buffers, NULL, NULL);
}
