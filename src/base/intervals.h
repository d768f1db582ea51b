/*
 * A set of address ranges, which may overlap. It is devmem's only search tree: a treap, in which
 * each node knows the furthest end and the shortest range below it.
 *
 * The nodes belong to the caller, so nothing here allocates. No range is empty, and none changes
 * while it is a member. The caller locks. A change or a search takes logarithmic time.
 */
#ifndef DM_BASE_INTERVALS_H
#define DM_BASE_INTERVALS_H

#include <stdbool.h>
#include <stdint.h>

struct dm_interval {
    uintptr_t start, end;
    /* The rest is the set's own. */
    struct dm_interval *children[2];
    uintptr_t furthest_end, shortest;
};

/* All zero is an empty set. */
struct dm_intervals {
    struct dm_interval *root;
};

/* Adds `interval`, whatever it overlaps. */
void dm_intervals_add(struct dm_intervals *set, struct dm_interval *interval);

/* Adds `interval` and gives NULL, or gives a member that overlaps it and adds nothing. */
struct dm_interval *dm_intervals_insert(struct dm_intervals *set, struct dm_interval *interval);

/* `interval` must be a member. */
void dm_intervals_remove(struct dm_intervals *set, struct dm_interval *interval);

/* The first member that ends after the address, or NULL. */
struct dm_interval *dm_intervals_first_from(const struct dm_intervals *set, uintptr_t address);

/*
 * The shortest member that holds the address, or NULL. Where shorter members that do not hold it
 * lie between many that do, this can visit all of the latter.
 */
struct dm_interval *dm_intervals_at(const struct dm_intervals *set, uintptr_t address);

typedef bool (*dm_interval_test)(const struct dm_interval *interval, const void *context);

/* The first member that overlaps the range and passes the test, or NULL. */
struct dm_interval *dm_intervals_find(const struct dm_intervals *set, uintptr_t start,
                                      uintptr_t end, dm_interval_test accept, const void *context);

#endif
