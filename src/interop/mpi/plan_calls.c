/* The public calls on plans. */
#include "interop/mpi/plan_handles.h"

devmem_status devmem_mpi_plan_create(const devmem_mpi_rect *sends, size_t send_count,
                                     const devmem_mpi_rect *receives, size_t receive_count,
                                     MPI_Comm comm, devmem_mpi_plan **out)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    if (out) {
        *out = NULL;
    }
    const struct dm_channel *channel = dm_channel_of(&outcome, comm);
    if (!channel) {
        return dm_outcome_end(&outcome);
    }
    struct dm_plan *plan = NULL;
    if (out) {
        plan = dm_plan_lay_out(&outcome, channel, (struct dm_plan_list){sends, send_count},
                               (struct dm_plan_list){receives, receive_count});
    } else {
        dm_outcome_set(&outcome, DEVMEM_ERR_ARGUMENT, "`out` is NULL");
    }
    devmem_mpi_plan *handle = plan ? dm_plan_add(&outcome, plan) : NULL;
    /* Also after a failure, since the other ranks wait for this one. */
    dm_plan_agree(&outcome, channel, plan);
    if (handle && outcome.status == DEVMEM_OK) {
        dm_plan_put_back(handle);
        *out = handle;
    } else {
        if (handle) {
            dm_plan_remove(handle);
        }
        dm_plan_free(plan);
    }
    return dm_outcome_end(&outcome);
}

/* Takes the plan if it is in a round, or if it is not, as the caller needs. */
static struct dm_plan *take_if(struct dm_outcome *outcome, devmem_mpi_plan *handle, bool is_begun)
{
    struct dm_plan *plan = dm_plan_take(outcome, handle);
    if (!plan || plan->phase != (is_begun ? DM_PLAN_IDLE : DM_PLAN_BEGUN)) {
        return plan;
    }
    dm_plan_put_back(handle);
    if (is_begun) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                       "no round has been begun; call devmem_mpi_plan_begin first");
    } else {
        dm_outcome_set(outcome, DEVMEM_ERR_BUSY,
                       "the last round is not finished; call devmem_mpi_plan_finish first");
    }
    return NULL;
}

devmem_status devmem_mpi_plan_begin(devmem_mpi_plan *plan)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    struct dm_plan *taken = take_if(&outcome, plan, false);
    if (taken) {
        dm_plan_begin(&outcome, taken);
        dm_plan_put_back(plan);
    }
    return dm_outcome_end(&outcome);
}

devmem_status devmem_mpi_plan_test(devmem_mpi_plan *plan, bool *is_done)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    if (!is_done) {
        dm_outcome_set(&outcome, DEVMEM_ERR_ARGUMENT, "`is_done` is NULL");
        return dm_outcome_end(&outcome);
    }
    struct dm_plan *taken = take_if(&outcome, plan, true);
    *is_done = taken && dm_plan_test(taken);
    if (taken) {
        dm_plan_put_back(plan);
    }
    return dm_outcome_end(&outcome);
}

devmem_status devmem_mpi_plan_finish(devmem_mpi_plan *plan)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    struct dm_plan *taken = take_if(&outcome, plan, true);
    if (taken) {
        dm_plan_finish(&outcome, taken);
        dm_plan_put_back(plan);
    }
    return dm_outcome_end(&outcome);
}

devmem_status devmem_mpi_plan_destroy(devmem_mpi_plan *plan)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    if (plan && dm_plan_take(&outcome, plan)) {
        dm_plan_destroy(plan);
    }
    return dm_outcome_end(&outcome);
}
