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
    if (plan->failed_code != MPI_SUCCESS) {
        dm_outcome_check_mpi(outcome, plan->failed_function, plan->failed_code);
    }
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
        if (piece->state == DM_PIECE_IN_FLIGHT) {
            const int code = MPI_Test(&piece->request, &ended, MPI_STATUS_IGNORE);
            if (!check_mpi(plan, "MPI_Test", code) || ended) {
                piece->state = DM_PIECE_IDLE;
            }
        }
        all_have_ended &= piece->state != DM_PIECE_IN_FLIGHT;
    }
    return all_have_ended;
}

bool dm_plan_test(struct dm_plan *plan)
{
    const bool have_gone = test_pieces(plan, &plan->out);
    return test_pieces(plan, &plan->in) && have_gone;
}

static inline void wait_for_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        if (piece->state == DM_PIECE_IN_FLIGHT) {
            check_mpi(plan, "MPI_Wait", MPI_Wait(&piece->request, MPI_STATUS_IGNORE));
            piece->state = DM_PIECE_IDLE;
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

/* ---- Peers that have left ---- */

static void retire_pieces(const struct dm_plan_way *way, int rank)
{
    for (size_t index = 0; index < way->piece_count; index++) {
        if (way->pieces[index].rank == rank) {
            way->pieces[index].state = DM_PIECE_RETIRED;
        }
    }
}

/* A farewell stays in the staging memory, since nothing comes after it. */
static const struct dm_plan_piece *retire_peers(const struct dm_plan *plan)
{
    const struct dm_plan_piece *farewell = NULL;
    for (size_t index = 0; index < plan->in.piece_count; index++) {
        const struct dm_plan_piece *piece = &plan->in.pieces[index];
        if (piece->has_header && header_of(plan, piece)->status == DM_PLAN_FAREWELL) {
            retire_pieces(&plan->out, piece->rank);
            retire_pieces(&plan->in, piece->rank);
            farewell = piece;
        }
    }
    return farewell;
}

static void report_farewell(struct dm_outcome *outcome, const struct dm_plan_piece *farewell)
{
    dm_outcome_set(outcome, DEVMEM_ERR_PEER,
                   "rank %d has destroyed the plan, or called MPI_Finalize", farewell->rank);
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

/* The request is made in the first round. */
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

/* It starts none after a failure, since that would take the place of the one that failed. */
static void start_pieces(struct dm_plan *plan, const struct dm_plan_way *way,
                         enum dm_piece_state state)
{
    bool is_well = true;
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        if (piece->state == state) {
            is_well = is_well && provide_request(plan, piece, way->sends) &&
                      check_mpi(plan, "MPI_Start", MPI_Start(&piece->request));
            piece->state = is_well ? DM_PIECE_IN_FLIGHT : DM_PIECE_OWED;
        }
    }
}

/* Starts the pieces in that state. The sends come first, so that they travel meanwhile. */
static void start_all(struct dm_plan *plan, enum dm_piece_state state)
{
    start_pieces(plan, &plan->out, state);
    start_pieces(plan, &plan->in, state);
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

/* Deals with what a failed round has left, and tells whether MPI can make another. */
static bool settle(struct dm_outcome *outcome, struct dm_plan *plan)
{
    if (plan->failed_code == MPI_SUCCESS) {
        wait_for_all(plan);
    }
    if (plan->failed_code != MPI_SUCCESS) {
        dm_outcome_set(outcome, DEVMEM_ERR_PEER,
                       "%s failed in an earlier round, so the plan can only be destroyed",
                       plan->failed_function);
        return false;
    }
    const struct dm_plan_piece *farewell = retire_peers(plan);
    if (farewell) {
        report_farewell(outcome, farewell);
    }
    write_headers(plan, DEVMEM_OK);
    return true;
}

void dm_plan_begin(struct dm_outcome *outcome, struct dm_plan *plan)
{
    plan->phase = DM_PLAN_IDLE;
    if (!plan->is_settled && !settle(outcome, plan)) {
        return;
    }
    plan->is_settled = false;
    if (outcome->status == DEVMEM_OK) {
        pack(outcome, plan);
    }
    if (outcome->status != DEVMEM_OK) {
        write_headers(plan, outcome->status);
    }
    start_all(plan, DM_PIECE_IDLE);
    report_mpi(outcome, plan);
    plan->phase = outcome->status == DEVMEM_OK ? DM_PLAN_BEGUN : DM_PLAN_IDLE;
}

/* ---- The last round ---- */

/* Each of the peer's receives gets a message, and each of its sends a receive. */
static void start_last_pieces(struct dm_plan *plan, const struct dm_plan_way *way)
{
    static const struct dm_parcel_header farewell = {DM_PLAN_FAREWELL};
    for (size_t index = 0; index < way->piece_count; index++) {
        struct dm_plan_piece *piece = &way->pieces[index];
        if (piece->state == DM_PIECE_RETIRED) {
            continue;
        }
        MPI_Request request = MPI_REQUEST_NULL;
        const int code = way->sends
                             ? MPI_Isend(&farewell, piece->has_header ? (int)sizeof farewell : 0,
                                         MPI_BYTE, piece->rank, DM_PLAN_TAG, plan->comm, &request)
                             : MPI_Irecv(plan->sink + piece->staged_at, piece->bytes, MPI_BYTE,
                                         piece->rank, DM_PLAN_TAG, plan->comm, &request);
        if (code == MPI_SUCCESS) {
            piece->request = request;
            piece->state = DM_PIECE_IN_FLIGHT;
        }
    }
}

void dm_plan_say_farewell(struct dm_plan *plan)
{
    start_all(plan, DM_PIECE_OWED);
    dm_plan_end_requests(plan);
    retire_peers(plan);
    start_last_pieces(plan, &plan->out);
    start_last_pieces(plan, &plan->in);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* ---- Finishing ---- */

static void check_headers(struct dm_outcome *outcome, const struct dm_plan *plan)
{
    for (size_t index = 0; index < plan->in.piece_count; index++) {
        const struct dm_plan_piece *piece = &plan->in.pieces[index];
        const int32_t status = piece->has_header ? header_of(plan, piece)->status : DEVMEM_OK;
        if (status == DM_PLAN_FAREWELL) {
            report_farewell(outcome, piece);
        } else if (status != DEVMEM_OK) {
            dm_outcome_set(outcome, DEVMEM_ERR_PEER,
                           "rank %d failed to begin this round with %s; its last error says why",
                           piece->rank, devmem_status_name((devmem_status)status));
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
    plan->is_settled = outcome->status == DEVMEM_OK;
}
