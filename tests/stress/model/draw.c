/* Drawing arguments: mostly ones that can work, and now and then bad ones. */
#include "model.h"
#include "random.h"

enum {
    RARELY = 30
};

size_t below(size_t bound)
{
    return random_below(&my.random, bound);
}

bool one_in(size_t chances)
{
    return below(chances) == 0;
}

void draw_bytes(unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        bytes[index] = (unsigned char)random_next(&my.random);
    }
}

size_t draw_size(void)
{
    if (one_in(RARELY)) {
        return 0;
    }
    return one_in(100) ? below(LARGEST) : random_size(&my.random, 2, 11);
}

void *or_null(void *pointer)
{
    if (one_in(RARELY)) {
        note(" NULL");
        fault(true, IS(ARGUMENT));
        return NULL;
    }
    return pointer;
}

void retire(void *handle)
{
    my.ended[below(COUNT_OF(my.ended))] = handle;
}

/* Never NULL, which some calls allow. */
void *bad_handle(void)
{
    void *ended = my.ended[below(COUNT_OF(my.ended))];
    note(" bad-handle");
    fault(true, IS(HANDLE));
    return ended && !one_in(4) ? ended : &my;
}

static struct view *bad_view(void)
{
    static _Thread_local struct body nobody = {.home = HOST};
    static _Thread_local struct view view;
    view = (struct view){.handle = bad_handle(), .body = &nobody, .element_size = 1};
    if (one_in(4) && my.queues[0].live) {
        view.handle = (devmem_buffer *)my.queues[0].handle;
    }
    return &view;
}

struct view *draw_view(bool (*preferred)(const struct view *))
{
    struct view *view = NULL;
    const bool is_choosy = preferred && !one_in(8);
    for (int tries = one_in(RARELY) ? 0 : 2 * VIEWS; tries > 0; tries--) {
        struct view *candidate = &my.views[below(VIEWS)];
        if (candidate->handle) {
            view = candidate;
            if (!is_choosy || preferred(view)) {
                break;
            }
        }
    }
    if (!view) {
        return bad_view();
    }
    struct body *body = view->body;
    note(" #%zu(flags %x, size %zu%s%s%s%s)", body->number, body->flags, body->size,
         body->home == HOST ? "" : ", device-only", body->borrowed ? ", borrowed" : "",
         body->read_only ? ", read-only" : "", body->pending ? ", pending" : "");
    if (view->is_slice) {
        note("[%zu+%zu]", view->offset, view->size);
    }
    for (int device = 0; device < DEVICES; device++) {
        const struct mapping *mapping = &body->on[device];
        if (mapping->mapped) {
            note("{%d: %zu+%zu%s}", device, mapping->offset, mapping->bytes,
                 mapping->storage ? " onto" : "");
        }
    }
    my.drawn[my.drawn_count++ % DRAWN] = body;
    return view;
}

struct queue *draw_queue(void)
{
    static _Thread_local struct queue none;
    const size_t first = below(QUEUES);
    for (size_t tries = one_in(RARELY) ? 0 : QUEUES; tries > 0; tries--) {
        struct queue *queue = &my.queues[(first + tries) % QUEUES];
        if (queue->live) {
            note(" queue %td on %d", queue - my.queues, queue->device);
            return queue;
        }
    }
    none = (struct queue){.handle = bad_handle(), .device = -1};
    return &none;
}

static int noted(int place)
{
    place == HOST ? note(" host") : note(" device %d", place);
    return place;
}

static int bad_place(void)
{
    const int bad[] = {-1, -2, machine.first_bad_device, INT_MAX, INT_MIN + 1};
    fault(true, IS(NO_DEVICE));
    return noted(bad[below(COUNT_OF(bad))]);
}

int draw_device(void)
{
    if (one_in((size_t)5 * RARELY)) {
        fault(true, IS(NO_DEVICE));
        return noted(HOST);
    }
    return one_in(RARELY) ? bad_place() : noted((int)below((size_t)machine.devices));
}

int draw_place(void)
{
    if (one_in(RARELY)) {
        return bad_place();
    }
    return noted(one_in(3) ? HOST : (int)below((size_t)machine.devices));
}

int draw_place_of(const struct view *view)
{
    if (one_in(RARELY)) {
        return bad_place();
    }
    if (one_in(6) || is_tracked(view)) {
        return draw_place();
    }
    const int device = (int)below((size_t)machine.devices);
    return noted(view->body->on[device].mapped && !one_in(4) ? device : view->body->home);
}

struct range draw_range(const struct view *view, int place)
{
    struct range range = one_in(8) ? (struct range){0, view->size} : window_of(view, place);
    if (one_in(RARELY)) {
        const struct range bad[] = {{view->size + 1, 0}, {0, view->size + 1}, {view->size, 1},
                                    {SIZE_MAX, 2},       {2, SIZE_MAX},       {0, SIZE_MAX}};
        range = bad[below(COUNT_OF(bad))];
    } else if (!one_in(4)) {
        const size_t skipped = below(range.bytes + 1);
        range.offset += skipped;
        range.bytes = below(range.bytes - skipped + 1);
    }
    note(" %zu+%zu", range.offset, range.bytes);
    return range;
}

devmem_direction draw_direction(unsigned allowed)
{
    size_t direction = below(DEVMEM_DELETE + 2);
    if (!one_in(15)) {
        while (!(allowed >> direction & 1)) {
            direction = below(DEVMEM_DELETE + 1);
        }
    }
    note(" direction %zu", direction);
    fault(!(allowed >> direction & 1), IS(DIRECTION));
    return (devmem_direction)direction;
}

devmem_access_mode draw_mode(void)
{
    const size_t mode = one_in(RARELY) ? 4 * below(2) : 1 + below(3);
    note(" mode %zu", mode);
    fault(mode < DEVMEM_READ || mode > DEVMEM_READ_WRITE, IS(ARGUMENT));
    return (devmem_access_mode)mode;
}
