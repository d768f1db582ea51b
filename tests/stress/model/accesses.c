/* Accesses to tracked buffers, and eviction. Which bytes move is support/access_model.c's job. */
#include "model.h"

static void act(const struct use *use)
{
    if (use->mode & DEVMEM_READ) {
        check_bytes(use->body, use->place, use->offset, use->bytes);
    }
    if (use->mode & DEVMEM_WRITE) {
        scribble(use->body, use->place, use->offset, use->bytes);
    }
}

/* The use's place and mode are set already. Nothing waits here: the call must have done that. */
void open_use(struct use *use, const struct view *view, struct range range)
{
    use->body = view->body;
    use->offset = view->offset + range.offset;
    use->bytes = range.bytes;
    use->body->uses++;
    bytes_used(view, use->place);
    act(use);
}

void end_use(struct use *use)
{
    struct body *body = use->body;
    if (use->tensor) {
        use->delete_tensor(use->tensor);
    } else {
        judge(one_in(2) ? devmem_access_end(use->access) : devmem_access_end_all(&use->access, 1));
        retire(use->access);
    }
    *use = (struct use){0};
    body->uses--;
    end_body_if_unused(body);
}

static void begin(int is_several)
{
    enum {
        MOST = 3
    };
    const struct view *views[MOST];
    struct use *uses[MOST];
    devmem_access_request requests[MOST];
    devmem_access *accesses[MOST];
    size_t count = 0;
    for (size_t wanted = is_several ? 1 + below(MOST) : 1; count < wanted && free_use(); count++) {
        const struct view *view = views[count] = draw_view(is_tracked);
        const int place = draw_place();
        const devmem_access_mode mode = draw_mode();
        const struct range range = draw_range(view, HOST);
        fault_of(view, !is_tracked(view), IS(UNSUPPORTED));
        need_bytes(view, place, range, mode & DEVMEM_WRITE);
        requests[count] =
            (devmem_access_request){view->handle, place, mode, range.offset, range.bytes};
        accesses[count] = (devmem_access *)&my;
        /* Entered now, so that the requests after it can conflict with it. */
        uses[count] = free_use();
        *uses[count] = (struct use){.body = view->body,
                                    .place = place,
                                    .mode = mode,
                                    .offset = view->offset + range.offset,
                                    .bytes = range.bytes};
    }
    if (count == 0) {
        return;
    }
    const bool has_begun =
        judge(is_several ? devmem_access_begin_all(requests, count, accesses)
                         : devmem_access_begin(requests->buffer, requests->place, requests->mode,
                                               requests->offset, requests->bytes, accesses));
    for (size_t index = 0; index < count; index++) {
        struct use *use = uses[index];
        if (!has_begun) {
            expect(!accesses[index]);
            *use = (struct use){0};
            continue;
        }
        use->access = accesses[index];
        open_use(use, views[index], (struct range){requests[index].offset, requests[index].bytes});
        expect(use->bytes == 0 || devmem_access_address(use->access) ==
                                      address_at(use->body, use->place, use->offset));
    }
}

static void end(int variant)
{
    (void)variant;
    struct use *use = &my.uses[below(USES)];
    if (use->body) {
        note(" #%zu", use->body->number);
        if (use->body->flags & DEVMEM_TRACKED) {
            act(use);
        }
        end_use(use);
    } else if (one_in(4)) {
        devmem_access *access = bad_handle();
        judge(devmem_access_end(access));
        fault(true, IS(HANDLE));
        judge_getter(expect(!devmem_access_address(access)));
    }
}

static void stale_bytes(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_tracked);
    const int place = draw_place();
    struct range range = draw_range(view, HOST);
    fault_of(view, !is_tracked(view), IS(UNSUPPORTED));
    fault_of(view, !is_inside(range, 0, view->size), IS(RANGE));
    size_t stale = 1;
    if (!judge(devmem_stale_bytes(view->handle, place, range.offset, range.bytes, &stale))) {
        expect(stale == 0);
        return;
    }
    expect(stale <= range.bytes);
    range.offset += view->offset;
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body == view->body && is_inside(range, use->offset, use->bytes)) {
            expect(use->place != place || stale == 0);
            expect(use->place == place || !(use->mode & DEVMEM_WRITE) || !machine.own_memory ||
                   stale == range.bytes);
        }
    }
}

static void evict(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_tracked);
    const int device = draw_device();
    fault_of(view, !is_tracked(view), IS(UNSUPPORTED));
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        fault(use->body == view->body && use->place == device, IS(BUSY));
    }
    if (judge(devmem_evict(view->handle, device))) {
        unmap_body(view->body, device);
    }
}

static bool can_be_prefetched(const struct view *view)
{
    return view->body->flags & (DEVMEM_TRACKED | DEVMEM_MANAGED);
}

static void prefetch(int variant)
{
    (void)variant;
    struct queue *queue = draw_queue();
    const struct view *view = draw_view(can_be_prefetched);
    const int place = draw_place();
    const struct range range = draw_range(view, HOST);
    order_after_pending(queue, view->body);
    fault_of(view, !can_be_prefetched(view), IS(UNSUPPORTED));
    need_bytes(view, is_tracked(view) ? place : HOST, range, false);
    if (judge(
            devmem_queue_prefetch(queue->handle, view->handle, place, range.offset, range.bytes))) {
        bytes_used(view, place);
        work_submitted(queue, view->body);
    }
}

#define TRACKED (SUCCEEDS | IS(HANDLE) | IS(NO_DEVICE) | IS(UNSUPPORTED))
#define BEGINS (TRACKED | IS(ARGUMENT) | IS(RANGE) | IS(BUSY) | IS(DIRECTION))

const struct operation access_operations[] = {
    {"access_begin", begin, false, 26, BEGINS | IS(DEVICE_MEMORY)},
    {"access_begin_all", begin, true, 12, BEGINS},
    {"end of an access or a tensor", end, 0, 60, SUCCEEDS | IS(HANDLE)},
    {"stale_bytes", stale_bytes, 0, 8, TRACKED | IS(RANGE)},
    {"evict", evict, 0, 10, TRACKED | IS(BUSY)},
    {"queue_prefetch", prefetch, 0, 10, TRACKED | IS(RANGE) | IS(BUSY)},
    {0}};
