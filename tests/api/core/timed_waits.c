/*
 * Timed waits and polls return while another thread is blocked behind the same work. The work stays
 * held until they have, so one that blocks too is a hang, and no clock is needed.
 */
#include "cases.h"
#include "objects.h"
#include "stall.h"
#include "threads.h"

static const size_t SIZE = MIB;

static devmem_queue *queue;
static devmem_event *event;
static devmem_buffer *busy, *spare;

enum blocked_call {
    /* These follow a queued exit of `busy`. */
    ENTER_BEHIND_EXIT,
    ENTER_ON_A_FULL_DEVICE,
    CREATE_ON_A_FULL_DEVICE,
    /* These follow a prefetch of it, and it is tracked. */
    QUEUED_COPY,
    SYNCHRONOUS_COPY,
    EVICT,
    FORK,
    FIRST_FIND,
    WAIT,
    EVENT_WAIT,
    STREAM,
    BLOCKED_CALLS
};

static void make_blocked_call(size_t call)
{
    devmem_buffer *result = NULL;
    void *stream = NULL;
    switch (call) {
    case ENTER_BEHIND_EXIT:
        assert_ok(devmem_queue_enter(queue, busy, DEVMEM_ALLOC));
        break;
    case ENTER_ON_A_FULL_DEVICE:
        assert_ok(devmem_queue_enter(queue, spare, DEVMEM_ALLOC));
        break;
    case CREATE_ON_A_FULL_DEVICE:
        assert_ok(devmem_buffer_create_on(0, SIZE, 1, 0, &result));
        assert_ok(devmem_buffer_destroy(result));
        break;
    case QUEUED_COPY:
        assert_ok(devmem_queue_copy(queue, spare, HOST, 0, busy, 0, 0, 16));
        break;
    case SYNCHRONOUS_COPY:
        assert_ok(devmem_copy(spare, HOST, 0, busy, 0, 0, 16));
        break;
    case EVICT:
        assert_ok(devmem_evict(busy, 0));
        break;
    case FORK:
        fork_and_reap();
        break;
    case FIRST_FIND:
        assert_ok(devmem_buffer_find(&result, HOST, &result, NULL));
        break;
    case WAIT:
        assert_ok(devmem_queue_wait(queue));
        break;
    case EVENT_WAIT:
        assert_ok(devmem_event_wait(event));
        break;
    default:
        assert_status(devmem_queue_cuda_stream(queue, &stream),
                      is_module("NVIDIA_GPU") ? DEVMEM_OK : DEVMEM_ERR_UNSUPPORTED);
    }
}

static void check_that_the_work_is_pending(size_t unused)
{
    (void)unused;
    assert_status(devmem_queue_wait_for(queue, 0.002), DEVMEM_ERR_PENDING);
    assert_status(devmem_queue_wait_for(queue, 0), DEVMEM_ERR_PENDING);
    assert_false(devmem_queue_is_done(queue));
    assert_status(devmem_event_wait_for(event, 0.002), DEVMEM_ERR_PENDING);
    assert_status(devmem_event_wait_for(event, 0), DEVMEM_ERR_PENDING);
    assert_false(devmem_event_is_done(event));
}

static void a_timed_wait_returns_while_another_call_is_blocked(size_t call)
{
    const bool exits = call < QUEUED_COPY;
    if (exits && !is_pooled()) {
        skip_case();
    }
    devmem_queue *idle_queue = new_queue();
    devmem_event *past_event = new_event(idle_queue);
    assert_ok(devmem_queue_wait(idle_queue));
    assert_ok(devmem_pool_set_limit(0, SIZE));
    queue = new_queue();
    spare = new_buffer(SIZE, 0, 1);
    busy = exits ? new_mapped_buffer(SIZE, 2) : new_buffer(SIZE, DEVMEM_TRACKED, 2);
    stall(queue);
    assert_ok(exits ? devmem_queue_exit(queue, busy, DEVMEM_FROM)
                    : devmem_queue_prefetch(queue, busy, 0, 0, SIZE));
    event = new_event(queue);
    struct thread blocked;
    start_thread(&blocked, make_blocked_call, call);
    wait_until_blocked(&blocked);

    check_that_the_work_is_pending(0);
    assert_true(devmem_queue_is_done(idle_queue) && devmem_event_is_done(past_event));
    assert_ok(devmem_queue_wait_for(idle_queue, 0));
    assert_ok(devmem_event_wait_for(past_event, 0));
    /* The same holds for the very first calls of a thread. */
    struct thread newcomer;
    start_thread(&newcomer, check_that_the_work_is_pending, 0);
    join_thread(&newcomer);

    resume();
    join_thread(&blocked);
    assert_ok(devmem_queue_wait(queue));
}

const struct core_case timed_wait_cases[] = {
    CASE(a_timed_wait_returns_while_another_call_is_blocked, BLOCKED_CALLS), {0}};
