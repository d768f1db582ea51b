/*
 * What one call needs for messages from or to a device: a pinned buffer, and two queues. It is kept
 * for the next call, since a new queue has to start a thread.
 */
#ifndef DM_INTEROP_MPI_WORKSPACE_H
#define DM_INTEROP_MPI_WORKSPACE_H

#include <devmem/queue.h>

struct dm_mpi_workspace {
    struct dm_mpi_workspace *next;
    devmem_buffer *buffer;
    unsigned char *bytes;
    size_t size;
    bool is_pinned;
    devmem_queue *queues[2]; /* one for each way, so that both run at once */
    int devices[2];
};

/* Gives one with at least `size` bytes. A failure sets the last error. */
devmem_status dm_mpi_workspace_take(size_t size, struct dm_mpi_workspace **out);

/* Makes one of its queues a queue of this device. */
devmem_status dm_mpi_workspace_queue(struct dm_mpi_workspace *workspace, bool sends, int device,
                                     devmem_queue **out);

void dm_mpi_workspace_give_back(struct dm_mpi_workspace *workspace);

void dm_mpi_workspace_destroy_idle(void);

#endif
