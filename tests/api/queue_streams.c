/* What a queue asks of the stand-in driver: how many calls, when, and with which kind of event. */
#include "../stress/faults/imports.h"
#include "driver.h"
#include "fixture.h"

#include <devmem/queue.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    SIZE = 5000,
    NOT_READY = 600,
    UNKNOWN_ERROR = 999,
    BLOCKING_SYNC = 1
};

static const char upload[] = "cuMemcpyHtoDAsync_v2";

static void find(const char *name, void *function)
{
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
    require(address);
    memcpy(function, &address, sizeof address);
}

static void hold(bool holds)
{
    void (*function)(bool) = NULL;
    find("standin_cuda_hold", &function);
    function(holds);
}

/* ---- devmem's events, with their flags, seen on their way to the driver ---- */

static pthread_mutex_t events_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    void *event;
    bool sleeps;
} events[1 << 14];
static size_t event_count;
static atomic_uint host_waits[2], stream_waits[2]; /* by whether the event sleeps */

static int (*create_event)(void **, unsigned);
static int (*wait_on_host)(void *);
static int (*wait_on_stream)(void *, void *, unsigned);

static int watch_create_event(void **event, unsigned flags)
{
    const int result = create_event(event, flags);
    pthread_mutex_lock(&events_lock);
    if (result == 0 && event_count < COUNT_OF(events)) {
        events[event_count].event = *event;
        events[event_count++].sleeps = flags & BLOCKING_SYNC;
    }
    pthread_mutex_unlock(&events_lock);
    return result;
}

static bool sleeps(const void *event)
{
    pthread_mutex_lock(&events_lock);
    size_t index = event_count - 1;
    while (index > 0 && events[index].event != event) {
        index--;
    }
    const bool answer = events[index].sleeps;
    pthread_mutex_unlock(&events_lock);
    return answer;
}

static int watch_wait_on_host(void *event)
{
    host_waits[sleeps(event)]++;
    return wait_on_host(event);
}

static int watch_wait_on_stream(void *stream, void *event, unsigned flags)
{
    stream_waits[sleeps(event)]++;
    return wait_on_stream(stream, event, flags);
}

static void *find_watched(void *library, const char *name)
{
    static const struct {
        const char *name;
        void *real;
        any_function watcher;
    } watched[] = {
        {"cuEventCreate", &create_event, (any_function)watch_create_event},
        {"cuEventSynchronize", &wait_on_host, (any_function)watch_wait_on_host},
        {"cuStreamWaitEvent", &wait_on_stream, (any_function)watch_wait_on_stream},
    };
    void *address = dlsym(library, name);
    for (size_t index = 0; index < COUNT_OF(watched); index++) {
        if (address && strcmp(name, watched[index].name) == 0) {
            memcpy(watched[index].real, &address, sizeof address);
            memcpy(&address, &watched[index].watcher, sizeof address);
        }
    }
    return address;
}

static any_function choose_import(const char *name)
{
    return strcmp(name, "dlsym") == 0 ? (any_function)find_watched : NULL;
}

/* ---- The tests ---- */

static devmem_buffer *entered_buffer(size_t size, unsigned flags)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, flags, &buffer));
    assert_int_equal(devmem_buffer_is_pinned(buffer), flags == DEVMEM_PINNED);
    fill_pattern(devmem_buffer_data(buffer), SIZE, 1);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    return buffer;
}

static uint64_t calls_for_update(devmem_queue *queue, devmem_buffer *buffer, devmem_direction way)
{
    const uint64_t before = standin_driver()->calls(NULL);
    assert_ok(devmem_queue_update(queue, buffer, way));
    assert_ok(devmem_queue_wait(queue));
    return standin_driver()->calls(NULL) - before;
}

