/* Rectangular copies and updates. */
#include "base/host_memory.h"
#include "base/log.h"
#include "buffer/matrix.h"
#include "devices/fast_path.h"
#include "transfer/endpoint.h"
#include "transfer/shape.h"

/* The rows of the shape's first `axes` axes. */
static struct dm_box inner_box(const struct dm_shape *shape, size_t axes)
{
    const struct dm_axis single = {1, {0, 0}};
    const struct dm_axis *rows = axes > 0 ? &shape->axes[0] : &single;
    const struct dm_axis *planes = axes > 1 ? &shape->axes[1] : &single;
    return (struct dm_box){shape->row,
                           rows->count,
                           planes->count,
                           {rows->pitch[DM_TO_SIDE], rows->pitch[DM_FROM_SIDE]},
                           {planes->pitch[DM_TO_SIDE], planes->pitch[DM_FROM_SIDE]}};
}

/*
 * Steps along the axes from `inner` on, and at each point copies what lies inside: one row, or a
 * box by the driver. The destination is written in ascending order, or `backwards`.
 */
static devmem_status move_rows(struct dm_address to, struct dm_address from,
                               const struct dm_shape *shape, size_t inner, bool backwards)
{
    const struct dm_box box = inner_box(shape, inner);
    size_t position[DEVMEM_RECT_MAX] = {0};
    size_t offset[DM_SIDES] = {0, 0};
    for (size_t left = shape->bytes; left > 0; left -= box.row * box.rows * box.planes) {
        const size_t mirrored = shape->span[DM_TO_SIDE] - shape->row - offset[DM_TO_SIDE];
        const struct dm_address target =
            dm_address_plus(to, backwards ? mirrored : offset[DM_TO_SIDE]);
        const struct dm_address source =
            dm_address_plus(from, backwards ? mirrored : offset[DM_FROM_SIDE]);
        const devmem_status status = inner > 0 ? dm_native_copy_box(target, source, &box)
                                               : dm_move(target, source, shape->row);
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
static devmem_status move_apart(struct dm_address to, struct dm_address from,
                                const struct dm_shape *shape)
{
    devmem_status status = DEVMEM_ERR_UNSUPPORTED;
    for (size_t inner = dm_min(shape->axis_count, 2) + 1;
         status == DEVMEM_ERR_UNSUPPORTED && inner-- > 0;) {
        status = move_rows(to, from, shape, inner, false);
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

static devmem_status move_rectangle(struct dm_address to, struct dm_address from,
                                    const struct dm_shape *shape)
{
    if (!dm_addresses_overlap(to, shape->span[DM_TO_SIDE], from, shape->span[DM_FROM_SIDE])) {
        return move_apart(to, from, shape);
    }
    /* Every byte then moves the same distance, so an order exists in which none is lost. */
    if (has_equal_pitches(shape)) {
        return move_rows(to, from, shape, 0, to.pointer > from.pointer);
    }
    void *staging = dm_malloc(shape->bytes);
    if (!staging) {
        return dm_fail(DEVMEM_ERR_HOST_MEMORY,
                       "the two sides overlap, and the host cannot supply %zu bytes to stage them",
                       shape->bytes);
    }
    const struct dm_shape gather = dm_shape_packed(shape, DM_TO_SIDE);
    const struct dm_shape scatter = dm_shape_packed(shape, DM_FROM_SIDE);
    devmem_status status = move_apart(dm_on_host(staging), from, &gather);
    if (status == DEVMEM_OK) {
        status = move_apart(to, dm_on_host(staging), &scatter);
    }
    dm_free(staging);
    return status;
}

struct side {
    struct dm_endpoint end;
    size_t offset;
    const size_t *pitches;
};

static devmem_status copy_rectangle(struct side target, struct side source, size_t dimensions,
                                    const size_t *extent)
{
    struct dm_shape shape;
    struct dm_address to = {0};
    struct dm_address from = {0};
    target.end.is_written = true;
    devmem_status status =
        dm_shape_make(dimensions, extent, target.pitches, source.pitches, &shape);
    if (status == DEVMEM_OK) {
        target.end.has_gaps = shape.span[DM_TO_SIDE] > shape.bytes;
        status = dm_endpoints_open(&target.end, &source.end);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&target.end, target.offset, shape.span[DM_TO_SIDE], &to);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoint_claim(&source.end, source.offset, shape.span[DM_FROM_SIDE], &from);
    }
    if (status == DEVMEM_OK) {
        status = dm_endpoints_prepare(&target.end, &to, &source.end, &from);
    }
    if (status == DEVMEM_OK) {
        dm_log(DEVMEM_LOG_INFO, "copy: %zu bytes in rows of %zu from %s to %s", shape.bytes,
               shape.row, dm_endpoint_describe(&source.end).text,
               dm_endpoint_describe(&target.end).text);
        const uint64_t start = dm_trace_begin();
        status = move_rectangle(to, from, &shape);
        if (start && status == DEVMEM_OK) {
            dm_trace_copy(start, &(struct dm_traced_copy){
                                     to, from, dm_spot_in(&target.end.view, target.offset),
                                     dm_spot_in(&source.end.view, source.offset), shape.bytes,
                                     shape.span[to.device ? DM_TO_SIDE : DM_FROM_SIDE], false});
        }
    }
    return dm_endpoints_close(&target.end, &source.end, status);
}

devmem_status devmem_copy_rect(devmem_buffer *dst, int dst_place, size_t dst_offset,
                               const size_t *dst_pitches, devmem_buffer *src, int src_place,
                               size_t src_offset, const size_t *src_pitches, size_t dimensions,
                               const size_t *extent)
{
    dm_call_begin(__func__);
    const struct side target = {{.handle = dst, .place = dst_place}, dst_offset, dst_pitches};
    const struct side source = {{.handle = src, .place = src_place}, src_offset, src_pitches};
    return dm_call_end(copy_rectangle(target, source, dimensions, extent));
}

devmem_status devmem_update_rect(devmem_buffer *buffer, int device, devmem_direction direction,
                                 size_t offset, const size_t *pitches, size_t dimensions,
                                 const size_t *extent)
{
    dm_call_begin(__func__);
    const struct side here = {{.handle = buffer, .place = DEVMEM_PLACE_HOST}, offset, pitches};
    const struct side there = {
        {.handle = buffer, .place = device, .mirrors_host = true}, offset, pitches};
    struct dm_device *unused = NULL;
    devmem_status status = dm_check_direction(DM_UPDATE, direction);
    if (status == DEVMEM_OK) {
        status = dm_device_get(device, &unused); /* refuses the host's place */
    }
    if (status == DEVMEM_OK) {
        status = direction == DEVMEM_TO ? copy_rectangle(there, here, dimensions, extent)
                                        : copy_rectangle(here, there, dimensions, extent);
    }
    return dm_call_end(status);
}
