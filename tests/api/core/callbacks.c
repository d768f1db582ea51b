/* When release callbacks and DLPack deleters run, what they may do, and what waits for them. */
#include "../dlpack/tensors.h"
#include "cases.h"
#include "objects.h"
#include "stall.h"
#include "threads.h"

#include <math.h>
#include <omp.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SIZE = 4096
};

enum kind {
    RELEASE,
    DELETER,
    KINDS
};

/* The memory of a buffer that has a callback, what the callback does, and how far it has got. */
struct ending {
    unsigned char bytes[SIZE];
    int64_t length;
    DLManagedTensorVersioned tensor;
    void (*action)(void);
    pthread_t thread;
    atomic_bool has_begun, has_finished;
};

static struct ending ending, second_ending;
static devmem_queue *queue, *other_queue;
static devmem_event *event;
static devmem_buffer *busy, *idle; /* Only the first has work in `queue`. */
static atomic_bool may_continue;

static void release(void *data, void *context)
{
    (void)data;
    struct ending *own = context;
    own->thread = pthread_self();
    assert_false(atomic_exchange(&own->has_begun, true));
    own->action();
    own->has_finished = true;
}

static void delete_imported(DLManagedTensorVersioned *tensor)
{
    release(NULL, tensor->manager_ctx);
}

static devmem_buffer *with_callback(struct ending *own, size_t kind, unsigned flags,
                                    void (*action)(void))
{
    devmem_buffer *buffer = NULL;
    own->action = action;
    if (kind == RELEASE) {
        assert_ok(devmem_buffer_wrap(own->bytes, SIZE, 1, flags, &buffer));
        assert_ok(devmem_buffer_set_release(buffer, release, own));
        return buffer;
    }
    own->length = SIZE;
    own->tensor = (DLManagedTensorVersioned){
        .version = {1, 0},
        .manager_ctx = own,
        .deleter = delete_imported,
        .dl_tensor = {own->bytes, {kDLCPU, 0}, 1, {kDLUInt, 8, 1}, &own->length, NULL, 0}};
    assert_ok(devmem_dlpack_import(&own->tensor, flags, &buffer));
    return buffer;
}

/* Leaves an upload in a stalled queue as the last use of a buffer that has a callback. */
static void end_in_queue(devmem_queue *stalled, struct ending *own, size_t kind,
                         void (*action)(void))
{
    devmem_buffer *buffer = with_callback(own, kind, 0, action);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
    stall(stalled);
    assert_ok(devmem_queue_update(stalled, buffer, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_false(own->has_begun);
}

static void create_objects(void)
{
    queue = new_queue();
    other_queue = new_queue();
    busy = new_mapped_buffer(SIZE, 1);
    idle = new_mapped_buffer(SIZE, 2);
}

/* ---- What callbacks do ---- */

static void do_nothing(void)
{
}

static void block(void)
{
    wait_until_set(&may_continue);
}

static void update_an_idle_buffer(void)
{
    assert_ok(devmem_update(idle, 0, DEVMEM_TO));
}

static void read_a_buffer_with_work_in_the_queue(void)
{
    assert_holds(busy, 0, 1);
}

static void wait_for_the_other_queue(void)
{
    devmem_queue_is_done(other_queue);
    assert_ok(devmem_queue_wait(other_queue));
}

static void wait_for_the_queue(void)
{
    assert_ok(devmem_queue_wait(queue));
}

static void poll_the_queue(void)
{
    while (!devmem_queue_is_done(queue)) {
        usleep(100);
    }
    assert_ok(devmem_queue_wait_for(queue, INFINITY));
}

static void wait_for_the_event(void)
{
    assert_ok(devmem_event_wait(event));
    assert_true(devmem_event_is_done(event));
    assert_ok(devmem_event_wait_for(event, 0));
}

static void wait_through_the_other_queue(void)
{
    assert_ok(devmem_queue_wait_event(other_queue, event));
    assert_ok(devmem_queue_update(other_queue, idle, DEVMEM_TO));
    assert_ok(devmem_queue_wait(other_queue));
}

static void submit_to_the_queue(void)
{
    devmem_buffer *buffer = new_buffer(SIZE, 0, 3);
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_queue_wait(queue));
    assert_holds(buffer, 0, 3);
    assert_ok(devmem_buffer_destroy(buffer));
}

static void cause_another_callback(void)
{
    devmem_buffer *buffer = with_callback(&second_ending, RELEASE, 0, wait_for_the_queue);
    assert_ok(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_queue_wait(queue));
}

static void find_a_buffer(void)
{
    devmem_buffer *found = NULL;
    assert_ok(devmem_buffer_find(devmem_buffer_data(idle), HOST, &found, NULL));
    assert_ptr_equal(found, idle);
}

static void reuse_the_memory(void)
{
    assert_false(omp_target_is_present(ending.bytes, 0));
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(ending.bytes, SIZE, 1, 0, &buffer));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_pool_trim(0, 0));
}

