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
 *   Bytes that the program has mapped itself take a handle from devmem_buffer_borrow().
 * - **Threads.** Only the calling thread uses MPI, so `MPI_THREAD_FUNNELED` is enough. Under
 *   `MPI_THREAD_MULTIPLE`, messages that go the same way at the same time must differ in
 *   communicator, rank or tag.
 *
 * An exchange that repeats, overlaps other work or has rectangles is a devmem_mpi_plan, and has
 * rules of its own.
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

/* ---- Plans ----------------------------------------------------------------------------------- */

/**
 * An exchange that is set up once, and then made in any number of *rounds*, each from a begin to a
 * finish.
 *
 * - **Matching.** A round matches the same round of the same plan on each *peer*, which is a rank
 *   that the plan sends to or receives from. It matches no other call. A finish waits until each
 *   peer has begun that round. Apart from that, rounds of different plans may be begun and finished
 *   in any order, and by different threads if MPI allows that.
 * - **Buffers.** The begin reads all that is sent, and the finish writes all that is received, each
 *   as a call of devmem/copy.h would. In between the program may use the buffers freely. A plan
 *   keeps only their handles, so they may be exited, entered or resized between its calls.
 * - **One call at a time.** While a thread is in a call on a plan, another gets DEVMEM_ERR_BUSY.
 * - **Giving up.** After any failure a rank may destroy the plan. Its peers then get
 *   DEVMEM_ERR_PEER in their next round. `MPI_Finalize` destroys the plans that are left.
 * - **After a failure of MPI** the plan can only be destroyed, and the peers may wait until it is.
 */
typedef struct devmem_mpi_plan devmem_mpi_plan;

/**
 * A message of a plan: a rectangle as devmem_copy_rect() describes it, or with one dimension a
 * range. Its bytes travel row after row, so the two ranks need the same number of them, but not the
 * same shape. This struct will not grow.
 */
typedef struct devmem_mpi_rect {
    devmem_buffer *buffer;          /**< Whose bytes are sent, or replaced. */
    int place;                      /**< Where they are. */
    size_t offset;                  /**< Of the first byte. */
    size_t dimensions;              /**< From 1 to DEVMEM_RECT_MAX. */
    size_t extent[DEVMEM_RECT_MAX]; /**< The bytes in a row, the rows, the planes, and so on. */
    /** The bytes from one row to the next, and so on. Each steps over all that is inside it. */
    size_t pitches[DEVMEM_RECT_MAX - 1];
    int rank; /**< The other rank, which may be this one, or `MPI_PROC_NULL`. */
    int tag;  /**< From 0 to `MPI_TAG_UB`. It pairs a send with its receive. */
} devmem_mpi_rect;

/**
 * Sets up an exchange, and moves nothing. Every rank of `comm` must call it, with empty lists if it
 * has no part. As with MPI's collective calls, the ranks create a communicator's plans in the same
 * order, and one at a time. If it fails, it fails on every rank, unless `comm` itself is bad. The
 * plan may outlive `comm`, and has staging memory for all of its messages. The caller ends it with
 * devmem_mpi_plan_destroy().
 *
 * @retval DEVMEM_ERR_ARGUMENT As for devmem_mpi_exchange(); or bad dimensions or pitches; or, on
 *         both ranks, a message has no counterpart.
 * @retval DEVMEM_ERR_RANGE A message is outside its buffer or window; or, on both ranks, its two
 *         sizes differ.
 * @retval DEVMEM_ERR_OVERLAP Two receives have a byte in common at one place, or at any places of a
 *         tracked buffer. A receive may overlap a send.
 * @retval DEVMEM_ERR_PEER It failed on another rank, or MPI did.
 */
DEVMEM_API devmem_status devmem_mpi_plan_create(const devmem_mpi_rect *sends, size_t send_count,
                                                const devmem_mpi_rect *receives,
                                                size_t receive_count, MPI_Comm comm,
                                                devmem_mpi_plan **out);

/**
 * Begins a round: copies out what is sent, and hands it to MPI. It does not wait for the peers to
 * begin theirs.
 *
 * If a copy fails, nothing is sent, and the finish of each peer is DEVMEM_ERR_PEER. That round is
 * then over here, and needs no finish; the next begin, or the destroy, waits until the peers have
 * begun it or destroyed the plan.
 *
 * @retval DEVMEM_ERR_BUSY The last round has not been finished, and goes on undisturbed. Or a send
 *         overlaps an access that is open for writing, which is a copy that failed.
 * @retval DEVMEM_ERR_PEER An earlier round found that a peer has destroyed the plan; this round
 *         then ends as if a copy had failed. Or MPI has reported a failure, now or earlier.
 */
DEVMEM_API devmem_status devmem_mpi_plan_begin(devmem_mpi_plan *plan);

/**
 * Lets MPI work on the round, and tells whether its finish would wait for no peer. It never waits,
 * and touches no buffer. A failure of the round is left for the finish to report.
 *
 * @retval DEVMEM_ERR_ARGUMENT No round has been begun.
 */
DEVMEM_API devmem_status devmem_mpi_plan_test(devmem_mpi_plan *plan, bool *is_done);

/**
 * Waits for the round's messages, and copies the received ones into their buffers. If one of
 * those copies is refused, none is made; only a failure of a device or of memory can leave some
 * made. The peers are not told. The received bytes are then kept, so the finish may be repeated,
 * until a begin drops them.
 *
 * @retval DEVMEM_ERR_ARGUMENT No round has been begun.
 * @retval DEVMEM_ERR_PEER A peer's begin failed or it has destroyed the plan, and nothing has been
 *         written. Or MPI failed, and all or nothing has been. The round is over.
 */
DEVMEM_API devmem_status devmem_mpi_plan_finish(devmem_mpi_plan *plan);

/**
 * Destroys a plan, frees its staging memory, and tells the peers. Between rounds it waits for no
 * one. If a round is not finished, it waits until each peer has begun that round or destroyed the
 * plan, and drops the messages; so the ranks destroy several such plans in the same order. NULL is
 * fine.
 */
DEVMEM_API devmem_status devmem_mpi_plan_destroy(devmem_mpi_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