static void a_warm_pinned_update_takes_six_calls(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = entered_buffer(SIZE, DEVMEM_PINNED);
    assert_ok(devmem_queue_create(0, &queue));
    calls_for_update(queue, buffer, DEVMEM_FROM);
    fill_pattern(devmem_buffer_data(buffer), SIZE, 2);
    assert_int_equal(calls_for_update(queue, buffer, DEVMEM_TO), 6);
    memset(devmem_buffer_data(buffer), 0, SIZE);
    assert_int_equal(calls_for_update(queue, buffer, DEVMEM_FROM), 6);
    assert_pattern(devmem_buffer_data(buffer), 0, SIZE, 2);

    /* A thread with no context has the device's pushed once, and is left with none. */
    int (*push)(void *) = NULL;
    int (*pop)(void **) = NULL;
    int (*get_current)(void **) = NULL;
    find("cuCtxPushCurrent_v2", &push);
    find("cuCtxPopCurrent_v2", &pop);
    find("cuCtxGetCurrent", &get_current);
    void *context = NULL;
    void *left = &left;
    require(!pop(&context));
    assert_int_equal(calls_for_update(queue, buffer, DEVMEM_TO), 8);
    require(!get_current(&left) && !left && !push(context));
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(buffer));
}

/* Asking the stand-in would finish its work, so it is made to answer as a busy GPU does. */
static void make_the_runtime_busy(void)
{
    standin_driver()->inject("cuStreamQuery", 0, 1, NOT_READY);
}

static void a_copy_follows_the_runtimes_upload(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    for (unsigned trial = 0; trial < 4; trial++) {
        devmem_buffer *buffer = entered_buffer(SIZE, trial % 2 ? DEVMEM_PINNED : 0);
        poke_pattern(devmem_buffer_data(buffer), 0, 0, SIZE, 2 + trial);
        if (trial / 2) {
            make_the_runtime_busy();
        }
        calls_for_update(queue, buffer, DEVMEM_FROM);
        assert_pattern(devmem_buffer_data(buffer), 0, SIZE, 2 + trial);
        assert_ok(devmem_buffer_destroy(buffer));
    }
    assert_ok(devmem_queue_destroy(queue));
}

enum obstacle {
    NO_OBSTACLE,
    EVENT,
    STAGED_COPY,
    OBSTACLES
};

static void submit_uploads(devmem_queue *queue, devmem_buffer *buffer, int count)
{
    while (count--) {
        assert_ok(devmem_queue_update(queue, buffer, DEVMEM_TO));
    }
}

/* Holding the driver again shows that no copy waits for the one before it. */
static void check_return_to_stream(enum obstacle obstacle)
{
    enum {
        BACKLOG = 2000,
        LATER = 100
    };
    const struct driver *driver = standin_driver();
    devmem_queue *queues[2];
    devmem_event *awaited = NULL;
    devmem_event *passed = NULL;
    devmem_buffer *pinned = entered_buffer(SIZE, DEVMEM_PINNED);
    devmem_buffer *other = entered_buffer(SIZE, obstacle == EVENT ? DEVMEM_PINNED : 0);
    assert_ok(devmem_queue_create(0, &queues[0]));
    assert_ok(devmem_queue_create(0, &queues[1]));
    const uint64_t start = driver->calls(upload) + (obstacle != NO_OBSTACLE);
    const uint64_t stream_waits_before = driver->calls("cuStreamSynchronize");
    hold(true);
    if (obstacle == EVENT) {
        submit_uploads(queues[1], other, 1);
        assert_ok(devmem_queue_record(queues[1], &awaited));
        assert_ok(devmem_queue_wait_event(queues[0], awaited));
    } else if (obstacle == STAGED_COPY) {
        submit_uploads(queues[0], other, 1);
    }
    assert_ok(devmem_queue_record(queues[0], &passed));
    submit_uploads(queues[0], pinned, BACKLOG);
    const uint64_t begun_early = driver->calls(upload);
    hold(false);
    assert_ok(devmem_event_wait(passed));
    hold(true);
    /* The last of the backlog may be in the driver a moment before the queue has noted that. */
    for (int nap = 0; nap < 5000 && driver->calls(upload) < start + BACKLOG; nap++) {
        usleep(1000);
    }
    uint64_t begun_at_once = 0;
    int later = 0;
    for (; later < 50 * LATER && begun_at_once < LATER; later += LATER) {
        usleep(1000);
        const uint64_t before = driver->calls(upload);
        submit_uploads(queues[0], pinned, LATER);
        begun_at_once = driver->calls(upload) - before;
    }
    hold(false);
    assert_ok(devmem_queue_destroy(queues[0]));
    assert_ok(devmem_queue_destroy(queues[1]));
    assert_true(obstacle == NO_OBSTACLE ? begun_early == start + BACKLOG : begun_early <= start);
    assert_in_range(begun_at_once, LATER, BACKLOG);
    assert_int_equal(driver->calls(upload), start + BACKLOG + (uint64_t)later);
    assert_in_range(driver->calls("cuStreamSynchronize") - stream_waits_before, 0, 2);
    assert_device_pattern(devmem_buffer_data(pinned), 0, 0, SIZE, 1);
    assert_ok(devmem_event_destroy(awaited));
    assert_ok(devmem_event_destroy(passed));
    assert_ok(devmem_buffer_destroy(pinned));
    assert_ok(devmem_buffer_destroy(other));
}