static void destroy_the_queue(void)
{
    assert_ok(devmem_queue_destroy(queue));
}

static void (*const actions[])(void) = {update_an_idle_buffer,
                                        read_a_buffer_with_work_in_the_queue,
                                        wait_for_the_other_queue,
                                        wait_for_the_queue,
                                        poll_the_queue,
                                        wait_for_the_event,
                                        wait_through_the_other_queue,
                                        submit_to_the_queue,
                                        cause_another_callback,
                                        find_a_buffer,
                                        reuse_the_memory,
                                        fork_and_reap,
                                        destroy_the_queue};

static void do_everything(void)
{
    for (size_t index = 0; index < COUNT_OF(actions); index++) {
        actions[index]();
        if (actions[index] == cause_another_callback) { /* That one still needs the queue. */
            wait_until_set(&second_ending.has_finished);
        }
    }
}

/* ---- The cases ---- */

enum last_use {
    HANDLE,
    SLICE,
    ACCESS,
    EXPORT,
    LAST_USES
};

static void a_callback_runs_in_the_call_that_ends_the_last_use(size_t variant)
{
    const size_t use = choose(&variant, LAST_USES);
    create_objects();
    event = new_event(queue);
    devmem_buffer *buffer = with_callback(&ending, variant, DEVMEM_TRACKED, do_everything);
    devmem_buffer *slice = NULL;
    devmem_access *access = NULL;
    DLManagedTensorVersioned *tensor = NULL;
    touch(buffer, 0, DEVMEM_READ);
    if (use == SLICE) {
        assert_ok(devmem_buffer_slice(buffer, 1, 1, &slice));
    } else if (use == ACCESS) {
        assert_ok(devmem_access_begin(buffer, 0, DEVMEM_READ, 0, 1, &access));
    } else if (use == EXPORT) {
        tensor = exported(buffer, 0, DEVMEM_READ);
    }
    assert_ok(devmem_buffer_destroy(buffer));
    assert_int_equal(ending.has_begun, use == HANDLE);
    assert_ok(devmem_buffer_destroy(slice));
    assert_ok(devmem_access_end(access));
    if (tensor) {
        delete_tensor(tensor);
    }
    assert_true(ending.has_finished);
    assert_true(pthread_equal(ending.thread, pthread_self()));
}

enum rival {
    COPY,
    ENTER_BEHIND_EXIT,
    RIVALS
};

/* Meanwhile this thread is in a call that waits for the work behind the callback's. */
static void a_callback_of_queued_work_may_make_any_call(size_t variant)
{
    void (*const action)(void) = actions[choose(&variant, COUNT_OF(actions))];
    const size_t rival = choose(&variant, RIVALS);
    create_objects();
    devmem_buffer *leaving = new_mapped_buffer(SIZE, 4);
    end_in_queue(queue, &ending, variant, action);
    assert_ok(devmem_queue_update(queue, busy, DEVMEM_TO));
    event = new_event(queue);
    if (rival == ENTER_BEHIND_EXIT && !is_pooled()) {
        skip_case();
    } else if (rival == ENTER_BEHIND_EXIT) {
        assert_ok(devmem_queue_exit(queue, leaving, DEVMEM_FROM));
    }
    resume_soon();
    assert_ok(rival == COPY ? devmem_copy(idle, 0, 0, busy, 0, 0, SIZE)
                            : devmem_queue_enter(other_queue, leaving, DEVMEM_TO));
    assert_ok(devmem_event_wait(event));
    assert_true(ending.has_finished);
    assert_false(pthread_equal(ending.thread, pthread_self()));
    if (action == cause_another_callback) {
        wait_until_set(&second_ending.has_finished);
    }
}

