/* Device-only and adopted buffers, entering onto them, and finding buffers by address. */
#include "suite.h"

#include "places.h"
#include "random.h"

#include <devmem/pipeline.h>

#include <omp.h>

static void a_device_only_buffer_is_zeroed_and_has_no_host_bytes(void **state)
{
    (void)state;
    assert_ok(devmem_buffer_destroy(buffer_at((struct site){0, true}, 8000, 1)));
    devmem_buffer *buffer = NULL;
    void *address = NULL;
    assert_ok(devmem_buffer_create_on(0, 1000, 8, 0, &buffer));
    assert_memory_equal(contents_at(buffer, 0), (char[8000]){0}, 8000);
    assert_ok(devmem_buffer_address(buffer, 0, &address));
    assert_int_equal((uintptr_t)address % 256, 0);
    assert_int_equal(stats_of(0).in_use, 8192);
    assert_true(devmem_is_mapped(buffer, 0));
    assert_getter_refused(devmem_buffer_data(buffer), UNSUPPORTED);
    assert_refused(devmem_buffer_address(buffer, HOST, &address), UNSUPPORTED, "device-only");
    assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), UNSUPPORTED, "device-only");
    assert_refused(devmem_update(buffer, 0, DEVMEM_TO), UNSUPPORTED, "device-only");
    assert_refused(devmem_exit(buffer, 0, DEVMEM_DELETE), UNSUPPORTED, "device-only");
    if (devmem_device_count() > 1) {
        assert_refused(devmem_enter(buffer, 1, DEVMEM_TO), UNSUPPORTED, "device-only");
        assert_refused(devmem_update(buffer, 1, DEVMEM_TO), UNSUPPORTED, "device-only");
        assert_refused(devmem_exit(buffer, 1, DEVMEM_DELETE), UNSUPPORTED, "device-only");
        assert_refused(devmem_buffer_address(buffer, 1, &address), NOT_MAPPED, "device 0 only");
    }
    assert_ok(devmem_buffer_destroy(buffer));

    assert_refused(devmem_buffer_create_on(0, GIB, GIB, 0, &buffer), DEVICE_MEMORY, "no room");
    assert_refused(devmem_buffer_create_on(0, SIZE_MAX, 1, 0, &buffer), DEVICE_MEMORY, "no room");
    assert_refused(devmem_buffer_create_on(-1, 1, 1, 0, &buffer), NO_DEVICE, "-1");
    assert_refused(devmem_buffer_create_from(0, NULL, 1, 1, 0, &buffer), ARGUMENT, "`data`");
    assert_null(buffer);
}

static void free_on_device(void *address, void *calls)
{
    omp_target_free(address, runtime_number(0));
    ++*(int *)calls;
}

static void adopted_memory_is_used_in_place(void **state)
{
    (void)state;
    void *memory = omp_target_alloc(100, runtime_number(0));
    devmem_buffer *buffer = NULL;
    int calls = 0;
    char text[4] = "";
    assert_refused(devmem_buffer_adopt(0, NULL, 1, 1, 0, &buffer), ARGUMENT, "`address`");
    assert_refused(devmem_buffer_adopt(HOST, text, 1, 1, 0, &buffer), ARGUMENT,
                   "devmem_buffer_wrap");
    assert_ok(devmem_buffer_adopt(0, memory, 25, 4, 0, &buffer));
    assert_ok(devmem_write(buffer, 0, 96, 4, "end"));
    assert_refused(devmem_buffer_resize(buffer, 1), UNSUPPORTED, "not devmem's");
    assert_ok(devmem_buffer_destroy(buffer));
    omp_target_memcpy(text, memory, 4, 0, 96, omp_get_initial_device(), runtime_number(0));
    assert_string_equal(text, "end");

    assert_ok(devmem_buffer_adopt(0, memory, 25, 4, 0, &buffer));
    devmem_buffer *guest = patterned_buffer(10, 1);
    assert_ok(devmem_enter_onto(guest, buffer, DEVMEM_TO));
    assert_refused(devmem_buffer_destroy(buffer), BUSY, "mapping(s)");
    assert_ok(devmem_buffer_set_release(buffer, free_on_device, &calls));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(calls, 0);
    assert_ok(devmem_exit(guest, 0, DEVMEM_RELEASE));
    assert_int_equal(calls, 1);
    assert_ok(devmem_buffer_destroy(guest));
}

