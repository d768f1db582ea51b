/* The model's objects: what keeps each alive, and which queue has its work. */
#include "model.h"

#include <omp.h>
#include <unistd.h>

_Thread_local struct model my;
struct machine machine;

bool is_device(int place)
{
    return place >= 0 && place < machine.devices;
}

bool is_place(int place)
{
    return place == HOST || is_device(place);
}

bool is_tracked(const struct view *view)
{
    return view->body->flags & DEVMEM_TRACKED;
}

bool is_device_only(const struct view *view)
{
    return view->body->home != HOST;
}

bool is_host_buffer(const struct view *view)
{
    return !is_device_only(view);
}

bool is_mappable(const struct view *view)
{
    return !is_tracked(view) && !is_device_only(view);
}

bool shares_host_bytes(const struct body *body, int place)
{
    return !machine.own_memory ||
           (body->flags & DEVMEM_MANAGED && body->unified == place && !body->on[place].storage);
}

bool shares_storage(const struct body *body)
{
    return body->lodgers > 0 || body->on[0].storage || body->on[1].storage;
}

struct view *free_view(void)
{
    for (struct view *view = my.views; view < my.views + VIEWS; view++) {
        if (!view->handle) {
            return view;
        }
    }
    return NULL;
}

struct use *free_use(void)
{
    for (struct use *use = my.uses; use < my.uses + USES; use++) {
        if (!use->body) {
            return use;
        }
    }
    return NULL;
}

struct body *new_body(int home, size_t size, unsigned flags)
{
    struct body *body = my.bodies;
    while (body->live) {
        expect(++body < my.bodies + BODIES);
    }
    *body = (struct body){.live = true,
                          .number = my.step,
                          .home = home,
                          .size = size,
                          .flags = flags,
                          .cells = new_cells(size, flags & DEVMEM_UNINITIALIZED ? UNKNOWN : 0)};
    if (is_device(home)) {
        body->on[home] = (struct mapping){.mapped = true, .bytes = size, .cells = body->cells};
    }
    return body;
}

void own_body(struct view *view, devmem_buffer *handle, struct body *body, size_t element_size)
{
    void *address = NULL;
    expect(handle && devmem_buffer_address(handle, body->home, &address) == DEVMEM_OK);
    if (body->size > 0) {
        const size_t alignment = body->home == HOST ? 64 : 256;
        expect(body->borrowed ? address == body->address : (uintptr_t)address % alignment == 0);
    }
    if (!body->borrowed) {
        body->address = address;
    }
    body->owner = view->handle = handle;
    view->body = body;
    view->size = body->size;
    view->element_size = element_size;
    my.drawn[my.drawn_count++ % DRAWN] = body;
}

void lend_memory(struct body *body)
{
    body->borrowed = true;
    body->address = body->home == HOST
                        ? malloc(body->size + 1)
                        : omp_target_alloc(body->size + 1, runtime_number(body->home));
    expect(body->address);
    scribble(body, body->home, 0, body->size);
}

void discard_body(struct body *body)
{
    if (body->borrowed) {
        body->home == HOST ? free(body->address)
                           : omp_target_free(body->address, runtime_number(body->home));
    }
    free(body->cells);
    body->live = false;
}

void map_body(struct body *body, int device, struct range window, const struct view *storage)
{
    struct mapping *mapping = &body->on[device];
    *mapping = (struct mapping){.mapped = true, .offset = window.offset, .bytes = window.bytes};
    if (storage) {
        mapping->storage = storage->body;
        storage->body->lodgers++;
    }
    if (shares_host_bytes(body, device) || body->flags & DEVMEM_TRACKED) {
        mapping->cells = body->cells + window.offset;
    } else if (storage) {
        mapping->cells = storage->body->cells + storage->offset;
    } else {
        mapping->cells = mapping->allocated = new_cells(window.bytes, UNKNOWN);
    }
}

/* NOLINTBEGIN(misc-no-recursion): storage is never mapped onto more storage */
void unmap_body(struct body *body, int device)
{
    struct body *storage = body->on[device].storage;
    free(body->on[device].allocated);
    body->on[device] = (struct mapping){0};
    if (storage) {
        storage->lodgers--;
        end_body_if_unused(storage);
    }
}

/* It may run on any thread. */
void count_release(void *data, void *body)
{
    struct body *ended = body;
    expect(data == ended->address || ended->size == 0);
    for (int device = 0; device < machine.devices; device++) {
        expect(!machine.own_memory || !ended->size || !omp_target_is_present(data, device));
    }
    ended->releases++;
}

void end_body_if_unused(struct body *body)
{
    if (body->owner || body->slices > 0 || body->uses > 0 || body->lodgers > 0) {
        return;
    }
    /* A wait covers the callbacks of its work. Only another thread's eviction can delay one. */
    if (body->has_release) {
        settle(body);
    }
    for (int waits = 0; my.shared && body->releases < body->has_release && waits < 200000;
         waits++) {
        usleep(100);
    }
    expect(body->releases == body->has_release);
    if (body->borrowed && !(body->flags & DEVMEM_TRACKED)) {
        check_bytes(body, body->home, 0, body->size);
    }
    for (int device = 0; device < DEVICES; device++) {
        if (body->on[device].storage) {
            settle(body);
        }
        unmap_body(body, device);
    }
    discard_body(body);
}
/* NOLINTEND(misc-no-recursion) */

void work_finished(const struct queue *queue, size_t step)
{
    for (struct body *body = my.bodies; body < my.bodies + BODIES; body++) {
        if (body->pending == queue && body->pending_since <= step) {
            body->pending = NULL;
        }
    }
}

void settle(struct body *body)
{
    if (body->pending) {
        expect(devmem_queue_wait(body->pending->handle) == DEVMEM_OK);
        work_finished(body->pending, my.step);
    }
}

void order_after_pending(struct queue *queue, struct body *body)
{
    if (!queue->live || !body->pending || body->pending == queue) {
        return;
    }
    devmem_event *event = NULL;
    expect(devmem_queue_record(body->pending->handle, &event) == DEVMEM_OK);
    expect(devmem_queue_wait_event(queue->handle, event) == DEVMEM_OK);
    expect(devmem_event_destroy(event) == DEVMEM_OK);
    work_submitted(queue, body);
}

void work_submitted(struct queue *queue, struct body *body)
{
    body->pending = queue;
    body->pending_since = my.step;
    /* A buffer's work is not that of its storage, so nothing else would order the two. */
    if (shares_storage(body)) {
        settle(body);
    }
}
