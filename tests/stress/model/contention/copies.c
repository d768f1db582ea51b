/* Operations that move a lane's bytes, and leave no memory held when their call returns. */
#include "contention.h"

/* Only DEVMEM_ERR_DEVICE may leave the destination partly written. */
static void note_write(const struct range *to, const cell *source, devmem_status status)
{
    if (status == DEVMEM_OK || status == DEVMEM_ERR_DEVICE) {
        write_cells(to->cells, source, to->bytes, status == DEVMEM_OK);
    }
}

void read_range(void)
{
    const struct range from = draw_range();
    unsigned char bytes[LANE_MAX];
    const devmem_status status =
        CALL(devmem_read(from.handle, from.place, from.offset, from.bytes, bytes));
    if (judge(status, MAPS | if_replaced(&from))) {
        match_cells(from.cells, bytes, from.bytes);
    }
}

void write_range(void)
{
    const struct range to = draw_range();
    unsigned char bytes[LANE_MAX];
    cell cells[LANE_MAX];
    draw_bytes(bytes, to.bytes);
    set_cells(cells, bytes, to.bytes);
    const devmem_status status =
        CALL(devmem_write(to.handle, to.place, to.offset, to.bytes, bytes));
    judge(status, MAPS | if_replaced(&to));
    note_write(&to, cells, status);
}

void fill_range(void)
{
    struct range to = draw_range();
    unsigned char pattern[5];
    cell cells[LANE_MAX];
    const size_t period = 1 + below(to.bytes < sizeof pattern ? to.bytes : sizeof pattern);
    to.bytes -= to.bytes % period;
    draw_bytes(pattern, period);
    for (size_t offset = 0; offset < to.bytes; offset += period) {
        set_cells(cells + offset, pattern, period);
    }
    const devmem_status status =
        CALL(devmem_fill(to.handle, to.place, to.offset, to.bytes, pattern, period));
    judge(status, MAPS | if_replaced(&to));
    note_write(&to, cells, status);
}

void copy_range(void)
{
    struct range to;
    struct range from;
    draw_pair(&to, &from);
    const devmem_status status = CALL(devmem_copy(to.handle, to.place, to.offset, from.handle,
                                                  from.place, from.offset, to.bytes));
    judge(status, MAPS | if_replaced(&to) | if_replaced(&from));
    note_write(&to, from.cells, status);
}

/* It copies the first part of each of three rows. */
void copy_rectangle(void)
{
    struct range to;
    struct range from;
    draw_pair(&to, &from);
    const size_t pitch = to.bytes / 3;
    if (pitch == 0) {
        return;
    }
    const size_t extent[] = {1 + below(pitch), 3};
    cell cells[LANE_MAX];
    for (size_t index = 0; index < to.bytes; index++) {
        const bool is_copied = index < 3 * pitch && index % pitch < extent[0];
        cells[index] = is_copied ? from.cells[index] : to.cells[index];
    }
    const devmem_status status =
        CALL(devmem_copy_rect(to.handle, to.place, to.offset, &pitch, from.handle, from.place,
                              from.offset, &pitch, 2, extent));
    judge(status, MAPS | if_replaced(&to) | if_replaced(&from));
    note_write(&to, cells, status);
}

/*
 * Work on a tracked buffer is ordered whatever its queue. Work on any other stays in the worker's
 * own queue. Where faults strike, a copy is certain only once a wait on that queue has succeeded.
 */
void queue_copy(void)
{
    struct range to;
    struct range from;
    draw_pair(&to, &from);
    const struct queue_choice shared = draw_queue();
    const bool is_shared = to.view->is_tracked && from.view->is_tracked && !one_in(4);
    devmem_queue *queue = is_shared ? shared.handle : worker->queue;
    const devmem_status status = CALL(devmem_queue_copy(
        queue, to.handle, to.place, to.offset, from.handle, from.place, from.offset, to.bytes));
    if (judge(status, MAPS | if_replaced(&to) | if_replaced(&from) |
                          (is_shared ? if_queue_replaced(shared) : 0))) {
        const bool has_waited =
            !is_shared && one_in(2) && judge(CALL(devmem_queue_wait(queue)), FALLIBLE);
        write_cells(to.cells, from.cells, to.bytes, has_waited || !this_round.has_faults);
    }
}

void prefetch_range(void)
{
    const struct range range = draw_tracked_range();
    const struct queue_choice queue = draw_queue();
    const devmem_status status = CALL(
        devmem_queue_prefetch(queue.handle, range.handle, range.place, range.offset, range.bytes));
    judge(status, MAPS | if_replaced(&range) | if_queue_replaced(queue));
}

void evict_buffer(void)
{
    const struct range range = draw_tracked_range();
    const devmem_status status = CALL(devmem_evict(range.handle, any_device()));
    judge(status, FALLIBLE | if_replaced(&range) | (hold_overlapped_call() ? IS(BUSY) : 0));
}

void trim_pool(void)
{
    const int device = any_device();
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    MUST(devmem_pool_trim(device, 0));
    MUST(devmem_pool_get_stats(device, &stats));
    expect(stats.in_use <= stats.reserved && stats.reserved <= this_round.limit);
}
