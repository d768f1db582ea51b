/**
 * @file devmem/mpi.h
 * Sends and receives ranges of buffers over MPI, whether their bytes are on the host or on a
 * device. Link with `devmem::mpi` (libdevmem_mpi). The MPI library need not be GPU-aware.
 *
 * - **Matching.** A send matches the receive that has the same communicator, ranks and tag, and
 *   messages match in order. They never match the program's own MPI messages. There are no
 *   wildcards. A message to or from `MPI_PROC_NULL` is ignored, whatever its other arguments are.
 * - **A send waits for its receive**, like `MPI_Ssend`. Ranks that send to each other at the same
 *   time must use devmem_mpi_exchange().
 * - **Both ranks check a message before any byte moves.** If their sizes differ, both calls fail
 *   with DEVMEM_ERR_RANGE. If one rank's call is refused, for a reason that would make
 *   devmem_read() or devmem_write() fail, the other rank's call fails with DEVMEM_ERR_PEER. The
 *   only mistakes that cannot be reported to the other rank are a bad communicator, rank, tag or
 *   list.
 * - **A later failure** of a device, of MPI or of host memory leaves the received range undefined.
 *   The receiver is told if its sender fails, but the sender is not told if its receiver fails.
 * - **Buffers.** A call first waits for its buffers' pending work. On a tracked buffer, each
 *   message begins and ends its own access. Until the call returns, nothing else may write to a
 *   message's range, or read a range that is being received. To use bytes that the program has
 *   mapped itself, get a handle from devmem_buffer_borrow().
 * - **Threads.** Only the calling thread uses MPI, so `MPI_THREAD_FUNNELED` is enough. Under
 *   `MPI_THREAD_MULTIPLE`, messages that travel in the same direction at the same time must differ
 *   in communicator, rank or tag.
 *
 * For an exchange that repeats, overlaps other work or sends rectangles, use a devmem_mpi_plan.
 * Plans have rules of their own.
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
 * Chooses a device for this rank. The device is the rank's index among the ranks of `comm` on the
 * same node, modulo devmem_device_count(). Every rank of `comm` must call this function. It does
 * not change OpenMP's default device.
 *
 * @retval DEVMEM_ERR_ARGUMENT MPI is not running, `comm` is null or an intercommunicator, or `out`
 *         is NULL.
 * @retval DEVMEM_ERR_NO_DEVICE There is no usable device.
 * @retval DEVMEM_ERR_PEER MPI reported a failure.
 */
DEVMEM_API devmem_status devmem_mpi_pick_device(MPI_Comm comm, int *out);

/**
 * Prepares a communicator for devmem's sends, receives, exchanges and plans. Every rank of the
 * communicator must call this function, and calling it a second time does nothing. If it fails, it
 * fails on every rank.
 *
 * The preparation lasts until the communicator is freed, and a duplicate of the communicator does
 * not inherit it. The staging memory, which is the host memory that messages pass through, is kept
 * until `MPI_Finalize`.
 *
 * @retval DEVMEM_ERR_ARGUMENT MPI is not running, or `comm` is null or an intercommunicator.
 * @retval DEVMEM_ERR_HOST_MEMORY A rank has no memory left.
 * @retval DEVMEM_ERR_PEER MPI reported a failure.
 */
DEVMEM_API devmem_status devmem_mpi_attach(MPI_Comm comm);

/**
 * Sends a range of the bytes that a buffer has at a place, and returns when those bytes may be
 * changed again. A message may be of any size.
 *
 * @retval DEVMEM_ERR_ARGUMENT `comm` has not been passed to devmem_mpi_attach(), or the rank or the
 *         tag is out of range.
 * @retval DEVMEM_ERR_RANGE The range is outside the buffer or its window, or the two ranks' sizes
 *         differ.
 * @retval DEVMEM_ERR_PEER The other rank's call failed, or MPI did.
 */
DEVMEM_API devmem_status devmem_mpi_send(devmem_buffer *buffer, int place, size_t offset,
                                         size_t bytes, int rank, int tag, MPI_Comm comm);

/**
 * Receives exactly `bytes` bytes into a buffer at a place. The call fails in the same ways as
 * devmem_mpi_send().
 */
