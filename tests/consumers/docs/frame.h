/* Included before each C frame. */
#include <devmem/access.h>
#include <devmem/dlpack.h>
#include <devmem/pipeline.h>
#include <devmem/pool.h>
#include <devmem/queue.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

/* Blocks leave out most error handling, so this also fails if any call so far has. */
static inline void check(bool holds, const char *condition, const char *file, int line)
{
    if (holds && devmem_last_status() == DEVMEM_OK && devmem_device_has_own_memory(0)) {
        return;
    }
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, condition,
            devmem_last_error());
    exit(1);
}

static inline devmem_pool_stats moved(void)
{
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    devmem_pool_get_stats(0, &stats);
    return stats;
}

/* A host buffer of the doubles 0, 1, 2 and so on. */
static inline devmem_buffer *ramp(size_t count)
{
    devmem_buffer *buffer;
    CHECK(devmem_buffer_create(count, sizeof(double), 0, &buffer) == DEVMEM_OK);
    double *values = devmem_buffer_data(buffer);
    for (size_t i = 0; i < count; i++) {
        values[i] = (double)i;
    }
    return buffer;
}
