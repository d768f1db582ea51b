#include "transfer/shape.h"

#include "base/error.h"

static devmem_status fail_overflow(void)
{
    return dm_fail(DEVMEM_ERR_RANGE,
                   "the rectangle's size overflows size_t; was an extent or a pitch negative?");
}

static void insert_by_pitch(struct dm_shape *shape, struct dm_axis axis)
{
    size_t place = shape->axis_count++;
    for (; place > 0 && shape->axes[place - 1].pitch[DM_TO_SIDE] > axis.pitch[DM_TO_SIDE];
         place--) {
        shape->axes[place] = shape->axes[place - 1];
    }
    shape->axes[place] = axis;
}

static devmem_status measure(struct dm_shape *shape)
{
    shape->span[DM_TO_SIDE] = shape->span[DM_FROM_SIDE] = shape->row;
    for (size_t index = 0; index < shape->axis_count; index++) {
        const struct dm_axis *axis = &shape->axes[index];
        if (axis->pitch[DM_TO_SIDE] < shape->span[DM_TO_SIDE]) {
            return dm_fail(DEVMEM_ERR_ARGUMENT,
                           "the destination's pitch of %zu is less than the %zu bytes that it must "
                           "step over; pitches and extent[0] count bytes",
                           axis->pitch[DM_TO_SIDE], shape->span[DM_TO_SIDE]);
        }
        for (int side = 0; side < DM_SIDES; side++) {
            size_t reach = 0;
            if (__builtin_mul_overflow(axis->count - 1, axis->pitch[side], &reach) ||
                __builtin_add_overflow(shape->span[side], reach, &shape->span[side])) {
                return fail_overflow();
            }
        }
    }
    return DEVMEM_OK;
}

static bool continues(const struct dm_axis *inner, const struct dm_axis *outer)
{
    for (int side = 0; side < DM_SIDES; side++) {
        size_t next = 0;
        if (__builtin_mul_overflow(inner->count, inner->pitch[side], &next) ||
            next != outer->pitch[side]) {
            return false;
        }
    }
    return true;
}

static void merge(struct dm_shape *shape)
{
    struct dm_axis row = {shape->row, {1, 1}};
    size_t kept = 0;
    for (size_t index = 0; index < shape->axis_count; index++) {
        struct dm_axis *inner = kept ? &shape->axes[kept - 1] : &row;
        if (continues(inner, &shape->axes[index])) {
            inner->count *= shape->axes[index].count;
        } else {
            shape->axes[kept++] = shape->axes[index];
        }
    }
    shape->row = row.count;
    shape->axis_count = kept;
}

devmem_status dm_shape_make(size_t dimensions, const size_t *extent, const size_t *to_pitches,
                            const size_t *from_pitches, struct dm_shape *out)
{
    *out = (struct dm_shape){0};
    if (dimensions < 1 || dimensions > DEVMEM_RECT_MAX) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "a rectangle has 1 to %d dimensions, not %zu",
                       DEVMEM_RECT_MAX, dimensions);
    }
    if (!extent) {
        return dm_fail_null("extent");
    }
    for (size_t index = 0; index < dimensions; index++) {
        if (extent[index] == 0) {
            return DEVMEM_OK;
        }
    }
    out->bytes = out->row = extent[0];
    for (size_t index = 1; index < dimensions; index++) {
        const struct dm_axis axis = {extent[index],
                                     {to_pitches ? to_pitches[index - 1] : out->bytes,
                                      from_pitches ? from_pitches[index - 1] : out->bytes}};
        if (__builtin_mul_overflow(out->bytes, axis.count, &out->bytes)) {
            return fail_overflow();
        }
        if (axis.count > 1) {
            insert_by_pitch(out, axis);
        }
    }
    const devmem_status status = measure(out);
    if (status == DEVMEM_OK) {
        merge(out);
    }
    return status;
}

struct dm_shape dm_shape_packed(const struct dm_shape *shape, enum dm_side side)
{
    struct dm_shape packed = *shape;
    packed.span[side] = shape->row;
    for (size_t index = 0; index < shape->axis_count; index++) {
        packed.axes[index].pitch[side] = packed.span[side];
        packed.span[side] *= shape->axes[index].count;
    }
    merge(&packed);
    return packed;
}
