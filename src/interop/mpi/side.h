/*
 * One side of one message, as a state machine that never blocks on a peer.
 *
 * The sides first send each other their terms, and so reach the same verdict. Then the chunks pass
 * through a ring of staging memory in two steps: a sender downloads and then sends, and a receiver
 * receives and then uploads. A sender downloads its first chunk while the terms travel. If a
 * download fails, the remaining chunks are sent empty.
 */
#ifndef DM_INTEROP_MPI_SIDE_H
#define DM_INTEROP_MPI_SIDE_H

#include "interop/mpi/communicator.h"
#include "interop/mpi/range.h"
#include "interop/mpi/workspace.h"

#include <stdint.h>

enum {
    DM_MPI_RING_CHUNKS = 3
};

struct dm_terms {
    uint64_t bytes;
    int32_t status;
    int32_t is_on_host;
};

struct dm_mpi_side {
    const devmem_mpi_message *message;
    struct dm_outcome *outcome;
    const struct dm_channel *channel;
    struct dm_mpi_range range;
    devmem_status status;
    bool sends;

    struct dm_mpi_workspace *workspace;
    size_t ring;         /* its offset in the staging memory */
    devmem_queue *queue; /* NULL for synchronous copies */

    enum {
        DM_MPI_SIDE_AGREEING,
        DM_MPI_SIDE_MOVING,
        DM_MPI_SIDE_ENDED
    } phase;
    bool has_told;
    struct dm_terms ours, theirs;
    MPI_Request telling, hearing;

    size_t chunk_size, chunks;
    size_t begun, passed, finished; /* chunks that have reached each step, and left the second */
    struct dm_mpi_chunk {
        MPI_Request request;
        devmem_event *event;
    } in_flight[DM_MPI_RING_CHUNKS];
};

/* Records the failure of the devmem call that was made last, if `status` is one. */
void dm_mpi_side_check(struct dm_mpi_side *side, devmem_status status);

/* The staging memory that it needs. */
size_t dm_mpi_side_ring_size(const struct dm_mpi_side *side);

/* Whether a queue could make its copies while it sends and receives other chunks. */
bool dm_mpi_side_has_many_copies(const struct dm_mpi_side *side);

/* Begins the talk with the peer, which is a refusal if `side->status` is a failure. */
void dm_mpi_side_start(struct dm_mpi_side *side);

/* Takes the steps that need no waiting, and tells whether there was one. */
bool dm_mpi_side_advance(struct dm_mpi_side *side);

#endif
