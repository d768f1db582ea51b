/*
 * One side of one message, as a state machine that never blocks on a peer.
 *
 * The sides first send each other their terms, and so reach the same verdict. Then the chunks pass
 * through a ring of staging slots in two steps: a sender downloads and then sends, and a receiver
 * receives and then uploads. A sender downloads its first chunk while the terms travel. If a
 * download fails, the remaining chunks are sent empty.
 */
#ifndef DM_INTEROP_MPI_LANE_H
#define DM_INTEROP_MPI_LANE_H

#include "interop/mpi/communicator.h"
#include "interop/mpi/range.h"
#include "interop/mpi/staging.h"

#include <stdint.h>

enum {
    DM_RING_SLOTS = 3
};

struct dm_terms {
    uint64_t bytes;
    int32_t status;
    int32_t is_on_host;
};

struct dm_mpi_lane {
    const devmem_mpi_message *message;
    struct dm_outcome *outcome;
    const struct dm_channel *channel;
    struct dm_mpi_range range;
    devmem_status status;
    bool sends;

    struct dm_staging *staging;
    size_t ring;         /* its offset in the staging memory */
    devmem_queue *queue; /* NULL for synchronous copies */

    enum {
        DM_MPI_LANE_AGREEING,
        DM_MPI_LANE_MOVING,
        DM_MPI_LANE_ENDED
    } phase;
    bool has_told;
    struct dm_terms ours, theirs;
    MPI_Request telling, hearing;

    size_t chunk_size, chunks;
    size_t begun, passed, finished; /* chunks that have reached each step, and left the second */
    struct dm_ring_slot {
        MPI_Request request;
        devmem_event *event;
    } slots[DM_RING_SLOTS];
};

/* Records the failure of the devmem call that was made last, if `status` is one. */
void dm_mpi_lane_check(struct dm_mpi_lane *lane, devmem_status status);

/* The staging memory that it needs. */
size_t dm_mpi_lane_ring_size(const struct dm_mpi_lane *lane);

/* Whether a queue could make its copies while it sends and receives other chunks. */
bool dm_mpi_lane_has_many_copies(const struct dm_mpi_lane *lane);

/* Begins the talk with the peer, which is a refusal if `lane->status` is a failure. */
void dm_mpi_lane_start(struct dm_mpi_lane *lane);

/* Takes the steps that need no waiting, and tells whether there was one. */
bool dm_mpi_lane_advance(struct dm_mpi_lane *lane);

#endif
