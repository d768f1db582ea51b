/* Many threads on their own buffers, and on one. cmocka's assertions stay on the main thread. */
#include "places.h"
#include "random.h"

#include <devmem/access.h>
#include <devmem/queue.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    THREADS = 8,
    CROWD = 300 /* more threads than have counters of their own */
};

static atomic_int faults;
static atomic_size_t moved, successes;
static pthread_barrier_t barrier;

static void expect(bool condition, int line)
{
    if (!condition && faults++ == 0) {
        fprintf(stderr, "line %d failed; the last error is: %s\n", line, devmem_last_error());
    }
}
#define EXPECT(condition) expect(condition, __LINE__)

static void run_threads(unsigned count, void *(*work)(void *))
{
    pthread_t threads[CROWD];
    faults = 0;
    moved = successes = 0;
    pthread_barrier_init(&barrier, NULL, count);
    for (uintptr_t index = 0; index < count; index++) {
        require(pthread_create(&threads[index], NULL, work, (void *)index) == 0);
    }
    for (unsigned index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
    pthread_barrier_destroy(&barrier);
    assert_int_equal(faults, 0);
}

static void round_trip(size_t size, int value)
{
    devmem_buffer *buffer = NULL;
    EXPECT(devmem_buffer_create(size, 1, 0, &buffer) == DEVMEM_OK);
    unsigned char *host = memset(devmem_buffer_data(buffer), value, size);
    EXPECT(devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_OK);
    if (devmem_device_has_own_memory(0)) {
        memset(host, 0, size);
        moved += size;
    }
    EXPECT(devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_OK);
    EXPECT(size == 0 || (host[0] == value && memcmp(host, host + 1, size - 1) == 0));
    if (size % 2) {
        EXPECT(devmem_exit(buffer, 0, DEVMEM_RELEASE) == DEVMEM_OK);
    }
    EXPECT(devmem_buffer_destroy(buffer) == DEVMEM_OK);
}

static void *churn(void *number)
{
    uint64_t random = (uintptr_t)number;
    for (int round = 0; round < 2000; round++) {
        round_trip(round % 5 ? random_size(&random, 0, 16) : 0, (int)(uintptr_t)number + 1);
        if (round % 100 == 0) {
            EXPECT(devmem_pool_trim(0, 0) == DEVMEM_OK);
        }
    }
    return NULL;
}

static void *join_the_crowd(void *number)
{
    round_trip(100, 1);
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 20; round++) {
        round_trip(100, (int)((uintptr_t)number % 200) + 1);
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void assert_exact_counters(unsigned count, void *(*work)(void *))
{
    const devmem_pool_stats before = stats_of(0);
    run_threads(count, work);
    const devmem_pool_stats after = stats_of(0);
    assert_int_equal(after.bytes_to_device - before.bytes_to_device, moved);
    assert_int_equal(after.bytes_from_device - before.bytes_from_device, moved);
}

static void threads_with_their_own_buffers_are_counted_exactly(void **state)
{
    (void)state;
    assert_exact_counters(THREADS, churn);
    assert_exact_counters(CROWD, join_the_crowd);
}

enum {
    RACES = 300
};
static devmem_buffer *contested[RACES];
static unsigned char contested_memory[1024];

static void *race_to_enter_overlaps(void *number)
{
    devmem_buffer *buffer = NULL;
    EXPECT(devmem_buffer_wrap(contested_memory + (uintptr_t)number, 512, 1, 0, &buffer) ==
           DEVMEM_OK);
    for (int round = 0; round < RACES; round++) {
        const devmem_status status = devmem_enter(buffer, 0, DEVMEM_TO);
        EXPECT(status == DEVMEM_OK || status == DEVMEM_ERR_OVERLAP);
        pthread_barrier_wait(&barrier);
        successes += devmem_exit(buffer, 0, DEVMEM_DELETE) == DEVMEM_OK;
        pthread_barrier_wait(&barrier);
    }
    EXPECT(devmem_buffer_destroy(buffer) == DEVMEM_OK);
    return NULL;
}

static void exactly_one_overlapping_enter_wins(void **state)
{
    (void)state;
    run_threads(THREADS, race_to_enter_overlaps);
    assert_int_equal(successes, RACES);
}

static void *race_to_destroy(void *number)
{
    const int device = (int)(uintptr_t)number % devmem_device_count();
    for (int round = 0; round < RACES; round++) {
        devmem_buffer *buffer = contested[round];
        pthread_barrier_wait(&barrier);
        for (int repeat = 0; repeat < 10; repeat++) {
            devmem_status status = devmem_enter(buffer, device, DEVMEM_TO);
            EXPECT(!status || status == DEVMEM_ERR_ALREADY_MAPPED || status == DEVMEM_ERR_HANDLE);
            devmem_buffer_set_name(buffer, "contested");
            status = repeat % 2 ? devmem_update(buffer, device, DEVMEM_TO)
                                : devmem_exit(buffer, device, DEVMEM_RELEASE);
            EXPECT(!status || status == DEVMEM_ERR_NOT_MAPPED || status == DEVMEM_ERR_HANDLE);
        }
        successes += devmem_buffer_destroy(buffer) == DEVMEM_OK;
    }
    return NULL;
}

static void a_buffer_can_be_destroyed_under_other_calls(void **state)
{
    (void)state;
    for (int round = 0; round < RACES; round++) {
        contested[round] = patterned_buffer(20000, 1);
    }
    run_threads(THREADS, race_to_destroy);
    assert_int_equal(successes, RACES);
    assert_int_equal(stats_of(devmem_device_count() - 1).in_use, 0);
}

static devmem_buffer *pair[2];

/* Copies run both ways between two buffers, while they are sliced, searched, resized and mapped. */
static void *race_to_copy(void *number)
{
    const uintptr_t me = (uintptr_t)number;
    devmem_buffer *mine = pair[me % 2];
    for (size_t round = 0; round < 1000; round++) {
        devmem_buffer *slice = NULL;
        devmem_buffer *found = NULL;
        EXPECT(devmem_buffer_slice(mine, 0, 1000, &slice) == DEVMEM_OK);
        devmem_status status = devmem_copy(slice, 0, 0, pair[!(me % 2)], 0, 0, 1000);
        EXPECT(!status || status == DEVMEM_ERR_NOT_MAPPED);
        EXPECT(devmem_buffer_find(devmem_buffer_data(slice), HOST, &found, NULL) == DEVMEM_OK);
        EXPECT(found == mine && devmem_buffer_destroy(slice) == DEVMEM_OK);
        status = devmem_buffer_resize(mine, 1000 + round % 7 * 500);
        EXPECT(!status || status == DEVMEM_ERR_BUSY);
        successes += status == DEVMEM_OK;
        if (me < 2 && round % 10 == 0) {
            EXPECT(!devmem_exit(mine, 0, DEVMEM_RELEASE) && !devmem_enter(mine, 0, DEVMEM_ALLOC));
        }
    }
    return NULL;
}

static void copies_slices_and_resizes_can_race(void **state)
{
    (void)state;
    for (unsigned index = 0; index < 2; index++) {
        pair[index] = buffer_at((struct site){0, false}, 1000, index);
    }
    run_threads(THREADS, race_to_copy);
    assert_true(successes > 0);
    assert_ok(devmem_buffer_destroy(pair[0]));
    assert_ok(devmem_buffer_destroy(pair[1]));
}

static devmem_queue *shared_queues[2];

/* Each buffer goes up on one shared queue and comes down on the other. */
static void *race_on_queues(void *number)
{
    const uintptr_t me = (uintptr_t)number;
    devmem_queue *up = shared_queues[me % 2];
    devmem_queue *down = shared_queues[!(me % 2)];
    for (int round = 0; round < 200; round++) {
        devmem_buffer *buffer = NULL;
        devmem_event *event = NULL;
        EXPECT(devmem_buffer_create(3000, 1, round % 2 ? DEVMEM_PINNED : 0, &buffer) == DEVMEM_OK);
        unsigned char *host = memset(devmem_buffer_data(buffer), 0, 3000);
        host[0] = (unsigned char)round;
        EXPECT(!devmem_queue_enter(up, buffer, DEVMEM_TO));
        EXPECT(!devmem_queue_copy(up, buffer, 0, 2999, buffer, 0, 0, 1));
        EXPECT(!devmem_queue_exit(down, buffer, DEVMEM_FROM));
        if (round % 3) {
            EXPECT(!devmem_queue_record(down, &event) && !devmem_queue_wait_event(up, event));
            EXPECT(!devmem_event_wait(event) && !devmem_event_destroy(event));
            EXPECT(host[2999] == round);
        }
        EXPECT(devmem_buffer_destroy(buffer) == DEVMEM_OK);
    }
    return NULL;
}

static void threads_can_share_queues(void **state)
{
    (void)state;
    assert_ok(devmem_queue_create(0, &shared_queues[0]));
    assert_ok(devmem_queue_create(0, &shared_queues[1]));
    run_threads(THREADS, race_on_queues);
    assert_ok(devmem_queue_destroy(shared_queues[0]));
    assert_ok(devmem_queue_destroy(shared_queues[1]));
}

enum {
    TRACKED = 6,
    TRACKED_SIZE = 1 << 16,
    ROUNDS = 100
};
static devmem_buffer *tracked[TRACKED];

/*
 * Each thread counts in its own word of every buffer, at changing places, while they are evicted.
 */
static void *count_everywhere(void *number)
{
    uint64_t random = (uintptr_t)number;
    const size_t offset = (uintptr_t)number * 1000;
    for (size_t round = 0; round < (size_t)ROUNDS * TRACKED; round++) {
        devmem_buffer *buffer = tracked[(round + offset / 1000) % TRACKED];
        const int place = random_below(&random, 3) ? 0 : HOST;
        devmem_access *access = NULL;
        size_t value = 0;
        EXPECT(devmem_read(buffer, place, offset, sizeof value, &value) == DEVMEM_OK);
        EXPECT(value == round / TRACKED);
        if (round % 2) {
            EXPECT(devmem_write(buffer, 0, offset, sizeof value, &(size_t){value + 1}) ==
                   DEVMEM_OK);
        } else if (!devmem_access_begin(buffer, HOST, DEVMEM_READ_WRITE, offset, sizeof value,
                                        &access)) {
            ++*(size_t *)devmem_access_address(access);
            EXPECT(devmem_access_end(access) == DEVMEM_OK);
        }
    }
    return NULL;
}

static void *queue_copies_or_ask(void *number)
{
    devmem_queue *queue = NULL;
    const size_t offset = (uintptr_t)number * 1000;
    size_t stale = 0;
    EXPECT(devmem_queue_create(0, &queue) == DEVMEM_OK);
    for (int round = 0; round < 2000; round++) {
        EXPECT(offset % 2000
                   ? !devmem_stale_bytes(tracked[0], 0, offset, 8, &stale)
                   : !devmem_queue_copy(queue, tracked[0], 0, offset, tracked[1], HOST, offset, 8));
    }
    EXPECT(devmem_queue_destroy(queue) == DEVMEM_OK);
    return NULL;
}

static void threads_can_share_tracked_buffers_on_a_full_device(void **state)
{
    (void)state;
    assert_ok(devmem_pool_set_limit(0, (size_t)4 * TRACKED_SIZE));
    for (size_t index = 0; index < TRACKED; index++) {
        assert_ok(devmem_buffer_create(TRACKED_SIZE, 1, DEVMEM_TRACKED, &tracked[index]));
    }
    const uint64_t evictions = stats_of(0).evictions;
    run_threads(THREADS, count_everywhere);
    run_threads(4, queue_copies_or_ask);
    assert_int_equal(stats_of(0).evictions > evictions, has_own_memory());
    for (size_t index = 0; index < TRACKED; index++) {
        assert_ok(devmem_buffer_destroy(tracked[index]));
    }
}

static void *fail_in_my_own_way(void *number)
{
    const int device = 1000 + (int)(uintptr_t)number;
    EXPECT(devmem_last_status() == DEVMEM_OK);
    EXPECT(devmem_pool_trim(device, 0) == DEVMEM_ERR_NO_DEVICE);
    pthread_barrier_wait(&barrier);
    char expected[32];
    snprintf(expected, sizeof expected, "no device %d;", device);
    EXPECT(strstr(devmem_last_error(), expected) != NULL);
    return NULL;
}

static void each_thread_has_its_own_last_error(void **state)
{
    (void)state;
    run_threads(THREADS, fail_in_my_own_way);
}

int main(void)
{
    fixture_start();
    const struct CMUnitTest threads[] = {
        DEVICE_TEST(threads_with_their_own_buffers_are_counted_exactly),
        DEVICE_TEST(exactly_one_overlapping_enter_wins),
        DEVICE_TEST(a_buffer_can_be_destroyed_under_other_calls),
        DEVICE_TEST(copies_slices_and_resizes_can_race),
        DEVICE_TEST(threads_can_share_queues),
        DEVICE_TEST(threads_can_share_tracked_buffers_on_a_full_device),
        DEVICE_TEST(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(threads, NULL, NULL) != 0;
}
