/* A million objects, more threads than have seats of their own, and the end of memory. */
#include "caps.h"
#include "crowds.h"
#include "places.h"

#include <pthread.h>

static const size_t CAP = 3 * GIB;

static void each_crowd_fits(void **state)
{
    (void)state;
    for (const struct crowd *crowd = crowds; crowd->name; crowd++) {
        print_message("%zu %s\n", crowd->count, crowd->name);
        crowd->run(crowd->count);
        assert_int_equal(stats_of(0).mappings, 0);
    }
}

enum {
    THREADS = 1000
};

static pthread_barrier_t all_have_called;

/* Gives NULL if its word made the round trip. */
static void *take_a_round_trip(void *number)
{
    devmem_buffer *buffer = NULL;
    void *copy = NULL;
    bool failed = devmem_buffer_create_from(0, &number, 1, sizeof number, 0, &buffer);
    pthread_barrier_wait(&all_have_called);
    for (int round = 0; round < 100; round++) {
        failed |= devmem_read(buffer, 0, 0, sizeof copy, &copy) || copy != number;
    }
    failed |= devmem_buffer_destroy(buffer) != DEVMEM_OK;
    return failed ? &all_have_called : NULL;
}

static void a_thousand_threads_work_at_once(void **state)
{
    (void)state;
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    require(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 * KIB) == 0);
    require(pthread_barrier_init(&all_have_called, NULL, THREADS) == 0);
    for (uintptr_t index = 0; index < THREADS; index++) {
        require(pthread_create(&threads[index], &small, take_a_round_trip, (void *)index) == 0);
    }
    for (size_t index = 0; index < THREADS; index++) {
        void *failure = NULL;
        require(pthread_join(threads[index], &failure) == 0);
        assert_null(failure);
    }
    pthread_barrier_destroy(&all_have_called);
    pthread_attr_destroy(&small);
}

static void impossible_sizes_are_refused(void **state)
{
    (void)state;
    devmem_buffer *buffer = patterned_buffer(100, 1);
    devmem_buffer *none = NULL;
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    for (int power = 34; power <= 62; power += 14) {
        const size_t size = (size_t)1 << power;
        assert_refused(devmem_buffer_create(size, 1, 0, &none), HOST_MEMORY, "bytes");
        assert_refused(devmem_buffer_create_on(0, size, 1, 0, &none), DEVICE_MEMORY, "device 0");
        assert_refused(devmem_buffer_create(size, 1, DEVMEM_MANAGED, &none), DEVICE_MEMORY,
                       "device 0");
        assert_refused(devmem_buffer_resize(buffer, size), HOST_MEMORY, "bytes");
    }
    assert_refused(devmem_buffer_create(SIZE_MAX, 1, 0, &none), HOST_MEMORY, "bytes");
    assert_refused(devmem_buffer_create_on(0, SIZE_MAX / 2, 4, 0, &none), ARGUMENT, "overflow");
    assert_refused(devmem_buffer_wrap(&none, SIZE_MAX - 9, 1, 0, &none), ARGUMENT, "end of memory");
    assert_pattern(contents_at(buffer, 0), 0, 100, 1);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void the_last_handle_is_refused_and_the_rest_still_work(void **state)
{
    (void)state;
    enum {
        MOST = 1000000
    };
    static devmem_buffer *slices[MOST];
    devmem_buffer *buffer = patterned_buffer(100, 1);
    size_t count = 0;
    cap_memory(128 * MIB);
    while (count < MOST && devmem_buffer_slice(buffer, 0, 100, &slices[count]) == DEVMEM_OK) {
        count++;
    }
    cap_memory(CAP);
    assert_in_range(count, 1000, MOST - 1);
    assert_status(devmem_last_status(), DEVMEM_ERR_HOST_MEMORY);
    assert_contains(devmem_last_error(), "no room for another handle");
    assert_pattern(contents_at(slices[count - 1], HOST), 0, 100, 1);
    while (count > 0) {
        assert_ok(devmem_buffer_destroy(slices[--count]));
    }
    assert_ok(devmem_buffer_destroy(buffer));
}

int main(void)
{
    cap_memory(CAP);
    cap_seconds(90);
    fixture_start();
    const struct CMUnitTest many[] = {
        DEVICE_TEST(the_last_handle_is_refused_and_the_rest_still_work),
        DEVICE_TEST(impossible_sizes_are_refused),
        DEVICE_TEST(each_crowd_fits),
        DEVICE_TEST(a_thousand_threads_work_at_once),
    };
    return cmocka_run_group_tests(many, NULL, NULL) != 0;
}
