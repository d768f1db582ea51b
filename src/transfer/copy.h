/*
 * The description of a copy, and its route. Every byte that devmem moves goes through here, whether
 * for an update, a copy, a rectangle, a queue or a tracked buffer. The caller has checked the
 * ranges.
 */
#ifndef DM_TRANSFER_COPY_H
#define DM_TRANSFER_COPY_H

#include "buffer/mapping.h"
#include "transfer/shape.h"

struct dm_copy {
    struct dm_position to, from; /* they may overlap, as with memmove */
    size_t bytes;
    const struct dm_shape *shape; /* of a rectangle; NULL for one range */

    /* These are for an update, which is a copy between a window and its own host bytes. */
    bool may_use_directive;
    struct dm_attached *attached; /* the pointers to leave out; the copy has a reference */
};

enum dm_route {
    DM_ROUTE_NONE,
    DM_ROUTE_HOST,         /* memmove */
    DM_ROUTE_DIRECTIVE,    /* `target update` */
    DM_ROUTE_RUNTIME,      /* omp_target_memcpy */
    DM_ROUTE_NATIVE,       /* the device's driver, within a device or between two */
    DM_ROUTE_IN_STEPS,     /* ranges that overlap on a device, in steps that do not */
    DM_ROUTE_THROUGH_HOST, /* from a device to a staging chunk, and on to a device */
    DM_ROUTE_IN_PARTS,     /* a rectangle's rows, or what lies between attached pointers */
    /* Only a queue with a stream has these two. */
    DM_ROUTE_STREAM, /* one copy on the stream */
    DM_ROUTE_STAGED, /* pageable memory, through pinned staging chunks on the stream */
};

/* `streaming` is the device of the stream that could make the copy, or NULL. */
enum dm_route dm_choose_route(const struct dm_copy *copy, const struct dm_device *streaming);

/* A part of a copy that is one range. It borrows the whole's reference. */
struct dm_copy dm_copy_part(const struct dm_copy *copy, size_t offset, size_t bytes);

/* Makes the copy without a stream, and waits for it. */
devmem_status dm_copy_run(const struct dm_copy *copy);

/* The same in parts of `step` bytes, in the order that an overlap needs. */
devmem_status dm_copy_run_in_steps(const struct dm_copy *copy, size_t step,
                                   devmem_status (*run)(const struct dm_copy *part, void *context),
                                   void *context);

/* Makes the copy, records it in the trace, and drops its reference. */
devmem_status dm_copy_now(const struct dm_copy *copy);

/*
 * Marks a copy as an update of this mapping, which the caller keeps as it is. A queued one cannot
 * use the directive, since the mapping may have ended by the time that it runs.
 */
devmem_status dm_copy_make_update(struct dm_copy *copy, struct dm_mapping *mapping,
                                  bool may_use_directive);

/* ---- rows.c and fill.c ---- */

devmem_status dm_copy_run_rows(const struct dm_copy *copy);

/* `bytes` is a multiple of `pattern_size`. The pattern may lie in the range. */
devmem_status dm_fill(struct dm_address to, size_t bytes, const void *pattern, size_t pattern_size);

/* dm_copy_run() for plain addresses. */
devmem_status dm_move(struct dm_address to, struct dm_address from, size_t bytes);

#endif