DEVMEM_API devmem_status devmem_mpi_receive(devmem_buffer *buffer, int place, size_t offset,
                                            size_t bytes, int rank, int tag, MPI_Comm comm);

/** The arguments of one send or receive. This struct will not grow. */
typedef struct devmem_mpi_message {
    devmem_buffer *buffer; /**< The buffer to send from or receive into. */
    int place;             /**< The place where its bytes are read or written. */
    size_t offset;         /**< The start of the range, in bytes. */
    size_t bytes;          /**< Its length, which must be the same on both ranks. */
    int rank;              /**< The other rank, which may be this one, or `MPI_PROC_NULL`. */
    int tag;               /**< From 0 to `MPI_TAG_UB`. */
} devmem_mpi_message;

/** The most sends, and the most receives, in one exchange. */
#define DEVMEM_MPI_MESSAGES_MAX 64

/**
 * Performs several sends and receives at once, such as those of a halo exchange, and returns when
 * all have finished. Each other rank may match them with an exchange of its own, or with single
 * sends and receives in any order.
 *
 * The call returns the first failure, after which the other messages may or may not have arrived.
 * It fails in the same ways as devmem_mpi_send(). It also fails as follows, and then moves nothing.
 *
 * @retval DEVMEM_ERR_ARGUMENT A list is NULL or too long, or has the same rank and tag twice.
 * @retval DEVMEM_ERR_OVERLAP A range to be received overlaps another message's range at the same
 *         place. In a tracked buffer the ranges must not overlap even at different places, and that
 *         mistake can fail with DEVMEM_ERR_BUSY instead.
 */
DEVMEM_API devmem_status devmem_mpi_exchange(const devmem_mpi_message *sends, size_t send_count,
                                             const devmem_mpi_message *receives,
                                             size_t receive_count, MPI_Comm comm);

/* ---- Plans ----------------------------------------------------------------------------------- */

/**
 * The handle of a *plan*, which is an exchange that is set up once and then performed any number of
 * times. Each performance is a *round*, which lasts from devmem_mpi_plan_begin() to
 * devmem_mpi_plan_finish(). A *peer* is a rank that the plan sends to or receives from.
 *
 * - **Matching.** A round matches the same round of the same plan on each peer, and matches no
 *   other call. Finishing a round waits until each peer has begun that round. Apart from that,
 *   rounds of different plans may be begun and finished in any order, and by different threads if
 *   MPI allows that.
 * - **Buffers.** Beginning a round reads all the bytes to be sent, and finishing it writes all the
 *   bytes received. Both do so as a call of devmem/copy.h would. In between, the program may use
 *   the buffers freely. A plan keeps only the buffers' handles, so the buffers may be exited,
 *   entered or resized between calls on the plan.
 * - **One call at a time.** While one thread is in a call on a plan, another thread's call on that
 *   plan fails with DEVMEM_ERR_BUSY.
 * - **Giving up.** After any failure a rank may destroy the plan. The next round of each peer then
 *   fails with DEVMEM_ERR_PEER. `MPI_Finalize` destroys the plans that are left.
 * - **After MPI itself has failed**, the plan can only be destroyed. The peers may stay blocked
 *   until you destroy it.
 */
typedef struct devmem_mpi_plan devmem_mpi_plan;

/**
 * One message of a plan. It is a rectangle, described as for devmem_copy_rect(), or a plain range
 * if it has one dimension. Its bytes travel row after row, so the sender and the receiver must give
 * the same number of bytes, but need not give the same shape. This struct will not grow.
 */
typedef struct devmem_mpi_rect {
    devmem_buffer *buffer;          /**< The buffer to send from or receive into. */
    int place;                      /**< The place where its bytes are read or written. */
    size_t offset;                  /**< The offset of the rectangle's first byte. */
    size_t dimensions;              /**< From 1 to DEVMEM_RECT_MAX. */
    size_t extent[DEVMEM_RECT_MAX]; /**< The bytes in a row, the rows, the planes, and so on. */
    /**
     * The bytes from one row to the next, from one plane to the next, and so on. Each pitch must be
     * at least as large as the row or plane that it steps over.
     */
    size_t pitches[DEVMEM_RECT_MAX - 1];
    int rank; /**< The other rank, which may be this one, or `MPI_PROC_NULL`. */
    int tag;  /**< From 0 to `MPI_TAG_UB`. It pairs a send with its receive. */
} devmem_mpi_rect;

