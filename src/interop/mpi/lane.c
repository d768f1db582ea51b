#include "interop/mpi/lane.h"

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

size_t dm_mpi_lane_ring_size(const struct dm_mpi_lane *lane)
{
    const size_t bytes = lane->message->bytes;
    return lane->range.is_on_host ? 0 : smaller(bytes, DM_RING_SLOTS * staged_chunk_size(bytes));
}

bool dm_mpi_lane_has_many_copies(const struct dm_mpi_lane *lane)
{
    return !lane->range.is_on_host && lane->message->bytes > CHUNK_MIN;
}

#define fail(lane, failure, format, ...)                                                           \
    do {                                                                                           \
        (lane)->status = (failure);                                                                \
        dm_outcome_set((lane)->outcome, (lane)->status, "%s rank %d with tag %d: " format,         \
                       (lane)->sends ? "sending to" : "receiving from", (lane)->message->rank,     \
                       (lane)->message->tag, __VA_ARGS__);                                         \
    } while (0)

void dm_mpi_lane_check(struct dm_mpi_lane *lane, devmem_status status)
{
    if (status != DEVMEM_OK) {
        fail(lane, status, "%s", dm_last_cause());
    }
}

/* A request that failed counts as ended. */
static void check_mpi(struct dm_mpi_lane *lane, const char *function, int code,
                      MPI_Request *request)
{
    if (!dm_outcome_check_mpi(lane->outcome, function, code)) {
        lane->status = DEVMEM_ERR_PEER;
        *request = MPI_REQUEST_NULL;
    }
}

static void post(struct dm_mpi_lane *lane, bool sends, MPI_Comm comm, void *data, size_t bytes,
                 MPI_Request *request)
{
    const int rank = lane->message->rank;
    const int tag = lane->message->tag;
    check_mpi(lane, sends ? "MPI_Isend" : "MPI_Irecv",
              sends ? MPI_Isend(data, (int)bytes, MPI_BYTE, rank, tag, comm, request)
                    : MPI_Irecv(data, (int)bytes, MPI_BYTE, rank, tag, comm, request),
              request);
}

static bool has_ended(struct dm_mpi_lane *lane, MPI_Request *request, MPI_Status *status)
{
    int ended = 0;
    if (*request != MPI_REQUEST_NULL) {
        check_mpi(lane, "MPI_Test", MPI_Test(request, &ended, status), request);
    }
    return *request == MPI_REQUEST_NULL;
}

/* ---- The chunks ---- */

static struct dm_ring_slot *slot_of(struct dm_mpi_lane *lane, size_t chunk)
{
    return &lane->slots[chunk % DM_RING_SLOTS];
}

static size_t length_of(const struct dm_mpi_lane *lane, size_t chunk)
{
    return smaller(lane->chunk_size, lane->message->bytes - chunk * lane->chunk_size);
}

static size_t staging_offset_of(const struct dm_mpi_lane *lane, size_t chunk)
{
    return lane->ring + chunk % DM_RING_SLOTS * lane->chunk_size;
}

static void begin_copy(struct dm_mpi_lane *lane, size_t chunk)
{
    if (lane->range.is_on_host || lane->status != DEVMEM_OK) {
        return;
    }
    const struct end {
        devmem_buffer *buffer;
        int place;
        size_t offset;
    } ends[] = {{dm_mpi_range_buffer(&lane->range), lane->range.place, chunk * lane->chunk_size},
                {lane->staging->buffer, DEVMEM_PLACE_HOST, staging_offset_of(lane, chunk)}};
    const struct end to = ends[lane->sends];
    const struct end from = ends[!lane->sends];
    const size_t bytes = length_of(lane, chunk);
    if (!lane->queue) {
        dm_mpi_lane_check(lane, devmem_copy(to.buffer, to.place, to.offset, from.buffer, from.place,
                                            from.offset, bytes));
        return;
    }
    dm_mpi_lane_check(lane, devmem_queue_copy(lane->queue, to.buffer, to.place, to.offset,
                                              from.buffer, from.place, from.offset, bytes));
    if (lane->status == DEVMEM_OK) {
        dm_mpi_lane_check(lane, devmem_queue_record(lane->queue, &slot_of(lane, chunk)->event));
    }
}

static bool copy_has_ended(struct dm_mpi_lane *lane, size_t chunk)
{
    devmem_event **event = &slot_of(lane, chunk)->event;
    if (*event && devmem_event_is_done(*event)) {
        dm_mpi_lane_check(lane, devmem_event_wait(*event));
        devmem_event_destroy(*event);
        *event = NULL;
    }
    return !*event;
}

static void begin_message(struct dm_mpi_lane *lane, size_t chunk)
{
    unsigned char *data = lane->range.is_on_host
                              ? (unsigned char *)lane->range.address + chunk * lane->chunk_size
                              : lane->staging->bytes + staging_offset_of(lane, chunk);
    const bool is_lost = lane->sends && lane->status != DEVMEM_OK;
    post(lane, lane->sends, lane->channel->forward, data, is_lost ? 0 : length_of(lane, chunk),
         &slot_of(lane, chunk)->request);
}

