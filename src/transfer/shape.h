/* The geometry of a rectangular copy. */
#ifndef DM_TRANSFER_SHAPE_H
#define DM_TRANSFER_SHAPE_H

#include <devmem/copy.h>

enum dm_side {
    DM_TO_SIDE,
    DM_FROM_SIDE,
    DM_SIDES
};

struct dm_axis {
    size_t count;
    size_t pitch[DM_SIDES];
};

/*
 * Rows of `row` bytes, repeated along each axis. The axes ascend by the destination's pitch, none
 * has a count of 1, and neighbours that are contiguous on both sides have been merged.
 */
struct dm_shape {
    size_t row;
    size_t axis_count;
    struct dm_axis axes[DEVMEM_RECT_MAX - 1];
    size_t bytes;          /* 0 if it is empty, and then so is the rest */
    size_t span[DM_SIDES]; /* from the first byte to just past the last */
};

/* Checks the arguments of devmem_copy_rect(), and simplifies them. */
devmem_status dm_shape_make(size_t dimensions, const size_t *extent, const size_t *to_pitches,
                            const size_t *from_pitches, struct dm_shape *out);

/* The same rows, with no gaps on one side. */
struct dm_shape dm_shape_packed(const struct dm_shape *shape, enum dm_side side);

#endif
