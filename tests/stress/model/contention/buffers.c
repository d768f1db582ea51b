/* The shared buffers, which any worker may replace at any time, and each worker's lanes in them. */
#include "contention.h"
#include "random.h"

_Thread_local struct worker *worker;

static _Atomic(const struct view *) slots[BUFFER_SLOTS];
static _Atomic(struct view *) all_views;

/* The last few slots have buffers that are not tracked, and so are only on the host. */
enum {
    TRACKED_SLOTS = BUFFER_SLOTS - 3
};

static struct view *keep(struct view contents)
{
    struct view *view = malloc(sizeof *view);
    expect(view);
    *view = contents;
    view->original = contents.original ? contents.original : view;
    view->next = atomic_exchange_explicit(&all_views, view, memory_order_relaxed);
    return view;
}

/* It gives NULL if an injected fault stops it. */
static const struct view *new_view(size_t slot)
{
    struct view view = {.lane_size = one_in(3) ? LANE_MAX : 1 + below(LANE_MAX),
                        .seed = random_next(&me->random),
                        .is_tracked = slot < TRACKED_SLOTS};
    const size_t size = WORKERS * view.lane_size;
    unsigned char bytes[BUFFER_MAX];
    for (size_t index = 0; index < size; index++) {
        bytes[index] = initial_byte(view.seed, index);
    }
    const unsigned flags = view.is_tracked ? DEVMEM_TRACKED : 0;
    if (one_in(3)) {
        const unsigned pinned = one_in(2) ? DEVMEM_PINNED : 0;
        judge(CALL(devmem_buffer_create_from(HOST, bytes, size, 1, flags | pinned, &view.handle)),
              FALLIBLE);
    } else {
        view.handle = wrap_with_callback(bytes, size, flags);
    }
    return view.handle ? keep(view) : NULL;
}

void create_buffers(void)
{
    for (size_t slot = 0; slot < BUFFER_SLOTS; slot++) {
        slots[slot] = new_view(slot);
    }
}

void replace_buffer(void)
{
    const size_t slot = below(BUFFER_SLOTS);
    const struct view *fresh = new_view(slot);
    if (fresh) {
        const struct view *old = atomic_exchange(&slots[slot], fresh);
        MUST(devmem_buffer_destroy(old->handle));
    }
}

/* The slice becomes the last shared handle on the same bytes. */
void replace_with_slice(void)
{
    const size_t slot = below(BUFFER_SLOTS);
    const struct view *old = slots[slot];
    struct view slice = *old;
    const devmem_status status =
        CALL(devmem_buffer_slice(old->handle, 0, WORKERS * old->lane_size, &slice.handle));
    if (judge(status, FALLIBLE | (slots[slot] != old ? IS(HANDLE) : 0))) {
        const bool has_replaced = atomic_compare_exchange_strong(&slots[slot], &old, keep(slice));
        MUST(devmem_buffer_destroy(has_replaced ? old->handle : slice.handle));
    }
}

devmem_buffer *any_shared_buffer(void)
{
    const struct view *view = slots[below(BUFFER_SLOTS)];
    return view ? view->handle : NULL;
}

/* ---- Lanes ---- */

/* A lane stays with the buffer that it has a slice of, and otherwise follows its slot. */
static struct range whole_lane(size_t slot)
{
    struct lane *lane = &worker->lanes[slot];
    const struct view *view = lane->slice ? lane->view : slots[slot];
    const size_t start = worker->index * view->lane_size;
    if (!lane->view || lane->view->original != view->original) {
        for (size_t index = 0; index < view->lane_size; index++) {
            const unsigned char byte = initial_byte(view->seed, start + index);
            set_cells(&lane->cells[index], &byte, 1);
        }
    }
    lane->view = view;
    return (struct range){.slot = slot,
                          .view = view,
                          .handle = lane->slice ? lane->slice : view->handle,
                          .is_own_slice = lane->slice != NULL,
                          .place = view->is_tracked ? any_place() : HOST,
                          .offset = lane->slice ? 0 : start,
                          .bytes = view->lane_size,
                          .cells = lane->cells};
}

/* Most ranges are short and near the start of the lane, so that they often meet. */
static struct range part_of(struct range range)
{
    enum {
        NEAR = 200
    };
    if (!one_in(16)) {
        const size_t span = range.bytes < NEAR || one_in(16) ? range.bytes : NEAR;
        const size_t skipped = below(span);
        range.offset += skipped;
        range.cells += skipped;
        range.bytes = 1 + below(span - skipped);
    }
    return range;
}

struct range draw_range(void)
{
    return part_of(whole_lane(below(BUFFER_SLOTS)));
}

struct range draw_tracked_range(void)
{
    return part_of(whole_lane(below(TRACKED_SLOTS)));
}

void draw_pair(struct range *to, struct range *from)
{
    const struct range first = whole_lane(below(BUFFER_SLOTS));
    const size_t slot = below(BUFFER_SLOTS);
    *to = part_of(first);
    *from = part_of(slot == first.slot ? first : whole_lane(slot));
    from->place = from->view->is_tracked ? any_place() : HOST;
    to->bytes = from->bytes = to->bytes < from->bytes ? to->bytes : from->bytes;
}

unsigned if_replaced(const struct range *range)
{
    if (range->is_own_slice || slots[range->slot] == range->view) {
        return 0;
    }
    reach(range->view == range->view->original ? BUFFER_DESTROYED_IN_USE : SLICE_DESTROYED_IN_USE);
    return IS(HANDLE);
}

void make_or_drop_own_slice(void)
{
    const struct range range = whole_lane(below(BUFFER_SLOTS));
    struct lane *lane = &worker->lanes[range.slot];
    if (lane->slice) {
        MUST(devmem_buffer_destroy(lane->slice));
        lane->slice = NULL;
    } else if (one_in(4)) {
        const devmem_status status =
            CALL(devmem_buffer_slice(range.handle, range.offset, range.bytes, &lane->slice));
        judge(status, FALLIBLE | if_replaced(&range));
    }
}

/*
 * Faults have stopped, and queued work has finished. A lane that they have left unreadable must be
 * sound once it is rewritten.
 */
static void check_lane(size_t slot)
{
    const struct range lane = whole_lane(slot);
    unsigned char bytes[LANE_MAX];
    if (!judge(CALL(devmem_read(lane.handle, lane.place, lane.offset, lane.bytes, bytes)),
               FALLIBLE)) {
        draw_bytes(bytes, lane.bytes);
        set_cells(lane.cells, bytes, lane.bytes);
        MUST(devmem_write(lane.handle, lane.place, lane.offset, lane.bytes, bytes));
        MUST(devmem_read(lane.handle, HOST, lane.offset, lane.bytes, bytes));
    }
    match_cells(lane.cells, bytes, lane.bytes);
}

void check_and_leave_lanes(void)
{
    for (size_t slot = 0; slot < BUFFER_SLOTS; slot++) {
        struct lane *lane = &worker->lanes[slot];
        check_lane(slot);
        if (lane->slice) {
            MUST(devmem_buffer_destroy(lane->slice));
        }
        lane->slice = NULL;
        lane->view = NULL;
    }
}

void destroy_buffers(void)
{
    for (size_t slot = 0; slot < BUFFER_SLOTS; slot++) {
        const struct view *view = atomic_exchange(&slots[slot], NULL);
        MUST(devmem_buffer_destroy(view->handle));
    }
    wait_for_callbacks();
    for (struct view *view = atomic_exchange(&all_views, NULL); view;) {
        struct view *next = view->next;
        free(view);
        view = next;
    }
}
