#include "interop/mpi/side.h"

#include <assert.h>
#include <inttypes.h>

enum {
    /* Shorter copies lose more to a GPU's latency than they gain by overlapping. */
    CHUNK_MIN = 256 << 10,
    CHUNK_MAX = 1 << 20,
    CHUNKS_WANTED = 4,
    /* From host to host nothing is staged, and only MPI's `int` counts set a limit. */
    CHUNK_UNSTAGED = 1 << 30,
};

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test. */

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t staged_chunk_size(size_t bytes)
{
    const size_t share = (bytes / CHUNKS_WANTED + CHUNK_MIN - 1) / CHUNK_MIN * CHUNK_MIN;
    return share ? smaller(share, CHUNK_MAX) : CHUNK_MIN;
}

size_t dm_mpi_side_ring_size(const struct dm_mpi_side *side)
{
    const size_t bytes = side->message->bytes;
    return side->range.is_on_host ? 0
                                  : smaller(bytes, DM_MPI_RING_CHUNKS * staged_chunk_size(bytes));
}

bool dm_mpi_side_has_many_copies(const struct dm_mpi_side *side)
{
    return !side->range.is_on_host && side->message->bytes > CHUNK_MIN;
}

#define fail(side, failure, format, ...)                                                           \
    do {                                                                                           \
        (side)->status = (failure);                                                                \
        dm_outcome_set((side)->outcome, (side)->status, "%s rank %d with tag %d: " format,         \
                       (side)->sends ? "sending to" : "receiving from", (side)->message->rank,     \
                       (side)->message->tag, __VA_ARGS__);                                         \
    } while (0)

void dm_mpi_side_check(struct dm_mpi_side *side, devmem_status status)
{
    if (status != DEVMEM_OK) {
        fail(side, status, "%s", dm_last_cause());
    }
}

/* A request that failed counts as ended. */
static void check_mpi(struct dm_mpi_side *side, const char *function, int code,
                      MPI_Request *request)
{
    if (!dm_outcome_check_mpi(side->outcome, function, code)) {
        side->status = DEVMEM_ERR_PEER;
        *request = MPI_REQUEST_NULL;
    }
}

static void post(struct dm_mpi_side *side, bool sends, MPI_Comm comm, void *data, size_t bytes,
                 MPI_Request *request)
{
    const int rank = side->message->rank;
    const int tag = side->message->tag;
    check_mpi(side, sends ? "MPI_Isend" : "MPI_Irecv",
              sends ? MPI_Isend(data, (int)bytes, MPI_BYTE, rank, tag, comm, request)
                    : MPI_Irecv(data, (int)bytes, MPI_BYTE, rank, tag, comm, request),
              request);
}

static bool has_ended(struct dm_mpi_side *side, MPI_Request *request, MPI_Status *status)
{
    int ended = 0;
    if (*request != MPI_REQUEST_NULL) {
        check_mpi(side, "MPI_Test", MPI_Test(request, &ended, status), request);
    }
    return *request == MPI_REQUEST_NULL;
}

/* ---- The chunks ---- */

static struct dm_mpi_chunk *state_of(struct dm_mpi_side *side, size_t chunk)
{
    return &side->in_flight[chunk % DM_MPI_RING_CHUNKS];
}

static size_t length_of(const struct dm_mpi_side *side, size_t chunk)
{
    return smaller(side->chunk_size, side->message->bytes - chunk * side->chunk_size);
}

static size_t staging_offset_of(const struct dm_mpi_side *side, size_t chunk)
{
    const size_t offset = side->ring + chunk % DM_MPI_RING_CHUNKS * side->chunk_size;
    assert(offset + length_of(side, chunk) <= side->workspace->size);
    return offset;
}

static void begin_copy(struct dm_mpi_side *side, size_t chunk)
{
    if (side->range.is_on_host || side->status != DEVMEM_OK) {
        return;
    }
    const struct end {
        devmem_buffer *buffer;
        int place;
        size_t offset;
    } ends[] = {{dm_mpi_range_buffer(&side->range), side->range.place, chunk * side->chunk_size},
                {side->workspace->buffer, DEVMEM_PLACE_HOST, staging_offset_of(side, chunk)}};
    const struct end to = ends[side->sends];
    const struct end from = ends[!side->sends];
    const size_t bytes = length_of(side, chunk);
    if (!side->queue) {
        dm_mpi_side_check(side, devmem_copy(to.buffer, to.place, to.offset, from.buffer, from.place,
                                            from.offset, bytes));
        return;
    }
    dm_mpi_side_check(side, devmem_queue_copy(side->queue, to.buffer, to.place, to.offset,
                                              from.buffer, from.place, from.offset, bytes));
    if (side->status == DEVMEM_OK) {
        dm_mpi_side_check(side, devmem_queue_record(side->queue, &state_of(side, chunk)->event));
    }
}

static bool copy_has_ended(struct dm_mpi_side *side, size_t chunk)
{
    devmem_event **event = &state_of(side, chunk)->event;
    if (*event && devmem_event_is_done(*event)) {
        dm_mpi_side_check(side, devmem_event_wait(*event));
        devmem_event_destroy(*event);
        *event = NULL;
    }
    return !*event;
}

