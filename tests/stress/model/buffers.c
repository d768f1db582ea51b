/* Operations that make, change and end buffers. */
#include "model.h"

enum {
    CREATE,
    CREATE_ON,
    CREATE_FROM,
    WRAP,
    WRAP_CONST,
    ADOPT
};

struct shape {
    size_t count, element_size, size;
};

static struct shape draw_shape(void)
{
    const size_t element_size = one_in(2) ? 1 : 1 + below(12);
    struct shape shape = {draw_size() / element_size, element_size, 0};
    shape.size = shape.count * element_size;
    if (one_in(30)) {
        shape = one_in(2) ? (struct shape){shape.count, 0, 0} : (struct shape){SIZE_MAX / 2, 3, 0};
        fault(true, IS(ARGUMENT));
    }
    note(" %zu of %zu", shape.count, shape.element_size);
    return shape;
}

static unsigned draw_flags(unsigned allowed)
{
    unsigned flags = (one_in(4) ? DEVMEM_UNINITIALIZED : 0) | (one_in(5) ? DEVMEM_PINNED : 0) |
                     (one_in(8) ? DEVMEM_MANAGED : 0) | (one_in(3) ? DEVMEM_TRACKED : 0);
    flags = one_in(15) ? flags | 0x10U << below(28) >> below(2) : flags & allowed;
    note(" flags %x", flags);
    fault(flags & ~allowed, IS(ARGUMENT));
    return flags;
}

static void create(int variant)
{
    struct view *view = free_view();
    if (!view) {
        return;
    }
    const int place = variant == CREATE ? HOST : draw_place();
    const struct shape shape = draw_shape();
    const unsigned host_flags = DEVMEM_PINNED | DEVMEM_TRACKED;
    const unsigned flags = draw_flags((variant == CREATE_FROM ? 0 : DEVMEM_UNINITIALIZED) |
                                      DEVMEM_MANAGED | (place == HOST ? host_flags : 0));
    const bool is_managed = flags & DEVMEM_MANAGED;
    fault(is_managed && flags & host_flags, IS(ARGUMENT));
    fault(is_managed && !machine.managed_memory, IS(UNSUPPORTED));
    need_device_memory(is_managed && place == HOST ? 0 : place, shape.size + is_managed);

    unsigned char data[LARGEST];
    draw_bytes(data, shape.size);
    devmem_buffer *handle = (devmem_buffer *)&my;
    devmem_buffer **out = or_null(&handle);
    const void *source = variant == CREATE_FROM && shape.size > 0 ? or_null(data) : data;
    const size_t count = shape.count;
    if (!judge(variant == CREATE ? devmem_buffer_create(count, shape.element_size, flags, out)
               : variant == CREATE_ON
                   ? devmem_buffer_create_on(place, count, shape.element_size, flags, out)
                   : devmem_buffer_create_from(place, source, count, shape.element_size, flags,
                                               out))) {
        expect(!out || !handle);
        return;
    }
    struct body *body = new_body(is_managed ? HOST : place, shape.size, flags);
    body->unified = place == HOST ? 0 : place;
    if (variant == CREATE_FROM) {
        set_cells(body->cells, data, shape.size);
    }
    own_body(view, handle, body, shape.element_size);
}

static void create_too_much(int variant)
{
    (void)variant;
    const int place = draw_place();
    devmem_buffer *handle = (devmem_buffer *)&my;
    fault(true, place == HOST ? IS(HOST_MEMORY) : IS(DEVICE_MEMORY));
    judge(devmem_buffer_create_on(place, (size_t)1 << 60, 1, 0, &handle));
    expect(!handle);
}

static void borrow(int variant)
{
    struct view *view = free_view();
    if (!view) {
        return;
    }
    const int place = variant == ADOPT ? draw_place() : HOST;
    fault(variant == ADOPT && place == HOST, IS(ARGUMENT));
    const struct shape shape = draw_shape();
    const unsigned flags = draw_flags(variant == ADOPT ? 0 : DEVMEM_PINNED | DEVMEM_TRACKED);
    struct body *body = new_body(is_place(place) ? place : HOST, shape.size, 0);
    lend_memory(body);
    body->flags = flags;
    body->read_only = variant == WRAP_CONST;
    void *data = shape.size > 0 ? or_null(body->address) : NULL;
    devmem_buffer *handle = (devmem_buffer *)&my;
    const size_t count = shape.count;
    if (judge(variant == WRAP ? devmem_buffer_wrap(data, count, shape.element_size, flags, &handle)
              : variant == WRAP_CONST
                  ? devmem_buffer_wrap_const(data, count, shape.element_size, flags, &handle)
                  : devmem_buffer_adopt(place, data, count, shape.element_size, flags, &handle))) {
        own_body(view, handle, body, shape.element_size);
    } else {
        expect(!handle);
        discard_body(body);
    }
}

static void clone(int variant)
{
    (void)variant;
    struct view *view = free_view();
    if (!view) {
        return;
    }
    const int place = draw_place();
    const struct view *source = draw_view(NULL);
    const int source_place = draw_place_of(source);
    need_bytes(source, source_place, (struct range){0, source->size}, false);
    need_device_memory(place, source->size);
    devmem_buffer *handle = NULL;
    devmem_buffer **out = or_null(&handle);
    if (judge(devmem_buffer_clone(place, source->handle, source_place, 0, out))) {
        struct body *body = new_body(place, source->size, 0);
        if (source->size > 0) {
            memcpy(body->cells, cells_at(source->body, source_place, source->offset),
                   source->size * sizeof(cell));
        }
        bytes_used(source, source_place);
        own_body(view, handle, body, source->element_size);
    }
}

