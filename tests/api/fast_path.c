/* Pinned and unified memory, device properties, and what only the NVIDIA driver does. */
#include "suite.h"

#include "driver.h"
#include "places.h"
#include "stall.h"

#include <dlfcn.h>
#include <sys/mman.h>

enum {
    DRIVER_ERROR = 999,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_READY = 600
};

static devmem_pinned_stats pinned_stats(void)
{
    devmem_pinned_stats stats = {.struct_size = sizeof stats};
    assert_ok(devmem_pinned_get_stats(&stats));
    return stats;
}

static devmem_buffer *pinned_buffer(size_t size, bool expected)
{
    devmem_buffer *buffer = NULL;
    devmem_clear_error();
    assert_ok(devmem_buffer_create(size, 1, DEVMEM_PINNED, &buffer));
    assert_int_equal(devmem_buffer_is_pinned(buffer), expected);
    assert_ok(devmem_last_status());
    const unsigned char *bytes = devmem_buffer_data(buffer);
    assert_true(bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
    fill_pattern(devmem_buffer_data(buffer), size, 1);
    return buffer;
}

static void pinned_buffers_come_from_a_pool_with_a_budget(void **state)
{
    (void)state;
    const devmem_pinned_stats before = pinned_stats();
    for (int round = 0; round < 10; round++) {
        assert_ok(devmem_buffer_destroy(pinned_buffer(100000, has_fast_path())));
    }
    assert_int_equal(pinned_stats().registrations - before.registrations, has_fast_path());
    assert_ok(devmem_pinned_set_limit(3 * MIB));
    devmem_buffer *first = pinned_buffer(2 * MIB, has_fast_path());
    devmem_buffer *second = pinned_buffer(2 * MIB, false);
    assert_int_equal(pinned_stats().in_use, has_fast_path() ? 2 * MIB : 0);
    assert_ok(devmem_pinned_set_limit(before.limit));
    assert_ok(devmem_buffer_resize(second, MIB));
    assert_int_equal(devmem_buffer_is_pinned(second), has_fast_path());
    assert_pattern(devmem_buffer_data(second), 0, MIB, 1);
    assert_ok(devmem_buffer_destroy(first));
    assert_ok(devmem_buffer_destroy(second));
    assert_refused(devmem_buffer_create_on(0, 1, 1, DEVMEM_PINNED, &first), ARGUMENT, "0x2");
    assert_refused(devmem_buffer_create(SIZE_MAX, 1, DEVMEM_PINNED, &first), HOST_MEMORY, "cannot");
}

static void wrapped_memory_is_pinned_unless_it_shares_a_page(void **state)
{
    (void)state;
    char *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    devmem_buffer *buffers[2];
    assert_ok(devmem_buffer_wrap(pages + 10, 100, 1, DEVMEM_PINNED, &buffers[0]));
    assert_ok(devmem_buffer_wrap(pages + 200, 100, 1, DEVMEM_PINNED, &buffers[1]));
    assert_int_equal(devmem_buffer_is_pinned(buffers[0]), has_fast_path());
    assert_false(devmem_buffer_is_pinned(buffers[1]));
    assert_ok(devmem_buffer_destroy(buffers[1]));
    assert_int_equal(pinned_stats().in_use > 0, has_fast_path());
    assert_ok(devmem_buffer_destroy(buffers[0]));
    assert_int_equal(pinned_stats().in_use, 0);
    munmap(pages, MIB);
}

static void a_refusal_to_pin_is_no_error(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap_const("read-only pages", 15, 1, DEVMEM_PINNED, &buffer));
    assert_true(devmem_buffer_is_pinned(buffer));
    assert_ok(devmem_buffer_destroy(buffer));

    driver->inject("cuMemHostRegister_v2", 0, 1000, OUT_OF_MEMORY);
    buffer = pinned_buffer(5000, false);
    devmem_queue *queue = NULL; /* which then has no staging memory either */
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(contents_at(buffer, 0), 0, 5000, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void unified_memory_is_one_address(void **state)
{
    (void)state;
    devmem_device_properties properties = {.struct_size = sizeof properties};
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_device_get_properties(0, &properties));
    assert_int_equal(properties.has_managed_memory,
                     has_cuda_fast_path() || is_module("EMULATED") || !has_own_memory());
    if (!properties.has_managed_memory) {
        assert_refused(devmem_buffer_create(1, 1, DEVMEM_MANAGED, &buffer), UNSUPPORTED, "unified");
        return;
    }
    if (has_own_memory()) {
        assert_refused(
            devmem_buffer_create_on(0, properties.free_memory + 1, 1, DEVMEM_MANAGED, &buffer),
            DEVICE_MEMORY, "no room");
        devmem_buffer *first = NULL;
        const size_t most = properties.free_memory / 5 * 3;
        assert_ok(devmem_buffer_create(most, 1, DEVMEM_MANAGED | DEVMEM_UNINITIALIZED, &first));
        assert_refused(devmem_buffer_create(most, 1, DEVMEM_MANAGED, &buffer), DEVICE_MEMORY,
                       "other unified");
        /* Its pages may not be on the device yet, but they will be once a kernel touches them. */
        assert_refused(devmem_buffer_create_on(0, most, 1, DEVMEM_UNINITIALIZED, &buffer),
                       DEVICE_MEMORY, "other unified");
        size_t available = 0;
        assert_ok(devmem_pool_available(0, &available));
        assert_true(available > 0 &&
                    available <= properties.free_memory - most + stats_of(0).reserved);
        assert_ok(devmem_buffer_create_on(0, available / 2, 1, DEVMEM_UNINITIALIZED, &buffer));
        assert_ok(devmem_buffer_destroy(buffer));
        assert_ok(devmem_buffer_destroy(first));
    }
    assert_refused(devmem_buffer_create(1, 1, DEVMEM_MANAGED | DEVMEM_PINNED, &buffer), ARGUMENT,
                   "0x2");
    assert_ok(devmem_buffer_create(5000, 1, DEVMEM_MANAGED, &buffer));
    assert_true(devmem_buffer_is_managed(buffer));
    fill_pattern(devmem_buffer_data(buffer), 5000, 1);
    const uint64_t uploaded = stats_of(0).bytes_to_device;
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_resize(buffer, 9000));
    assert_ok(devmem_update(buffer, 0, DEVMEM_TO));
    assert_ptr_equal(runtime_address(devmem_buffer_data(buffer), 0), devmem_buffer_data(buffer));
    assert_int_equal(stats_of(0).bytes_to_device, uploaded);
    assert_int_equal(stats_of(0).in_use, 0);

    devmem_queue *queue = NULL;
    const struct driver *driver = standin_driver();
    const uint64_t prefetches = driver ? driver->calls("cuMemPrefetchAsync_v2") : 0;
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_queue_prefetch(queue, buffer, 0, 100, 8900));
    assert_ok(devmem_queue_prefetch(queue, buffer, HOST, 0, 9000));
    assert_refused(devmem_queue_prefetch(queue, buffer, 0, 100, 8901), RANGE, "past its end");
    assert_ok(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
    assert_ok(devmem_queue_destroy(queue));
    assert_true(!driver || driver->calls("cuMemPrefetchAsync_v2") == prefetches + 2);
    assert_pattern(devmem_buffer_data(buffer), 0, 5000, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void properties_describe_the_device(void **state)
{
    (void)state;
    devmem_device_properties properties = {0};
    void *context = &context;
    assert_refused(devmem_device_get_properties(0, &properties), ARGUMENT, "struct_size");
    properties.struct_size = sizeof properties;
    assert_ok(devmem_device_get_properties(0, &properties));
    assert_string_equal(properties.name, devmem_device_name(0));
    assert_int_equal(properties.has_fast_path, has_fast_path());
    assert_int_equal(properties.compute_major > 0, is_module("NVIDIA_GPU"));
    assert_status(devmem_device_cuda_context(0, &context),
                  is_module("NVIDIA_GPU") ? DEVMEM_OK : DEVMEM_ERR_UNSUPPORTED);
    assert_int_equal(context != NULL, is_module("NVIDIA_GPU"));
    assert_refused(devmem_fast_path_set_enabled(getenv("DEVMEM_FAST_PATH") != NULL), BUSY,
                   "before");
    if (standin_driver() && is_module("NVIDIA_GPU")) {
        assert_ok(devmem_device_get_properties(1, &properties));
        assert_string_equal(properties.pci_id, "0000:11:00.0");
        assert_int_equal(properties.compute_major, 9);
        assert_true(!getenv("DEVMEM_TEST_TOTAL_MIB") || properties.total_memory == 256 * MIB);
    }
}

#define assert_calls(symbol, count, call)                                                          \
    do {                                                                                           \
        const uint64_t calls_before = standin_driver()->calls(symbol);                             \
        assert_ok(call);                                                                           \
        assert_int_equal(standin_driver()->calls(symbol) - calls_before, count);                   \
    } while (0)

static void the_driver_makes_peer_copies_boxes_and_fills(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    devmem_buffer *a = buffer_at((struct site){0, false}, 9000, 1);
    devmem_buffer *b = buffer_at((struct site){1, true}, 9000, 2);
    const size_t box[] = {10, 5, 4};
    assert_calls("cuMemcpyPeerAsync", 1, devmem_copy(b, 1, 0, a, 0, 0, 9000));
    assert_calls("cuMemcpy3DAsync_v2", 1,
                 devmem_update_rect(a, 0, DEVMEM_TO, 0, (size_t[]){20, 200}, 3, box));
    assert_calls("cuMemcpy2DAsync_v2", 4,
                 devmem_update_rect(a, 0, DEVMEM_TO, 0, (size_t[]){20, 201}, 3, box));
    driver->inject("cuMemcpy2DAsync_v2", 0, 1, INVALID_VALUE);
    assert_calls("cuMemcpyHtoD_v2", 5,
                 devmem_update_rect(a, 0, DEVMEM_TO, 0, (size_t[]){20}, 2, box));
    assert_calls("cuMemsetD8Async", 1, devmem_fill(b, 1, 1, 8000, &(double){0}, 8));
    assert_calls("cuMemsetD16Async", 1, devmem_fill(b, 1, 2, 8000, "abab", 4));
    assert_calls("cuMemsetD32Async", 1, devmem_fill(b, 1, 4, 8000, "abcd", 4));
    assert_memory_equal(contents_at(b, 1) + 1, "\0ababcdabcd", 11);
    assert_ok(devmem_buffer_destroy(a));
    assert_ok(devmem_buffer_destroy(b));
}

static void a_late_failure_reaches_whoever_waits(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    devmem_queue *queues[2];
    devmem_event *event = NULL;
    devmem_buffer *buffer = patterned_buffer(5000, 1);
    assert_ok(devmem_queue_create(0, &queues[0]));
    assert_ok(devmem_queue_create(1, &queues[1]));
    driver->inject("cuMemcpyHtoDAsync_v2", 0, 1, DRIVER_ERROR);
    assert_ok(devmem_queue_enter(queues[0], buffer, DEVMEM_TO));
    assert_ok(devmem_queue_update(queues[0], buffer, DEVMEM_FROM));
    assert_ok(devmem_queue_record(queues[0], &event));
    assert_ok(devmem_queue_wait_event(queues[1], event));
    assert_refused(devmem_event_wait(event), DEVICE,
                   "devmem_queue_enter: the NVIDIA driver failed");
    assert_pattern(devmem_buffer_data(buffer), 0, 5000, 1); /* the download was skipped */
    assert_refused(devmem_update(buffer, 0, DEVMEM_FROM), DEVICE, "error 999");
    assert_refused(devmem_queue_wait(queues[0]), DEVICE, "error 999");
    assert_refused(devmem_queue_destroy(queues[1]), DEVICE, "error 999");
    assert_refused(devmem_event_wait(event), DEVICE, "error 999");
    assert_ok(devmem_event_destroy(event));

    assert_ok(devmem_queue_record(queues[0], &event));
    assert_ok(devmem_event_wait(event));
    assert_ok(devmem_event_destroy(event));
    assert_ok(devmem_queue_update(queues[0], buffer, DEVMEM_TO));
    assert_ok(devmem_queue_destroy(queues[0]));
    assert_pattern(contents_at(buffer, 0), 0, 5000, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

/*
 * Whichever call fails, the data is right or a status says that it is not; the teardown finds
 * leaks. *
 */
static void any_one_driver_call_of_a_queue_may_fail(void **state)
{
    (void)state;
    const struct driver *driver = need_standin_fast_path();
    static const char *const symbols[] = {"cuStreamCreate",       "cuEventCreate",
                                          "cuEventRecord",        "cuStreamWaitEvent",
                                          "cuEventSynchronize",   "cuStreamSynchronize",
                                          "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2"};
    int failures = 0;
    for (size_t trial = 0; trial < COUNT_OF(symbols) * 8; trial++) {
        devmem_buffer *source = trial % 2 ? pinned_buffer(5000, true) : patterned_buffer(5000, 1);
        devmem_buffer *target = pinned_buffer(5000, true);
        devmem_buffer *middle = buffer_at((struct site){0, true}, 5000, 2);
        devmem_queue *queue = NULL;
        memset(devmem_buffer_data(target), 0, 5000);
        driver->inject("cuStreamQuery", 0, 2, NOT_READY); /* so that the stream has to wait */
        driver->inject(symbols[trial / 8], (int)(trial % 8 / 2), 1, DRIVER_ERROR);
        devmem_status status = devmem_queue_create(0, &queue);
        if (status == DEVMEM_OK) {
            assert_ok(devmem_queue_copy(queue, middle, 0, 0, source, HOST, 0, 5000));
            assert_ok(devmem_queue_copy(queue, target, HOST, 0, middle, 0, 0, 5000));
            status = devmem_queue_destroy(queue);
        }
        driver->inject(NULL, 0, 0, 0);
        if (status == DEVMEM_OK) {
            assert_pattern(devmem_buffer_data(target), 0, 5000, 1);
        } else {
            assert_status(status, DEVMEM_ERR_DEVICE);
            failures++;
        }
        assert_ok(devmem_buffer_destroy(source));
        assert_ok(devmem_buffer_destroy(target));
        assert_ok(devmem_buffer_destroy(middle));
    }
    assert_true(failures >= 2 * (int)COUNT_OF(symbols) - 1);
}

static void another_queue_never_downloads_after_a_failed_upload(void **state)
{
    (void)state;
    need_pool();
    const struct driver *driver = need_standin_fast_path();
    devmem_queue *queues[2];
    devmem_event *event = NULL;
    devmem_buffer *buffers[] = {patterned_buffer(5000, 1), patterned_buffer(5000, 1)};
    assert_ok(devmem_queue_create(0, &queues[0]));
    assert_ok(devmem_queue_create(0, &queues[1]));
    driver->inject("cuMemcpyHtoDAsync_v2", 0, 1, DRIVER_ERROR);
    assert_ok(devmem_queue_enter(queues[0], buffers[0], DEVMEM_TO));
    assert_ok(devmem_queue_record(queues[0], &event));
    assert_ok(devmem_queue_exit(queues[1], buffers[0], DEVMEM_FROM));
    assert_refused(devmem_queue_wait(queues[1]), DEVICE, "error 999");
    assert_refused(devmem_queue_destroy(queues[0]), DEVICE, "error 999");

    assert_ok(devmem_queue_wait_event(queues[1], event));
    assert_ok(devmem_queue_enter(queues[1], buffers[1], DEVMEM_TO)); /* and is skipped */
    assert_refused(devmem_exit(buffers[1], 0, DEVMEM_FROM), DEVICE, "error 999");
    assert_refused(devmem_queue_destroy(queues[1]), DEVICE, "error 999");
    assert_ok(devmem_event_destroy(event));
    for (int index = 0; index < 2; index++) {
        assert_pattern(devmem_buffer_data(buffers[index]), 0, 5000, 1);
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

static void cuda_function(const char *name, void *function)
{
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
    require(address);
    memcpy(function, &address, sizeof address);
}

static void the_users_work_takes_its_place_on_the_stream(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    void *stream = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    if (!has_cuda_fast_path()) {
        assert_refused(devmem_queue_cuda_stream(queue, &stream), UNSUPPORTED, "no fast path");
        assert_ok(devmem_queue_destroy(queue));
        return;
    }
    int (*push)(void *) = NULL;
    int (*pop)(void **) = NULL;
    int (*set)(void *, unsigned char, size_t, void *) = NULL;
    cuda_function("cuCtxPushCurrent_v2", &push);
    cuda_function("cuCtxPopCurrent_v2", &pop);
    cuda_function("cuMemsetD8Async", &set);
    for (int round = 0; round < 2; round++) {
        devmem_buffer *buffer = round ? pinned_buffer(5000, true) : patterned_buffer(5000, 1);
        void *context = NULL;
        void *address = NULL;
        assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
        assert_ok(devmem_buffer_address(buffer, 0, &address));
        assert_ok(devmem_device_cuda_context(0, &context));
        assert_ok(devmem_queue_cuda_stream(queue, &stream));
        assert_true(!push(context) && !set(address, 'u', 2, stream) && !pop(&context));
        assert_ok(round ? devmem_queue_wait(queue)
                        : devmem_queue_update(queue, buffer, DEVMEM_FROM));
        assert_ok(devmem_exit(buffer, 0, round ? DEVMEM_FROM : DEVMEM_RELEASE));
        assert_memory_equal(devmem_buffer_data(buffer), "uu", 2);
        assert_pattern(devmem_buffer_data(buffer), 2, 5000, 1);
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_ok(devmem_queue_destroy(queue));
}

/* A program that uses the CUDA runtime has the primary context current, and libgomp works in it. */
static void another_context_on_the_gpu_is_kept_in_order(void **state)
{
    (void)state;
    need_standin_fast_path();
    int (*retain)(void **, int) = NULL;
    int (*push)(void *) = NULL;
    int (*pop)(void **) = NULL;
    cuda_function("cuDevicePrimaryCtxRetain", &retain);
    cuda_function("cuCtxPushCurrent_v2", &push);
    cuda_function("cuCtxPopCurrent_v2", &pop);
    devmem_queue *queue = NULL;
    void *primary = NULL;
    devmem_buffer *result = pinned_buffer(5000, true);
    devmem_buffer *buffers[] = {buffer_at((struct site){0, true}, 5000, 1), NULL};
    unsigned char bytes[5000];
    assert_ok(devmem_queue_create(0, &queue));
    assert_pattern(contents_at(buffers[0], 0), 0, 5000, 1); /* lets its upload finish */
    require(!retain(&primary, 0) && !push(primary));
    assert_ok(
        devmem_buffer_create_on(0, 2, MIB, DEVMEM_UNINITIALIZED, &buffers[1])); /* a new slab */
    for (unsigned index = 0; index < 2; index++) {
        fill_pattern(bytes, 5000, 2 + index);
        assert_ok(devmem_write(buffers[index], 0, 0, 5000, bytes));
        assert_ok(devmem_queue_copy(queue, result, HOST, 0, buffers[index], 0, 0, 5000));
        assert_ok(devmem_queue_wait(queue));
        assert_pattern(devmem_buffer_data(result), 0, 5000, 2 + index);
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
    require(!pop(&primary));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(result));
}

int run_fast_path_tests(void)
{
    const struct CMUnitTest fast_path[] = {
        DEVICE_TEST(pinned_buffers_come_from_a_pool_with_a_budget),
        DEVICE_TEST(wrapped_memory_is_pinned_unless_it_shares_a_page),
        DEVICE_TEST(a_refusal_to_pin_is_no_error),
        DEVICE_TEST(unified_memory_is_one_address),
        DEVICE_TEST(properties_describe_the_device),
        DEVICE_TEST(the_driver_makes_peer_copies_boxes_and_fills),
        DEVICE_TEST(a_late_failure_reaches_whoever_waits),
        DEVICE_TEST(another_queue_never_downloads_after_a_failed_upload),
        DEVICE_TEST(any_one_driver_call_of_a_queue_may_fail),
        DEVICE_TEST(the_users_work_takes_its_place_on_the_stream),
        DEVICE_TEST(another_context_on_the_gpu_is_kept_in_order),
    };
    return cmocka_run_group_tests(fast_path, NULL, NULL);
}