static void a_buffer_can_be_entered_onto_other_storage(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *storage = buffer_at((struct site){0, true}, 1000, 1);
    devmem_buffer *guest = patterned_buffer(300, 2);
    const unsigned char *host = devmem_buffer_data(guest);
    devmem_buffer *tail = NULL;
    assert_ok(devmem_buffer_slice(storage, 701, 299, &tail));
    assert_refused(devmem_enter_onto(guest, tail, DEVMEM_TO), RANGE, "only 299 bytes");
    assert_refused(devmem_enter_onto(guest, guest, DEVMEM_TO), ARGUMENT, "not a device-only");
    assert_refused(devmem_enter_onto(guest, NULL, DEVMEM_TO), HANDLE, "the storage");
    assert_refused(devmem_enter_onto(guest, storage, DEVMEM_FROM), DIRECTION, "not from");
    assert_ok(devmem_buffer_destroy(tail));

    assert_ok(devmem_buffer_slice(storage, 500, 500, &tail));
    assert_ok(devmem_enter_onto(guest, tail, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(tail));
    assert_int_equal(stats_of(0).in_use, 1024);
    assert_pattern(contents_at(storage, 0) + 500, 0, 300, 2);
    assert_refused(devmem_buffer_resize(storage, 1), BUSY, "mapping on its storage");
    assert_refused(devmem_buffer_resize(guest, 1), BUSY, "another buffer's storage");
    assert_ok(devmem_exit(guest, 0, DEVMEM_RELEASE));

    assert_ok(devmem_enter_onto(guest, storage, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_destroy(storage));
    assert_ok(devmem_exit(guest, 0, DEVMEM_FROM));
    assert_pattern(host, 0, 300, 1);
    assert_int_equal(stats_of(0).in_use, 0);
    assert_ok(devmem_buffer_destroy(guest));
}

static void assert_found(const void *address, int place, const devmem_buffer *buffer, size_t offset)
{
    devmem_buffer *found = NULL;
    size_t found_at = 1;
    assert_ok(devmem_buffer_find(address, place, &found, &found_at));
    assert_ptr_equal(found, buffer);
    assert_int_equal(found_at, offset);
}

static void addresses_lead_to_their_buffers(void **state)
{
    (void)state;
    devmem_buffer *early = patterned_buffer(100, 1); /* made before there is an index */
    const char *host = devmem_buffer_data(early);
    assert_found(host + 99, HOST, early, 99);
    assert_found(host + 100, HOST, NULL, 0);
    devmem_pipeline *pipeline = NULL; /* whose own, smaller buffer on the bytes stays hidden */
    assert_ok(devmem_pipeline_create(10, &pipeline));
    assert_ok(devmem_pipeline_add_input(pipeline, host, 1));
    assert_found(host + 5, HOST, early, 5);
    assert_ok(devmem_pipeline_destroy(pipeline));
    assert_found(host, 0, NULL, 0);
    assert_ok(devmem_enter_range(early, 0, DEVMEM_TO, 10, 10));
    assert_true(devmem_is_present(host + 10, 0) && devmem_is_present(host + 19, 0));
    assert_false(devmem_is_present(host + 9, 0));
    assert_false(devmem_is_present(host + 20, 0) || devmem_is_present(NULL, 0));
    assert_ok(devmem_exit(early, 0, DEVMEM_RELEASE));
    assert_false(devmem_is_present(host + 19, 0));
    assert_ok(devmem_buffer_resize(early, 5000));
    assert_found(host, HOST, NULL, 0);
    assert_found((char *)devmem_buffer_data(early) + 4999, HOST, early, 4999);
    assert_ok(devmem_buffer_destroy(early));

    devmem_buffer *only = buffer_at((struct site){0, true}, 100, 1);
    void *address = NULL;
    assert_ok(devmem_device_pointer(only, 0, 7, &address));
    assert_found(address, 0, only, 7);
    assert_ok(devmem_buffer_destroy(only));
    assert_found(address, 0, NULL, 0);
}

static void the_smallest_of_overlapping_buffers_is_found(void **state)
{
    (void)state;
    enum {
        BUFFERS = 100
    };
    static char memory[3000];
    devmem_buffer *buffers[BUFFERS] = {0};
    size_t starts[BUFFERS] = {0};
    uint64_t random = 1;
    for (int round = 0; round < 3000; round++) {
        const size_t changed = random_below(&random, BUFFERS); /* its size is this plus one */
        assert_ok(devmem_buffer_destroy(buffers[changed]));
        starts[changed] = random_below(&random, sizeof memory - BUFFERS);
        assert_ok(
            devmem_buffer_wrap(memory + starts[changed], changed + 1, 1, 0, &buffers[changed]));
        const size_t at = random_below(&random, sizeof memory);
        size_t best = 0;
        while (best < BUFFERS && !(buffers[best] && at - starts[best] <= best)) {
            best++;
        }
        assert_found(memory + at, HOST, best < BUFFERS ? buffers[best] : NULL,
                     best < BUFFERS ? at - starts[best] : 0);
    }
    for (size_t index = 0; index < BUFFERS; index++) {
        assert_ok(devmem_buffer_destroy(buffers[index]));
    }
}

int run_device_only_tests(void)
{
    const struct CMUnitTest device_only[] = {
        DEVICE_TEST(a_device_only_buffer_is_zeroed_and_has_no_host_bytes),
        DEVICE_TEST(adopted_memory_is_used_in_place),
        DEVICE_TEST(a_buffer_can_be_entered_onto_other_storage),
        DEVICE_TEST(addresses_lead_to_their_buffers),
        DEVICE_TEST(the_smallest_of_overlapping_buffers_is_found),
    };
    return cmocka_run_group_tests(device_only, NULL, NULL);
}
