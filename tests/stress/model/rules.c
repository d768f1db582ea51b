/* The faults that many calls share: those at the top of devmem/copy.h and devmem/access.h. */
#include "model.h"

bool is_inside(struct range range, size_t offset, size_t bytes)
{
    return range.offset >= offset && range.offset - offset <= bytes &&
           range.bytes <= bytes - (range.offset - offset);
}

static size_t clamp(size_t value, size_t low, size_t high)
{
    return value < low ? low : value > high ? high : value;
}

struct range window_of(const struct view *view, int place)
{
    if (!is_device(place) || !view->body->on[place].mapped) {
        return (struct range){0, view->size};
    }
    const struct mapping *mapping = &view->body->on[place];
    const size_t view_end = view->offset + view->size;
    const size_t first = clamp(mapping->offset, view->offset, view_end);
    const size_t end = clamp(mapping->offset + mapping->bytes, view->offset, view_end);
    const bool is_apart =
        mapping->offset > view_end || mapping->offset + mapping->bytes < view->offset;
    return (struct range){is_apart ? 0 : first - view->offset, end - first};
}

bool is_in_window(const struct view *view, int place, struct range range)
{
    if (!is_inside(range, 0, view->size)) {
        return false;
    }
    range.offset += view->offset;
    return range.bytes == 0 || !is_device(place) || !view->body->on[place].mapped ||
           is_inside(range, view->body->on[place].offset, view->body->on[place].bytes);
}

bool conflicts(const struct body *body, struct range range, bool writes)
{
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body == body && (writes || use->mode & DEVMEM_WRITE) && use->bytes > 0 &&
            range.bytes > 0 && range.offset < use->offset + use->bytes &&
            use->offset < range.offset + range.bytes) {
            return true;
        }
    }
    return false;
}

/* Whether the program holds any memory on the device that cannot be evicted. */
static bool holds_memory_on(int device)
{
    for (const struct use *use = my.uses; use < my.uses + USES; use++) {
        if (use->body && use->place == device) {
            return true;
        }
    }
    for (const struct body *body = my.bodies; body < my.bodies + BODIES; body++) {
        const bool is_unified = body->flags & DEVMEM_MANAGED && body->unified == device;
        const bool is_mapped = body->on[device].mapped && !(body->flags & DEVMEM_TRACKED);
        if (body->live && (is_unified || is_mapped)) {
            return true;
        }
    }
    return false;
}

/*
 * A call whose blocks fit the limit together must succeed, unless the program holds memory there:
 * the contract does not say how large a slab that memory keeps. Other threads change the limit.
 */
void need_device_memory(int place, size_t bytes)
{
    if (is_device(place) && bytes > 0 && (my.shared || my.limit[place] != DEVMEM_NO_LIMIT)) {
        my.needed[place] += bytes + bytes / 32 + 256; /* This is the most that rounding adds. */
        hazard(my.shared || my.needed[place] > my.limit[place] || holds_memory_on(place),
               IS(DEVICE_MEMORY));
        my.may_evict[place] = true;
    }
}

void need_bytes(const struct view *view, int place, struct range range, bool writes)
{
    const struct body *body = view->body;
    const bool is_absent = is_device(place) && !body->on[place].mapped;
    fault_of(view, writes && body->read_only, IS(DIRECTION));
    fault_of(view, !is_in_window(view, place, range), IS(RANGE));
    if (!is_tracked(view)) {
        fault_of(view, place == HOST && is_device_only(view), IS(UNSUPPORTED));
        fault_of(view, is_absent, IS(NOT_MAPPED));
        return;
    }
    if (is_inside(range, 0, view->size)) {
        range.offset += view->offset;
        fault(conflicts(body, range, writes), IS(BUSY));
    }
    /* Making room for another buffer of the same call may evict this one. */
    need_device_memory(place, body->size);
}

void bytes_used(const struct view *view, int place)
{
    if (is_tracked(view) && place != HOST) {
        map_body(view->body, place, (struct range){0, view->body->size}, NULL);
    }
}