/**
 * Creates a plan for an exchange, without moving any bytes. Every rank of `comm` must call this
 * function, with empty lists if the rank takes no part. As with MPI's collective calls, all ranks
 * must create a communicator's plans in the same order, and one at a time. If the call fails, it
 * fails on every rank, unless `comm` itself is invalid.
 *
 * The plan holds staging memory for all of its messages, and may outlive `comm`. Free it with
 * devmem_mpi_plan_destroy().
 *
 * @retval DEVMEM_ERR_ARGUMENT An argument is wrong as for devmem_mpi_exchange(), or the dimensions
 *         or pitches are invalid. Both ranks also get this status if a send or a receive has no
 *         counterpart.
 * @retval DEVMEM_ERR_RANGE A message is outside its buffer or window. Both ranks also get this
 *         status if they give different sizes for a message.
 * @retval DEVMEM_ERR_OVERLAP Two receives have a byte in common at the same place or, in a tracked
 *         buffer, at any two places. A receive may overlap a send.
 * @retval DEVMEM_ERR_PEER The call failed on another rank, or MPI failed.
 */
DEVMEM_API devmem_status devmem_mpi_plan_create(const devmem_mpi_rect *sends, size_t send_count,
                                                const devmem_mpi_rect *receives,
                                                size_t receive_count, MPI_Comm comm,
                                                devmem_mpi_plan **out);

/**
 * Begins a round of a plan. It copies the bytes to be sent out of their buffers, and passes them to
 * MPI. It does not wait for the peers to begin their rounds.
 *
 * If one of those copies fails, nothing is sent, and devmem_mpi_plan_finish() fails with
 * DEVMEM_ERR_PEER on each peer. On this rank the round is then over, and need not be finished. The
 * next call that begins a round or destroys the plan waits until each peer has begun the failed
 * round or destroyed its plan.
 *
 * @retval DEVMEM_ERR_BUSY The previous round has not been finished, and it continues undisturbed.
 *         Or a send overlaps an access that is open for writing, which counts as a failed copy.
 * @retval DEVMEM_ERR_PEER An earlier round found that a peer has destroyed the plan, and this round
 *         ends as if a copy had failed. Or MPI has reported a failure, now or earlier.
 */
DEVMEM_API devmem_status devmem_mpi_plan_begin(devmem_mpi_plan *plan);

/**
 * Tests whether the round can be finished without waiting for any peer, and lets MPI make progress
 * on it. The call never waits, and touches no buffer. If the round has failed, it is
 * devmem_mpi_plan_finish() that reports the failure.
 *
 * @retval DEVMEM_ERR_ARGUMENT No round has been begun.
 */
DEVMEM_API devmem_status devmem_mpi_plan_test(devmem_mpi_plan *plan, bool *is_done);

/**
 * Finishes a round of a plan. It waits for the round's messages, and copies the received ones into
 * their buffers.
 *
 * If one of those copies is refused, none of them is made. Only a failure of a device or of memory
 * can leave some made and others not. The peers are not told of either kind of failure. The plan
 * keeps the received bytes until the next round begins, so you may call this function again.
 *
 * @retval DEVMEM_ERR_ARGUMENT No round has been begun.
 * @retval DEVMEM_ERR_PEER A peer failed to begin the round or has destroyed the plan, and nothing
 *         has been written. Or MPI failed, and either everything or nothing has been written. In
 *         both cases the round is over.
 */
DEVMEM_API devmem_status devmem_mpi_plan_finish(devmem_mpi_plan *plan);

/**
 * Destroys a plan, frees its staging memory, and tells the peers. Between rounds it does not wait
 * for any peer. During a round, it waits until each peer has begun that round or destroyed the
 * plan, and then discards the messages. All ranks must therefore destroy plans with unfinished
 * rounds in the same order. Passing NULL does nothing.
 */
DEVMEM_API devmem_status devmem_mpi_plan_destroy(devmem_mpi_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
