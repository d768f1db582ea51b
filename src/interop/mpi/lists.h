/* The checks on a list of messages that an exchange and a plan share. */
#ifndef DM_INTEROP_MPI_LISTS_H
#define DM_INTEROP_MPI_LISTS_H

#include "interop/mpi/communicator.h"

/* Whether the list is there, and not too long. */
bool dm_check_list(struct dm_outcome *outcome, const void *list, size_t count, bool sends);

/* Whether the channel has this rank and this tag. */
bool dm_check_rank_and_tag(struct dm_outcome *outcome, const struct dm_channel *channel, int rank,
                           int tag);

/* For a list that has one rank and tag twice. */
void dm_refuse_twin(struct dm_outcome *outcome, bool sends, int rank, int tag);

#endif
