/* Copies that fail on an AMD GPU, where libgomp's plugin would say that they had worked. */
#include "standin/standin_hsa.h"
#include "suite.h"

#include <devmem/copy.h>
#include <devmem/queue.h>

#include <dlfcn.h>

static struct {
    void (*get_counters)(struct standin_hsa_counters *out);
    void (*fail_copies)(int skip, int count);
} hsa;

static void need_standin_hsa(void)
{
    void *library = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *functions[] = {library ? dlsym(library, "standin_hsa_get_counters") : NULL,
                         library ? dlsym(library, "standin_hsa_fail_copies") : NULL};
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
    hsa.fail_copies(0, 2);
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

static void the_suite_has_kept_to_the_runtimes_rules(void **state)
{
    (void)state;
    need_standin_hsa();
    assert_true(counters().copies > 0);
    assert_int_equal(counters().violations, 0);
}

int run_amd_copy_tests(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_failed_copy_is_an_error_each_way),
        DEVICE_TEST(the_matrix_reports_a_failed_copy),
        DEVICE_TEST(a_queue_reports_a_failed_copy),
        DEVICE_TEST(a_refused_upload_is_tried_again_from_a_copy),
        DEVICE_TEST(the_suite_has_kept_to_the_runtimes_rules),
    };
    return cmocka_run_group_tests_name("AMD copies", tests, NULL, NULL);
}
