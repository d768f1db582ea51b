/* A call that would fit alone succeeds, whatever other calls and queued work hold for a moment. */
#include "cases.h"
#include "objects.h"
#include "stall.h"
#include "threads.h"

enum {
    THREADS = 4,
    ROUNDS = 60,
    SMALL_BUFFERS = 3
};

/* The pool's limit. Every size here is a whole number of its sixteenths, and is not rounded up. */
static const size_t LIMIT = 2 * MIB;
static const size_t UNIT = 128 * KIB;

/* Each needs all of the limit. */
enum request {
    FILL,
    READ,
    COPY,
    RECTANGLE,
    CLONE_TO_HOST,
    QUEUED_COPY,
    PREFETCH,
    /* These leave the program holding the memory for a moment, which may be in others' way. */
    BEGIN_ALL,
    CLONE_ON_DEVICE,
    CREATE,
    ENTER,
    QUEUED_ENTER,
    REQUESTS
};

struct requester {
    devmem_queue *queue;
    devmem_buffer *whole, *source, *target; /* These are tracked, and the last two are halves. */
    devmem_buffer *untracked;
};

static struct requester new_requester(void)
{
    return (struct requester){new_queue(), new_buffer(LIMIT, DEVMEM_TRACKED, 1),
                              new_buffer(LIMIT / 2, DEVMEM_TRACKED, 2),
                              new_buffer(LIMIT / 2, DEVMEM_TRACKED, 2), new_buffer(LIMIT, 0, 3)};
}

static devmem_status begin_both(devmem_buffer *first, devmem_buffer *second)
{
    const devmem_access_request requests[] = {{first, 0, DEVMEM_READ, 0, 100},
                                              {second, 0, DEVMEM_READ_WRITE, 0, 100}};
    devmem_access *accesses[2];
    const devmem_status status = devmem_access_begin_all(requests, 2, accesses);
    return status == DEVMEM_OK ? devmem_access_end_all(accesses, 2) : status;
}

/* No request changes what a buffer holds, or leaves any memory that cannot be evicted. */
static devmem_status make_request(const struct requester *own, size_t request)
{
    unsigned char bytes[256];
    fill_pattern(bytes, sizeof bytes, 1);
    devmem_buffer *made = NULL;
    devmem_status status = DEVMEM_OK;
    switch (request) {
    case FILL:
        return devmem_fill(own->whole, 0, 0, sizeof bytes, bytes, sizeof bytes);
    case READ:
        return devmem_read(own->whole, 0, 0, sizeof bytes, bytes);
    case COPY:
        return devmem_copy(own->target, 0, 0, own->source, 0, 0, LIMIT / 2);
    case RECTANGLE:
        return devmem_copy_rect(own->target, 0, 0, &UNIT, own->source, 0, 0, &UNIT, 2,
                                (const size_t[]){100, 4});
    case QUEUED_COPY:
        return devmem_queue_copy(own->queue, own->target, 0, 0, own->source, 0, 0, LIMIT / 2);
    case PREFETCH:
        return devmem_queue_prefetch(own->queue, own->whole, 0, 0, LIMIT);
    case BEGIN_ALL:
        return begin_both(own->source, own->target);
    case ENTER:
        status = devmem_enter(own->untracked, 0, DEVMEM_TO);
        return status == DEVMEM_OK ? devmem_exit(own->untracked, 0, DEVMEM_FROM) : status;
    case QUEUED_ENTER:
        status = devmem_queue_enter(own->queue, own->untracked, DEVMEM_TO);
        return status == DEVMEM_OK ? devmem_queue_exit(own->queue, own->untracked, DEVMEM_FROM)
                                   : status;
    case CLONE_TO_HOST:
        status = devmem_buffer_clone(HOST, own->whole, 0, 0, &made);
        break;
    case CLONE_ON_DEVICE:
        status = devmem_buffer_clone(0, own->source, 0, 0, &made);
        break;
    default:
        status = devmem_buffer_create_on(0, LIMIT, 1, 0, &made);
    }
    assert_ok(devmem_buffer_destroy(made));
    return status;
}

