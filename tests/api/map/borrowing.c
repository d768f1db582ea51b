/* Handles that borrow a mapping, and a queue's callbacks. */
#include "../suite.h"

#include <devmem/access.h>
#include <devmem/map.h>
#include <devmem/queue.h>

enum {
    SIZE = 4096,
    PITCH = 64
};

static unsigned char bytes[SIZE];

static void the_copy_calls_work_on_a_directives_mapping(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    devmem_buffer *source = patterned_buffer(SIZE, 2);
    unsigned char read[8];
    fill_pattern(bytes, SIZE, 1);
#pragma omp target data map(bytes) device(0)
    {
        assert_ok(devmem_buffer_borrow(bytes, SIZE, 1, 0, 0, &buffer));
        assert_ok(devmem_copy(buffer, 0, 0, source, DEVMEM_PLACE_HOST, 0, SIZE / 2));
        assert_ok(devmem_fill(buffer, 0, SIZE - 8, 8, "x", 1));
        assert_ok(devmem_read(buffer, 0, SIZE - 8, 8, read));
        assert_memory_equal(read, "xxxxxxxx", 8);
        assert_pattern(bytes, 0, SIZE, 1);
        assert_ok(
            devmem_update_rect(buffer, 0, DEVMEM_FROM, 0, (size_t[]){PITCH}, 2, (size_t[]){8, 2}));
        assert_pattern(bytes, PITCH, PITCH + 8, 2);
        assert_pattern(bytes, 8, PITCH, 1);
        void *address = NULL;
        assert_ok(devmem_device_pointer(buffer, 0, 0, &address));
        assert_ptr_equal(address, runtime_address(bytes, 0));
    } /* the handle has no reference, so this downloads */
    assert_pattern(bytes, 0, SIZE / 2, 2);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_buffer_destroy(source));
}

static void the_handle_follows_the_mapping(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    assert_refused(devmem_buffer_borrow(bytes, SIZE, 1, 0, 0, &buffer), NOT_MAPPED, "devmem_map");
    assert_ok(devmem_map(bytes + 100, 200, 0, DEVMEM_TO));
    assert_refused(devmem_buffer_borrow(bytes + 100, 201, 1, 0, 0, &buffer), RANGE, "201");
    assert_refused(devmem_buffer_borrow(bytes + 100, 8, 1, 0, DEVMEM_TRACKED, &buffer), ARGUMENT,
                   "");
    assert_ok(devmem_buffer_borrow(bytes + 150, 100, 1, 0, 0, &buffer));
    assert_refused(devmem_exit(buffer, 0, DEVMEM_FROM), UNSUPPORTED, "borrows");
    assert_ok(devmem_unmap(bytes + 100, 200, 0, DEVMEM_RELEASE));
    assert_false(devmem_is_mapped(buffer, 0));
    assert_refused(devmem_update(buffer, 0, DEVMEM_TO), NOT_MAPPED, "devmem_map");
    assert_refused(devmem_enter(buffer, 0, DEVMEM_TO), UNSUPPORTED, "borrows");
    fill_pattern(bytes, SIZE, 1);
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
    fill_pattern(bytes, SIZE, 2);
    assert_ok(devmem_update(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
    assert_pattern(bytes, 0, 150, 1);
    assert_pattern(bytes, 150, 250, 2);
    assert_pattern(bytes, 250, SIZE, 1);
}

static void an_unmap_follows_the_handles_queued_work(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    devmem_buffer *source = patterned_buffer(SIZE, 2);
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_borrow(bytes, SIZE, 1, 0, 0, &buffer));
    for (size_t offset = 0; offset < SIZE; offset += 8) {
        assert_ok(
            devmem_queue_copy(queue, buffer, 0, offset, source, DEVMEM_PLACE_HOST, offset, 8));
    }
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
    assert_pattern(bytes, 0, SIZE, 2);
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_buffer_destroy(source));
}

static void an_unmap_of_one_part_follows_work_on_another(void **state)
{
    (void)state;
    need_own_memory();
    static unsigned char large[4 * MIB];
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_map(large, sizeof large, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_borrow(large + 8, sizeof large - 8, 1, 0, 0, &buffer));
    for (int round = 0; round < 8; round++) {
        assert_ok(devmem_queue_update(queue, buffer, DEVMEM_TO));
    }
    const uint64_t before = stats_of(0).bytes_from_device;
    assert_ok(devmem_queue_update(queue, buffer, DEVMEM_FROM));
    assert_ok(devmem_unmap(large, 8, 0, DEVMEM_RELEASE));
    assert_true(stats_of(0).bytes_from_device >= before + sizeof large - 8);
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
}

struct sighting {
    const unsigned char *data;
    devmem_queue *queue;
    int calls;
    bool had_bytes;
    devmem_status status, of_wait;
};

static void look(void *context, devmem_status status)
{
    struct sighting *sighting = context;
    sighting->calls++;
    sighting->status = status;
    sighting->had_bytes = sighting->data[MIB - 1] == pattern_at(2, MIB - 1);
    sighting->of_wait = devmem_queue_wait(sighting->queue);
}

static void a_queue_calls_a_function_after_its_work(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = patterned_buffer(MIB, 1);
    struct sighting sighting = {.data = devmem_buffer_data(buffer), .status = DEVMEM_ERR_PENDING};
    assert_ok(devmem_queue_create(0, &sighting.queue));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    poke_pattern(sighting.data, 0, 0, MIB, 2);
    assert_ok(devmem_queue_update(sighting.queue, buffer, DEVMEM_FROM));
    assert_ok(devmem_queue_call(sighting.queue, look, &sighting));
    assert_refused(devmem_queue_call(sighting.queue, NULL, NULL), ARGUMENT, "function");
    assert_refused(devmem_queue_call(NULL, look, &sighting), HANDLE, "queue");
    assert_refused(devmem_queue_fulfill(sighting.queue, 0), ARGUMENT, "detach");
    assert_ok(devmem_queue_destroy(sighting.queue));
    assert_int_equal(sighting.calls, 1);
    assert_true(sighting.had_bytes);
    assert_ok(sighting.status);
    assert_ok(sighting.of_wait);
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_borrowing_tests(void)
{
    const struct CMUnitTest borrowing[] = {
        DEVICE_TEST(the_copy_calls_work_on_a_directives_mapping),
        DEVICE_TEST(the_handle_follows_the_mapping),
        DEVICE_TEST(an_unmap_follows_the_handles_queued_work),
        DEVICE_TEST(an_unmap_of_one_part_follows_work_on_another),
        DEVICE_TEST(a_queue_calls_a_function_after_its_work),
    };
    return cmocka_run_group_tests(borrowing, NULL, NULL);
}
