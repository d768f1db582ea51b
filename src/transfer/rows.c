/* Making a rectangular copy. */
#include "base/host_memory.h"
#include "devices/fast_path.h"
#include "transfer/copy.h"

/* The rows of the shape's first `axes` axes. */
static devmem_module_box inner_box(const struct dm_shape *shape, size_t axes)
{
    const struct dm_axis single = {1, {0, 0}};
    const struct dm_axis *rows = axes > 0 ? &shape->axes[0] : &single;
    const struct dm_axis *planes = axes > 1 ? &shape->axes[1] : &single;
    return (devmem_module_box){shape->row,
                               rows->count,
                               planes->count,
                               {rows->pitch[DM_TO_SIDE], rows->pitch[DM_FROM_SIDE]},
                               {planes->pitch[DM_TO_SIDE], planes->pitch[DM_FROM_SIDE]}};
}

/*
 * Steps along the axes from `inner` on, and at each point copies what lies inside: one row, or a
 * box by the driver. The destination is written in ascending order, or `backwards`.
 */
static devmem_status move_rows(const struct dm_copy *copy, size_t inner, bool backwards)
{
    const struct dm_shape *shape = copy->shape;
    const devmem_module_box box = inner_box(shape, inner);
    struct dm_copy row = {.bytes = shape->row, .attached = copy->attached};
    size_t position[DEVMEM_RECT_MAX] = {0};
    size_t offset[DM_SIDES] = {0, 0};
    for (size_t left = shape->bytes; left > 0; left -= box.row * box.rows * box.planes) {
        const size_t mirrored = shape->span[DM_TO_SIDE] - shape->row - offset[DM_TO_SIDE];
        row.to.address =
            dm_address_plus(copy->to.address, backwards ? mirrored : offset[DM_TO_SIDE]);
        row.from.address =
            dm_address_plus(copy->from.address, backwards ? mirrored : offset[DM_FROM_SIDE]);
        const devmem_status status =
            inner > 0 ? dm_native_copy_box(row.to.address, row.from.address, &box)
                      : dm_copy_run(&row);
        if (status != DEVMEM_OK) {
            return status;
        }
        for (size_t index = inner; index < shape->axis_count; index++) {
            const struct dm_axis *axis = &shape->axes[index];
            const bool carries = ++position[index] == axis->count;
            for (int side = 0; side < DM_SIDES; side++) {
                offset[side] += axis->pitch[side] - (carries ? axis->count * axis->pitch[side] : 0);
            }
            if (!carries) {
                break;
            }
            position[index] = 0;
        }
    }
    return DEVMEM_OK;
}

/* For sides that do not overlap: in solids, else in planes, else row by row. */
static devmem_status move_apart(const struct dm_copy *copy)
{
    devmem_status status = DEVMEM_ERR_UNSUPPORTED;
    for (size_t inner = (copy->attached ? 0 : dm_min(copy->shape->axis_count, 2)) + 1;
         status == DEVMEM_ERR_UNSUPPORTED && inner-- > 0;) {
        status = move_rows(copy, inner, false);
    }
    return status;
}

static bool has_equal_pitches(const struct dm_shape *shape)
{
    for (size_t index = 0; index < shape->axis_count; index++) {
        if (shape->axes[index].pitch[DM_TO_SIDE] != shape->axes[index].pitch[DM_FROM_SIDE]) {
            return false;
        }
    }
    return true;
}

devmem_status dm_copy_run_rows(const struct dm_copy *copy)
{
    const struct dm_shape *shape = copy->shape;
    const struct dm_address to = copy->to.address;
    const struct dm_address from = copy->from.address;
    if (!dm_addresses_overlap(to, shape->span[DM_TO_SIDE], from, shape->span[DM_FROM_SIDE])) {
        return move_apart(copy);
    }
    /* Every byte then moves the same distance, so an order exists in which none is lost. */
    if (has_equal_pitches(shape)) {
        return move_rows(copy, 0, to.pointer > from.pointer);
    }
    /* Otherwise no order is safe, and the whole source must be read first. */
    void *source = dm_malloc(shape->bytes);
    if (!source) {
        return dm_fail(DEVMEM_ERR_HOST_MEMORY,
                       "the two sides overlap, and the host cannot supply %zu bytes to stage them",
                       shape->bytes);
    }
    const struct dm_shape gather = dm_shape_packed(shape, DM_TO_SIDE);
    const struct dm_shape scatter = dm_shape_packed(shape, DM_FROM_SIDE);
    const struct dm_position between = {.address = dm_on_host(source)};
    devmem_status status =
        move_apart(&(struct dm_copy){.to = between, .from = copy->from, .shape = &gather});
    if (status == DEVMEM_OK) {
        status = move_apart(&(struct dm_copy){.to = copy->to, .from = between, .shape = &scatter});
    }
    dm_free(source);
    return status;
}
