#include "interop/mpi/lists.h"

static const char *name_of(bool sends)
{
    return sends ? "sends" : "receives";
}

bool dm_check_list(struct dm_outcome *outcome, const void *list, size_t count, bool sends)
{
    if (count > DEVMEM_MPI_MESSAGES_MAX) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "%zu %s are more than the %d allowed", count,
                       name_of(sends), DEVMEM_MPI_MESSAGES_MAX);
        return false;
    }
    if (count > 0 && !list) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "`%s` is NULL", name_of(sends));
        return false;
    }
    return true;
}

bool dm_check_rank_and_tag(struct dm_outcome *outcome, const struct dm_channel *channel, int rank,
                           int tag)
{
    if (rank < 0 || rank >= channel->size) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                       "there is no rank %d; name one from 0 to %d, or MPI_PROC_NULL", rank,
                       channel->size - 1);
        return false;
    }
    if (tag < 0 || tag > channel->tag_max) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "there is no tag %d; name one from 0 to %d",
                       tag, channel->tag_max);
        return false;
    }
    return true;
}

void dm_refuse_twin(struct dm_outcome *outcome, bool sends, int rank, int tag)
{
    dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                   "two %s have rank %d and tag %d; give each its own tag", name_of(sends), rank,
                   tag);
}
