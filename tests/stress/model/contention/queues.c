/* The shared queues and events. Workers and callbacks alike wait for them and replace them. */
#include "contention.h"

#include <math.h>

enum {
    QUEUE_SLOTS = 3,
    EVENT_SLOTS = 2
};

static _Atomic(devmem_queue *) queues[QUEUE_SLOTS];
static _Atomic(devmem_event *) events[EVENT_SLOTS];

struct queue_choice draw_queue(void)
{
    const size_t slot = below(QUEUE_SLOTS);
    return (struct queue_choice){slot, queues[slot]};
}

unsigned if_queue_replaced(struct queue_choice queue)
{
    if (queues[queue.slot] == queue.handle) {
        return 0;
    }
    reach(QUEUE_DESTROYED_IN_USE);
    return IS(HANDLE);
}

static unsigned if_event_replaced(size_t slot, const devmem_event *event)
{
    if (events[slot] == event) {
        return 0;
    }
    reach(EVENT_DESTROYED_IN_USE);
    return IS(HANDLE);
}

static void put_queue(size_t slot, devmem_queue *fresh)
{
    devmem_queue *old = atomic_exchange(&queues[slot], fresh);
    judge(CALL(devmem_queue_destroy(old)), FALLIBLE);
}

static void put_event(size_t slot, devmem_event *fresh)
{
    devmem_event *old = atomic_exchange(&events[slot], fresh);
    MUST(devmem_event_destroy(old));
}

static void renew_queue(size_t slot)
{
    devmem_queue *fresh = NULL;
    if (judge(CALL(devmem_queue_create(any_device(), &fresh)), FALLIBLE)) {
        put_queue(slot, fresh);
    }
}

static void renew_event(size_t slot)
{
    const struct queue_choice queue = draw_queue();
    devmem_event *fresh = NULL;
    const devmem_status status = CALL(devmem_queue_record(queue.handle, &fresh));
    if (judge(status, FALLIBLE | if_queue_replaced(queue))) {
        put_event(slot, fresh);
    }
}

void create_queues(void)
{
    for (size_t slot = 0; slot < QUEUE_SLOTS; slot++) {
        renew_queue(slot);
    }
    for (size_t slot = 0; slot < EVENT_SLOTS; slot++) {
        renew_event(slot);
    }
}

void replace_queue(void)
{
    renew_queue(below(QUEUE_SLOTS));
}

void replace_event(void)
{
    renew_event(below(EVENT_SLOTS));
}

static double draw_patience(void)
{
    const double choices[] = {0, 1e-5, 1000, INFINITY};
    return choices[below(COUNT_OF(choices))];
}

void wait_for_queue(void)
{
    const struct queue_choice queue = draw_queue();
    const double seconds = draw_patience();
    const devmem_status status = isinf(seconds)
                                     ? CALL(devmem_queue_wait(queue.handle))
                                     : CALL(devmem_queue_wait_for(queue.handle, seconds));
    judge(status, FALLIBLE | if_queue_replaced(queue) | (seconds < 1 ? IS(PENDING) : 0));
}

static devmem_status poll_event(const devmem_event *event)
{
    devmem_clear_error();
    return devmem_event_is_done(event)         ? DEVMEM_OK
           : devmem_last_status() == DEVMEM_OK ? DEVMEM_ERR_PENDING
                                               : devmem_last_status();
}

/* An event that is done stays so. */
void wait_for_event(void)
{
    const size_t slot = below(EVENT_SLOTS);
    devmem_event *event = events[slot];
    const double seconds = draw_patience();
    devmem_status status = isinf(seconds) ? CALL(devmem_event_wait(event))
                                          : CALL(devmem_event_wait_for(event, seconds));
    if (judge(status,
              FALLIBLE | if_event_replaced(slot, event) | (seconds < 1 ? IS(PENDING) : 0))) {
        status = CALL(poll_event(event));
        judge(status, if_event_replaced(slot, event));
    }
}

void make_queue_wait(void)
{
    const struct queue_choice queue = draw_queue();
    const size_t slot = below(EVENT_SLOTS);
    devmem_event *event = events[slot];
    const devmem_status status = CALL(devmem_queue_wait_event(queue.handle, event));
    judge(status, FALLIBLE | if_queue_replaced(queue) | if_event_replaced(slot, event));
}

void destroy_queues(void)
{
    for (size_t slot = 0; slot < QUEUE_SLOTS; slot++) {
        put_queue(slot, NULL);
    }
    for (size_t slot = 0; slot < EVENT_SLOTS; slot++) {
        put_event(slot, NULL);
    }
}
