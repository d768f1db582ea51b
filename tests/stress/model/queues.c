/* Queues and events. The work that they carry is in matrix.c, copies.c and accesses.c. */
#include "model.h"

#include <math.h>

static void destroy_queue(struct queue *queue)
{
    if (judge(devmem_queue_destroy(queue->handle))) {
        work_finished(queue, my.step);
        retire(queue->handle);
        queue->live = false;
    }
}

static void destroy_event(struct event *event)
{
    if (judge(devmem_event_destroy(event->handle))) {
        retire(event->handle);
        event->live = false;
    }
}

void destroy_queues(void)
{
    for (struct queue *queue = my.queues; queue < my.queues + QUEUES; queue++) {
        if (queue->live) {
            destroy_queue(queue);
        }
    }
    for (struct event *event = my.events; event < my.events + EVENTS; event++) {
        if (event->live) {
            destroy_event(event);
        }
    }
}

static void create(int variant)
{
    (void)variant;
    struct queue *queue = &my.queues[below(QUEUES)];
    if (!queue->live) {
        queue->device = draw_device();
        devmem_queue **out = or_null(&queue->handle);
        queue->live = judge(devmem_queue_create(queue->device, out));
        expect(!out || queue->live == (queue->handle != NULL));
    }
}

static void destroy(int variant)
{
    (void)variant;
    destroy_queue(draw_queue());
}

static double draw_patience(void)
{
    const double choices[] = {0, 0, 1e-6, 1000, INFINITY, -1, NAN};
    const double seconds = choices[below(COUNT_OF(choices))];
    fault(!(seconds >= 0), IS(ARGUMENT));
    hazard(seconds < 1, IS(PENDING));
    return seconds;
}

static void wait_for_queue(int is_timed)
{
    const struct queue *queue = draw_queue();
    const double seconds = is_timed ? draw_patience() : 0;
    if (judge(is_timed ? devmem_queue_wait_for(queue->handle, seconds)
                       : devmem_queue_wait(queue->handle))) {
        expect(devmem_queue_is_done(queue->handle));
        work_finished(queue, my.step);
    }
}

static void poll_queue(int variant)
{
    (void)variant;
    const struct queue *queue = draw_queue();
    bool is_done = false;
    judge_getter(is_done = devmem_queue_is_done(queue->handle));
    if (is_done) {
        expect(queue->live);
        work_finished(queue, my.step);
    }
}

static void record(int variant)
{
    (void)variant;
    struct event *event = &my.events[below(EVENTS)];
    if (event->live) {
        destroy_event(event);
    }
    event->queue = draw_queue();
    event->recorded_at = my.step;
    devmem_event **out = or_null(&event->handle);
    event->live = judge(devmem_queue_record(event->queue->handle, out));
}

static struct event draw_event(void)
{
    const struct event *event = &my.events[below(EVENTS)];
    return event->live ? *event : (struct event){.handle = bad_handle()};
}

static void wait_for_event(int is_timed)
{
    const struct event event = draw_event();
    const double seconds = is_timed ? draw_patience() : 0;
    if (judge(is_timed ? devmem_event_wait_for(event.handle, seconds)
                       : devmem_event_wait(event.handle))) {
        expect(devmem_event_is_done(event.handle));
        work_finished(event.queue, event.recorded_at);
    }
}

static void hold_back(int variant)
{
    (void)variant;
    const struct queue *queue = draw_queue();
    const struct event event = draw_event();
    if (judge(devmem_queue_wait_event(queue->handle, event.handle)) && one_in(2)) {
        judge(devmem_queue_wait(queue->handle));
        expect(devmem_event_is_done(event.handle));
        work_finished(event.queue, event.recorded_at);
    }
}

static void cuda_stream(int variant)
{
    (void)variant;
    const struct queue *queue = draw_queue();
    void *stream = &my;
    fault(queue->live && !machine.fast_path, IS(UNSUPPORTED));
    const bool has_stream = judge(devmem_queue_cuda_stream(queue->handle, &stream));
    expect(has_stream == (stream != NULL));
}

static void count_call(void *calls, devmem_status status)
{
    *(int *)calls += status == DEVMEM_OK ? 1 : 100;
}

static void call_back(int variant)
{
    (void)variant;
    const struct queue *queue = draw_queue();
    int calls = 0;
    const bool has_function = or_null(&calls) != NULL;
    if (judge(devmem_queue_call(queue->handle, has_function ? count_call : NULL, &calls))) {
        judge(devmem_queue_wait(queue->handle));
        expect(calls-- == 1);
        work_finished(queue, my.step);
    }
    expect(calls == 0);
}

#define WAITS (SUCCEEDS | IS(HANDLE))

const struct operation queue_operations[] = {
    {"queue_create", create, 0, 20, SUCCEEDS | IS(NO_DEVICE) | IS(ARGUMENT)},
    {"queue_destroy", destroy, 0, 4, WAITS},
    {"queue_wait", wait_for_queue, false, 4, WAITS},
    {"queue_wait_for", wait_for_queue, true, 4, WAITS | IS(ARGUMENT)},
    {"queue_is_done", poll_queue, 0, 4, WAITS},
    {"queue_record", record, 0, 8, WAITS | IS(ARGUMENT)},
    {"event_wait", wait_for_event, false, 4, WAITS},
    {"event_wait_for", wait_for_event, true, 4, WAITS | IS(ARGUMENT)},
    {"queue_wait_event", hold_back, 0, 4, WAITS},
    {"queue_call", call_back, 0, 3, WAITS | IS(ARGUMENT)},
    {"queue_cuda_stream", cuda_stream, 0, 3, IS(HANDLE)},
    {0}};
