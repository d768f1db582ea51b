#include "interop/mpi/rect.h"

#include "interop/mpi/failure.h"
#include "interop/mpi/range.h"

static size_t span_of(const struct dm_mpi_rect *rect)
{
    return rect->spans[rect->given.dimensions - 1];
}

/* ---- Checks ---- */

static void measure(struct dm_outcome *outcome, struct dm_mpi_rect *rect)
{
    const devmem_mpi_rect *given = &rect->given;
    if (given->dimensions < 1 || given->dimensions > DEVMEM_RECT_MAX) {
        dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT, "a rectangle has 1 to %d dimensions, not %zu",
                       DEVMEM_RECT_MAX, given->dimensions);
        return;
    }
    for (size_t axis = 0; axis < given->dimensions; axis++) {
        if (given->extent[axis] == 0) {
            return;
        }
    }
    rect->bytes = rect->spans[0] = given->extent[0];
    for (size_t axis = 1; axis < given->dimensions; axis++) {
        const size_t pitch = given->pitches[axis - 1];
        const size_t inner = rect->spans[axis - 1];
        size_t reach = 0;
        if (given->extent[axis] > 1 && pitch < inner) {
            dm_outcome_set(outcome, DEVMEM_ERR_ARGUMENT,
                           "the pitch of %zu is less than the %zu bytes that it must step over; "
                           "pitches and extent[0] count bytes",
                           pitch, inner);
        } else if (__builtin_mul_overflow(given->extent[axis] - 1, pitch, &reach) ||
                   __builtin_add_overflow(inner, reach, &rect->spans[axis])) {
            dm_outcome_set(
                outcome, DEVMEM_ERR_RANGE,
                "the rectangle's size overflows size_t; was an extent or a pitch negative?");
        }
        rect->bytes *= given->extent[axis]; /* at most the span */
    }
}

/* It opens no access, which would fetch bytes. All places count as one, the host. */
static devmem_status locate_tracked(struct dm_mpi_rect *rect, bool writes)
{
    const devmem_mpi_rect *given = &rect->given;
    size_t stale = 0;
    void *data = NULL;
    devmem_status status =
        devmem_stale_bytes(given->buffer, given->place, given->offset, span_of(rect), &stale);
    if (status == DEVMEM_OK && writes) {
        status = devmem_write(given->buffer, DEVMEM_PLACE_HOST, 0, 0, NULL); /* is it read-only? */
    }
    if (status == DEVMEM_OK) {
        status = devmem_buffer_address(given->buffer, DEVMEM_PLACE_HOST, &data);
    }
    rect->memory = DEVMEM_PLACE_HOST;
    rect->address = (uintptr_t)data + given->offset;
    return status;
}

static devmem_status locate_untracked(struct dm_mpi_rect *rect, bool writes)
{
    const devmem_mpi_message whole = {.buffer = rect->given.buffer,
                                      .place = rect->given.place,
                                      .offset = rect->given.offset,
                                      .bytes = span_of(rect)};
    struct dm_mpi_range range;
    const devmem_status status = dm_mpi_range_open(&range, &whole, writes);
    rect->memory = range.is_on_host ? DEVMEM_PLACE_HOST : range.place;
    rect->address = (uintptr_t)range.address;
    dm_mpi_range_close(&range);
    return status;
}

devmem_status dm_mpi_rect_check(struct dm_mpi_rect *rect, const devmem_mpi_rect *given, bool writes)
{
    struct dm_outcome outcome;
    dm_outcome_begin(&outcome, __func__);
    *rect = (struct dm_mpi_rect){.given = *given};
    measure(&outcome, rect);
    if (outcome.status != DEVMEM_OK) {
        return dm_outcome_end(&outcome);
    }
    return devmem_buffer_is_tracked(given->buffer) ? locate_tracked(rect, writes)
                                                   : locate_untracked(rect, writes);
}

devmem_status dm_mpi_rect_check_unpack(const struct dm_mpi_rect *rect)
{
    const devmem_mpi_rect *given = &rect->given;
    if (!devmem_buffer_is_tracked(given->buffer)) {
        struct dm_mpi_rect now = *rect;
        return locate_untracked(&now, true);
    }
    /* Only an access can tell whether another is in the way. One that also reads loses nothing. */
    devmem_access *access = NULL;
    const devmem_status status = devmem_access_begin(given->buffer, given->place, DEVMEM_READ_WRITE,
                                                     given->offset, span_of(rect), &access);
    devmem_access_end(access);
    return status;
}

/* ---- Overlap ---- */

static const uintptr_t no_byte = UINTPTR_MAX;

/* The address of the rectangle's first byte that is not before `from`. */
static uintptr_t next_byte(const struct dm_mpi_rect *rect, uintptr_t from)
{
    if (from <= rect->address) {
        return rect->address;
    }
    size_t inside = from - rect->address; /* then from the start of its plane, and of its row */
    if (inside >= span_of(rect)) {
        return no_byte;
    }
    for (size_t axis = rect->given.dimensions - 1; axis > 0; axis--) {
        const size_t pitch = rect->given.pitches[axis - 1];
        inside = rect->given.extent[axis] > 1 ? inside % pitch : inside;
        if (inside >= rect->spans[axis - 1]) {
            return from + (pitch - inside);
        }
    }
    return from;
}

bool dm_mpi_rects_overlap(const struct dm_mpi_rect *a, const struct dm_mpi_rect *b)
{
    if (a->memory != b->memory || a->bytes == 0 || b->bytes == 0) {
        return false;
    }
    /* Each in turn skips ahead to the other, until they meet or one has ended. */
    for (uintptr_t in_a = a->address; in_a != no_byte;) {
        const uintptr_t in_b = next_byte(b, in_a);
        if (in_b == in_a) {
            return true;
        }
        in_a = next_byte(a, in_b);
    }
    return false;
}

/* ---- Copies ---- */

devmem_status dm_mpi_rect_pack(const struct dm_mpi_rect *rect, struct dm_mpi_staging staging,
                               size_t offset)
{
    const devmem_mpi_rect *from = &rect->given;
    return span_of(rect) == rect->bytes
               ? devmem_read(from->buffer, from->place, from->offset, rect->bytes,
                             staging.bytes + offset)
               : devmem_copy_rect(staging.buffer, DEVMEM_PLACE_HOST, offset, NULL, from->buffer,
                                  from->place, from->offset, from->pitches, from->dimensions,
                                  from->extent);
}

devmem_status dm_mpi_rect_unpack(const struct dm_mpi_rect *rect, struct dm_mpi_staging staging,
                                 size_t offset)
{
    const devmem_mpi_rect *to = &rect->given;
    return span_of(rect) == rect->bytes
               ? devmem_write(to->buffer, to->place, to->offset, rect->bytes,
                              staging.bytes + offset)
               : devmem_copy_rect(to->buffer, to->place, to->offset, to->pitches, staging.buffer,
                                  DEVMEM_PLACE_HOST, offset, NULL, to->dimensions, to->extent);
}
