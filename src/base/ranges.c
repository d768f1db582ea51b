#include "base/ranges.h"

#include "base/host_memory.h"

#include <assert.h>

enum {
    SPARE_MAX = 16
};

static void put(struct dm_spare_nodes *spares, struct dm_interval *node)
{
    node->children[0] = spares->nodes;
    spares->nodes = node;
    spares->count++;
}

static struct dm_interval *get(struct dm_spare_nodes *spares)
{
    assert(spares->count > 0);
    struct dm_interval *node = spares->nodes;
    spares->nodes = node->children[0]; /* NOLINT: the caller has allocated enough */
    spares->count--;
    return node;
}

bool dm_spare_nodes_fill(struct dm_spare_nodes *spares, size_t count)
{
    while (spares->count > spares->promised + count + SPARE_MAX) {
        dm_free(get(spares));
    }
    while (spares->count < spares->promised + count) {
        struct dm_interval *node = dm_malloc(sizeof *node);
        if (!node) {
            return false;
        }
        put(spares, node);
    }
    return true;
}

void dm_spare_nodes_free(struct dm_spare_nodes *spares)
{
    while (spares->count > 0) {
        dm_free(get(spares));
    }
}

static void discard(struct dm_intervals *set, struct dm_interval *node,
                    struct dm_spare_nodes *spares)
{
    dm_intervals_remove(set, node);
    put(spares, node);
}

/* Whether the range neither overlaps a member nor touches one. */
__attribute__((unused)) static bool stands_apart(const struct dm_intervals *set,
                                                 struct dm_range range)
{
    const struct dm_interval *next = dm_intervals_first_from(set, range.start - (range.start > 0));
    return !next || next->start > range.end;
}

static void insert(struct dm_intervals *set, struct dm_range range, struct dm_spare_nodes *spares)
{
    assert(stands_apart(set, range));
    struct dm_interval *node = get(spares);
    node->start = range.start;
    node->end = range.end;
    dm_intervals_add(set, node);
}

void dm_ranges_add(struct dm_intervals *set, struct dm_range range, struct dm_spare_nodes *spares)
{
    assert(range.start < range.end);
    const size_t touching = range.start - (range.start > 0);
    struct dm_interval *node = NULL;
    while ((node = dm_intervals_first_from(set, touching)) && node->start <= range.end) {
        if (node->start <= range.start && node->end >= range.end) {
            return;
        }
        range.start = dm_min(range.start, node->start);
        range.end = dm_max(range.end, node->end);
        discard(set, node, spares);
    }
    insert(set, range, spares);
}

void dm_ranges_remove(struct dm_intervals *set, struct dm_range range,
                      struct dm_spare_nodes *spares)
{
    assert(range.start < range.end);
    struct dm_interval *node = NULL;
    while ((node = dm_intervals_first_from(set, range.start)) && node->start < range.end) {
        const struct dm_range old = {node->start, node->end};
        discard(set, node, spares);
        if (old.start < range.start) {
            insert(set, (struct dm_range){old.start, range.start}, spares);
        }
        if (old.end > range.end) {
            insert(set, (struct dm_range){range.end, old.end}, spares);
        }
    }
}

void dm_ranges_move(struct dm_intervals *from, struct dm_intervals *into,
                    struct dm_spare_nodes *spares)
{
    assert(from != into);
    while (from->root) {
        const struct dm_range range = {from->root->start, from->root->end};
        discard(from, from->root, spares);
        if (into) {
            dm_ranges_add(into, range, spares);
        }
    }
}
