/*
 * An AMD GPU, on the stand-in HSA runtime: asynchronous copies, and copies that fail where
 * libgomp's plugin would say that they had worked.
 */
#include "driver.h"
#include "standin/standin_hsa.h"
#include "suite.h"

#include <devmem/copy.h>
#include <devmem/queue.h>

#include <dlfcn.h>

static struct {
    void (*get_counters)(struct standin_hsa_counters *out);
    void (*fail_copies)(int skip, int count);
    void (*inject)(enum standin_hsa_fault fault, int skip, int count);
    void (*hold_copies)(bool hold);
} hsa;

static void need_standin_hsa(void)
{
    void *library = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *functions[] = {library ? dlsym(library, "standin_hsa_get_counters") : NULL,
                         library ? dlsym(library, "standin_hsa_fail_copies") : NULL,
                         library ? dlsym(library, "standin_hsa_inject") : NULL,
                         library ? dlsym(library, "standin_hsa_hold_copies") : NULL};
    if (!functions[0] || !is_module("AMD_GPU")) {
        skip();
    }
    memcpy(&hsa, functions, sizeof hsa);
}

static struct standin_hsa_counters counters(void)
{
    struct standin_hsa_counters now;
    hsa.get_counters(&now);
    return now;
}

static void a_failed_copy_is_an_error_each_way(void **state)
{
    (void)state;
    need_standin_hsa();
    unsigned char bytes[100];
    devmem_buffer *buffer = NULL;
    fill_pattern(bytes, sizeof bytes, 1);
    assert_ok(devmem_buffer_create_on(0, 200, 1, 0, &buffer));
    hsa.fail_copies(0, 2);
    assert_refused(devmem_write(buffer, 0, 0, 100, bytes), DEVICE,
                   "failed to copy 100 bytes to device 0 (error 0x1000: a generic error)");
    assert_ok(devmem_write(buffer, 0, 0, 100, bytes));
    hsa.fail_copies(0, 1);
    assert_refused(devmem_copy(buffer, 0, 100, buffer, 0, 0, 100), DEVICE, "within device 0");
    assert_ok(devmem_copy(buffer, 0, 100, buffer, 0, 0, 100));
    memset(bytes, 0, sizeof bytes);
    hsa.fail_copies(0, 1);
    assert_refused(devmem_read(buffer, 0, 100, 100, bytes), DEVICE, "from device 0");
    assert_ok(devmem_read(buffer, 0, 100, 100, bytes));
    assert_pattern(bytes, 0, 100, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_matrix_reports_a_failed_copy(void **state)
{
    (void)state;
    need_standin_hsa();
    devmem_buffer *buffer = patterned_buffer(100, 1);
    hsa.fail_copies(0, 2);
    assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), DEVICE, "to device 0");
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    memset(devmem_buffer_data(buffer), 0, 100);
    hsa.fail_copies(0, 2);
    assert_refused(devmem_update(buffer, 0, DEVMEM_FROM), DEVICE, "from device 0");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_FROM), DEVICE, "from device 0");
    assert_ok(devmem_exit(buffer, 0, DEVMEM_FROM));
    assert_pattern(devmem_buffer_data(buffer), 0, 100, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void a_queue_reports_a_failed_copy(void **state)
{
    (void)state;
    need_standin_hsa();
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = patterned_buffer(100, 1);
    assert_ok(devmem_queue_create(0, &queue));
    if (has_fast_path()) {
        hsa.inject(STANDIN_HSA_FAIL_COPY, 0, 1);
    } else {
        hsa.fail_copies(0, 2);
    }
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_refused(devmem_queue_wait(queue), DEVICE, "HSA runtime failed to copy");
    assert_ok(devmem_queue_update(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_queue_destroy(queue));
    assert_device_pattern(devmem_buffer_data(buffer), 0, 0, 100, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

/* The real runtime refuses a source in read-only pages. */
static void a_refused_upload_is_tried_again_from_a_copy(void **state)
{
    (void)state;
    need_standin_hsa();
    const size_t size = 9 * MIB + 1;
    devmem_buffer *buffer = patterned_buffer(size, 2);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    const uint64_t before = counters().copies;
    hsa.fail_copies(0, 1);
    assert_ok(devmem_copy(buffer, 0, 0, buffer, DEVMEM_PLACE_HOST, 0, size));
    assert_int_equal(counters().copies - before, 2);
    assert_device_pattern(devmem_buffer_data(buffer), 0, 0, size, 2);
    assert_ok(devmem_buffer_destroy(buffer));
}

/* ---- The fast path ---- */

static void need_hsa_streams(void)
{
    need_standin_hsa();
    if (!has_fast_path()) {
        skip();
    }
}

static devmem_buffer *pinned_buffer(size_t size, unsigned seed)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, DEVMEM_PINNED, &buffer));
    assert_true(devmem_buffer_is_pinned(buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    return buffer;
}

static devmem_buffer *device_buffer(int device, size_t size)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create_on(device, size, 1, 0, &buffer));
    return buffer;
}

static void queued_copies_return_before_they_happen_and_keep_their_order(void **state)
{
    (void)state;
    need_hsa_streams();
    devmem_queue *queue = NULL;
    devmem_buffer *source = pinned_buffer(5000, 1);
    devmem_buffer *target = pinned_buffer(5000, 2);
    devmem_buffer *middle = device_buffer(0, 10000);
    assert_ok(devmem_queue_create(0, &queue));
    const struct standin_hsa_counters before = counters();
    hsa.hold_copies(true);
    assert_ok(devmem_queue_copy(queue, middle, 0, 0, source, DEVMEM_PLACE_HOST, 100, 4900));
    assert_ok(devmem_queue_copy(queue, middle, 0, 5000, middle, 0, 0, 4900));
    assert_ok(devmem_queue_copy(queue, target, DEVMEM_PLACE_HOST, 100, middle, 0, 5000, 4900));
    const devmem_status while_held = devmem_queue_wait_for(queue, 0.02);
    const uint64_t pending = counters().pending_copies;
    const unsigned char last = ((unsigned char *)devmem_buffer_data(target))[4999];
    hsa.hold_copies(false);
    assert_status(while_held, DEVMEM_ERR_PENDING);
    assert_int_equal(pending, 1);
    assert_int_equal(last, pattern_at(2, 4999));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(devmem_buffer_data(target), 0, 100, 2);
    assert_pattern(devmem_buffer_data(target), 100, 5000, 1);
    assert_int_equal(counters().async_copies - before.async_copies, 3);
    assert_int_equal(counters().copies, before.copies);
    assert_ok(devmem_buffer_destroy(source));
    assert_ok(devmem_buffer_destroy(target));
    assert_ok(devmem_buffer_destroy(middle));
}

static void pageable_memory_is_staged_through_asynchronous_copies(void **state)
{
    (void)state;
    need_hsa_streams();
    const size_t size = 20 * MIB + 1;
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = patterned_buffer(size, 1);
    assert_ok(devmem_queue_create(0, &queue));
    const uint64_t before = counters().async_copies;
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_queue_wait(queue));
    memset(devmem_buffer_data(buffer), 0, size);
    assert_ok(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(devmem_buffer_data(buffer), 0, size, 1);
    assert_true(counters().async_copies > before);
    assert_ok(devmem_buffer_destroy(buffer));
}

/*
 * The first upload works, the second fails, and the download that would bring garbage is skipped.
 */
static void the_copies_behind_a_failed_one_are_skipped_and_the_queue_recovers(void **state)
{
    (void)state;
    need_hsa_streams();
    const enum standin_hsa_fault faults[] = {STANDIN_HSA_REFUSE_COPY, STANDIN_HSA_FAIL_COPY};
    for (size_t index = 0; index < COUNT_OF(faults); index++) {
        devmem_queue *queue = NULL;
        devmem_event *event = NULL;
        devmem_buffer *host = pinned_buffer(5000, 1);
        devmem_buffer *device = device_buffer(0, 5000);
        assert_ok(devmem_queue_create(0, &queue));
        hsa.inject(faults[index], 1, 1);
        hsa.hold_copies(true);
        assert_ok(devmem_queue_copy(queue, device, 0, 0, host, DEVMEM_PLACE_HOST, 0, 10));
        assert_ok(devmem_queue_record(queue, &event));
        assert_ok(devmem_queue_copy(queue, device, 0, 0, host, DEVMEM_PLACE_HOST, 0, 5000));
        assert_ok(devmem_queue_copy(queue, host, DEVMEM_PLACE_HOST, 0, device, 0, 0, 5000));
        hsa.hold_copies(false);
        assert_refused(devmem_queue_wait(queue), DEVICE, "failed to copy 5000 bytes to device 0");
        assert_ok(devmem_event_wait(event));
        assert_pattern(devmem_buffer_data(host), 0, 5000, 1);

        unsigned char bytes[5000];
        assert_ok(devmem_queue_copy(queue, device, 0, 0, host, DEVMEM_PLACE_HOST, 0, 5000));
        assert_ok(devmem_queue_destroy(queue));
        assert_ok(devmem_read(device, 0, 0, 5000, bytes));
        assert_pattern(bytes, 0, 5000, 1);
        assert_ok(devmem_event_destroy(event));
        assert_ok(devmem_buffer_destroy(host));
        assert_ok(devmem_buffer_destroy(device));
    }
}

static void a_refused_signal_is_an_error_and_a_refused_lock_is_not(void **state)
{
    (void)state;
    need_hsa_streams();
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = NULL;
    hsa.inject(STANDIN_HSA_REFUSE_SIGNAL, 0, 1);
    assert_refused(devmem_queue_create(0, &queue), DEVICE, "failed to create a signal");
    hsa.inject(STANDIN_HSA_REFUSE_LOCK, 0, 1000);
    assert_ok(devmem_buffer_create(5000, 1, DEVMEM_PINNED, &buffer));
    assert_false(devmem_buffer_is_pinned(buffer));
    fill_pattern(devmem_buffer_data(buffer), 5000, 1);
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_queue_destroy(queue));
    hsa.inject(STANDIN_HSA_REFUSE_LOCK, 0, 0);
    assert_device_pattern(devmem_buffer_data(buffer), 0, 0, 5000, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_suite_has_kept_to_the_runtimes_rules(void **state)
{
    (void)state;
    need_standin_hsa();
    assert_true(counters().copies > 0);
    assert_int_equal(counters().violations, 0);
    assert_int_equal(counters().signals + counters().locked_ranges + counters().pending_copies, 0);
}

int run_amd_copy_tests(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_failed_copy_is_an_error_each_way),
        DEVICE_TEST(the_matrix_reports_a_failed_copy),
        DEVICE_TEST(a_queue_reports_a_failed_copy),
        DEVICE_TEST(a_refused_upload_is_tried_again_from_a_copy),
        DEVICE_TEST(queued_copies_return_before_they_happen_and_keep_their_order),
        DEVICE_TEST(pageable_memory_is_staged_through_asynchronous_copies),
        DEVICE_TEST(the_copies_behind_a_failed_one_are_skipped_and_the_queue_recovers),
        DEVICE_TEST(a_refused_signal_is_an_error_and_a_refused_lock_is_not),
        DEVICE_TEST(the_suite_has_kept_to_the_runtimes_rules),
    };
    return cmocka_run_group_tests_name("AMD copies", tests, NULL, NULL);
}
