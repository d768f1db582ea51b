/*
 * Device-only buffers and manual mappings. Each lives for one step, and is often destroyed or
 * exited with work pending, so that its memory is queued work's and may refuse nobody.
 */
#include "contention.h"

/* Queues a copy from the start of a buffer, which holds `cells` there. */
static void queue_copy_to_lane(const struct range *to, devmem_buffer *source, int place,
                               const cell *cells)
{
    const devmem_status status = CALL(devmem_queue_copy(worker->queue, to->handle, to->place,
                                                        to->offset, source, place, 0, to->bytes));
    if (judge(status, MAPS | if_replaced(to))) {
        write_cells(to->cells, cells, to->bytes, !this_round.has_faults);
    }
}

static devmem_buffer *clone_range(int device, const struct range *from)
{
    devmem_buffer *slice = NULL;
    devmem_buffer *clone = NULL;
    const devmem_status status =
        CALL(devmem_buffer_slice(from->handle, from->offset, from->bytes, &slice));
    if (judge(status, FALLIBLE | if_replaced(from))) {
        judge(CALL(devmem_buffer_clone(device, slice, from->place, 0, &clone)), FALLIBLE);
        MUST(devmem_buffer_destroy(slice));
    }
    return clone;
}

static devmem_buffer *create_and_copy(int device, const struct range *from)
{
    devmem_buffer *buffer = NULL;
    const size_t size = one_in(2) ? BUFFER_MAX : from->bytes;
    if (!judge(CALL(devmem_buffer_create_on(device, size, 1, 0, &buffer)), FALLIBLE)) {
        return NULL;
    }
    const devmem_status status =
        CALL(devmem_copy(buffer, device, 0, from->handle, from->place, from->offset, from->bytes));
    if (judge(status, MAPS | if_replaced(from))) {
        return buffer;
    }
    MUST(devmem_buffer_destroy(buffer));
    return NULL;
}

void pass_through_device_buffer(void)
{
    struct range to;
    struct range from;
    draw_pair(&to, &from);
    if (!begin_hold(1)) {
        return;
    }
    const int device = any_device();
    devmem_buffer *buffer = (one_in(2) ? clone_range : create_and_copy)(device, &from);
    if (buffer) {
        queue_copy_to_lane(&to, buffer, device, from.cells);
        MUST(devmem_buffer_destroy(buffer));
    }
    end_hold(1);
}

void pass_through_mapping(void)
{
    const struct range to = draw_range();
    if (!begin_hold(1)) {
        return;
    }
    const size_t size = one_in(4) ? BUFFER_MAX : to.bytes;
    unsigned char bytes[BUFFER_MAX];
    cell cells[LANE_MAX];
    draw_bytes(bytes, size);
    set_cells(cells, bytes, to.bytes);
    devmem_buffer *buffer = wrap_with_callback(bytes, size, 0);
    /* A queued upload that failed would leave the copy behind it a source of undefined bytes. */
    const bool is_queued = !this_round.has_faults && one_in(2);
    if (buffer && judge(is_queued ? CALL(devmem_queue_enter(worker->queue, buffer, DEVMEM_TO))
                                  : CALL(devmem_enter(buffer, 0, DEVMEM_TO)),
                        FALLIBLE)) {
        queue_copy_to_lane(&to, buffer, 0, cells);
        if (one_in(2)) {
            judge(CALL(devmem_queue_exit(worker->queue, buffer, DEVMEM_FROM)), FALLIBLE);
        }
    }
    MUST(devmem_buffer_destroy(buffer));
    end_hold(1);
}
