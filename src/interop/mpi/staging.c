#include "interop/mpi/staging.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dm_staging *idle;

static struct dm_staging *take_idle(void)
{
    pthread_mutex_lock(&lock);
    struct dm_staging *staging = idle;
    idle = staging ? staging->next : NULL;
    pthread_mutex_unlock(&lock);
    return staging;
}

void dm_staging_give_back(struct dm_staging *staging)
{
    pthread_mutex_lock(&lock);
    staging->next = idle;
    idle = staging;
    pthread_mutex_unlock(&lock);
}

static devmem_status fail_for_memory(void)
{
    return devmem_set_error(DEVMEM_ERR_HOST_MEMORY, "the host has no memory left");
}

static void drop_bytes(struct dm_staging *staging)
{
    devmem_buffer_destroy(staging->buffer);
    free(staging->bytes);
    staging->buffer = NULL;
    staging->bytes = NULL;
    staging->size = 0;
}

/* On huge pages, since MPI has the kernel look up every page of a message to another process. */
static devmem_status grow(struct dm_staging *staging, size_t size)
{
    drop_bytes(staging);
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    staging->bytes = aligned_alloc(HUGE_PAGE, size);
    if (!staging->bytes) {
        return fail_for_memory();
    }
    madvise(staging->bytes, size, MADV_HUGEPAGE);
    const devmem_status status =
        devmem_buffer_wrap(staging->bytes, size, 1, DEVMEM_PINNED, &staging->buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    staging->size = size;
    staging->is_pinned = devmem_buffer_is_pinned(staging->buffer);
    return devmem_buffer_set_name(staging->buffer, "MPI staging");
}

devmem_status dm_staging_take(size_t size, struct dm_staging **out)
{
    *out = take_idle();
    if (!*out) {
        *out = calloc(1, sizeof **out);
    }
    if (!*out) {
        return fail_for_memory();
    }
    return (*out)->size < size ? grow(*out, size) : DEVMEM_OK;
}

devmem_status dm_staging_queue(struct dm_staging *staging, bool sends, int device,
                               devmem_queue **out)
{
    devmem_status status = DEVMEM_OK;
    if (!staging->queues[sends] || staging->devices[sends] != device) {
        devmem_queue_destroy(staging->queues[sends]);
        staging->devices[sends] = device;
        status = devmem_queue_create(device, &staging->queues[sends]);
    }
    *out = staging->queues[sends];
    return status;
}

void dm_staging_destroy_idle(void)
{
    for (struct dm_staging *staging = NULL; (staging = take_idle());) {
        devmem_queue_destroy(staging->queues[0]);
        devmem_queue_destroy(staging->queues[1]);
        drop_bytes(staging);
        free(staging);
    }
}
