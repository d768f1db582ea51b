/* Queues and events. */
#include "scenarios.h"

static void run_queued_matrix(unsigned flags)
{
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    make_patterned(&buffer, SIZE, flags, 1);
    MAKE(queue, devmem_queue_create(0, &queue));
    ATTEMPT(buffer, 0, then_wait(queue, devmem_queue_enter(queue, buffer, DEVMEM_TO)))
    {
        child_require(!step_was_accepted() || !devmem_exit(buffer, 0, DEVMEM_RELEASE));
    }
    scribble(buffer, HOST, 2);
    WRITE(buffer, HOST,
          then_wait(queue, devmem_queue_update_range(queue, buffer, DEVMEM_FROM, KIB, KIB)));
    scribble(buffer, 0, 3);
    ATTEMPT(buffer, HOST, then_wait(queue, devmem_queue_exit(queue, buffer, DEVMEM_FROM)))
    {
        if (step_was_accepted()) { /* the header says that the device's bytes are then gone */
            child_require(!devmem_enter(buffer, 0, DEVMEM_ALLOC));
            scribble(buffer, 0, 3);
        }
    }
    ATTEMPT(buffer, 0,
            then_wait(queue, devmem_queue_enter_range(queue, buffer, DEVMEM_TO, KIB, KIB)))
    {
        child_require(!step_was_accepted() || !devmem_exit(buffer, 0, DEVMEM_RELEASE));
    }
    DESTROY(buffer);
    TRY(devmem_queue_destroy(queue));
}

void queued_matrix(void)
{
    run_queued_matrix(0);
}

void queued_pinned_matrix(void)
{
    run_queued_matrix(DEVMEM_PINNED);
}

void queued_copies(void)
{
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    make_patterned(&buffer, SIZE, 0, 1);
    child_require(!devmem_enter(buffer, 0, DEVMEM_TO) && !devmem_enter(buffer, 1, DEVMEM_TO));
    child_require(!devmem_queue_create(0, &queue));
    scribble(buffer, 1, 2);
    WRITE(buffer, 0,
          then_wait(queue, devmem_queue_copy(queue, buffer, 0, 0, buffer, 1, KIB, 6 * KIB)));
    WRITE(buffer, 1,
          then_wait(queue, devmem_queue_copy(queue, buffer, 1, 0, buffer, HOST, KIB, KIB)));
    scribble(buffer, 0, 3);
    ATTEMPT(buffer, 0,
            then_wait(queue, devmem_queue_copy(queue, buffer, 0, KIB, buffer, 0, 0, 6 * KIB)))
    {
        scribble(buffer, 0, 3);
    }
    DESTROY(buffer);
    TRY(devmem_queue_destroy(queue));
}

/* A copy of more than one chunk. */
void staged_copies(void)
{
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    child_require(!devmem_buffer_create(2 * MIB + SIZE, 1, 0, &buffer));
    child_require(!devmem_enter(buffer, 0, DEVMEM_TO) && !devmem_queue_create(0, &queue));
    unsigned char *bytes = devmem_buffer_data(buffer);
    memset(bytes, 1, devmem_buffer_size(buffer));
    TRY(then_wait(queue, devmem_queue_update(queue, buffer, DEVMEM_FROM)));
    child_require(bytes[0] == 0 && memcmp(bytes, bytes + 1, devmem_buffer_size(buffer) - 1) == 0);
    DESTROY(buffer);
    TRY(devmem_queue_destroy(queue));
}

/* Whatever was accepted is waited for, and its first failure given. */
static devmem_status settle(devmem_queue *first, devmem_queue *second, devmem_event *event,
                            devmem_status status)
{
    if (status == DEVMEM_OK) {
        status = devmem_event_wait(event);
    }
    if (status != DEVMEM_OK) {
        injection_disarm();
        devmem_queue_wait(first);
        devmem_queue_wait(second);
        devmem_set_error(status, NULL);
    }
    devmem_event_destroy(event);
    return status;
}

/* An upload on one queue, and after it a download on another. A failed upload must stop that. */
static devmem_status hand_over(devmem_queue *first, devmem_queue *second, devmem_buffer *source,
                               devmem_buffer *target)
{
    devmem_event *event = NULL;
    devmem_status status = devmem_queue_update(first, source, DEVMEM_TO);
    status = status ? status : devmem_queue_record(first, &event);
    status = status ? status : devmem_queue_wait_event(second, event);
    status = status ? status : devmem_queue_copy(second, target, HOST, 0, source, 0, 0, SIZE);
    status = status ? status : devmem_queue_wait(second);
    return settle(first, second, event, status);
}

void events(void)
{
    devmem_buffer *source = NULL;
    devmem_buffer *target = NULL;
    devmem_queue *first = NULL;
    devmem_queue *second = NULL;
    devmem_event *event = NULL;
    child_require(!devmem_buffer_create(SIZE, 1, DEVMEM_PINNED, &source) &&
                  !devmem_buffer_create(SIZE, 1, DEVMEM_PINNED, &target));
    child_require(!devmem_enter(source, 0, DEVMEM_TO));
    child_require(!devmem_queue_create(0, &first) && !devmem_queue_create(0, &second));
    scribble(source, HOST, 1);
    scribble(target, HOST, 2);
    const unsigned char *bytes = devmem_buffer_data(target);
    ATTEMPT(NULL, HOST, hand_over(first, second, source, target))
    {
        child_require(bytes[0] == pattern_at(1, 0) || bytes[0] == pattern_at(2, 0));
    }
    child_require(memcmp(bytes, devmem_buffer_data(source), SIZE) == 0);

    MAKE(event, devmem_queue_record(first, &event));
    TRY(devmem_queue_wait_event(second, event));
    TRY(devmem_event_wait(event));
    TRY(devmem_event_wait_for(event, 0));
    ASK(devmem_event_is_done(event));
    TRY(devmem_event_destroy(event));

    void *stream = NULL;
    EXPECT(is_on_cuda() ? DEVMEM_OK : DEVMEM_ERR_UNSUPPORTED,
           devmem_queue_cuda_stream(first, &stream));
    TRY(devmem_queue_wait(first));
    TRY(devmem_queue_wait_for(first, 0));
    ASK(devmem_queue_is_done(first));
    DESTROY(source);
    DESTROY(target);
    TRY(devmem_queue_destroy(first));
    TRY(devmem_queue_destroy(second));
}