static void begin_message(struct dm_mpi_side *side, size_t chunk)
{
    unsigned char *data = side->range.is_on_host
                              ? (unsigned char *)side->range.address + chunk * side->chunk_size
                              : side->workspace->bytes + staging_offset_of(side, chunk);
    const bool is_lost = side->sends && side->status != DEVMEM_OK;
    post(side, side->sends, side->channel->forward, data, is_lost ? 0 : length_of(side, chunk),
         &state_of(side, chunk)->request);
}

static bool message_has_ended(struct dm_mpi_side *side, size_t chunk)
{
    MPI_Status status;
    if (!has_ended(side, &state_of(side, chunk)->request, &status)) {
        return false;
    }
    int received = 0;
    if (!side->sends && side->status == DEVMEM_OK &&
        (MPI_Get_count(&status, MPI_BYTE, &received) != MPI_SUCCESS ||
         (size_t)received != length_of(side, chunk))) {
        fail(side, DEVMEM_ERR_PEER, "that rank failed after %zu bytes", chunk * side->chunk_size);
    }
    return true;
}

static const struct step {
    void (*begin)(struct dm_mpi_side *side, size_t chunk);
    bool (*has_ended)(struct dm_mpi_side *side, size_t chunk);
} copying = {begin_copy, copy_has_ended}, messaging = {begin_message, message_has_ended};

/* At most one step of each kind, so that the sides of an exchange take turns. */
static bool move(struct dm_mpi_side *side)
{
    const struct step *first = side->sends ? &copying : &messaging;
    const struct step *second = side->sends ? &messaging : &copying;
    assert(side->finished <= side->passed && side->passed <= side->begun);
    assert(side->begun - side->finished <= DM_MPI_RING_CHUNKS);
    const size_t before = side->begun + side->passed + side->finished;
    if (side->passed < side->begun && first->has_ended(side, side->passed)) {
        second->begin(side, side->passed++);
    }
    if (side->finished < side->passed && second->has_ended(side, side->finished)) {
        side->finished++;
    }
    if (side->begun < smaller(side->chunks, side->finished + DM_MPI_RING_CHUNKS)) {
        first->begin(side, side->begun++);
    }
    if (side->finished == side->chunks) {
        side->phase = DM_MPI_SIDE_ENDED;
    }
    return side->begun + side->passed + side->finished != before;
}

/* ---- The terms ---- */

static void tell(struct dm_mpi_side *side)
{
    side->has_told = true;
    side->ours =
        (struct dm_terms){side->message->bytes, (int32_t)side->status, side->range.is_on_host};
    post(side, true, side->sends ? side->channel->forward : side->channel->backward, &side->ours,
         sizeof side->ours, &side->telling);
    if (side->telling == MPI_REQUEST_NULL) {
        side->ours.status = DEVMEM_ERR_PEER;
    }
}

void dm_mpi_side_start(struct dm_mpi_side *side)
{
    side->telling = MPI_REQUEST_NULL;
    side->theirs.status = DEVMEM_ERR_PEER; /* until they arrive */
    side->chunk_size = staged_chunk_size(side->message->bytes);
    post(side, false, side->sends ? side->channel->backward : side->channel->forward, &side->theirs,
         sizeof side->theirs, &side->hearing);
    /* A tracked receiver must know the verdict before it opens its access, which may yet fail. */
    if (side->sends || !side->range.is_tracked || side->status != DEVMEM_OK) {
        tell(side);
    }
}

static bool both_accept(struct dm_mpi_side *side)
{
    const struct dm_terms *theirs = &side->theirs;
    if (theirs->status != DEVMEM_OK) {
        fail(side, DEVMEM_ERR_PEER, "that rank refused its side with %s; its last error says why",
             devmem_status_name((devmem_status)theirs->status));
    } else if (theirs->bytes != side->message->bytes) {
        fail(side, DEVMEM_ERR_RANGE, "this rank has %zu bytes, but that one %s %" PRIu64,
             side->message->bytes, side->sends ? "expects" : "sends", theirs->bytes);
    } else {
        return side->ours.status == DEVMEM_OK;
    }
    return false;
}

static bool agree(struct dm_mpi_side *side)
{
    const size_t bytes = side->message->bytes;
    if (side->sends && side->begun == 0 && bytes > 0 && !side->range.is_on_host) {
        begin_copy(side, side->begun++);
    }
    if (!has_ended(side, &side->hearing, MPI_STATUS_IGNORE)) {
        return false;
    }
    if (!side->has_told) {
        if (side->theirs.status == DEVMEM_OK && side->theirs.bytes == bytes) {
            dm_mpi_side_check(side, dm_mpi_range_begin_writing(&side->range, bytes));
        }
        tell(side);
    }
    if (!has_ended(side, &side->telling, MPI_STATUS_IGNORE) || !copy_has_ended(side, 0)) {
        return false;
    }
    if (side->ours.is_on_host && side->theirs.is_on_host) {
        side->chunk_size = CHUNK_UNSTAGED;
    }
    side->chunks = bytes / side->chunk_size + (bytes % side->chunk_size != 0);
    side->phase = both_accept(side) ? DM_MPI_SIDE_MOVING : DM_MPI_SIDE_ENDED;
    return true;
}

bool dm_mpi_side_advance(struct dm_mpi_side *side)
{
    const bool has_agreed = side->phase == DM_MPI_SIDE_AGREEING && agree(side);
    return (side->phase == DM_MPI_SIDE_MOVING && move(side)) || has_agreed;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
