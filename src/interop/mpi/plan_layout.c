/* Checking a plan's messages, and giving each its part of the staging memory. */
#include "interop/mpi/lists.h"
#include "interop/mpi/plan.h"

#include <stdlib.h>

enum {
    PARCEL_ALIGNMENT = 64 /* a cache line */
};

void dm_plan_blame(struct dm_outcome *outcome, devmem_status status, bool sends,
                   const devmem_mpi_rect *message, const char *cause)
{
    dm_outcome_set(outcome, status, "%s rank %d with tag %d: %s",
                   sends ? "sending to" : "receiving from", message->rank, message->tag, cause);
}

static void *check_memory(struct dm_outcome *outcome, void *memory)
{
    if (!memory) {
        dm_outcome_set(outcome, DEVMEM_ERR_HOST_MEMORY, "the host has no memory left");
    }
    return memory;
}

static void *allocate(struct dm_outcome *outcome, size_t count, size_t size)
{
    return check_memory(outcome, calloc(count ? count : 1, size));
}

/* ---- The messages ---- */

static void check_pair(struct dm_outcome *outcome, bool sends, const struct dm_mpi_rect *a,
                       const struct dm_mpi_rect *b)
{
    if (a->given.rank == b->given.rank && a->given.tag == b->given.tag) {
        dm_refuse_twin(outcome, sends, a->given.rank, a->given.tag);
    } else if (!sends && dm_mpi_rects_overlap(a, b)) {
        dm_outcome_set(
            outcome, DEVMEM_ERR_OVERLAP,
            "the bytes from rank %d with tag %d would land on those from rank %d with tag %d",
            a->given.rank, a->given.tag, b->given.rank, b->given.tag);
    }
}

static void add_message(struct dm_outcome *outcome, struct dm_plan_way *way,
                        const devmem_mpi_rect *given)
{
    struct dm_mpi_rect *rect = &way->messages[way->message_count].rect;
    const devmem_status status = dm_mpi_rect_check(rect, given, !way->sends);
    if (status != DEVMEM_OK) {
        dm_plan_blame(outcome, status, way->sends, given, dm_last_cause());
        return;
    }
    for (size_t earlier = 0; earlier < way->message_count; earlier++) {
        check_pair(outcome, way->sends, &way->messages[earlier].rect, rect);
    }
    way->message_count++;
}

static bool add_messages(struct dm_outcome *outcome, const struct dm_channel *channel,
                         struct dm_plan_way *way, struct dm_plan_list list)
{
    if (!dm_check_list(outcome, list.rects, list.count, way->sends)) {
        return false;
    }
    way->messages = allocate(outcome, list.count, sizeof *way->messages);
    for (size_t index = 0; way->messages && index < list.count; index++) {
        const devmem_mpi_rect *given = &list.rects[index];
        if (outcome->status == DEVMEM_OK && given->rank != MPI_PROC_NULL &&
            dm_check_rank_and_tag(outcome, channel, given->rank, given->tag)) {
            add_message(outcome, way, given);
        }
    }
    return outcome->status == DEVMEM_OK;
}

size_t dm_plan_messages_with(const struct dm_plan_way *way, int rank,
                             struct dm_plan_message *out[DEVMEM_MPI_MESSAGES_MAX])
{
    size_t count = 0;
    for (size_t index = 0; index < way->message_count; index++) {
        struct dm_plan_message *message = &way->messages[index];
        if (message->rect.given.rank == rank) {
            size_t at = count++;
            for (; at > 0 && out[at - 1]->rect.given.tag > message->rect.given.tag; at--) {
                out[at] = out[at - 1];
            }
            out[at] = message;
        }
    }
    return count;
}

/* ---- The parcels ---- */

struct peers {
    int ranks[2 * DEVMEM_MPI_MESSAGES_MAX];
    size_t count;
};

static void add_peers(struct peers *peers, const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->message_count; index++) {
        const int rank = way->messages[index].rect.given.rank;
        size_t at = 0;
        while (at < peers->count && peers->ranks[at] != rank) {
            at++;
        }
        peers->ranks[at] = rank;
        peers->count += at == peers->count;
    }
}

