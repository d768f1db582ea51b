/* The real bytes, which are reached through the OpenMP runtime as a kernel would reach them. */
#include "model.h"

#include <omp.h>

cell *new_cells(size_t count, cell value)
{
    cell *cells = malloc((count + 1) * sizeof *cells);
    expect(cells);
    for (size_t index = 0; index < count; index++) {
        cells[index] = value;
    }
    return cells;
}

cell *cells_at(const struct body *body, int place, size_t offset)
{
    if (place == body->home || body->flags & DEVMEM_TRACKED) {
        return body->cells + offset;
    }
    return body->on[place].cells + (offset - body->on[place].offset);
}

unsigned char *address_at(const struct body *body, int place, size_t offset)
{
    if (place == body->home || shares_host_bytes(body, place)) {
        return body->address + offset;
    }
    expect(omp_target_is_present(body->address + offset, place));
    return runtime_address(body->address + offset, place);
}

void peek(int place, const void *address, unsigned char *bytes, size_t size)
{
    const int host = omp_get_initial_device();
    const int from = place == HOST || !machine.own_memory ? host : place;
    expect(omp_target_memcpy(bytes, address, size, 0, 0, host, from) == 0);
}

void poke(int place, void *address, const unsigned char *bytes, size_t size)
{
    const int host = omp_get_initial_device();
    const int to = place == HOST || !machine.own_memory ? host : place;
    expect(omp_target_memcpy(address, bytes, size, 0, 0, to, host) == 0);
}

void set_cells(cell *cells, const unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        cells[index] = bytes[index];
    }
}

void match_cells(cell *cells, const unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (cells[index] != bytes[index] && cells[index] != UNKNOWN) {
            note("; byte %zu of %zu is %d, not %d", index, size, bytes[index], cells[index]);
            mismatch("the contents", __FILE__, __LINE__);
        }
        cells[index] = bytes[index];
    }
}

static int side_of(const struct body *body, int place)
{
    return body->home == HOST && shares_host_bytes(body, place) ? HOST : place;
}

void check_bytes(struct body *body, int place, size_t offset, size_t bytes)
{
    unsigned char actual[LARGEST];
    if (bytes > 0) {
        note("; #%zu at %d", body->number, place == HOST ? -1 : place);
        peek(side_of(body, place), address_at(body, place, offset), actual, bytes);
        match_cells(cells_at(body, place, offset), actual, bytes);
    }
}

void scribble(struct body *body, int place, size_t offset, size_t bytes)
{
    unsigned char contents[LARGEST];
    if (bytes > 0) {
        draw_bytes(contents, bytes);
        poke(side_of(body, place), address_at(body, place, offset), contents, bytes);
        set_cells(cells_at(body, place, offset), contents, bytes);
    }
}

static bool is_in_use_at(const struct body *body, int place)
{
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body == body && use->place == place) {
            return true;
        }
    }
    return false;
}

static const struct view *view_of(const struct body *body)
{
    for (const struct view *view = my.views; view < my.views + VIEWS; view++) {
        if (view->handle && view->body == body) {
            return view;
        }
    }
    return NULL;
}

/*
 * Which buffers go is not predicted, but only a shortage evicts, and never one that is in use. A
 * call that then fails may have mapped some of its own.
 */
void notice_evictions(void)
{
    for (int device = 0; device < machine.devices; device++) {
        for (const struct view *view = my.views;
             (my.may_evict[device] || my.ran_short) && view < my.views + VIEWS; view++) {
            if (view->handle && is_tracked(view) && !devmem_is_mapped(view->handle, device)) {
                expect(!is_in_use_at(view->body, device));
                expect(my.shared || my.may_evict[device] || !view->body->on[device].mapped);
                unmap_body(view->body, device);
            } else if (view->handle && my.ran_short) {
                bytes_used(view, device);
            }
        }
        my.may_evict[device] = false;
        my.needed[device] = 0;
    }
    my.ran_short = false;
}

static void check_mapping(struct body *body, const struct view *view, int device)
{
    const struct mapping *mapping = &body->on[device];
    const bool is_tracked = body->flags & DEVMEM_TRACKED;
    if (is_tracked && (my.shared || !view) && !is_in_use_at(body, device)) {
        return;
    }
    note("; #%zu on %d", body->number, device);
    expect(!view || devmem_is_mapped(view->handle, device) == mapping->mapped);
    if (body->pending || body->home != HOST || body->size == 0 || shares_host_bytes(body, device)) {
        return;
    }
    const size_t end = mapping->offset + mapping->bytes;
    const size_t probes[] = {0, body->size - 1, mapping->offset - 1, mapping->offset, end - 1, end};
    for (const size_t *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        expect(*probe >= body->size || !omp_target_is_present(body->address + *probe, device) ==
                                           !(*probe >= mapping->offset && *probe < end));
    }
    if (mapping->mapped && !is_tracked) {
        check_bytes(body, device, mapping->offset, mapping->bytes);
    }
}

/* Where a read would fetch nothing, the bytes must be right already. */
static void check_current_bytes(const struct view *view, int place)
{
    size_t stale = 0;
    expect(devmem_stale_bytes(view->handle, place, 0, view->size, &stale) == DEVMEM_OK);
    if (stale == 0) {
        check_bytes(view->body, place, view->offset, view->size);
    }
}

void check_body(struct body *body)
{
    if (!body->live) {
        return;
    }
    const struct view *view = view_of(body);
    expect(body->releases == 0);
    for (int device = 0; device < machine.devices; device++) {
        check_mapping(body, view, device);
    }
    if (body->pending) {
        return;
    }
    if (!(body->flags & DEVMEM_TRACKED)) {
        check_bytes(body, body->home, 0, body->size);
        return;
    }
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body == body) {
            check_bytes(body, use->place, use->offset, use->bytes);
        }
    }
    if (view && !my.shared) {
        check_current_bytes(view, HOST);
        for (int device = 0; device < machine.devices; device++) {
            check_current_bytes(view, device);
        }
    }
}