static void check_and_destroy(const struct requester *own)
{
    assert_ok(devmem_queue_destroy(own->queue));
    assert_holds(own->whole, HOST, 1);
    assert_holds(own->source, HOST, 2);
    assert_holds(own->target, HOST, 2);
    assert_holds(own->untracked, HOST, 3);
    assert_ok(devmem_buffer_destroy(own->whole));
    assert_ok(devmem_buffer_destroy(own->source));
    assert_ok(devmem_buffer_destroy(own->target));
    assert_ok(devmem_buffer_destroy(own->untracked));
}

/* ---- Against other threads ---- */

static size_t tested_request;
static atomic_bool is_over;
static pthread_barrier_t start_line;

static void compete(size_t index)
{
    const struct requester own = new_requester();
    pthread_barrier_wait(&start_line);
    for (size_t round = 0; !is_over; round++) {
        const bool copies_the_test = index == 0 && tested_request < BEGIN_ALL;
        const devmem_status status =
            make_request(&own, copies_the_test ? tested_request : (index + round) % BEGIN_ALL);
        if (status != DEVMEM_ERR_DEVICE_MEMORY || tested_request < BEGIN_ALL) {
            assert_ok(status);
        }
    }
    check_and_destroy(&own);
}

static void a_call_fits_among_other_threads_calls(size_t request)
{
    tested_request = request;
    assert_ok(devmem_pool_set_limit(0, LIMIT));
    pthread_barrier_init(&start_line, NULL, THREADS);
    struct thread rivals[THREADS - 1];
    for (size_t index = 0; index < COUNT_OF(rivals); index++) {
        start_thread(&rivals[index], compete, index);
    }
    const struct requester own = new_requester();
    pthread_barrier_wait(&start_line);
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(make_request(&own, request));
        restart_watchdog();
    }
    is_over = true;
    for (size_t index = 0; index < COUNT_OF(rivals); index++) {
        join_thread(&rivals[index]);
    }
    check_and_destroy(&own);
    assert_in_range(stats_of(0).peak_reserved, 0, LIMIT);
}

/* ---- Against queued work ---- */

enum holder {
    DESTROYED_DEVICE_BUFFER,
    DESTROYED_MAPPING,
    DESTROYED_TRACKED_BUFFER,
    PREFETCHED_BUFFER,
    QUEUED_EXIT,
    HOLDERS
};

static struct requester waiting;

static void request_successfully(size_t request)
{
    assert_ok(make_request(&waiting, request));
}

/* Gives the buffer, unless it has been destroyed. */
static devmem_buffer *hold_memory(devmem_queue *queue, size_t holder)
{
    devmem_buffer *buffer = holder == DESTROYED_DEVICE_BUFFER ? new_device_buffer(UNIT, 4)
                            : holder == DESTROYED_MAPPING || holder == QUEUED_EXIT
                                ? new_mapped_buffer(UNIT, 4)
                                : new_buffer(UNIT, DEVMEM_TRACKED, 4);
    stall(queue);
    assert_ok(holder == DESTROYED_DEVICE_BUFFER
                  ? devmem_queue_copy(queue, buffer, 0, 0, buffer, 0, 100, 100)
              : holder == DESTROYED_MAPPING ? devmem_queue_update(queue, buffer, DEVMEM_TO)
              : holder == QUEUED_EXIT       ? devmem_queue_exit(queue, buffer, DEVMEM_FROM)
                                            : devmem_queue_prefetch(queue, buffer, 0, 0, UNIT));
    if (holder >= PREFETCHED_BUFFER) {
        return buffer;
    }
    assert_ok(devmem_buffer_destroy(buffer));
    return NULL;
}

static void a_call_waits_for_memory_that_queued_work_holds(size_t holder)
{
    if (holder == QUEUED_EXIT && !is_pooled()) {
        skip_case();
    }
    assert_ok(devmem_pool_set_limit(0, LIMIT));
    devmem_queue *queue = new_queue();
    waiting = new_requester();
    for (size_t request = 0; request < REQUESTS; request++) {
        devmem_buffer *survivor = hold_memory(queue, holder);
        struct thread thread;
        start_thread(&thread, request_successfully, request);
        wait_until_blocked(&thread);
        resume();
        join_thread(&thread);
        if (survivor) {
            assert_holds(survivor, HOST, 4);
        }
        assert_ok(devmem_buffer_destroy(survivor));
        assert_ok(devmem_queue_wait(waiting.queue));
        assert_ok(devmem_queue_wait(queue));
        restart_watchdog();
    }
    check_and_destroy(&waiting);
}