/* The caller has made sure that the sum fits. `end` is that of the staging memory so far. */
static void add_parcel(struct dm_plan_way *way, int rank, size_t *end)
{
    struct dm_plan_message *messages[DEVMEM_MPI_MESSAGES_MAX];
    const size_t count = dm_plan_messages_with(way, rank, messages);
    const size_t start = (*end + PARCEL_ALIGNMENT - 1) / PARCEL_ALIGNMENT * PARCEL_ALIGNMENT;
    *end = start + sizeof(struct dm_parcel_header);
    for (size_t index = 0; index < count; index++) {
        messages[index]->staged_at = *end;
        *end += messages[index]->rect.bytes;
    }
    for (size_t at = start; at < *end; at += DM_PLAN_PIECE_MAX) {
        way->pieces[way->piece_count++] = (struct dm_plan_piece){
            .rank = rank,
            .has_header = at == start,
            .staged_at = at,
            .bytes = *end - at < DM_PLAN_PIECE_MAX ? (int)(*end - at) : DM_PLAN_PIECE_MAX,
            .request = MPI_REQUEST_NULL};
    }
}

static bool add_parcels(struct dm_outcome *outcome, struct dm_plan_way *way,
                        const struct peers *peers, size_t *end)
{
    size_t most = peers->count * (PARCEL_ALIGNMENT + sizeof(struct dm_parcel_header));
    for (size_t index = 0; index < way->message_count; index++) {
        if (__builtin_add_overflow(most, way->messages[index].rect.bytes, &most) ||
            most > SIZE_MAX / 4) {
            dm_outcome_set(outcome, DEVMEM_ERR_HOST_MEMORY, "no host could stage so many bytes");
            return false;
        }
    }
    way->pieces = allocate(outcome, peers->count + most / DM_PLAN_PIECE_MAX, sizeof *way->pieces);
    for (size_t index = 0; way->pieces && index < peers->count; index++) {
        add_parcel(way, peers->ranks[index], end);
    }
    return way->pieces != NULL;
}

static bool names_a_device(const struct dm_plan_way *way)
{
    for (size_t index = 0; index < way->message_count; index++) {
        if (way->messages[index].rect.given.place != DEVMEM_PLACE_HOST) {
            return true;
        }
    }
    return false;
}

static bool provide_staging(struct dm_outcome *outcome, struct dm_plan *plan)
{
    struct peers peers = {.count = 0};
    size_t size = 0;
    add_peers(&peers, &plan->out);
    add_peers(&peers, &plan->in);
    /* What comes in lies first, so that it has the same offsets in the sink. */
    if (!add_parcels(outcome, &plan->in, &peers, &size)) {
        return false;
    }
    plan->sink = check_memory(outcome, malloc(size ? size : 1));
    if (!plan->sink || !add_parcels(outcome, &plan->out, &peers, &size)) {
        return false;
    }
    /* Pinning would start a device, which messages between hosts do not need. */
    const unsigned flags =
        names_a_device(&plan->out) || names_a_device(&plan->in) ? DEVMEM_PINNED : 0;
    devmem_status status = devmem_buffer_create(size, 1, flags, &plan->staging.buffer);
    if (status == DEVMEM_OK) {
        plan->staging.bytes = devmem_buffer_data(plan->staging.buffer);
        status = devmem_buffer_set_name(plan->staging.buffer, "MPI staging");
    }
    if (status != DEVMEM_OK) {
        dm_outcome_set(outcome, status, "staging: %s", dm_last_cause());
    }
    return status == DEVMEM_OK;
}

struct dm_plan *dm_plan_lay_out(struct dm_outcome *outcome, const struct dm_channel *channel,
                                struct dm_plan_list sends, struct dm_plan_list receives)
{
    struct dm_plan *plan = allocate(outcome, 1, sizeof *plan);
    if (!plan) {
        return NULL;
    }
    plan->comm = MPI_COMM_NULL;
    plan->out.sends = true;
    if (add_messages(outcome, channel, &plan->out, sends) &&
        add_messages(outcome, channel, &plan->in, receives) && provide_staging(outcome, plan)) {
        return plan;
    }
    dm_plan_free(plan);
    return NULL;
}

void dm_plan_strip(struct dm_plan *plan)
{
    if (plan->comm != MPI_COMM_NULL) {
        MPI_Comm_free(&plan->comm); /* MPI keeps it for as long as a request needs it */
    }
    devmem_buffer_destroy(plan->staging.buffer);
    plan->staging = (struct dm_mpi_staging){NULL, NULL};
}

void dm_plan_free(struct dm_plan *plan)
{
    if (!plan) {
        return;
    }
    dm_plan_end_requests(plan);
    dm_plan_strip(plan);
    free(plan->sink);
    free(plan->out.messages);
    free(plan->out.pieces);
    free(plan->in.messages);
    free(plan->in.pieces);
    free(plan);
}
