/* The calls that move bytes. Each checks its messages, and runs its side of each until all end. */
#include "interop/mpi/lists.h"
#include "interop/mpi/side.h"

#include <sched.h>

enum {
    RING_ALIGNMENT = 4096
};

struct exchange {
    struct dm_outcome outcome;
    const struct dm_channel *channel;
    struct dm_mpi_workspace *workspace;
    devmem_queue *queues[2];
    struct dm_mpi_side *sides; /* receives come first */
    size_t count;
};

static bool is_well(const struct exchange *exchange)
{
    return exchange->outcome.status == DEVMEM_OK;
}

static bool has_twin(const struct exchange *exchange, const devmem_mpi_message *message, bool sends)
{
    for (size_t index = 0; index < exchange->count; index++) {
        const struct dm_mpi_side *side = &exchange->sides[index];
        if (side->sends == sends && side->message->rank == message->rank &&
            side->message->tag == message->tag) {
            return true;
        }
    }
    return false;
}

static void add_side(struct exchange *exchange, const devmem_mpi_message *message, bool sends)
{
    const struct dm_channel *channel = exchange->channel;
    if (message->rank == MPI_PROC_NULL ||
        !dm_check_rank_and_tag(&exchange->outcome, channel, message->rank, message->tag)) {
        return;
    }
    if (has_twin(exchange, message, sends)) {
        dm_refuse_twin(&exchange->outcome, sends, message->rank, message->tag);
    } else {
        exchange->sides[exchange->count++] = (struct dm_mpi_side){
            .message = message, .sends = sends, .outcome = &exchange->outcome, .channel = channel};
    }
}

static void add_sides(struct exchange *exchange, const devmem_mpi_message *messages, size_t count,
                      bool sends)
{
    if (dm_check_list(&exchange->outcome, messages, count, sends)) {
        for (size_t index = 0; index < count; index++) {
            add_side(exchange, &messages[index], sends);
        }
    }
}

static bool share_bytes(const struct dm_mpi_side *a, const struct dm_mpi_side *b)
{
    const uintptr_t x = (uintptr_t)a->range.address;
    const uintptr_t y = (uintptr_t)b->range.address;
    const bool same_memory =
        a->range.is_on_host ? b->range.is_on_host : a->range.place == b->range.place;
    return same_memory && x && y && a->message->bytes && b->message->bytes &&
           x < y + b->message->bytes && y < x + a->message->bytes;
}

static void check_pair(struct exchange *exchange, const struct dm_mpi_side *a,
                       const struct dm_mpi_side *b)
{
    const devmem_mpi_message *message = a->message;
    if (!a->sends && share_bytes(a, b)) {
        dm_outcome_set(
            &exchange->outcome, DEVMEM_ERR_OVERLAP,
            "the bytes from rank %d with tag %d would land on those %s rank %d with tag %d",
            message->rank, message->tag, b->sends ? "for" : "from", b->message->rank,
            b->message->tag);
    }
}

static void open_ranges(struct exchange *exchange)
{
    for (size_t index = 0; index < exchange->count && is_well(exchange); index++) {
        struct dm_mpi_side *side = &exchange->sides[index];
        dm_mpi_side_check(side, dm_mpi_range_open(&side->range, side->message, !side->sends));
        for (size_t earlier = 0; earlier < index; earlier++) {
            check_pair(exchange, &exchange->sides[earlier], side);
        }
    }
}

