#include "interop/mpi/workspace.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SIZE_STEP = 2 << 20 /* so that growing messages seldom need a new buffer */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dm_mpi_workspace *idle;

static struct dm_mpi_workspace *take_idle(void)
{
    pthread_mutex_lock(&lock);
    struct dm_mpi_workspace *workspace = idle;
    idle = workspace ? workspace->next : NULL;
    pthread_mutex_unlock(&lock);
    return workspace;
}

void dm_mpi_workspace_give_back(struct dm_mpi_workspace *workspace)
{
    pthread_mutex_lock(&lock);
    workspace->next = idle;
    idle = workspace;
    pthread_mutex_unlock(&lock);
}

static devmem_status replace_buffer(struct dm_mpi_workspace *workspace, size_t size)
{
    devmem_buffer_destroy(workspace->buffer);
    workspace->size = 0;
    size = (size + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP;
    const devmem_status status =
        devmem_buffer_create(size, 1, DEVMEM_PINNED | DEVMEM_UNINITIALIZED, &workspace->buffer);
    if (status != DEVMEM_OK) {
        return status;
    }
    workspace->size = size;
    workspace->bytes = devmem_buffer_data(workspace->buffer);
    workspace->is_pinned = devmem_buffer_is_pinned(workspace->buffer);
    return devmem_buffer_set_name(workspace->buffer, "MPI staging");
}

devmem_status dm_mpi_workspace_take(size_t size, struct dm_mpi_workspace **out)
{
    *out = take_idle();
    if (!*out) {
        *out = calloc(1, sizeof **out);
    }
    if (!*out) {
        return devmem_set_error(DEVMEM_ERR_HOST_MEMORY, "the host has no memory left");
    }
    return (*out)->size < size ? replace_buffer(*out, size) : DEVMEM_OK;
}

devmem_status dm_mpi_workspace_queue(struct dm_mpi_workspace *workspace, bool sends, int device,
                                     devmem_queue **out)
{
    devmem_status status = DEVMEM_OK;
    if (!workspace->queues[sends] || workspace->devices[sends] != device) {
        devmem_queue_destroy(workspace->queues[sends]);
        workspace->devices[sends] = device;
        status = devmem_queue_create(device, &workspace->queues[sends]);
    }
    *out = workspace->queues[sends];
    return status;
}

void dm_mpi_workspace_destroy_idle(void)
{
    for (struct dm_mpi_workspace *workspace = NULL; (workspace = take_idle());) {
        devmem_queue_destroy(workspace->queues[0]);
        devmem_queue_destroy(workspace->queues[1]);
        devmem_buffer_destroy(workspace->buffer);
        free(workspace);
    }
}
