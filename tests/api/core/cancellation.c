/*
 * No call is a cancellation point. Each case ends with a fork and an exit, which would wait for
 * ever for a call that a cancelled thread had left.
 */
#include "cases.h"
#include "objects.h"
#include "stall.h"
#include "threads.h"

#include <devmem/pipeline.h>
#include <devmem/trace.h>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* A copy of this size is staged in several chunks. */
static const size_t SIZE = 5 * MIB;

static devmem_queue *queue;
static devmem_event *event;
static devmem_buffer *buffer;
static char trace_path[64];
static atomic_bool calls_returned;

/* ---- Calls that wait for a stalled queue ---- */

static void wait_for_queue(void)
{
    assert_ok(devmem_queue_wait(queue));
}

static void wait_for_queue_with_limit(void)
{
    assert_ok(devmem_queue_wait_for(queue, 1000));
}

static void destroy_queue(void)
{
    assert_ok(devmem_queue_destroy(queue));
}

static void wait_for_event(void)
{
    assert_ok(devmem_event_wait(event));
}

static void update_buffer(void)
{
    assert_ok(devmem_update(buffer, 0, DEVMEM_FROM));
}

static void resize_buffer(void)
{
    assert_ok(devmem_buffer_resize(buffer, 1));
}

static void create_in_the_buffers_room(void)
{
    assert_ok(devmem_pool_set_limit(0, stats_of(0).reserved));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_buffer_create_on(0, SIZE, 1, 0, &buffer));
}

static void find_buffer(void)
{
    devmem_buffer *found = NULL;
    assert_ok(devmem_buffer_find(devmem_buffer_data(buffer), HOST, &found, NULL));
    assert_ptr_equal(found, buffer);
}

/* ---- Calls that start and join threads, or read and write files ---- */

static void use_a_new_queue(void)
{
    devmem_queue *own = new_queue();
    devmem_buffer *staged = new_buffer(SIZE, 0, 2);
    assert_ok(devmem_queue_enter(own, staged, DEVMEM_TO));
    assert_ok(devmem_queue_destroy(own));
    assert_holds(staged, 0, 2);
    assert_ok(devmem_buffer_destroy(staged));
}

static void log_to_standard_error(void)
{
    assert_ok(devmem_log_set_level(DEVMEM_LOG_INFO));
    assert_ok(devmem_buffer_destroy(new_mapped_buffer(100, 2)));
    assert_status(devmem_enter(NULL, 0, DEVMEM_TO), DEVMEM_ERR_HANDLE);
    assert_ok(devmem_log_set_level(DEVMEM_LOG_WARNING));
}

static void write_a_trace(void)
{
    assert_ok(devmem_trace_start(trace_path));
    assert_ok(devmem_buffer_destroy(new_mapped_buffer(100, 2)));
    devmem_trace_stop();
}

static void ask_about_the_device(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    assert_ok(devmem_device_get_properties(0, &properties));
    assert_ok(devmem_buffer_destroy(new_buffer(100, DEVMEM_PINNED, 2)));
    assert_ok(devmem_pinned_get_stats(&pinned));
    assert_ok(devmem_pinned_trim());
    assert_ok(devmem_pool_trim(0, 0));
}

static devmem_status leave_chunk_alone(const devmem_chunk *chunk, void *context)
{
    (void)chunk, (void)context;
    return DEVMEM_OK;
}

static void run_a_pipeline(void)
{
    static unsigned char bytes[64 * KIB];
    devmem_pipeline *pipeline = NULL;
    assert_ok(devmem_pipeline_create(sizeof bytes, &pipeline));
    assert_ok(devmem_pipeline_add_in_place(pipeline, bytes, 1));
    assert_ok(devmem_pipeline_add_device(pipeline, 0));
    assert_ok(devmem_pipeline_add_device(pipeline, 1));
    assert_ok(devmem_pipeline_set_chunk_size(pipeline, 4 * KIB));
    assert_ok(devmem_pipeline_run(pipeline, leave_chunk_alone, NULL, NULL));
    assert_ok(devmem_pipeline_destroy(pipeline));
}

static void (*const calls[])(void) = {wait_for_queue,
                                      wait_for_queue_with_limit,
                                      destroy_queue,
                                      wait_for_event,
                                      update_buffer,
                                      resize_buffer,
                                      create_in_the_buffers_room,
                                      find_buffer,
                                      use_a_new_queue,
                                      log_to_standard_error,
                                      write_a_trace,
                                      ask_about_the_device,
                                      run_a_pipeline};

/* ---- The cases ---- */

static void call_with_a_request_pending(size_t call)
{
    pthread_cancel(pthread_self());
    calls[call]();
    calls_returned = true;
    pthread_testcancel();
}

static void check_the_end_of(const struct thread *thread)
{
    assert_true(join_thread(thread));
    assert_true(calls_returned);
    fork_and_reap();
}

static void a_call_outlasts_a_request_to_cancel(size_t call)
{
    snprintf(trace_path, sizeof trace_path, "/proc/self/fd/%d", memfd_create("trace", 0));
    queue = new_queue();
    buffer = new_mapped_buffer(SIZE, 1);
    stall(queue);
    assert_ok(devmem_queue_update(queue, buffer, DEVMEM_TO));
    event = new_event(queue);
    struct thread thread;
    start_thread(&thread, call_with_a_request_pending, call);
    wait_until_blocked(&thread);
    resume();
    check_the_end_of(&thread);
}

static void make_the_first_call(size_t unused)
{
    (void)unused;
    pthread_cancel(pthread_self());
    buffer = new_mapped_buffer(100, 1);
    calls_returned = true;
    pthread_testcancel();
}

static void the_first_call_outlasts_a_request_to_cancel(size_t variant)
{
    struct thread thread;
    start_thread(&thread, make_the_first_call, variant);
    check_the_end_of(&thread);
    fixture_start();
    assert_holds(buffer, 0, 1);
}

static void calls_leave_cancellation_disabled(size_t variant)
{
    (void)variant;
    int state = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    use_a_new_queue();
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    assert_int_equal(state, PTHREAD_CANCEL_DISABLE);
}

static void reach_a_cancellation_point(void *data, void *context)
{
    (void)data, (void)context;
    pthread_testcancel();
}

static void destroy_with_a_request_pending(size_t unused)
{
    (void)unused;
    pthread_cancel(pthread_self());
    assert_ok(devmem_buffer_destroy(buffer));
    pthread_testcancel();
}

/* The thread may end in its callback or after the call. Either way it leaves nothing held. */
static void a_cancellation_point_in_a_callback_leaves_nothing_held(size_t variant)
{
    static unsigned char bytes[100];
    assert_ok(devmem_buffer_wrap(bytes, sizeof bytes, 1, 0, &buffer));
    assert_ok(devmem_buffer_set_release(buffer, reach_a_cancellation_point, NULL));
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    struct thread thread;
    start_thread(&thread, destroy_with_a_request_pending, variant);
    assert_true(join_thread(&thread));
    assert_int_equal(stats_of(0).in_use, 0);
    fork_and_reap();
}

const struct core_case cancellation_cases[] = {
    CASE(a_call_outlasts_a_request_to_cancel, COUNT_OF(calls)),
    {"the_first_call_outlasts_a_request_to_cancel", the_first_call_outlasts_a_request_to_cancel, 1,
     true},
    CASE(calls_leave_cancellation_disabled, 1),
    CASE(a_cancellation_point_in_a_callback_leaves_nothing_held, 1),
    {0}};
