/* The contract of queues and events, on every kind of device. */
#include "suite.h"

#include "places.h"
#include "stall.h"

#include <math.h>
#include <omp.h>

/* Several chunks, and a piece of one. */
static const size_t LONG = 7 * MIB + 123;

static devmem_queue *new_queue(int device)
{
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(device, &queue));
    return queue;
}

static devmem_buffer *host_buffer(size_t size, unsigned seed, unsigned flags)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, flags, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    return buffer;
}

static void the_matrix_works_on_a_queue(void **state)
{
    (void)state;
    need_own_memory();
    devmem_queue *queue = new_queue(0);
    for (unsigned round = 0; round < 4; round++) {
        const size_t size = round / 2 ? LONG : 5000;
        devmem_buffer *buffer = host_buffer(size, 1, round % 2 ? DEVMEM_PINNED : 0);
        unsigned char *host = devmem_buffer_data(buffer);
        const devmem_pool_stats before = stats_of(0);
        assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
        assert_ok(devmem_queue_wait(queue));
        assert_device_pattern(host, 0, 0, size, 1);

        fill_pattern(host, size, 2);
        assert_ok(devmem_queue_update_range(queue, buffer, DEVMEM_TO, 1000, 1000));
        assert_ok(devmem_queue_update(queue, buffer, DEVMEM_FROM));
        assert_ok(devmem_queue_wait(queue));
        assert_pattern(host, 0, 1000, 1);
        assert_pattern(host, 1000, 2000, 2);
        assert_pattern(host, 2000, size, 1);

        /* The runtime's upload is still in flight when the exit is submitted. */
        poke_pattern(host, 0, 0, size, 3);
        assert_ok(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
        assert_ok(devmem_queue_wait(queue));
        assert_pattern(host, 0, size, 3);
        const devmem_pool_stats after = stats_of(0);
        assert_int_equal(after.in_use, 0);
        assert_int_equal(after.bytes_to_device - before.bytes_to_device, size + 1000);
        assert_int_equal(after.bytes_from_device - before.bytes_from_device, 2 * size);
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_ok(devmem_queue_destroy(queue));
}

static void a_queued_enter_can_map_a_window(void **state)
{
    (void)state;
    devmem_queue *queue = new_queue(0);
    devmem_buffer *buffer = patterned_buffer(3000, 1);
    size_t window[2];
    assert_refused(devmem_queue_enter_range(queue, buffer, DEVMEM_TO, 2000, 1001), RANGE, "past");
    assert_ok(devmem_queue_enter_range(queue, buffer, DEVMEM_TO, 1000, 500));
    assert_ok(devmem_mapped_range(buffer, 0, &window[0], &window[1]));
    assert_true(window[0] == 1000 && window[1] == 500);
    assert_ok(devmem_queue_destroy(queue));
    if (has_own_memory()) {
        assert_device_pattern(devmem_buffer_data(buffer), 0, 1000, 1500, 1);
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

static void queued_copies_reach_between_any_two_places(void **state)
{
    (void)state;
    struct site sites[5];
    const size_t count = list_sites(sites);
    devmem_queue *queue = new_queue(0);
    for (size_t pair = 0; pair < count * count; pair++) {
        const struct site to = sites[pair / count];
        const struct site from = sites[pair % count];
        devmem_buffer *dst = buffer_at(to, 9000, 1);
        devmem_buffer *src = buffer_at(from, 9000, 2);
        assert_ok(devmem_queue_copy(queue, dst, to.place, 100, src, from.place, 100, 8000));
        assert_ok(devmem_buffer_destroy(src));
        assert_ok(devmem_queue_wait(queue));
        const unsigned char *result = contents_at(dst, to.place);
        assert_pattern(result, 0, 100, 1);
        assert_pattern(result, 100, 8100, 2);
        assert_pattern(result, 8100, 9000, 1);
        assert_ok(devmem_buffer_destroy(dst));
    }
    devmem_buffer *buffer = buffer_at((struct site){0, true}, LONG, 1);
    assert_ok(devmem_queue_copy(queue, buffer, 0, 7, buffer, 0, 0, LONG - 7));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(contents_at(buffer, 0) + 7, 0, LONG - 7, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void mapping_state_changes_at_submission(void **state)
{
    (void)state;
    need_pool();
    devmem_queue *queue = new_queue(0);
    devmem_buffer *buffer = host_buffer(5000, 1, 0);
    unsigned char *host = devmem_buffer_data(buffer);
    stall(queue);
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_true(devmem_is_mapped(buffer, 0) && omp_target_is_present(host, runtime_number(0)));
    assert_refused(devmem_queue_enter(queue, buffer, DEVMEM_TO), ALREADY_MAPPED,
                   "queue_enter: buf");
    assert_ok(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
    assert_false(devmem_is_mapped(buffer, 0) || omp_target_is_present(host, 0));
    assert_int_equal(stats_of(0).in_use, 5120);
    assert_false(devmem_queue_is_done(queue));
    assert_refused(devmem_queue_wait_for(queue, 0), PENDING, "not finished");
    assert_refused(devmem_queue_wait_for(queue, 0.002), PENDING, "not finished");

    devmem_queue *other = new_queue(0);
    resume_soon();
    assert_ok(devmem_queue_enter(other, buffer, DEVMEM_ALLOC));
    assert_int_equal(stats_of(0).in_use, 5120); /* the exit had freed its block */
    assert_ok(devmem_queue_wait_for(queue, INFINITY));
    assert_true(devmem_queue_is_done(queue));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_queue_destroy(other));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void synchronous_calls_wait_for_a_buffers_work(void **state)
{
    (void)state;
    devmem_queue *queue = new_queue(0);
    devmem_buffer *source = host_buffer(100, 2, 0);
    for (int kind = 0; kind < 4; kind++) {
        devmem_buffer *buffer = buffer_at((struct site){0, false}, 100, 1);
        unsigned char copy[100];
        stall(queue);
        assert_ok(devmem_queue_copy(queue, buffer, 0, 0, source, HOST, 0, 100));
        resume_soon();
        assert_ok(kind == 0   ? devmem_update(buffer, 0, DEVMEM_FROM)
                  : kind == 1 ? devmem_exit(buffer, 0, DEVMEM_FROM)
                  : kind == 2 ? devmem_read(buffer, 0, 0, 100, copy)
                              : devmem_buffer_resize(buffer, 200));
        assert_pattern(kind < 2    ? devmem_buffer_data(buffer)
                       : kind == 2 ? copy
                                   : contents_at(buffer, 0),
                       0, 100, 2);
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(source));
}

static void events_and_exits_order_two_queues(void **state)
{
    (void)state;
    need_pool();
    devmem_queue *first = new_queue(0);
    devmem_queue *second = new_queue(devmem_device_count() - 1);
    devmem_queue *third = new_queue(0);
    devmem_buffer *source = host_buffer(100, 2, DEVMEM_PINNED);
    devmem_buffer *middle = buffer_at((struct site){0, false}, 100, 1);
    devmem_buffer *result = host_buffer(100, 3, DEVMEM_PINNED);
    devmem_event *event = NULL;
    stall(first);
    assert_ok(devmem_queue_copy(first, middle, 0, 0, source, HOST, 0, 100));
    assert_ok(devmem_queue_record(first, &event));
    assert_ok(devmem_queue_wait_event(second, event));
    assert_ok(devmem_queue_copy(second, result, HOST, 0, middle, 0, 0, 100));
    assert_ok(devmem_queue_exit(third, middle, DEVMEM_FROM));
    assert_false(devmem_event_is_done(event));
    assert_refused(devmem_event_wait_for(event, 0), PENDING, "not finished");
    assert_refused(devmem_queue_wait_for(second, 0.01), PENDING, "not finished");
    assert_refused(devmem_queue_wait_for(third, 0.01), PENDING, "not finished");
    resume();
    assert_ok(devmem_queue_wait(third));
    assert_pattern(devmem_buffer_data(result), 0, 100, 2);
    assert_pattern(devmem_buffer_data(middle), 0, 100, 2);
    assert_ok(devmem_queue_destroy(first));
    assert_ok(devmem_event_wait(event));
    assert_true(devmem_event_is_done(event));
    assert_ok(devmem_event_destroy(event));
    assert_refused(devmem_event_wait(event), HANDLE, "has been destroyed");
    assert_ok(devmem_queue_destroy(second));
    assert_ok(devmem_queue_destroy(third));
    assert_ok(devmem_buffer_destroy(source));
    assert_ok(devmem_buffer_destroy(middle));
    assert_ok(devmem_buffer_destroy(result));
}

static void destroying_with_work_pending_is_safe(void **state)
{
    (void)state;
    devmem_queue *queue = new_queue(0);
    unsigned char bytes[100] = {0};
    devmem_buffer *wrapped = NULL;
    devmem_buffer *only = buffer_at((struct site){0, true}, 100, 1);
    assert_ok(devmem_buffer_wrap(bytes, 100, 1, 0, &wrapped));
    stall(queue);
    assert_ok(devmem_queue_copy(queue, wrapped, HOST, 0, only, 0, 0, 100));
    assert_ok(devmem_buffer_destroy(only));
    assert_ok(devmem_buffer_destroy(buffer_at((struct site){0, true}, 100, 2)));
    resume_soon();
    assert_ok(devmem_buffer_destroy(wrapped));
    assert_pattern(bytes, 0, 100, 1);
    assert_ok(devmem_queue_destroy(queue));
}

static void storage_waits_for_a_queued_exit(void **state)
{
    (void)state;
    need_pool();
    devmem_queue *queue = new_queue(0);
    devmem_buffer *storage = buffer_at((struct site){0, true}, 4 * MIB, 3);
    devmem_buffer *first = host_buffer(100, 1, 0);
    devmem_buffer *second = host_buffer(100, 2, 0);
    assert_ok(devmem_enter_onto(first, storage, DEVMEM_ALLOC));
    stall(queue);
    assert_ok(devmem_queue_exit(queue, first, DEVMEM_FROM));
    resume_soon();
    assert_ok(devmem_enter_onto(second, storage, DEVMEM_TO));
    assert_pattern(devmem_buffer_data(first), 0, 100, 3);
    assert_ok(devmem_buffer_destroy(second));
    assert_ok(devmem_buffer_destroy(storage));

    /* A full device waits for the block that a queued exit is about to free. */
    assert_ok(devmem_pool_set_limit(0, 256));
    assert_ok(devmem_enter(first, 0, DEVMEM_TO));
    stall(queue);
    assert_ok(devmem_queue_exit(queue, first, DEVMEM_FROM));
    resume_soon();
    assert_ok(devmem_buffer_create_on(0, 256, 1, 0, &storage));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(storage));
    assert_ok(devmem_buffer_destroy(first));
}

static void bad_arguments_fail_at_submission(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    assert_refused(devmem_queue_create(99, &queue), NO_DEVICE, "99");
    assert_refused(devmem_queue_create(0, NULL), ARGUMENT, "`out`");
    queue = new_queue(0);
    devmem_buffer *buffer = host_buffer(100, 1, 0);
    assert_refused(devmem_queue_update(queue, buffer, DEVMEM_TO), NOT_MAPPED, "device 0");
    assert_refused(devmem_queue_enter(queue, buffer, DEVMEM_FROM), DIRECTION, "not from");
    assert_refused(devmem_queue_enter(queue, NULL, DEVMEM_TO), HANDLE, "buffer is NULL");
    assert_refused(devmem_queue_enter((devmem_queue *)buffer, buffer, DEVMEM_TO), HANDLE,
                   "no queue handle");
    assert_refused(devmem_queue_copy(queue, buffer, HOST, 1, buffer, HOST, 0, 100), RANGE,
                   "destin");
    assert_refused(devmem_queue_prefetch(queue, buffer, 0, 0, 1), UNSUPPORTED, "DEVMEM_MANAGED");
    assert_refused(devmem_queue_wait_event(queue, NULL), HANDLE, "event is NULL");
    assert_refused(devmem_queue_wait_for(queue, -1), ARGUMENT, "negative");
    assert_refused(devmem_queue_wait_for(queue, NAN), ARGUMENT, "not a number");
    assert_true(devmem_queue_is_done(queue));
    assert_ok(devmem_buffer_resize(buffer, 1));
    assert_ok(devmem_queue_destroy(queue));
    assert_refused(devmem_queue_wait(queue), HANDLE, "has been destroyed");
    assert_getter_refused(devmem_queue_is_done(queue), HANDLE);
    assert_ok(devmem_queue_destroy(NULL));
    assert_ok(devmem_event_destroy(NULL));
    assert_ok(devmem_buffer_destroy(buffer));
}

int run_queue_tests(void)
{
    const struct CMUnitTest queues[] = {
        DEVICE_TEST(the_matrix_works_on_a_queue),
        DEVICE_TEST(a_queued_enter_can_map_a_window),
        DEVICE_TEST(queued_copies_reach_between_any_two_places),
        DEVICE_TEST(mapping_state_changes_at_submission),
        DEVICE_TEST(synchronous_calls_wait_for_a_buffers_work),
        DEVICE_TEST(events_and_exits_order_two_queues),
        DEVICE_TEST(destroying_with_work_pending_is_safe),
        DEVICE_TEST(storage_waits_for_a_queued_exit),
        DEVICE_TEST(bad_arguments_fail_at_submission),
    };
    return cmocka_run_group_tests(queues, NULL, NULL);
}
