/* One round of a plan. Once it is begun, MPI can complete it with no help from devmem. */
#include "interop/mpi/plan.h"

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests outlast the calls. */

/* A request that failed counts as ended. */
static void check_mpi(struct dm_plan *plan, const char *function, int code,
                      struct dm_plan_piece *piece)
{
    if (code == MPI_SUCCESS) {
        return;
    }
    piece->request = MPI_REQUEST_NULL;
    if (plan->failed_code == MPI_SUCCESS) {
        plan->failed_function = function;
        plan->failed_code = code;
    }
}

static void report_mpi(struct dm_outcome *outcome, const struct dm_plan *plan)
{
    dm_outcome_check_mpi(outcome, plan->failed_function, plan->failed_code);
}

static struct dm_parcel_header *header_of(const struct dm_plan *plan,
                                          const struct dm_plan_piece *piece)
{
    return (void *)(plan->staging.bytes + piece->staged_at);
}

/* ---- Beginning ---- */

static void pack(struct dm_outcome *outcome, const struct dm_plan *plan)
{
    for (size_t index = 0; index < plan->out.message_count; index++) {
        const struct dm_plan_message *message = &plan->out.messages[index];
        const devmem_status status =
            dm_mpi_rect_pack(&message->rect, plan->staging, message->staged_at);
        if (status != DEVMEM_OK) {
            dm_plan_blame(outcome, status, true, &message->rect.given, dm_last_cause());
            return;
        }
    }
}

/* After a failure the pieces are still sent, but with nothing in them besides the header. */
static void post_sends(struct dm_plan *plan, devmem_status status)
{
    for (size_t index = 0; index < plan->out.piece_count; index++) {
        struct dm_plan_piece *piece = &plan->out.pieces[index];
        int bytes = status == DEVMEM_OK ? piece->bytes : 0;
        if (piece->has_header) {
            header_of(plan, piece)->status = (int32_t)status;
            bytes = bytes ? bytes : (int)sizeof(struct dm_parcel_header);
        }
        check_mpi(plan, "MPI_Isend",
                  MPI_Isend(plan->staging.bytes + piece->staged_at, bytes, MPI_BYTE, piece->rank,
                            DM_PLAN_TAG, plan->comm, &piece->request),
                  piece);
    }
}

static void post_receives(struct dm_plan *plan)
{
    for (size_t index = 0; index < plan->in.piece_count; index++) {
        struct dm_plan_piece *piece = &plan->in.pieces[index];
        check_mpi(plan, "MPI_Irecv",
                  MPI_Irecv(plan->staging.bytes + piece->staged_at, piece->bytes, MPI_BYTE,
                            piece->rank, DM_PLAN_TAG, plan->comm, &piece->request),
                  piece);
    }
}

void dm_plan_begin(struct dm_outcome *outcome, struct dm_plan *plan)
{
    dm_plan_wait(plan); /* for a round whose begin failed */
    plan->failed_code = MPI_SUCCESS;
    pack(outcome, plan);
    /* The sends come first, so that they travel while the receives are posted. */
    post_sends(plan, outcome->status);
    post_receives(plan);
    report_mpi(outcome, plan);
    plan->phase = outcome->status == DEVMEM_OK ? DM_PLAN_BEGUN : DM_PLAN_IDLE;
}

/* ---- Waiting ---- */

static bool test_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    bool all_have_ended = true;
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        int ended = 0;
        if (piece->request != MPI_REQUEST_NULL) {
            check_mpi(plan, "MPI_Test", MPI_Test(&piece->request, &ended, MPI_STATUS_IGNORE),
                      piece);
        }
        all_have_ended &= piece->request == MPI_REQUEST_NULL;
    }
    return all_have_ended;
}

bool dm_plan_test(struct dm_plan *plan)
{
    const bool have_gone = test_pieces(plan, &plan->out);
    return test_pieces(plan, &plan->in) && have_gone;
}

static void wait_for_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        if (piece->request != MPI_REQUEST_NULL) {
            check_mpi(plan, "MPI_Wait", MPI_Wait(&piece->request, MPI_STATUS_IGNORE), piece);
        }
    }
}

void dm_plan_wait(struct dm_plan *plan)
{
    wait_for_pieces(plan, &plan->out);
    wait_for_pieces(plan, &plan->in);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* ---- Finishing ---- */

static void check_headers(struct dm_outcome *outcome, const struct dm_plan *plan)
{
    for (size_t index = 0; index < plan->in.piece_count; index++) {
        const struct dm_plan_piece *piece = &plan->in.pieces[index];
        if (piece->has_header && header_of(plan, piece)->status != DEVMEM_OK) {
            dm_outcome_set(outcome, DEVMEM_ERR_PEER,
                           "rank %d failed to begin this round with %s; its last error says why",
                           piece->rank,
                           devmem_status_name((devmem_status)header_of(plan, piece)->status));
        }
    }
}

static bool went_well(struct dm_outcome *outcome, const struct dm_plan_message *received,
                      devmem_status status)
{
    if (status != DEVMEM_OK) {
        dm_plan_blame(outcome, status, false, &received->rect.given, dm_last_cause());
    }
    return status == DEVMEM_OK;
}

/* None is written unless all can be. The first copy makes its own checks in time for that. */
static bool unpack(struct dm_outcome *outcome, const struct dm_plan *plan)
{
    bool is_well = true;
    for (size_t index = 1; is_well && index < plan->in.message_count; index++) {
        const struct dm_plan_message *message = &plan->in.messages[index];
        is_well = went_well(outcome, message, dm_mpi_rect_check_unpack(&message->rect));
    }
    for (size_t index = 0; is_well && index < plan->in.message_count; index++) {
        const struct dm_plan_message *message = &plan->in.messages[index];
        is_well = went_well(outcome, message,
                            dm_mpi_rect_unpack(&message->rect, plan->staging, message->staged_at));
    }
    return is_well;
}

void dm_plan_finish(struct dm_outcome *outcome, struct dm_plan *plan)
{
    dm_plan_wait(plan);
    report_mpi(outcome, plan);
    check_headers(outcome, plan);
    const bool has_arrived = outcome->status == DEVMEM_OK;
    plan->phase = has_arrived && !unpack(outcome, plan) ? DM_PLAN_UNWRITTEN : DM_PLAN_IDLE;
}
