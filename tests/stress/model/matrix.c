/* Enter, update and exit, at once or on a queue; and the kernels that run in between. */
#include "model.h"

enum {
    RANGED = 1,
    QUEUED = 2
};

static const unsigned ENTERS = DIRECTION(TO) | DIRECTION(TOFROM) | DIRECTION(ALLOC);
static const unsigned EXITS =
    DIRECTION(FROM) | DIRECTION(TOFROM) | DIRECTION(RELEASE) | DIRECTION(DELETE);

struct call {
    struct view *view;
    struct queue *queue;
    int device;
    devmem_direction direction;
    bool is_mapped;
};

static bool is_entered(const struct view *view)
{
    return is_mappable(view) && (view->body->on[0].mapped || view->body->on[1].mapped);
}

static struct call draw_call(int variant, unsigned directions)
{
    struct call call = {.view = draw_view(directions == ENTERS ? is_mappable : is_entered)};
    call.queue = variant & QUEUED ? draw_queue() : NULL;
    call.device = call.queue ? call.queue->device : draw_device();
    call.direction = draw_direction(directions);
    call.is_mapped = is_device(call.device) && call.view->body->on[call.device].mapped;
    fault_of(call.view, !is_mappable(call.view), IS(UNSUPPORTED));
    if (directions == ENTERS) {
        fault(is_mappable(call.view) && call.is_mapped, IS(ALREADY_MAPPED));
    } else {
        const bool downloads = call.direction == DEVMEM_FROM || call.direction == DEVMEM_TOFROM;
        fault(downloads && call.view->body->read_only, IS(DIRECTION));
        fault_of(call.view, is_mappable(call.view) && is_device(call.device) && !call.is_mapped,
                 IS(NOT_MAPPED));
    }
    /* An exit needs no such help. */
    if (call.queue && directions != EXITS) {
        order_after_pending(call.queue, call.view->body);
    }
    return call;
}

static void move(struct body *body, int device, bool uploads, size_t offset, size_t bytes)
{
    if (bytes > 0) {
        memmove(cells_at(body, uploads ? device : HOST, offset),
                cells_at(body, uploads ? HOST : device, offset), bytes * sizeof(cell));
    }
}

static void enter(int variant)
{
    const struct call call = draw_call(variant, ENTERS);
    devmem_buffer *handle = call.view->handle;
    devmem_queue *queue = call.queue ? call.queue->handle : NULL;
    struct range range =
        variant & RANGED ? draw_range(call.view, HOST) : (struct range){0, call.view->size};
    fault_of(call.view, !is_inside(range, 0, call.view->size), IS(RANGE));
    need_device_memory(call.device, range.bytes);
    if (!judge(variant == 0        ? devmem_enter(handle, call.device, call.direction)
               : variant == QUEUED ? devmem_queue_enter(queue, handle, call.direction)
               : variant == RANGED ? devmem_enter_range(handle, call.device, call.direction,
                                                        range.offset, range.bytes)
                                   : devmem_queue_enter_range(queue, handle, call.direction,
                                                              range.offset, range.bytes))) {
        return;
    }
    range.offset += call.view->offset;
    map_body(call.view->body, call.device, range, NULL);
    if (call.direction != DEVMEM_ALLOC) {
        move(call.view->body, call.device, true, range.offset, range.bytes);
    }
    if (call.queue) {
        work_submitted(call.queue, call.view->body);
    }
}

static void enter_onto(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_mappable);
    const struct view *storage = draw_view(is_device_only);
    const devmem_direction direction = draw_direction(ENTERS);
    const int device = storage->body->home;
    settle(view->body);
    settle(storage->body);
    fault_of(view, !is_mappable(view), IS(UNSUPPORTED));
    fault(is_device(device) && view->body->on[device].mapped, IS(ALREADY_MAPPED));
    fault_of(storage, !is_device_only(storage), IS(ARGUMENT));
    fault_of(storage, storage->size < view->size, IS(RANGE));
    fault_of(storage, storage->body->read_only, IS(DIRECTION));
    if (judge(devmem_enter_onto(view->handle, storage->handle, direction))) {
        map_body(view->body, device, (struct range){view->offset, view->size}, storage);
        if (direction != DEVMEM_ALLOC) {
            move(view->body, device, true, view->offset, view->size);
        }
    }
}