static void a_callback_runs_though_no_call_follows(size_t kind)
{
    end_in_queue(new_queue(), &ending, kind, do_nothing);
    resume();
    wait_until_set(&ending.has_finished);
}

static void a_blocked_callback_holds_nothing_up(size_t kind)
{
    create_objects();
    event = new_event(queue);
    end_in_queue(queue, &ending, kind, block);
    resume();
    wait_until_set(&ending.has_begun);

    assert_int_equal(stats_of(0).in_use, 2 * SIZE);
    assert_ok(devmem_event_wait(event)); /* It was recorded before the callback's work. */
    assert_ok(devmem_queue_copy(queue, busy, 0, 0, idle, 0, 0, SIZE));
    assert_holds(busy, 0, 2);
    assert_ok(devmem_queue_exit(queue, busy, DEVMEM_FROM));
    assert_ok(devmem_queue_enter(other_queue, busy, DEVMEM_TO));
    assert_holds(busy, 0, 2);
    devmem_buffer *wrap = NULL;
    assert_ok(devmem_buffer_wrap(second_ending.bytes, SIZE, 1, 0, &wrap));
    assert_ok(devmem_queue_copy(queue, wrap, HOST, 0, idle, 0, 0, SIZE));
    assert_ok(devmem_buffer_destroy(wrap));
    assert_pattern(second_ending.bytes, 0, SIZE, 2);
    fork_and_reap();
    find_a_buffer();

    may_continue = true;
    assert_ok(devmem_queue_wait(queue));
    assert_true(ending.has_finished);
}

enum wait {
    QUEUE_WAIT,
    QUEUE_WAIT_FOR,
    QUEUE_DESTROY,
    EVENT_WAIT,
    EVENT_WAIT_FOR,
    WAITS
};

static void wait_and_see_the_callback_finished(size_t wait)
{
    assert_ok(wait == QUEUE_WAIT       ? devmem_queue_wait(queue)
              : wait == QUEUE_WAIT_FOR ? devmem_queue_wait_for(queue, 1000)
              : wait == QUEUE_DESTROY  ? devmem_queue_destroy(queue)
              : wait == EVENT_WAIT     ? devmem_event_wait(event)
                                       : devmem_event_wait_for(event, 1000));
    assert_true(ending.has_finished);
}

/* The wait is on the callback's queue, or on one that is one or two events away from it. */
static void waits_cover_callbacks(size_t variant)
{
    const size_t wait = choose(&variant, WAITS);
    queue = new_queue();
    end_in_queue(queue, &ending, RELEASE, block);
    event = new_event(queue);
    for (size_t hop = 0; hop < variant; hop++) {
        queue = new_queue();
        assert_ok(devmem_queue_wait_event(queue, event));
        assert_ok(devmem_event_destroy(event));
        event = new_event(queue);
    }
    resume();
    wait_until_set(&ending.has_begun);
    assert_status(devmem_queue_wait_for(queue, 0.005), DEVMEM_ERR_PENDING);
    assert_status(devmem_event_wait_for(event, 0.005), DEVMEM_ERR_PENDING);
    assert_false(devmem_queue_is_done(queue));
    assert_false(devmem_event_is_done(event));

    struct thread waiter;
    start_thread(&waiter, wait_and_see_the_callback_finished, wait);
    wait_until_blocked(&waiter);
    fork_and_reap(); /* A wait for a callback holds up a fork no more than the callback does. */
    may_continue = true;
    join_thread(&waiter);
}

static void meet_and_wait_for_the_other_queue(void)
{
    wait_until_set(&second_ending.has_begun);
    wait_for_the_other_queue();
}

