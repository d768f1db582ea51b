/* What devmem_mpi_attach() keeps on a communicator, as one of its attributes. */
#ifndef DM_INTEROP_MPI_COMMUNICATOR_H
#define DM_INTEROP_MPI_COMMUNICATOR_H

#include "interop/mpi/failure.h"

/* Private duplicates, whose errors return. Each direction has its own, so tags stay the user's. */
struct dm_channel {
    MPI_Comm forward;  /* from a sender: its terms, then the chunks */
    MPI_Comm backward; /* from a receiver: its terms */
    int size;
    int tag_max;
};

/* NULL after a failure. */
const struct dm_channel *dm_channel_of(struct dm_outcome *outcome, MPI_Comm comm);

#endif
