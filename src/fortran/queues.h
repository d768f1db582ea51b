/* The type devmem_queue of devmem.f90. */
#ifndef DEVMEM_FORTRAN_QUEUES_H
#define DEVMEM_FORTRAN_QUEUES_H

#include <devmem/queue.h>

struct dm_fortran_queue {
    devmem_queue *handle;
    int device;
};

/* Refuses a queue that has not been created, or has been destroyed. */
devmem_status dm_queue_check(const struct dm_fortran_queue *queue);

#endif
