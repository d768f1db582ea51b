/* Copies, reads, writes, fills and rectangles. */
#include "model.h"

struct side {
    const struct view *view;
    int place;
    struct range range;
};

static struct side draw_side(const struct view *view)
{
    struct side side = {.view = view, .place = draw_place_of(view)};
    side.range = draw_range(view, side.place);
    return side;
}

/* The side's cells, for a call that has succeeded. */
static cell *use_side(const struct side *side)
{
    bytes_used(side->view, side->place);
    if (side->range.bytes == 0) {
        return side->view->body->cells;
    }
    return cells_at(side->view->body, side->place, side->view->offset + side->range.offset);
}

static void copy(int is_queued)
{
    struct side to = draw_side(draw_view(NULL));
    struct side from = draw_side(one_in(4) ? to.view : draw_view(NULL));
    if (to.range.bytes < from.range.bytes ? !one_in(20) : one_in(20)) {
        from.range.bytes = to.range.bytes;
    }
    const size_t bytes = to.range.bytes = from.range.bytes;
    struct queue *queue = is_queued ? draw_queue() : NULL;
    if (queue) {
        order_after_pending(queue, to.view->body);
        order_after_pending(queue, from.view->body);
    }
    need_bytes(to.view, to.place, to.range, true);
    need_bytes(from.view, from.place, from.range, false);
    if (!judge(queue ? devmem_queue_copy(queue->handle, to.view->handle, to.place, to.range.offset,
                                         from.view->handle, from.place, from.range.offset, bytes)
                     : devmem_copy(to.view->handle, to.place, to.range.offset, from.view->handle,
                                   from.place, from.range.offset, bytes))) {
        return;
    }
    memmove(use_side(&to), use_side(&from), bytes * sizeof(cell));
    if (queue) {
        work_submitted(queue, to.view->body);
        work_submitted(queue, from.view->body);
    }
}

static void read_or_write(int writes)
{
    const struct side side = draw_side(draw_view(NULL));
    const size_t bytes = side.range.bytes;
    unsigned char plain[LARGEST];
    draw_bytes(plain, bytes <= LARGEST ? bytes : 0);
    void *memory = bytes > 0 ? or_null(plain) : plain;
    need_bytes(side.view, side.place, side.range, writes);
    devmem_buffer *handle = side.view->handle;
    if (judge(writes ? devmem_write(handle, side.place, side.range.offset, bytes, memory)
                     : devmem_read(handle, side.place, side.range.offset, bytes, memory))) {
        (writes ? set_cells : match_cells)(use_side(&side), plain, bytes);
    }
}

static void fill(int variant)
{
    (void)variant;
    struct side side = draw_side(draw_view(NULL));
    unsigned char pattern[24];
    const size_t period = one_in(2) ? (size_t)1 << below(5) : below(sizeof pattern + 1);
    draw_bytes(pattern, period);
    if (one_in(4)) {
        memset(pattern, (int)below(2), period);
    }
    if (period > 0 && !one_in(20)) {
        side.range.bytes -= side.range.bytes % period;
    }
    note(" %zu by %zu", side.range.bytes, period);
    fault(period == 0 || side.range.bytes % period != 0, IS(ARGUMENT));
    need_bytes(side.view, side.place, side.range, true);
    if (judge(devmem_fill(side.view->handle, side.place, side.range.offset, side.range.bytes,
                          pattern, period))) {
        cell *cells = use_side(&side);
        for (size_t offset = 0; offset < side.range.bytes; offset += period) {
            set_cells(cells + offset, pattern, period);
        }
    }
}

/* ---- Rectangles ---- */

struct box {
    size_t dimensions, volume;
    size_t extent[DEVMEM_RECT_MAX + 1];
};

struct layout {
    size_t pitches[DEVMEM_RECT_MAX];
    bool is_dense;
};

static struct box draw_box(void)
{
    struct box box = {.dimensions = 1 + below(one_in(8) ? DEVMEM_RECT_MAX : 3), .volume = 1};
    if (one_in(30)) {
        box.dimensions = one_in(2) ? 0 : DEVMEM_RECT_MAX + 1;
        fault(true, IS(ARGUMENT));
    }
    note(" box");
    for (size_t axis = 0; axis < box.dimensions; axis++) {
        box.extent[axis] = one_in(60) ? 0 : 1 + below(axis == 0 ? 9 : axis < 3 ? 4 : 2);
        box.volume *= box.extent[axis];
        note(" %zu", box.extent[axis]);
    }
    return box;
}