static bool message_has_ended(struct dm_mpi_lane *lane, size_t chunk)
{
    MPI_Status status;
    if (!has_ended(lane, &slot_of(lane, chunk)->request, &status)) {
        return false;
    }
    int received = 0;
    if (!lane->sends && lane->status == DEVMEM_OK &&
        (MPI_Get_count(&status, MPI_BYTE, &received) != MPI_SUCCESS ||
         (size_t)received != length_of(lane, chunk))) {
        fail(lane, DEVMEM_ERR_PEER, "that rank failed after %zu bytes", chunk * lane->chunk_size);
    }
    return true;
}

static const struct step {
    void (*begin)(struct dm_mpi_lane *lane, size_t chunk);
    bool (*has_ended)(struct dm_mpi_lane *lane, size_t chunk);
} copying = {begin_copy, copy_has_ended}, messaging = {begin_message, message_has_ended};

/* At most one step of each kind, so that the lanes of an exchange take turns. */
static bool move(struct dm_mpi_lane *lane)
{
    const struct step *first = lane->sends ? &copying : &messaging;
    const struct step *second = lane->sends ? &messaging : &copying;
    const size_t before = lane->begun + lane->passed + lane->finished;
    if (lane->passed < lane->begun && first->has_ended(lane, lane->passed)) {
        second->begin(lane, lane->passed++);
    }
    if (lane->finished < lane->passed && second->has_ended(lane, lane->finished)) {
        lane->finished++;
    }
    if (lane->begun < smaller(lane->chunks, lane->finished + DM_RING_SLOTS)) {
        first->begin(lane, lane->begun++);
    }
    if (lane->finished == lane->chunks) {
        lane->phase = DM_MPI_LANE_ENDED;
    }
    return lane->begun + lane->passed + lane->finished != before;
}

/* ---- The terms ---- */

static void tell(struct dm_mpi_lane *lane)
{
    lane->has_told = true;
    lane->ours =
        (struct dm_terms){lane->message->bytes, (int32_t)lane->status, lane->range.is_on_host};
    post(lane, true, lane->sends ? lane->channel->forward : lane->channel->backward, &lane->ours,
         sizeof lane->ours, &lane->telling);
    if (lane->telling == MPI_REQUEST_NULL) {
        lane->ours.status = DEVMEM_ERR_PEER;
    }
}

void dm_mpi_lane_start(struct dm_mpi_lane *lane)
{
    lane->telling = MPI_REQUEST_NULL;
    lane->theirs.status = DEVMEM_ERR_PEER; /* until they arrive */
    lane->chunk_size = staged_chunk_size(lane->message->bytes);
    post(lane, false, lane->sends ? lane->channel->backward : lane->channel->forward, &lane->theirs,
         sizeof lane->theirs, &lane->hearing);
    /* A tracked receiver must know the verdict before it opens its access, which may yet fail. */
    if (lane->sends || !lane->range.is_tracked || lane->status != DEVMEM_OK) {
        tell(lane);
    }
}

static bool both_accept(struct dm_mpi_lane *lane)
{
    const struct dm_terms *theirs = &lane->theirs;
    if (theirs->status != DEVMEM_OK) {
        fail(lane, DEVMEM_ERR_PEER, "that rank refused its side with %s; its last error says why",
             devmem_status_name((devmem_status)theirs->status));
    } else if (theirs->bytes != lane->message->bytes) {
        fail(lane, DEVMEM_ERR_RANGE, "this rank has %zu bytes, but that one %s %" PRIu64,
             lane->message->bytes, lane->sends ? "expects" : "sends", theirs->bytes);
    } else {
        return lane->ours.status == DEVMEM_OK;
    }
    return false;
}

static bool agree(struct dm_mpi_lane *lane)
{
    const size_t bytes = lane->message->bytes;
    if (lane->sends && lane->begun == 0 && bytes > 0 && !lane->range.is_on_host) {
        begin_copy(lane, lane->begun++);
    }
    if (!has_ended(lane, &lane->hearing, MPI_STATUS_IGNORE)) {
        return false;
    }
    if (!lane->has_told) {
        if (lane->theirs.status == DEVMEM_OK && lane->theirs.bytes == bytes) {
            dm_mpi_lane_check(lane, dm_mpi_range_begin_writing(&lane->range, bytes));
        }
        tell(lane);
    }
    if (!has_ended(lane, &lane->telling, MPI_STATUS_IGNORE) || !copy_has_ended(lane, 0)) {
        return false;
    }
    if (lane->ours.is_on_host && lane->theirs.is_on_host) {
        lane->chunk_size = CHUNK_UNSTAGED;
    }
    lane->chunks = bytes / lane->chunk_size + (bytes % lane->chunk_size != 0);
    lane->phase = both_accept(lane) ? DM_MPI_LANE_MOVING : DM_MPI_LANE_ENDED;
    return true;
}

bool dm_mpi_lane_advance(struct dm_mpi_lane *lane)
{
    const bool has_agreed = lane->phase == DM_MPI_LANE_AGREEING && agree(lane);
    return (lane->phase == DM_MPI_LANE_MOVING && move(lane)) || has_agreed;
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
