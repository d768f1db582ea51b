#include "interop/mpi/communicator.h"

#include "interop/mpi/plan_handles.h"
#include "interop/mpi/workspace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_once_t keys_once = PTHREAD_ONCE_INIT;
static atomic_int channel_key = MPI_KEYVAL_INVALID;

static struct dm_channel *find_channel(MPI_Comm comm)
{
    struct dm_channel *channel = NULL;
    int found = 0;
    if (channel_key != MPI_KEYVAL_INVALID) {
        MPI_Comm_get_attr(comm, channel_key, &channel, &found);
    }
    return found ? channel : NULL;
}

static void close_channel(struct dm_channel *channel)
{
    if (channel->forward != MPI_COMM_NULL) {
        MPI_Comm_free(&channel->forward);
    }
    if (channel->backward != MPI_COMM_NULL) {
        MPI_Comm_free(&channel->backward);
    }
}

static int on_comm_free(MPI_Comm comm, int key, void *channel, void *unused)
{
    (void)comm, (void)key, (void)unused;
    close_channel(channel);
    free(channel);
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, and may leave the world's. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *unused)
{
    (void)comm, (void)key, (void)value, (void)unused;
    dm_plan_destroy_all();
    if (find_channel(MPI_COMM_WORLD)) {
        MPI_Comm_delete_attr(MPI_COMM_WORLD, channel_key);
    }
    dm_mpi_workspace_destroy_idle();
    return MPI_SUCCESS;
}

static void create_keys(void)
{
    int key = MPI_KEYVAL_INVALID;
    if (MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL) == MPI_SUCCESS &&
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS &&
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_comm_free, &key, NULL) == MPI_SUCCESS) {
        channel_key = key;
    }
}

/* Rules out what MPI would answer by ending the job. */
static bool is_usable(struct dm_outcome *outcome, MPI_Comm comm)
{
    int begun = 0;
    int ended = 0;
    int is_inter = 0;
    MPI_Initialized(&begun);
    MPI_Finalized(&ended);
    if (!begun || ended) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "MPI is not running: %s",
                       ended ? "MPI_Finalize has been called" : "call MPI_Init first");
    } else if (comm == MPI_COMM_NULL || !comm) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "the communicator is null");
    } else if (DM_MPI(outcome, MPI_Comm_test_inter, comm, &is_inter) && is_inter) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                       "it is an intercommunicator; use MPI_Intercomm_merge first");
    }
    return outcome->status == DEVMEM_OK;
}

const struct dm_channel *dm_channel_of(struct dm_outcome *outcome, MPI_Comm comm)
{
    const struct dm_channel *channel = is_usable(outcome, comm) ? find_channel(comm) : NULL;
    if (!channel) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                       "the communicator is not attached; call devmem_mpi_attach on all its ranks");
    }
    return channel;
}

static bool open_channel(struct dm_outcome *outcome, MPI_Comm comm, struct dm_channel *channel)
{
    enum {
        TAG_MAX_AT_LEAST = 32767
    };
    int *tag_max = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_max, &found);
    *channel =
        (struct dm_channel){MPI_COMM_NULL, MPI_COMM_NULL, 0, found ? *tag_max : TAG_MAX_AT_LEAST};
    return DM_MPI(outcome, MPI_Comm_dup, comm, &channel->forward) &&
           DM_MPI(outcome, MPI_Comm_set_errhandler, channel->forward, MPI_ERRORS_RETURN) &&
           DM_MPI(outcome, MPI_Comm_dup, channel->forward, &channel->backward) &&
           DM_MPI(outcome, MPI_Comm_size, channel->forward, &channel->size);
}

static bool holds_on_all_ranks(struct dm_outcome *outcome, const struct dm_channel *channel,
                               int holds)
{
    return DM_MPI(outcome, MPI_Allreduce, MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND,
                  channel->forward) &&
           holds;
}

devmem_status devmem_mpi_attach(MPI_Comm comm)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    if (!is_usable(&outcome, comm) || find_channel(comm)) {
        return dm_outcome_end(&outcome);
    }
    pthread_once(&keys_once, create_keys);
    struct dm_channel channel;
    struct dm_channel *kept = channel_key == MPI_KEYVAL_INVALID ? NULL : malloc(sizeof *kept);
    if (open_channel(&outcome, comm, &channel) &&
        holds_on_all_ranks(&outcome, &channel, kept != NULL) && kept) {
        *kept = channel;
        if (DM_MPI(&outcome, MPI_Comm_set_attr, comm, channel_key, kept)) {
            return DEVMEM_OK; // NOLINT(clang-analyzer-unix.Malloc): the communicator has it
        }
    }
    dm_outcome_set(&outcome, DEVMEM_ERR_HOST_MEMORY, "%s has no memory left",
                   kept ? "another rank" : "this rank");
    close_channel(&channel);
    free(kept);
    return dm_outcome_end(&outcome);
}

devmem_status devmem_mpi_pick_device(MPI_Comm comm, int *out)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    MPI_Comm node = MPI_COMM_NULL;
    int rank = 0;
    /* Before any refusal of this rank's own, since the others wait for it here. */
    if (is_usable(&outcome, comm) && DM_MPI(&outcome, MPI_Comm_split_type, comm,
                                            MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node)) {
        MPI_Comm_rank(node, &rank);
        MPI_Comm_free(&node);
    }
    if (!out) {
        dm_outcome_set(&outcome, DEVMEM_ERR_ARGUMENT, "`out` is NULL");
        return dm_outcome_end(&outcome);
    }
    const int count = outcome.status == DEVMEM_OK ? devmem_device_count() : 0;
    if (count == 0) {
        dm_outcome_set(&outcome, DEVMEM_ERR_NO_DEVICE,
                       "this rank has no device; `devmem doctor` on its node says why");
    }
    *out = count ? rank % count : 0;
    return dm_outcome_end(&outcome);
}