static void provide_staging(struct exchange *exchange)
{
    size_t size = 0;
    for (size_t index = 0; index < exchange->count; index++) {
        exchange->sides[index].ring = size;
        size += (dm_mpi_side_ring_size(&exchange->sides[index]) + RING_ALIGNMENT - 1) /
                RING_ALIGNMENT * RING_ALIGNMENT;
    }
    if (size == 0) {
        return;
    }
    const devmem_status status = dm_mpi_workspace_take(size, &exchange->workspace);
    if (status != DEVMEM_OK) {
        dm_outcome_set(&exchange->outcome, status, "staging: %s", dm_last_cause());
    }
    for (size_t index = 0; index < exchange->count && is_well(exchange); index++) {
        struct dm_mpi_side *side = &exchange->sides[index];
        side->workspace = exchange->workspace;
        /* Only with pinned memory does a copy run by itself, and leave this core to MPI. */
        if (side->workspace->is_pinned && dm_mpi_side_has_many_copies(side)) {
            devmem_queue **queue = &exchange->queues[side->sends];
            if (!*queue) {
                dm_mpi_side_check(side, dm_mpi_workspace_queue(side->workspace, side->sends,
                                                               side->range.place, queue));
            }
            side->queue = *queue;
        }
    }
}

static void run_sides(struct exchange *exchange)
{
    const devmem_status refusal = exchange->outcome.status;
    for (size_t index = 0; index < exchange->count; index++) {
        exchange->sides[index].status = refusal;
        dm_mpi_side_start(&exchange->sides[index]);
    }
    for (bool is_running = true; is_running;) {
        bool has_advanced = false;
        is_running = false;
        for (size_t index = 0; index < exchange->count; index++) {
            has_advanced |= dm_mpi_side_advance(&exchange->sides[index]);
            is_running |= exchange->sides[index].phase != DM_MPI_SIDE_ENDED;
        }
        /* A launcher often binds a rank to one core, which the queues' threads need too. */
        if (!has_advanced && (exchange->queues[0] || exchange->queues[1])) {
            sched_yield();
        }
    }
}

static void clean_up(struct exchange *exchange)
{
    /* After a failure a queue may have work left, and skips new copies until it is waited for. */
    for (int way = 0; way < 2 && !is_well(exchange); way++) {
        if (exchange->queues[way]) {
            devmem_queue_wait(exchange->queues[way]);
        }
    }
    for (size_t index = 0; index < exchange->count; index++) {
        dm_mpi_range_close(&exchange->sides[index].range);
    }
    if (exchange->workspace) {
        dm_mpi_workspace_give_back(exchange->workspace);
    }
}

static devmem_status exchange_all(const char *function, const devmem_mpi_message *sends,
                                  size_t send_count, const devmem_mpi_message *receives,
                                  size_t receive_count, MPI_Comm comm)
{
    /* Not allocated, since a rank that is out of memory must still be able to say so. */
    struct dm_mpi_side sides[2 * DEVMEM_MPI_MESSAGES_MAX];
    struct exchange exchange = {.sides = sides};
    dm_outcome_begin(&exchange.outcome, function);
    exchange.channel = dm_channel_of(&exchange.outcome, comm);
    if (exchange.channel) {
        add_sides(&exchange, receives, receive_count, false);
        add_sides(&exchange, sends, send_count, true);
    }
    /* With a message that has no address, a peer could wait for its terms while we wait for its. */
    if (is_well(&exchange)) {
        open_ranges(&exchange);
        if (is_well(&exchange)) {
            provide_staging(&exchange);
        }
        run_sides(&exchange);
        clean_up(&exchange);
    }
    return dm_outcome_end(&exchange.outcome);
}

devmem_status devmem_mpi_exchange(const devmem_mpi_message *sends, size_t send_count,
                                  const devmem_mpi_message *receives, size_t receive_count,
                                  MPI_Comm comm)
{
    return exchange_all(__func__, sends, send_count, receives, receive_count, comm);
}

devmem_status devmem_mpi_send(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                              int rank, int tag, MPI_Comm comm)
{
    const devmem_mpi_message message = {buffer, place, offset, bytes, rank, tag};
    return exchange_all(__func__, &message, 1, NULL, 0, comm);
}

devmem_status devmem_mpi_receive(devmem_buffer *buffer, int place, size_t offset, size_t bytes,
                                 int rank, int tag, MPI_Comm comm)
{
    const devmem_mpi_message message = {buffer, place, offset, bytes, rank, tag};
    return exchange_all(__func__, NULL, 0, &message, 1, comm);
}