static void pinned_copies_return_to_the_stream_after_an_obstacle(void **state)
{
    (void)state;
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++) {
        check_return_to_stream(obstacle);
    }
}

static void a_held_copy_that_fails_stops_those_behind_it(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    devmem_buffer *pageable = entered_buffer(SIZE, 0);
    devmem_buffer *pinned = entered_buffer(SIZE, DEVMEM_PINNED);
    poke_pattern(devmem_buffer_data(pinned), 0, 0, SIZE, 2);
    assert_ok(devmem_queue_create(0, &queue));
    hold(true);
    standin_driver()->inject(upload, 0, 1, UNKNOWN_ERROR);
    assert_ok(devmem_queue_update(queue, pageable, DEVMEM_FROM));
    assert_ok(devmem_queue_update_range(queue, pinned, DEVMEM_FROM, 0, 100));
    assert_ok(devmem_queue_copy(queue, pinned, 0, 0, pinned, DEVMEM_PLACE_HOST, 0, SIZE));
    assert_ok(devmem_queue_update(queue, pinned, DEVMEM_FROM));
    hold(false);
    assert_refused(devmem_queue_destroy(queue), DEVICE, "devmem_queue_copy: the NVIDIA driver");
    assert_pattern(devmem_buffer_data(pinned), 0, 100, 2);
    assert_pattern(devmem_buffer_data(pinned), 100, SIZE, 1);
    assert_ok(devmem_buffer_destroy(pinned));
    assert_ok(devmem_buffer_destroy(pageable));
}

/* Waits for the queue, and checks its thread's waits since the last check. */
#define assert_host_waits(queue, spinning, sleeping)                                               \
    do {                                                                                           \
        assert_ok(devmem_queue_wait(queue));                                                       \
        assert_int_equal(atomic_exchange(&host_waits[false], 0), spinning);                        \
        assert_int_equal(atomic_exchange(&host_waits[true], 0), sleeping);                         \
    } while (0)

static void only_a_long_wait_sleeps(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    void *stream = NULL;
    devmem_buffer *small = entered_buffer(SIZE, DEVMEM_PINNED);
    devmem_buffer *large = entered_buffer(40 * MIB, DEVMEM_PINNED);
    assert_ok(devmem_queue_create(0, &queue));
    host_waits[false] = host_waits[true] = 0;
    submit_uploads(queue, small, 1);
    assert_host_waits(queue, 1, 0);

    hold(true);
    submit_uploads(queue, large, 2);
    submit_uploads(queue, small, 1);
    hold(false);
    assert_host_waits(queue, 1, 2);

    make_the_runtime_busy();
    submit_uploads(queue, small, 1);
    assert_host_waits(queue, 0, 1);

    assert_ok(devmem_queue_cuda_stream(queue, &stream));
    assert_host_waits(queue, 0, 1);

    submit_uploads(queue, small, 1);
    assert_host_waits(queue, 1, 0);
    assert_true(stream_waits[false] > 0);
    assert_int_equal(stream_waits[true], 0);
    assert_ok(devmem_queue_destroy(queue));
    assert_ok(devmem_buffer_destroy(small));
    assert_ok(devmem_buffer_destroy(large));
}

int main(void)
{
    redirect_imports("libdevmem.so.0", choose_import);
    fixture_start();
    const struct CMUnitTest streams[] = {
        DEVICE_TEST(a_warm_pinned_update_takes_six_calls),
        DEVICE_TEST(a_copy_follows_the_runtimes_upload),
        DEVICE_TEST(pinned_copies_return_to_the_stream_after_an_obstacle),
        DEVICE_TEST(a_held_copy_that_fails_stops_those_behind_it),
        DEVICE_TEST(only_a_long_wait_sleeps),
    };
    return cmocka_run_group_tests(streams, NULL, NULL) != 0;
}
