/* One round of a plan. Once it is begun, MPI can complete it with no help from devmem. */
#include "interop/mpi/plan.h"

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests outlast the calls. */

/* Whether an MPI function succeeded. */
static bool check_mpi(struct dm_plan *plan, const char *function, int code)
{
    if (code != MPI_SUCCESS && plan->failed_code == MPI_SUCCESS) {
        plan->failed_function = function;
        plan->failed_code = code;
    }
    return code == MPI_SUCCESS;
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

/* ---- Waiting ---- */

static bool test_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    bool all_have_ended = true;
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        int ended = 0;
        if (piece->is_in_flight) {
            const int code = MPI_Test(&piece->request, &ended, MPI_STATUS_IGNORE);
            piece->is_in_flight = check_mpi(plan, "MPI_Test", code) && !ended;
        }
        all_have_ended &= !piece->is_in_flight;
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
        if (piece->is_in_flight) {
            check_mpi(plan, "MPI_Wait", MPI_Wait(&piece->request, MPI_STATUS_IGNORE));
            piece->is_in_flight = false;
        }
    }
}

static void wait_for_all(struct dm_plan *plan)
{
    wait_for_pieces(plan, &plan->out);
    wait_for_pieces(plan, &plan->in);
}

static void free_requests(const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->piece_count; index++) {
        if (way->pieces[index].request != MPI_REQUEST_NULL) {
            MPI_Request_free(&way->pieces[index].request);
        }
    }
}

void dm_plan_end_requests(struct dm_plan *plan)
{
    wait_for_all(plan);
    free_requests(&plan->out);
    free_requests(&plan->in);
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

/* The request is made in the first round, and again if MPI has freed it after a failure. */
static bool provide_request(struct dm_plan *plan, struct dm_plan_piece *piece, bool sends)
{
    if (piece->request != MPI_REQUEST_NULL) {
        return true;
    }
    void *data = plan->staging.bytes + piece->staged_at;
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = sends ? MPI_Send_init(data, piece->bytes, MPI_BYTE, piece->rank, DM_PLAN_TAG,
                                           plan->comm, &request)
                           : MPI_Recv_init(data, piece->bytes, MPI_BYTE, piece->rank, DM_PLAN_TAG,
                                           plan->comm, &request);
    piece->request = code == MPI_SUCCESS ? request : MPI_REQUEST_NULL;
    return check_mpi(plan, sends ? "MPI_Send_init" : "MPI_Recv_init", code);
}

static void start_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        piece->is_in_flight = provide_request(plan, piece, way->sends) &&
                              check_mpi(plan, "MPI_Start", MPI_Start(&piece->request));
    }
}

/* After a failure the parcels are still sent, and their headers tell the peers to ignore them. */
static void write_headers(const struct dm_plan *plan, devmem_status status)
{
    for (size_t index = 0; index < plan->out.piece_count; index++) {
        const struct dm_plan_piece *piece = &plan->out.pieces[index];
        if (piece->has_header) {
            header_of(plan, piece)->status = (int32_t)status;
        }
    }
}

void dm_plan_begin(struct dm_outcome *outcome, struct dm_plan *plan)
{
    wait_for_all(plan); /* for a round whose begin failed */
    plan->failed_code = MPI_SUCCESS;
    pack(outcome, plan);
    write_headers(plan, outcome->status);
    /* The sends come first, so that they travel while the receives are started. */
    start_pieces(plan, &plan->out);
    start_pieces(plan, &plan->in);
    report_mpi(outcome, plan);
    plan->phase = outcome->status == DEVMEM_OK ? DM_PLAN_BEGUN : DM_PLAN_IDLE;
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
    wait_for_pieces(plan, &plan->in);
    report_mpi(outcome, plan);
    check_headers(outcome, plan);
    const bool has_arrived = outcome->status == DEVMEM_OK;
    plan->phase = has_arrived && !unpack(outcome, plan) ? DM_PLAN_UNWRITTEN : DM_PLAN_IDLE;
    /* A send may end only when its peer answers, which has had the time of the copies for that. */
    wait_for_pieces(plan, &plan->out);
    report_mpi(outcome, plan);
}
