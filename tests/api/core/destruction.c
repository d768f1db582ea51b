/* Destroying a handle while another thread is inside a call on it, waiting for queued work. */
#include "cases.h"
#include "objects.h"
#include "stall.h"
#include "threads.h"

enum {
    SIZE = 4096,
    PART = 1024
};

static devmem_buffer *handle;
static devmem_queue *queue;
static devmem_event *event;
static atomic_int releases;

static void count_release(void *data, void *context)
{
    (void)data, (void)context;
    releases++;
}

/* On a busy machine the destroy may come before the call, which then finds no handle. */
static void assert_ok_or_too_late(devmem_status status)
{
    if (status != DEVMEM_ERR_HANDLE) {
        assert_ok(status);
    }
}

enum call {
    READ,
    FILL,
    COPY_WITHIN,
    CLONE,
    UPDATE_OR_EVICT,
    EXIT_OR_ACCESS,
    CALLS
};

static bool is_tracked;

static devmem_status call_on_buffer(size_t call)
{
    unsigned char bytes[PART] = {0};
    devmem_buffer *clone = NULL;
    devmem_access *access = NULL;
    devmem_status status = DEVMEM_OK;
    switch (call) {
    case READ:
        status = devmem_read(handle, 0, 0, PART, bytes);
        assert_pattern(bytes, 0, status == DEVMEM_OK ? PART : 0, 1);
        return status;
    case FILL:
        return devmem_fill(handle, 0, 0, PART, bytes, 1);
    case COPY_WITHIN:
        return devmem_copy(handle, HOST, 0, handle, 0, 0, PART);
    case CLONE:
        status = devmem_buffer_clone(0, handle, 0, 0, &clone);
        assert_ok(devmem_buffer_destroy(clone));
        return status;
    case UPDATE_OR_EVICT:
        return is_tracked ? devmem_evict(handle, 0) : devmem_update(handle, 0, DEVMEM_FROM);
    default:
        status = is_tracked ? devmem_access_begin(handle, 0, DEVMEM_READ, 0, PART, &access)
                            : devmem_exit(handle, 0, DEVMEM_FROM);
        assert_ok(devmem_access_end(access));
        return status;
    }
}

static void use_buffer(size_t call)
{
    assert_ok_or_too_late(call_on_buffer(call));
}

static void destroy_buffer(size_t unused)
{
    (void)unused;
    assert_ok(devmem_buffer_destroy(handle));
}

/* The handle is the buffer's own, a slice, or a slice of a slice; it is the last one left. */
static void the_last_handle_may_be_destroyed_during_a_call(size_t variant)
{
    static unsigned char memory[SIZE];
    const size_t call = choose(&variant, CALLS);
    is_tracked = choose(&variant, 2);
    fill_pattern(memory, SIZE, 1);
    assert_ok(devmem_buffer_wrap(memory, SIZE, 1, is_tracked ? DEVMEM_TRACKED : 0, &handle));
    assert_ok(devmem_buffer_set_release(handle, count_release, NULL));
    queue = new_queue();
    stall(queue);
    assert_ok(is_tracked ? devmem_queue_prefetch(queue, handle, 0, 0, SIZE)
                         : devmem_queue_enter(queue, handle, DEVMEM_TO));
    for (size_t depth = 0; depth < variant; depth++) {
        devmem_buffer *parent = handle;
        assert_ok(devmem_buffer_slice(parent, 0, SIZE, &handle));
        assert_ok(devmem_buffer_destroy(parent));
    }

    struct thread user;
    struct thread destroyer;
    start_thread(&user, use_buffer, call);
    wait_until_blocked(&user);
    start_thread(&destroyer, destroy_buffer, 0);
    wait_until_blocked(&destroyer);
    assert_int_equal(releases, 0);
    resume();
    join_thread(&user);
    join_thread(&destroyer);
    assert_ok(devmem_queue_destroy(queue));
    assert_int_equal(releases, 1);
    assert_int_equal(stats_of(0).in_use, 0);
}

enum queue_call {
    WAIT,
    WAIT_FOR,
    ENTER_BEHIND_EXIT,
    EVENT_WAIT,
    EVENT_WAIT_FOR,
    QUEUE_CALLS
};

static void use_queue(size_t call)
{
    assert_ok_or_too_late(call == WAIT                ? devmem_queue_wait(queue)
                          : call == WAIT_FOR          ? devmem_queue_wait_for(queue, 1000)
                          : call == ENTER_BEHIND_EXIT ? devmem_queue_enter(queue, handle, DEVMEM_TO)
                          : call == EVENT_WAIT        ? devmem_event_wait(event)
                                                      : devmem_event_wait_for(event, 1000));
}

static void destroy_event_and_queue(size_t unused)
{
    (void)unused;
    assert_ok(devmem_event_destroy(event));
    assert_ok(devmem_queue_destroy(queue));
}

static void a_queue_or_event_may_be_destroyed_during_a_call(size_t call)
{
    if (call == ENTER_BEHIND_EXIT && !is_pooled()) {
        skip_case();
    }
    queue = new_queue();
    handle = buffer_at((struct site){0, false}, SIZE, 1);
    stall(queue);
    assert_ok(call == ENTER_BEHIND_EXIT ? devmem_queue_exit(queue, handle, DEVMEM_FROM)
                                        : devmem_queue_update(queue, handle, DEVMEM_FROM));
    event = new_event(queue);

    struct thread user;
    struct thread destroyer;
    start_thread(&user, use_queue, call);
    wait_until_blocked(&user);
    start_thread(&destroyer, destroy_event_and_queue, 0);
    wait_until_blocked(&destroyer);
    resume();
    join_thread(&user);
    join_thread(&destroyer);
    assert_holds(handle, HOST, 1);
    assert_ok(devmem_buffer_destroy(handle));
    assert_int_equal(stats_of(0).in_use, 0);
}

static void an_enter_follows_an_exit_from_another_device(size_t variant)
{
    (void)variant;
    devmem_queue *first = new_queue();
    devmem_queue *second = NULL;
    devmem_buffer *buffer = new_mapped_buffer(SIZE, 1);
    assert_ok(devmem_queue_create(1, &second));
    poke_pattern(devmem_buffer_data(buffer), 0, 0, SIZE, 2);
    stall(first);
    resume_soon();
    assert_ok(devmem_queue_exit(first, buffer, DEVMEM_FROM));
    assert_ok(devmem_queue_enter(second, buffer, DEVMEM_TO));
    assert_holds(buffer, 1, 2);
}

const struct core_case destruction_cases[] = {
    CASE(an_enter_follows_an_exit_from_another_device, 1),
    CASE(the_last_handle_may_be_destroyed_during_a_call, (size_t)CALLS * 2 * 3),
    CASE(a_queue_or_event_may_be_destroyed_during_a_call, QUEUE_CALLS),
    {0}};
