/* A message's bytes, checked and kept in place for the length of a call. */
#ifndef DM_INTEROP_MPI_RANGE_H
#define DM_INTEROP_MPI_RANGE_H

#include <devmem/access.h>
#include <devmem/mpi.h>

struct dm_range {
    devmem_buffer *slice;
    devmem_access *access; /* of a tracked buffer */
    devmem_buffer *alias;  /* on the access's device bytes: copies of the slice would be BUSY */
    void *address;         /* at `place`; NULL until a tracked range has its access */
    int place;
    bool is_tracked;
    bool is_on_host; /* MPI can use `address` */
};

/*
 * Checks the message, and changes no contents. So a tracked range that will be written is not yet
 * open: that makes its bytes stale elsewhere. Call dm_range_close() after a failure too.
 */
devmem_status dm_range_open(struct dm_range *range, const devmem_mpi_message *message, bool writes);

devmem_status dm_range_begin_access(struct dm_range *range, devmem_access_mode mode, size_t bytes);

/* The buffer to copy to or from, which starts at the range. */
static inline devmem_buffer *dm_range_buffer(const struct dm_range *range)
{
    return range->alias ? range->alias : range->slice;
}

void dm_range_close(struct dm_range *range);

#endif
