/* Operations that ask what a buffer is, and where its bytes are. */
#include "model.h"

#include <stdio.h>

/* Asks a getter, which for a bad handle must fail and give its empty value. */
#define expect_getter(view, getter, value)                                                         \
    do {                                                                                           \
        bool is_right = false;                                                                     \
        fault(!(view)->body->live, IS(HANDLE));                                                    \
        judge_getter(is_right = getter((view)->handle) == ((view)->body->live ? (value) : 0));     \
        expect(is_right);                                                                          \
    } while (0)

static void describe(int variant)
{
    (void)variant;
    const struct view *view = draw_view(NULL);
    const struct body *body = view->body;
    expect_getter(view, devmem_buffer_size, view->size);
    expect_getter(view, devmem_buffer_count, view->size / view->element_size);
    expect_getter(view, devmem_buffer_element_size, view->element_size);
    expect_getter(view, devmem_buffer_is_read_only, body->read_only);
    expect_getter(view, devmem_buffer_is_tracked, is_tracked(view));
    expect_getter(view, devmem_buffer_is_managed, (body->flags & DEVMEM_MANAGED) != 0);
    if (!(body->flags & DEVMEM_PINNED) || !machine.fast_path) {
        expect_getter(view, devmem_buffer_is_pinned, false);
    }
    if (is_device_only(view)) {
        fault(true, IS(UNSUPPORTED));
        judge_getter(expect(!devmem_buffer_data(view->handle)));
    } else if (view->size > 0 || !body->live) {
        expect_getter(view, devmem_buffer_data, body->address + view->offset);
    }
    int place = -1;
    fault(!body->live, IS(HANDLE));
    const bool has_place = judge(devmem_buffer_place(view->handle, &place));
    expect(place == (has_place ? body->home : 0));
}

static void set_name(int variant)
{
    (void)variant;
    struct view *view = draw_view(NULL);
    char name[sizeof view->name] = "";
    if (!one_in(3)) {
        snprintf(name, sizeof name, "%%s %zu", below(1000));
    }
    expect(!view->body->live || strcmp(devmem_buffer_name(view->handle), view->name) == 0);
    if (judge(devmem_buffer_set_name(view->handle, *name || one_in(2) ? name : NULL))) {
        memcpy(view->name, name, sizeof name);
    }
}

/* Another thread may evict a tracked buffer at any time. */
static bool is_unsteady(const struct view *view)
{
    return my.shared && is_tracked(view);
}

static void mapped_range(int variant)
{
    (void)variant;
    const struct view *view = draw_view(NULL);
    const int device = draw_device();
    if (is_unsteady(view)) {
        return;
    }
    fault_of(view, is_device(device) && !view->body->on[device].mapped, IS(NOT_MAPPED));
    struct range range = {1, 1};
    const bool is_mapped =
        judge(devmem_mapped_range(view->handle, device, &range.offset, &range.bytes));
    const struct range window = is_mapped ? window_of(view, device) : (struct range){0, 0};
    note(" %zu+%zu", range.offset, range.bytes);
    expect(range.bytes == window.bytes && range.offset == window.offset);
}

static void device_pointer(int variant)
{
    (void)variant;
    const struct view *view = draw_view(NULL);
    const int device = draw_device();
    const size_t offset = draw_range(view, device).offset;
    if (is_unsteady(view)) {
        return;
    }
    const struct range window = window_of(view, device);
    const bool is_empty_start =
        offset == window.offset &&
        (view->size == 0 || (is_device(device) && view->body->on[device].bytes == 0));
    fault_of(view, is_device(device) && !view->body->on[device].mapped, IS(NOT_MAPPED));
    fault_of(view, !is_empty_start && !is_in_window(view, device, (struct range){offset, 1}),
             IS(RANGE));
    void *address = &my;
    if (judge(devmem_device_pointer(view->handle, device, offset, &address)) && !is_empty_start) {
        expect(address == address_at(view->body, device, view->offset + offset));
    } else {
        expect(!address);
    }
}

static void buffer_address(int variant)
{
    (void)variant;
    const struct view *view = draw_view(NULL);
    const int place = draw_place_of(view);
    if (is_unsteady(view)) {
        return;
    }
    if (is_tracked(view)) {
        fault(is_device(place) && !view->body->on[place].mapped, IS(NOT_MAPPED));
    } else {
        need_bytes(view, place, (struct range){0, view->size}, false);
    }
    void *address = &my;
    if (!judge(devmem_buffer_address(view->handle, place, &address))) {
        expect(!address);
    } else if (view->size > 0) {
        expect(address == address_at(view->body, place, view->offset));
    }
}

static void find(int variant)
{
    (void)variant;
    const struct body *body = &my.bodies[below(VIEWS)];
    const int place = one_in(4) || !body->live ? draw_place() : body->home;
    const bool has_bytes = body->live && body->size > 0;
    const size_t offset = has_bytes ? below(body->size) : 0;
    const void *address = has_bytes ? body->address + offset : (void *)&my;
    note(" #%zu", body->number);
    devmem_buffer *found = (devmem_buffer *)&my;
    size_t found_offset = 1;
    const bool is_found = judge(devmem_buffer_find(address, place, &found, &found_offset)) &&
                          has_bytes && place == body->home && body->owner;
    expect(found == (is_found ? body->owner : NULL) && found_offset == (is_found ? offset : 0));
}

/* A second buffer on some of the same host bytes: it is the smaller, and may not be mapped too. */
static void alias(int variant)
{
    (void)variant;
    const struct view *view = draw_view(is_mappable);
    struct body *body = view->body;
    if (!is_mappable(view) || body->size < 2 || body->flags & DEVMEM_MANAGED) {
        return;
    }
    settle(body);
    const size_t bytes = 1 + below(body->size - 1);
    const size_t offset = below(body->size - bytes + 1);
    const int device = (int)below((size_t)machine.devices);
    const struct mapping *mapping = &body->on[device];
    note(" %zu+%zu on %d", offset, bytes, device);
    devmem_buffer *second = NULL;
    devmem_buffer *found = NULL;
    judge(devmem_buffer_wrap_const(body->address + offset, bytes, 1, 0, &second));
    judge(devmem_buffer_find(body->address + offset, HOST, &found, NULL));
    expect(found == second);
    expect(!machine.own_memory ||
           devmem_is_present(body->address + offset, device) ==
               is_inside((struct range){offset, 1}, mapping->offset, mapping->bytes));
    fault(mapping->bytes > 0 && offset < mapping->offset + mapping->bytes &&
              mapping->offset < offset + bytes,
          IS(OVERLAP));
    need_device_memory(device, bytes);
    judge(devmem_enter(second, device, DEVMEM_TO));
    judge(devmem_buffer_destroy(second));
}

#define LOCATES (SUCCEEDS | IS(HANDLE) | IS(NO_DEVICE) | IS(NOT_MAPPED))

const struct operation query_operations[] = {
    {"getters", describe, 0, 6, SUCCEEDS | IS(HANDLE) | IS(UNSUPPORTED)},
    {"set_name", set_name, 0, 4, SUCCEEDS | IS(HANDLE)},
    {"mapped_range", mapped_range, 0, 6, LOCATES},
    {"device_pointer", device_pointer, 0, 8, LOCATES | IS(RANGE)},
    {"buffer_address", buffer_address, 0, 8, LOCATES | IS(RANGE) | IS(UNSUPPORTED)},
    {"find", find, 0, 6, SUCCEEDS | IS(NO_DEVICE)},
    {"alias", alias, 0, 5, SUCCEEDS | IS(OVERLAP)},
    {0}};
