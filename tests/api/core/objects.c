#include "objects.h"

devmem_queue *new_queue(void)
{
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    return queue;
}

devmem_event *new_event(devmem_queue *queue)
{
    devmem_event *event = NULL;
    assert_ok(devmem_queue_record(queue, &event));
    return event;
}

devmem_buffer *new_buffer(size_t size, unsigned flags, unsigned seed)
{
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_create(size, 1, flags | DEVMEM_UNINITIALIZED, &buffer));
    fill_pattern(devmem_buffer_data(buffer), size, seed);
    return buffer;
}

devmem_buffer *new_mapped_buffer(size_t size, unsigned seed)
{
    devmem_buffer *buffer = new_buffer(size, 0, seed);
    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    return buffer;
}

devmem_buffer *new_device_buffer(size_t size, unsigned seed)
{
    return buffer_at((struct site){0, true}, size, seed);
}

void touch(devmem_buffer *buffer, int place, devmem_access_mode mode)
{
    devmem_access *access = NULL;
    assert_ok(devmem_access_begin(buffer, place, mode, 0, devmem_buffer_size(buffer), &access));
    assert_ok(devmem_access_end(access));
}

void assert_holds(devmem_buffer *buffer, int place, unsigned seed)
{
    const size_t size = devmem_buffer_size(buffer);
    unsigned char *copy = malloc(size);
    require(copy);
    assert_ok(devmem_read(buffer, place, 0, size, copy));
    assert_pattern(copy, 0, size, seed);
    free(copy);
}