static void update(int variant)
{
    const struct call call = draw_call(variant, DIRECTION(TO) | DIRECTION(FROM));
    devmem_buffer *handle = call.view->handle;
    devmem_queue *queue = call.queue ? call.queue->handle : NULL;
    const struct range range =
        variant & RANGED ? draw_range(call.view, call.device) : window_of(call.view, call.device);
    fault_of(call.view, variant & RANGED && !is_in_window(call.view, call.device, range),
             IS(RANGE));
    fault(!(variant & RANGED) && call.is_mapped && range.bytes == 0 && call.view->size > 0 &&
              call.view->body->on[call.device].bytes > 0,
          IS(RANGE));
    if (!judge(variant == 0        ? devmem_update(handle, call.device, call.direction)
               : variant == QUEUED ? devmem_queue_update(queue, handle, call.direction)
               : variant == RANGED ? devmem_update_range(handle, call.device, call.direction,
                                                         range.offset, range.bytes)
                                   : devmem_queue_update_range(queue, handle, call.direction,
                                                               range.offset, range.bytes))) {
        return;
    }
    move(call.view->body, call.device, call.direction == DEVMEM_TO,
         call.view->offset + range.offset, range.bytes);
    if (call.queue) {
        work_submitted(call.queue, call.view->body);
    }
}

static void leave(int variant)
{
    const struct call call = draw_call(variant, EXITS);
    struct body *body = call.view->body;
    struct range window = {0, 0};
    if (call.is_mapped) {
        window = (struct range){body->on[call.device].offset, body->on[call.device].bytes};
        fault(window_of(call.view, call.device).bytes < window.bytes, IS(RANGE));
    }
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        fault(use->body == body && use->place == call.device, IS(BUSY));
    }
    if (!judge(call.queue ? devmem_queue_exit(call.queue->handle, call.view->handle, call.direction)
                          : devmem_exit(call.view->handle, call.device, call.direction))) {
        return;
    }
    if (call.direction == DEVMEM_FROM || call.direction == DEVMEM_TOFROM) {
        move(body, call.device, false, window.offset, window.bytes);
    }
    if (call.queue) {
        work_submitted(call.queue, body);
        if (body->on[call.device].storage) {
            body->on[call.device].storage->pending_since = my.step;
        }
    }
    unmap_body(body, call.device);
}

static bool is_writable(const struct view *view)
{
    return !is_tracked(view) && !view->body->read_only;
}

/* What a kernel, or host code, does to bytes that no access guards. */
static void compute(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_writable);
    const int place = draw_place_of(view);
    const struct range range = draw_range(view, place);
    need_bytes(view, place, range, true);
    if (!is_faulty() && !is_tracked(view)) {
        settle(view->body);
        scribble(view->body, place, view->offset + range.offset, range.bytes);
        judge(DEVMEM_OK);
    }
}

#define MATRIX (SUCCEEDS | IS(HANDLE) | IS(DIRECTION) | IS(UNSUPPORTED))
#define ENTER (MATRIX | IS(ALREADY_MAPPED))
#define MOVE (MATRIX | IS(NOT_MAPPED))

const struct operation matrix_operations[] = {
    {"enter", enter, 0, 16, ENTER | IS(DEVICE_MEMORY) | IS(NO_DEVICE)},
    {"enter_range", enter, RANGED, 12, ENTER | IS(NO_DEVICE) | IS(RANGE)},
    {"queue_enter", enter, QUEUED, 8, ENTER},
    {"queue_enter_range", enter, QUEUED | RANGED, 8, ENTER | IS(RANGE)},
    {"enter_onto", enter_onto, 0, 14, ENTER | IS(ARGUMENT) | IS(RANGE)},
    {"update", update, 0, 12, MOVE | IS(NO_DEVICE)},
    {"update_range", update, RANGED, 12, MOVE | IS(NO_DEVICE) | IS(RANGE)},
    {"queue_update", update, QUEUED, 10, MOVE},
    {"queue_update_range", update, QUEUED | RANGED, 10, MOVE | IS(RANGE)},
    {"exit", leave, 0, 16, MOVE | IS(NO_DEVICE) | IS(RANGE) | IS(BUSY)},
    {"queue_exit", leave, QUEUED, 14, MOVE | IS(RANGE) | IS(BUSY)},
    {"compute", compute, 0, 40, SUCCEEDS},
    {0}};
