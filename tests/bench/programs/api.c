/* The same program, ported to devmem's buffers and queues. */
#include "way.h"

#include "../harness.h"

#include <devmem/map.h>
#include <devmem/queue.h>

static devmem_queue *queue;

void way_create(struct array *array)
{
    MUST(devmem_buffer_create(array->count, sizeof *array->host, array->pinned ? DEVMEM_PINNED : 0,
                              &array->buffer));
    bench_require(devmem_buffer_is_pinned(array->buffer) == array->pinned,
                  "the buffer could not be pinned");
    array->host = devmem_buffer_data(array->buffer);
}

void way_destroy(struct array *array)
{
    MUST(devmem_buffer_destroy(array->buffer));
}

void way_enter(struct array *array)
{
    MUST(devmem_enter(array->buffer, 0, DEVMEM_TO));
}

void way_exit(struct array *array)
{
    MUST(devmem_exit(array->buffer, 0, DEVMEM_FROM));
}

void way_map_and_unmap(struct array *array)
{
    const size_t bytes = array->count * sizeof *array->host;
    MUST(devmem_map(array->host, bytes, 0, DEVMEM_TO));
    MUST(devmem_unmap(array->host, bytes, 0, DEVMEM_FROM));
}

void way_upload(struct array *array)
{
    MUST(devmem_update(array->buffer, 0, DEVMEM_TO));
}

void way_download(struct array *array)
{
    MUST(devmem_update(array->buffer, 0, DEVMEM_FROM));
}

void way_start_upload(struct array *array)
{
    if (!queue) {
        MUST(devmem_queue_create(0, &queue));
    }
    MUST(devmem_queue_update(queue, array->buffer, DEVMEM_TO));
}

void way_finish_upload(void)
{
    MUST(devmem_queue_wait(queue));
}
