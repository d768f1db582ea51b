/*
 * A set of byte offsets, kept as ranges that neither overlap nor touch. Changes take their nodes
 * from spares that the caller has allocated beforehand, so they cannot fail. The caller locks.
 */
#ifndef DM_BASE_RANGES_H
#define DM_BASE_RANGES_H

#include "base/intervals.h"

#include <stdbool.h>
#include <stddef.h>

struct dm_range {
    size_t start, end;
};

struct dm_spare_nodes {
    struct dm_interval *nodes;
    size_t count;
    size_t promised; /* to changes that have yet to be made */
};

/* Makes `count` nodes available beyond those promised. False if the host is out of memory. */
bool dm_spare_nodes_fill(struct dm_spare_nodes *spares, size_t count);
void dm_spare_nodes_free(struct dm_spare_nodes *spares);

/* Each needs at most one node. The range is not empty. */
void dm_ranges_add(struct dm_intervals *set, struct dm_range range, struct dm_spare_nodes *spares);
void dm_ranges_remove(struct dm_intervals *set, struct dm_range range,
                      struct dm_spare_nodes *spares);

/* Empties `from`, adding its members to `into` if that is not NULL. Needs no node. */
void dm_ranges_move(struct dm_intervals *from, struct dm_intervals *into,
                    struct dm_spare_nodes *spares);

/*
 * Whether `range->start` is a member. Shortens the range to the run of offsets for which the answer
 * is the same.
 */
static inline bool dm_ranges_run(struct dm_intervals *set, struct dm_range *range)
{
    const struct dm_interval *next = dm_intervals_first_from(set, range->start);
    const bool member = next && next->start <= range->start;
    const size_t edge = !next ? range->end : member ? next->end : next->start;
    range->end = edge < range->end ? edge : range->end;
    return member;
}

static inline bool dm_ranges_contain(struct dm_intervals *set, struct dm_range range)
{
    const size_t end = range.end;
    return dm_ranges_run(set, &range) && range.end == end;
}

#endif
