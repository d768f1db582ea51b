/*
 * A set of disjoint, non-empty address ranges whose nodes belong to the caller, so that nothing
 * here allocates. It is a splay tree: a range near the last one used costs O(1), and any other
 * O(log n) amortised. The caller locks, for look-ups too.
 */
#ifndef DM_BASE_INTERVALS_H
#define DM_BASE_INTERVALS_H

#include <stdint.h>

struct dm_interval {
    uintptr_t start, end;
    struct dm_interval *left, *right;
};

struct dm_intervals {
    struct dm_interval *root;
};

/* Adds `interval` and gives NULL, or gives a member that overlaps it and adds nothing. */
struct dm_interval *dm_intervals_insert(struct dm_intervals *set, struct dm_interval *interval);

struct dm_interval *dm_intervals_search(struct dm_intervals *set, uintptr_t address);

/* The first member that ends after the address, or NULL. */
static inline struct dm_interval *dm_intervals_first_from(struct dm_intervals *set,
                                                          uintptr_t address)
{
    struct dm_interval *root = set->root;
    return !root || (root->start <= address && address < root->end)
               ? root
               : dm_intervals_search(set, address);
}

/* `interval` must be a member. */
void dm_intervals_remove(struct dm_intervals *set, struct dm_interval *interval);

#endif