static void slice(int variant)
{
    (void)variant;
    struct view *view = free_view();
    if (!view) {
        return;
    }
    const struct view *parent = draw_view(NULL);
    const struct range range = draw_range(parent, HOST);
    fault_of(parent, !is_inside(range, 0, parent->size), IS(RANGE));
    devmem_buffer *handle = NULL;
    devmem_buffer **out = or_null(&handle);
    if (judge(devmem_buffer_slice(parent->handle, range.offset, range.bytes, out))) {
        const size_t element = parent->element_size;
        const bool is_whole = range.offset % element == 0 && range.bytes % element == 0;
        *view = (struct view){.handle = handle,
                              .body = parent->body,
                              .offset = parent->offset + range.offset,
                              .size = range.bytes,
                              .element_size = is_whole ? element : 1,
                              .is_slice = true};
        view->body->slices++;
    }
}

bool destroy_view(struct view *view)
{
    struct body *body = view->body;
    fault(!view->is_slice && body->borrowed && !body->has_release &&
              body->slices + body->uses + body->lodgers > 0,
          IS(BUSY));
    if (!judge(devmem_buffer_destroy(view->handle))) {
        return false;
    }
    retire(view->handle);
    if (view->is_slice) {
        body->slices--;
    } else {
        body->owner = NULL;
    }
    *view = (struct view){0};
    end_body_if_unused(body);
    return true;
}

static void destroy(int variant)
{
    (void)variant;
    if (!free_view() || one_in(3)) {
        destroy_view(draw_view(NULL));
    }
}

static bool is_borrowed(const struct view *view)
{
    return view->body->borrowed && !view->is_slice;
}

static void set_release(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_borrowed);
    const bool wanted = !one_in(4);
    fault_of(view, !is_borrowed(view) || view->body->imported, IS(UNSUPPORTED));
    if (judge(devmem_buffer_set_release(view->handle, wanted ? count_release : NULL, view->body))) {
        view->body->has_release = wanted;
    }
}

static bool is_resizable(const struct view *view)
{
    return !view->body->borrowed && !view->is_slice;
}

static cell *resized_cells(const cell *old, size_t old_count, size_t count)
{
    cell *cells = new_cells(count, 0);
    memcpy(cells, old, (old_count < count ? old_count : count) * sizeof *cells);
    return cells;
}

static void resize_body(struct body *body, size_t size)
{
    cell *old_cells = body->cells;
    body->cells = resized_cells(old_cells, body->size, size);
    free(old_cells);
    for (int device = 0; device < DEVICES; device++) {
        struct mapping *mapping = &body->on[device];
        if (body->flags & DEVMEM_TRACKED || !mapping->mapped) {
            unmap_body(body, device);
            continue;
        }
        const size_t end = mapping->offset + mapping->bytes;
        const size_t old_bytes = mapping->bytes;
        mapping->offset = mapping->offset < size ? mapping->offset : size;
        mapping->bytes = (old_bytes == body->size || end > size ? size : end) - mapping->offset;
        mapping->cells = body->cells + mapping->offset;
        if (mapping->allocated) {
            mapping->cells = resized_cells(mapping->allocated, old_bytes, mapping->bytes);
            free(mapping->allocated);
            mapping->allocated = mapping->cells;
        }
    }
    body->size = size;
}

static void resize(int variant)
{
    (void)variant;
    struct view *view = draw_view(is_resizable);
    struct body *body = view->body;
    const bool overflows = view->element_size > 1 && one_in(10);
    const size_t count = overflows ? SIZE_MAX : draw_size() / view->element_size;
    note(" to %zu", count);
    fault(overflows, IS(ARGUMENT));
    fault_of(view, !is_resizable(view), IS(UNSUPPORTED));
    const bool changes = overflows || count * view->element_size != view->size;
    fault_of(view,
             body->slices + body->uses + body->lodgers > 0 || (changes && shares_storage(body)),
             IS(BUSY));
    hazard(my.shared && is_tracked(view), IS(BUSY));
    for (int device = 0; device < DEVICES; device++) {
        const bool is_there =
            body->on[device].mapped || (body->flags & DEVMEM_MANAGED && body->unified == device);
        need_device_memory(is_there ? device : HOST, count + 1);
    }
    if (judge(devmem_buffer_resize(view->handle, count)) && changes) {
        resize_body(body, count * view->element_size);
        own_body(view, view->handle, body, view->element_size);
    }
}

#define MAKES (SUCCEEDS | IS(ARGUMENT))
#define TAKES (SUCCEEDS | IS(HANDLE))

const struct operation buffer_operations[] = {
    {"create", create, CREATE, 12, MAKES},
    {"create_on", create, CREATE_ON, 6, MAKES | IS(NO_DEVICE)},
    {"create_from", create, CREATE_FROM, 6, MAKES | IS(NO_DEVICE)},
    {"create too much", create_too_much, 0, 1, IS(HOST_MEMORY) | IS(DEVICE_MEMORY)},
    {"wrap", borrow, WRAP, 8, MAKES},
    {"wrap_const", borrow, WRAP_CONST, 4, MAKES},
    {"adopt", borrow, ADOPT, 4, MAKES | IS(NO_DEVICE)},
    {"clone", clone, 0, 6, MAKES | IS(HANDLE) | IS(NOT_MAPPED) | IS(UNSUPPORTED)},
    {"slice", slice, 0, 14, MAKES | IS(HANDLE) | IS(RANGE)},
    {"destroy", destroy, 0, 50, TAKES | IS(BUSY)},
    {"set_release", set_release, 0, 8, TAKES | IS(UNSUPPORTED)},
    {"resize", resize, 0, 14, TAKES | IS(ARGUMENT) | IS(UNSUPPORTED) | IS(BUSY)},
    {0}};