/* Where the box's byte with this number lies, from its first. */
static size_t position(const struct box *box, const struct layout *layout, size_t number)
{
    size_t offset = 0;
    for (size_t axis = 0; axis < box->dimensions; axis++) {
        offset += number % box->extent[axis] * (axis == 0 ? 1 : layout->pitches[axis - 1]);
        number /= box->extent[axis];
    }
    return offset;
}

/* Lays the box out on a side, whose range becomes its span. A source's rows may overlap. */
static struct layout draw_layout(const struct box *box, struct side *side, bool writes)
{
    struct layout layout = {.is_dense = one_in(4)};
    size_t span = box->extent[0];
    note(" pitches");
    for (size_t axis = 1; axis < box->dimensions; axis++) {
        size_t pitch = layout.is_dense || one_in(3) ? span : span + below(6);
        if (!layout.is_dense && box->volume > 0 && box->extent[axis] > 1 && one_in(20)) {
            pitch = below(box->extent[0]);
            fault(writes, IS(ARGUMENT));
        }
        layout.pitches[axis - 1] = pitch;
        note(" %zu", pitch);
        span += box->extent[axis] > 0 ? (box->extent[axis] - 1) * pitch : 0;
    }
    side->range.bytes = box->volume > 0 ? span : 0;
    if (one_in(2)) {
        side->range.offset = window_of(side->view, side->place).offset + below(3);
    }
    note(" at %zu", side->range.offset);
    return layout;
}

static void move_box(const struct box *box, const struct side *to, const struct layout *to_layout,
                     const struct side *from, const struct layout *from_layout)
{
    cell *moved = new_cells(box->volume, UNKNOWN);
    const cell *source = use_side(from);
    cell *destination = use_side(to);
    for (size_t number = 0; number < box->volume; number++) {
        moved[number] = source[position(box, from_layout, number)];
    }
    for (size_t number = 0; number < box->volume; number++) {
        destination[position(box, to_layout, number)] = moved[number];
    }
    free(moved);
}

static void copy_rect(int variant)
{
    (void)variant;
    struct side to = draw_side(draw_view(NULL));
    struct side from = draw_side(one_in(3) ? to.view : draw_view(NULL));
    const struct box box = draw_box();
    const struct layout to_layout = draw_layout(&box, &to, true);
    const struct layout from_layout = draw_layout(&box, &from, false);
    need_bytes(to.view, to.place, to.range, true);
    need_bytes(from.view, from.place, from.range, false);
    if (judge(devmem_copy_rect(to.view->handle, to.place, to.range.offset,
                               to_layout.is_dense ? NULL : to_layout.pitches, from.view->handle,
                               from.place, from.range.offset,
                               from_layout.is_dense ? NULL : from_layout.pitches, box.dimensions,
                               box.extent))) {
        move_box(&box, &to, &to_layout, &from, &from_layout);
    }
}

static void update_rect(int variant)
{
    (void)variant;
    struct side device = {.view = draw_view(is_mappable)};
    device.place = draw_device();
    device.range = draw_range(device.view, device.place);
    const devmem_direction direction = draw_direction(DIRECTION(TO) | DIRECTION(FROM));
    const struct box box = draw_box();
    const struct layout layout = draw_layout(&box, &device, true);
    const struct side host = {device.view, HOST, device.range};
    fault_of(device.view, !is_mappable(device.view), IS(UNSUPPORTED));
    need_bytes(device.view, device.place, device.range, direction == DEVMEM_FROM);
    if (judge(devmem_update_rect(device.view->handle, device.place, direction, device.range.offset,
                                 layout.is_dense ? NULL : layout.pitches, box.dimensions,
                                 box.extent))) {
        const bool uploads = direction == DEVMEM_TO;
        move_box(&box, uploads ? &device : &host, &layout, uploads ? &host : &device, &layout);
    }
}

#define PLACED                                                                                     \
    (SUCCEEDS | IS(HANDLE) | IS(NO_DEVICE) | IS(NOT_MAPPED) | IS(UNSUPPORTED) | IS(RANGE))
#define WRITES (PLACED | IS(DIRECTION) | IS(BUSY))

const struct operation copy_operations[] = {
    {"copy", copy, false, 30, WRITES},
    {"queue_copy", copy, true, 24, WRITES},
    {"read", read_or_write, false, 20, PLACED | IS(BUSY) | IS(ARGUMENT)},
    {"write", read_or_write, true, 16, WRITES | IS(ARGUMENT)},
    {"fill", fill, 0, 16, WRITES | IS(ARGUMENT)},
    {"copy_rect", copy_rect, 0, 24, WRITES | IS(ARGUMENT)},
    {"update_rect", update_rect, 0, 14, PLACED | IS(DIRECTION) | IS(ARGUMENT)},
    {0}};