static void callbacks_of_two_queues_may_wait_for_each_others_queue(size_t kind)
{
    create_objects();
    end_in_queue(queue, &ending, kind, meet_and_wait_for_the_other_queue);
    resume();
    wait_until_set(&ending.has_begun);
    end_in_queue(other_queue, &second_ending, kind, wait_for_the_queue);
    resume();
    assert_ok(devmem_queue_wait(queue));
    assert_ok(devmem_queue_wait(other_queue));
    assert_true(ending.has_finished && second_ending.has_finished);
}

static bool must_finish_before_the_end;

__attribute__((destructor)) static void check_that_the_callback_finished(void)
{
    if (must_finish_before_the_end && !ending.has_finished) {
        fputs("the process ended before its callback did\n", stderr);
        _exit(EXIT_FAILURE);
    }
}

static void nap_and_call(void)
{
    usleep(50 * 1000);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(SIZE, 1, 0, &buffer));
    assert_ok(devmem_buffer_destroy(buffer));
}

static void exit_waits_for_callbacks(size_t has_begun)
{
    must_finish_before_the_end = true;
    end_in_queue(new_queue(), &ending, RELEASE, nap_and_call);
    resume_soon();
    if (has_begun) {
        wait_until_set(&ending.has_begun);
    }
}

static void nap(void *data, void *context)
{
    (void)data;
    usleep(1000);
    sem_post(context);
}

/* Keeps a few callbacks pending for as long as it can. */
static void cause_callbacks(size_t in_flight)
{
    static char bytes[SIZE];
    static sem_t room;
    sem_init(&room, 0, (unsigned)in_flight);
    for (devmem_status status = DEVMEM_OK; status == DEVMEM_OK; sem_wait(&room)) {
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_wrap_const(bytes, SIZE, 1, 0, &buffer));
        assert_ok(devmem_buffer_set_release(buffer, nap, &room));
        status = devmem_queue_copy(queue, idle, 0, 0, buffer, HOST, 0, SIZE);
        assert_ok(devmem_buffer_destroy(buffer));
        may_continue = true;
    }
}

static void exit_does_not_wait_for_later_callbacks(size_t variant)
{
    (void)variant;
    static struct thread thread;
    create_objects();
    assert_ok(devmem_emulate_set_link(0, 200)); /* so that the copy is the buffer's last use */
    start_thread(&thread, cause_callbacks, 16);
    wait_until_set(&may_continue);
    usleep(50 * 1000);
}

static void a_callback_may_use_the_queue_that_is_being_destroyed(size_t kind)
{
    create_objects();
    end_in_queue(queue, &ending, kind, submit_to_the_queue);
    resume_soon();
    assert_ok(devmem_queue_destroy(queue));
    assert_true(ending.has_finished);
}

static void exit_well(void)
{
    exit(EXIT_SUCCESS);
}

static void a_callback_may_exit_while_another_is_blocked(size_t is_queued)
{
    create_objects();
    end_in_queue(other_queue, &second_ending, RELEASE, block);
    resume();
    wait_until_set(&second_ending.has_begun);
    if (is_queued) {
        end_in_queue(queue, &ending, RELEASE, exit_well);
        resume();
    } else {
        assert_ok(devmem_buffer_destroy(with_callback(&ending, RELEASE, 0, exit_well)));
    }
    block();
}

const struct core_case callback_cases[] = {
    CASE(a_callback_runs_in_the_call_that_ends_the_last_use, (size_t)LAST_USES *KINDS),
    CASE(a_callback_of_queued_work_may_make_any_call, COUNT_OF(actions) * RIVALS * KINDS),
    CASE(a_callback_runs_though_no_call_follows, KINDS),
    CASE(a_blocked_callback_holds_nothing_up, KINDS),
    CASE(waits_cover_callbacks, (size_t)WAITS * 3),
    CASE(callbacks_of_two_queues_may_wait_for_each_others_queue, KINDS),
    CASE(exit_waits_for_callbacks, 2),
    CASE(exit_does_not_wait_for_later_callbacks, 1),
    CASE(a_callback_may_use_the_queue_that_is_being_destroyed, KINDS),
    CASE(a_callback_may_exit_while_another_is_blocked, 2),
    {0}};
