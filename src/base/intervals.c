#include "base/intervals.h"

#include "base/host_memory.h"

#include <assert.h>

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic */

/* A hash of the node's address serves as its random priority. */
static uint64_t priority(const struct dm_interval *node)
{
    uint64_t mixed = (uintptr_t)node * UINT64_C(0x9E3779B97F4A7C15);
    mixed ^= mixed >> 29;
    return mixed * UINT64_C(0xD6E8FEB86659FD93);
}

static bool comes_after(const struct dm_interval *a, const struct dm_interval *b)
{
    return a->start != b->start ? a->start > b->start
           : a->end != b->end   ? a->end > b->end
                                : (uintptr_t)a > (uintptr_t)b;
}

static void include(struct dm_interval *node, const struct dm_interval *below)
{
    if (below) {
        node->furthest_end = dm_max(node->furthest_end, below->furthest_end);
        node->shortest = dm_min(node->shortest, below->shortest);
    }
}

static struct dm_interval *refresh(struct dm_interval *node)
{
    node->furthest_end = node->end;
    node->shortest = node->end - node->start;
    include(node, node->children[0]);
    include(node, node->children[1]);
    return node;
}

/* Divides a tree into the nodes that come before `key` and those that come after it. */
static void split(struct dm_interval *node, const struct dm_interval *key,
                  struct dm_interval **before, struct dm_interval **after)
{
    if (!node) {
        *before = *after = NULL;
    } else if (comes_after(node, key)) {
        split(node->children[0], key, before, &node->children[0]);
        *after = refresh(node);
    } else {
        split(node->children[1], key, &node->children[1], after);
        *before = refresh(node);
    }
}

static struct dm_interval *join(struct dm_interval *before, struct dm_interval *after)
{
    if (!before || !after) {
        return before ? before : after;
    }
    if (priority(before) > priority(after)) {
        before->children[1] = join(before->children[1], after);
        return refresh(before);
    }
    after->children[0] = join(before, after->children[0]);
    return refresh(after);
}

void dm_intervals_add(struct dm_intervals *set, struct dm_interval *interval)
{
    assert(interval->start < interval->end);
    interval->children[0] = interval->children[1] = NULL;
    refresh(interval);
    struct dm_interval **link = &set->root;
    while (*link && priority(*link) > priority(interval)) {
        include(*link, interval);
        link = &(*link)->children[comes_after(interval, *link)];
    }
    split(*link, interval, &interval->children[0], &interval->children[1]);
    *link = refresh(interval);
}

struct dm_interval *dm_intervals_insert(struct dm_intervals *set, struct dm_interval *interval)
{
    struct dm_interval *next = dm_intervals_first_from(set, interval->start);
    if (next && next->start < interval->end) {
        return next;
    }
    dm_intervals_add(set, interval);
    return NULL;
}

/* Gives whether the tree's totals may have changed, so that its ancestors need theirs redone. */
static bool remove_below(struct dm_interval **link, const struct dm_interval *interval)
{
    struct dm_interval *node = *link;
    assert(node);
    if (node == interval) {
        *link = join(node->children[0], node->children[1]);
        return true;
    }
    if (!remove_below(&node->children[comes_after(interval, node)], interval)) {
        return false;
    }
    const struct dm_interval before = *node;
    refresh(node);
    return node->furthest_end != before.furthest_end || node->shortest != before.shortest;
}

void dm_intervals_remove(struct dm_intervals *set, struct dm_interval *interval)
{
    remove_below(&set->root, interval);
}

struct dm_interval *dm_intervals_first_from(const struct dm_intervals *set, uintptr_t address)
{
    struct dm_interval *node = set->root;
    while (node) {
        struct dm_interval *before = node->children[0];
        if (before && before->furthest_end > address) {
            node = before;
        } else if (node->end > address) {
            break;
        } else {
            node = node->children[1];
        }
    }
    return node;
}

static uintptr_t length_of(const struct dm_interval *node)
{
    return node ? node->end - node->start : UINTPTR_MAX;
}

static struct dm_interval *shortest_at(struct dm_interval *node, uintptr_t address,
                                       struct dm_interval *best)
{
    if (!node || node->furthest_end <= address || node->shortest >= length_of(best)) {
        return best;
    }
    if (node->start > address) {
        return shortest_at(node->children[0], address, best);
    }
    if (address < node->end && length_of(node) < length_of(best)) {
        best = node;
    }
    /* The side that has the shorter range goes first, and often rules the other side out. */
    struct dm_interval *const *sides = node->children;
    const bool first = sides[0] && sides[1] && sides[1]->shortest < sides[0]->shortest;
    return shortest_at(sides[!first], address, shortest_at(sides[first], address, best));
}

struct dm_interval *dm_intervals_at(const struct dm_intervals *set, uintptr_t address)
{
    return shortest_at(set->root, address, NULL);
}

struct dm_interval *dm_intervals_find(const struct dm_intervals *set, uintptr_t start,
                                      uintptr_t end, dm_interval_test accept, const void *context)
{
    struct dm_interval *node = set->root;
    if (!node || node->furthest_end <= start || start == end) {
        return NULL;
    }
    struct dm_interval *found =
        dm_intervals_find(&(struct dm_intervals){node->children[0]}, start, end, accept, context);
    if (found || node->start >= end) {
        return found;
    }
    return start < node->end && accept(node, context)
               ? node
               : dm_intervals_find(&(struct dm_intervals){node->children[1]}, start, end, accept,
                                   context);
}

/* NOLINTEND(misc-no-recursion) */
