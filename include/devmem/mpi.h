/**
 * @file devmem/mpi.h
 * Sending and receiving ranges of buffers over MPI, wherever their bytes are. Link `devmem::mpi`
 * (libdevmem_mpi). MPI need not know about GPUs.
 *
 * - **Matching.** A send matches the receive with its communicator, ranks and tag, in order, and
 *   never one of the program's own messages. There are no wildcards. A message for `MPI_PROC_NULL`
 *   is ignored, whatever else it names.
 * - **A send waits for its receive**, like `MPI_Ssend`. Ranks that send to each other at once use
 *   devmem_mpi_exchange().
 * - **The two sides agree first.** If their sizes differ, both get DEVMEM_ERR_RANGE. If one side is
 *   refused, as devmem_read() or devmem_write() would be, the other gets DEVMEM_ERR_PEER. Nothing
 *   has then moved. Only a bad communicator, rank, tag or list cannot be passed on to the peer.
 * - **A later failure** of a device, of MPI or of host memory leaves the received range
 *   undefined. The receiver hears of its sender's failure, but not the sender of its receiver's.
 * - **Buffers.** Their pending work comes first. On a tracked buffer a message is an access of its
 *   own. Nothing else may write a message's range, or read a received one, until the call returns.
 * - **Threads.** Only the calling thread uses MPI, so `MPI_THREAD_FUNNELED` is enough. Under
 *   `MPI_THREAD_MULTIPLE`, messages that go the same way at the same time must differ in
 *   communicator, rank or tag.
 *
 * The rules at the top of devmem.h hold here too.
 */
#ifndef DEVMEM_MPI_H
#define DEVMEM_MPI_H

#include <devmem/copy.h>

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Gives this rank's device: its rank among those of `comm` on its node, modulo
 * devmem_device_count(). Every rank of `comm` must call it. It leaves OpenMP's default device
 * alone.
 *
 * @retval DEVMEM_ERR_ARGUMENT MPI is not running, `comm` is null or an intercommunicator, or `out`
 *         is NULL.
 * @retval DEVMEM_ERR_NO_DEVICE No device id works.
 * @retval DEVMEM_ERR_PEER MPI reported a failure.
 */
DEVMEM_API devmem_status devmem_mpi_pick_device(MPI_Comm comm, int *out);

/**
 * Prepares a communicator for the calls below. Every rank of it must call this; a second time does
 * nothing. What it sets up ends with the communicator, and does not pass to a duplicate. Staging
 * memory is kept until `MPI_Finalize`. If it fails, it fails on every rank.
 *
 * @retval DEVMEM_ERR_ARGUMENT MPI is not running, or `comm` is null or an intercommunicator.
 * @retval DEVMEM_ERR_HOST_MEMORY A rank has no memory left.
 * @retval DEVMEM_ERR_PEER MPI reported a failure.
 */
DEVMEM_API devmem_status devmem_mpi_attach(MPI_Comm comm);

/**
 * Sends the bytes that a buffer has at a place, and returns when they may be changed. There is no
 * limit to their number.
 *
 * @retval DEVMEM_ERR_ARGUMENT `comm` is not attached, or has no such rank or tag.
 * @retval DEVMEM_ERR_RANGE The range is outside the buffer or its window, or the sizes differ.
 * @retval DEVMEM_ERR_PEER The other rank's side failed, or MPI did.
 */
DEVMEM_API devmem_status devmem_mpi_send(devmem_buffer *buffer, int place, size_t offset,
                                         size_t bytes, int rank, int tag, MPI_Comm comm);

/** Receives exactly `bytes` into a buffer at a place. It fails like devmem_mpi_send(). */
DEVMEM_API devmem_status devmem_mpi_receive(devmem_buffer *buffer, int place, size_t offset,
                                            size_t bytes, int rank, int tag, MPI_Comm comm);

/** The arguments of one send or receive. This struct will not grow. */
typedef struct devmem_mpi_message {
    devmem_buffer *buffer; /**< Whose bytes are sent, or replaced. */
    int place;             /**< Where they are. */
    size_t offset;         /**< The start of the range. */
    size_t bytes;          /**< Its length, which must be the same on both ranks. */
    int rank;              /**< The other rank, which may be this one, or `MPI_PROC_NULL`. */
    int tag;               /**< From 0 to `MPI_TAG_UB`. */
} devmem_mpi_message;

/** The most sends, and the most receives, in one exchange. */
#define DEVMEM_MPI_MESSAGES_MAX 64

/**
 * Makes all of the sends and receives at once, such as those of a halo, and returns when all have
 * ended. A peer may answer with an exchange, or with single calls in any order.
 *
 * It gives the first failure, after which the other messages may or may not have arrived. It fails
 * like devmem_mpi_send(), and also, moving nothing:
 *
 * @retval DEVMEM_ERR_ARGUMENT A list is NULL or too long, or has one rank and tag twice.
 * @retval DEVMEM_ERR_OVERLAP A received range overlaps another message's at the same place. Those
 * of a tracked buffer must not overlap at any place, which can be DEVMEM_ERR_BUSY instead.
 */
DEVMEM_API devmem_status devmem_mpi_exchange(const devmem_mpi_message *sends, size_t send_count,
                                             const devmem_mpi_message *receives,
                                             size_t receive_count, MPI_Comm comm);

#ifdef __cplusplus
}
#endif

#endif
