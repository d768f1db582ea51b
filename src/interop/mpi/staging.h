/* The pinned memory and the queues of one call, which are kept for the next. */
#ifndef DM_INTEROP_MPI_STAGING_H
#define DM_INTEROP_MPI_STAGING_H

#include <devmem/queue.h>

struct dm_staging {
    struct dm_staging *next;
    devmem_buffer *buffer;
    unsigned char *bytes;
    size_t size;
    bool is_pinned;
    devmem_queue *queues[2]; /* one for each way, so that both run at once */
    int devices[2];
};

/* Gives one with at least `size` bytes. A failure sets the last error. */
devmem_status dm_staging_take(size_t size, struct dm_staging **out);

/* Makes one of its queues a queue of this device. */
devmem_status dm_staging_queue(struct dm_staging *staging, bool sends, int device,
                               devmem_queue **out);

void dm_staging_give_back(struct dm_staging *staging);

void dm_staging_destroy_idle(void);

#endif