/* ---- Against the way that the slabs were cut ---- */

/*
 * Before each call, smaller buffers and one of the call's own are brought to the device in a new
 * order, after a large one has left a slab for them to share.
 */
static void two_buffers_may_fill_the_limit_exactly(size_t variant)
{
    const bool copies = choose(&variant, 2);
    const size_t limit = variant ? 8 * LIMIT : LIMIT;
    const size_t unit = limit / 16;
    assert_ok(devmem_pool_set_limit(0, limit));
    devmem_buffer *small[SMALL_BUFFERS];
    for (size_t index = 0; index < SMALL_BUFFERS; index++) {
        small[index] = new_buffer((index + 1) * UNIT, DEVMEM_TRACKED, 3);
    }
    for (size_t units = 1; units < 16; units += 1 + variant) {
        devmem_buffer *pair[] = {new_buffer(units * unit, DEVMEM_TRACKED, 1),
                                 new_buffer(limit - units * unit, DEVMEM_TRACKED, 1)};
        for (size_t order = 0; order < 6; order++) {
            devmem_buffer *large = NULL;
            assert_ok(devmem_buffer_create_on(0, limit / (1 + order % 2), 1, DEVMEM_UNINITIALIZED,
                                              &large));
            assert_ok(devmem_buffer_destroy(large));
            for (size_t index = 0; index < SMALL_BUFFERS; index++) {
                touch(small[index], 0, DEVMEM_READ_WRITE);
                if (index == order / 2) {
                    touch(pair[order % 2], 0, DEVMEM_READ_WRITE);
                }
            }
            assert_ok(copies ? devmem_copy(pair[0], 0, 0, pair[1], 0, 0, unit)
                             : begin_both(pair[0], pair[1]));
        }
        for (size_t index = 0; index < 2; index++) {
            assert_holds(pair[index], HOST, 1);
            assert_ok(devmem_buffer_destroy(pair[index]));
        }
        restart_watchdog();
    }
    assert_in_range(stats_of(0).peak_reserved, 0, limit);
}

/* ---- What may be in the way ---- */

static void memory_that_the_program_holds_refuses_a_call(size_t variant)
{
    assert_ok(devmem_pool_set_limit(0, LIMIT));
    const struct requester own = new_requester();
    devmem_buffer *held = variant == 0   ? new_device_buffer(UNIT, 4)
                          : variant == 1 ? new_mapped_buffer(UNIT, 4)
                                         : new_buffer(UNIT, DEVMEM_TRACKED, 4);
    devmem_access *access = NULL;
    if (variant == 2) {
        assert_ok(devmem_access_begin(held, 0, DEVMEM_READ, 0, 1, &access));
    }
    for (size_t request = 0; request < REQUESTS; request++) {
        assert_status(make_request(&own, request), DEVMEM_ERR_DEVICE_MEMORY);
    }
    assert_ok(devmem_access_end(access));
    assert_ok(devmem_buffer_destroy(held));
    for (size_t request = 0; request < REQUESTS; request++) {
        assert_ok(make_request(&own, request));
    }
    check_and_destroy(&own);
}

static void a_refusal_does_not_wait_for_work_that_frees_nothing(size_t variant)
{
    (void)variant;
    devmem_queue *queue = new_queue();
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_pool_set_limit(0, UNIT));
    new_device_buffer(UNIT, 1);
    stall(queue);
    assert_status(devmem_buffer_create_on(0, UNIT, 1, 0, &buffer), DEVMEM_ERR_DEVICE_MEMORY);
    resume();
}

const struct core_case room_cases[] = {
    CASE(a_refusal_does_not_wait_for_work_that_frees_nothing, 1),
    CASE(a_call_fits_among_other_threads_calls, REQUESTS),
    CASE(a_call_waits_for_memory_that_queued_work_holds, HOLDERS),
    CASE(two_buffers_may_fill_the_limit_exactly, 4),
    CASE(memory_that_the_program_holds_refuses_a_call, 3),
    {0}};
