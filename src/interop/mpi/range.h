/* A message's bytes, checked and kept in place for the length of a call. */
#ifndef DM_INTEROP_MPI_RANGE_H
#define DM_INTEROP_MPI_RANGE_H

#include <devmem/access.h>
#include <devmem/mpi.h>

struct dm_mpi_range {
    devmem_buffer *slice;
    devmem_access *accesses[2]; /* of a tracked buffer */
    devmem_buffer *alias; /* on the accessed device bytes: copies of the slice would be BUSY */
    void *address;        /* at `place` */
    int place;
    bool is_tracked;
    bool is_on_host; /* MPI can use `address` */
};

/* Checks the message, and changes no contents. Call dm_mpi_range_close() after a failure too. */
devmem_status dm_mpi_range_open(struct dm_mpi_range *range, const devmem_mpi_message *message,
                                bool writes);

/* For a tracked range, once its bytes are sure to come: this makes them stale elsewhere. */
devmem_status dm_mpi_range_begin_writing(struct dm_mpi_range *range, size_t bytes);

/* The buffer to copy to or from, which starts at the range. */
static inline devmem_buffer *dm_mpi_range_buffer(const struct dm_mpi_range *range)
{
    return range->alias ? range->alias : range->slice;
}

void dm_mpi_range_close(struct dm_mpi_range *range);

#endif
