#include "base/ranges.h"

#include "base/host_memory.h"

enum {
    SPARE_MAX = 16
};

static void put(struct dm_range_stock *stock, struct dm_interval *node)
{
    node->right = stock->nodes;
    stock->nodes = node;
    stock->count++;
}

static struct dm_interval *get(struct dm_range_stock *stock)
{
    struct dm_interval *node = stock->nodes;
    stock->nodes = node->right; /* NOLINT: the caller has filled the stock */
    stock->count--;
    return node;
}

bool dm_stock_fill(struct dm_range_stock *stock, size_t count)
{
    while (stock->count > stock->promised + count + SPARE_MAX) {
        dm_free(get(stock));
    }
    while (stock->count < stock->promised + count) {
        struct dm_interval *node = dm_malloc(sizeof *node);
        if (!node) {
            return false;
        }
        put(stock, node);
    }
    return true;
}

void dm_stock_free(struct dm_range_stock *stock)
{
    while (stock->count > 0) {
        dm_free(get(stock));
    }
}

static void discard(struct dm_intervals *set, struct dm_interval *node,
                    struct dm_range_stock *stock)
{
    dm_intervals_remove(set, node);
    put(stock, node);
}

static void insert(struct dm_intervals *set, struct dm_range range, struct dm_range_stock *stock)
{
    struct dm_interval *node = get(stock);
    node->start = range.start;
    node->end = range.end;
    dm_intervals_insert(set, node);
}

void dm_ranges_add(struct dm_intervals *set, struct dm_range range, struct dm_range_stock *stock)
{
    const size_t touching = range.start - (range.start > 0);
    struct dm_interval *node = NULL;
    while ((node = dm_intervals_first_from(set, touching)) && node->start <= range.end) {
        if (node->start <= range.start && node->end >= range.end) {
            return;
        }
        range.start = dm_min(range.start, node->start);
        range.end = dm_max(range.end, node->end);
        discard(set, node, stock);
    }
    insert(set, range, stock);
}

void dm_ranges_remove(struct dm_intervals *set, struct dm_range range, struct dm_range_stock *stock)
{
    struct dm_interval *node = NULL;
    while ((node = dm_intervals_first_from(set, range.start)) && node->start < range.end) {
        const size_t end = node->end;
        if (node->start < range.start) {
            node->end = range.start;
            if (end > range.end) {
                insert(set, (struct dm_range){range.end, end}, stock);
            }
        } else if (end > range.end) {
            node->start = range.end;
        } else {
            discard(set, node, stock);
        }
    }
}

void dm_ranges_move(struct dm_intervals *from, struct dm_intervals *into,
                    struct dm_range_stock *stock)
{
    while (from->root) {
        const struct dm_range range = {from->root->start, from->root->end};
        discard(from, from->root, stock);
        if (into) {
            dm_ranges_add(into, range, stock);
        }
    }
}
