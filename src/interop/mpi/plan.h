/*
 * An exchange that is set up once.
 *
 * The ranks compare their sizes when they create it, and it has a communicator of its own. So in a
 * round nothing is left to agree on, and a rank sends each peer one parcel: a header with the
 * status of its begin, and then its messages for that peer in the order of their tags. A peer that
 * gets no messages still gets the header. All parcels lie side by side in the plan's staging
 * memory.
 *
 * A destroy is a last round, whose parcels are only headers that say farewell. A peer finds that in
 * its own next round or destroy, and the two then send each other nothing more. The destroy does
 * not wait for this, so the plan lingers, without its staging memory, until each peer's parcel has
 * come.
 */
#ifndef DM_INTEROP_MPI_PLAN_H
#define DM_INTEROP_MPI_PLAN_H

#include "interop/mpi/communicator.h"
#include "interop/mpi/rect.h"

enum {
    /* MPI counts in `int`, so a longer parcel travels in several pieces. */
    DM_PLAN_PIECE_MAX = 1 << 30,
    DM_PLAN_TAG = 0,
    DM_PLAN_FAREWELL = -1 /* in a header, in place of a status */
};

struct dm_parcel_header {
    _Alignas(16) int32_t status;
};

struct dm_plan_message {
    struct dm_mpi_rect rect;
    size_t staged_at;
};

enum dm_piece_state {
    DM_PIECE_IDLE,
    DM_PIECE_IN_FLIGHT,
    DM_PIECE_OWED,   /* it belongs to a round, but MPI failed to start it */
    DM_PIECE_RETIRED /* its peer has said farewell */
};

/* A part of a parcel, which is one message to MPI. */
struct dm_plan_piece {
    int rank;
    bool has_header; /* it is the parcel's first */
    size_t staged_at;
    int bytes;
    MPI_Request request; /* persistent, until the farewell */
    enum dm_piece_state state;
};

/* All that goes out, or all that comes in. */
struct dm_plan_way {
    bool sends;
    struct dm_plan_message *messages; /* in the caller's order */
    size_t message_count;
    struct dm_plan_piece *pieces;
    size_t piece_count;
};

struct dm_plan {
    MPI_Comm comm;
    struct dm_plan_way out, in;
    struct dm_mpi_staging staging;
    /* Takes the parcels that come after the destroy. Its pages are untouched until then. */
    unsigned char *sink;
    enum {
        DM_PLAN_IDLE,
        DM_PLAN_BEGUN,
        DM_PLAN_UNWRITTEN /* its finish could not copy: try that again, or begin a new round */
    } phase;
    /* The last finish went well, so nothing is in flight, and every header says DEVMEM_OK. */
    bool is_settled;
    /* The first failure in MPI, after which the ranks may be out of step, so no round follows. */
    const char *failed_function;
    int failed_code;
    struct dm_plan *next_lingering;
};

struct dm_plan_list {
    const devmem_mpi_rect *rects;
    size_t count;
};

/* ---- plan_layout.c: this rank's own part of the setting up ---- */

/* Checks the lists and gets all memory. NULL after a failure. */
struct dm_plan *dm_plan_lay_out(struct dm_outcome *outcome, const struct dm_channel *channel,
                                struct dm_plan_list sends, struct dm_plan_list receives);

/* Puts the messages to or from one rank in `out`, in the order of their tags, and counts them. */
size_t dm_plan_messages_with(const struct dm_plan_way *way, int rank,
                             struct dm_plan_message *out[DEVMEM_MPI_MESSAGES_MAX]);

/* Records a failure, and names the message that it is about. */
void dm_plan_blame(struct dm_outcome *outcome, devmem_status status, bool sends,
                   const devmem_mpi_rect *message, const char *cause);

/* Frees the communicator and the staging memory, which a lingering plan does not need. */
void dm_plan_strip(struct dm_plan *plan);

/* Waits for its messages first. NULL is fine. */
void dm_plan_free(struct dm_plan *plan);

/* ---- plan_agreement.c: the part that the ranks do together ---- */

/* Every rank calls it. After a failure of its own it passes that in `outcome`, and `plan` may be
 * NULL. Either all end well, and the plan has its communicator, or none does. */
void dm_plan_agree(struct dm_outcome *outcome, const struct dm_channel *channel,
                   struct dm_plan *plan);

/* ---- plan_round.c ---- */

void dm_plan_begin(struct dm_outcome *outcome, struct dm_plan *plan);
void dm_plan_finish(struct dm_outcome *outcome, struct dm_plan *plan);

/* Whether all pieces have gone and come. */
bool dm_plan_test(struct dm_plan *plan);

/* Waits until they have, and frees their requests. */
void dm_plan_end_requests(struct dm_plan *plan);

/* Waits for a round that has not ended, and starts the last one. */
void dm_plan_say_farewell(struct dm_plan *plan);

#endif
