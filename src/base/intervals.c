#include "base/intervals.h"

#include <stddef.h>

/* Which way a search turns cannot be predicted, and in a large set either is a cache miss. */
static inline void prefetch_children(const struct dm_interval *node)
{
    __builtin_prefetch(node->left, 1);
    __builtin_prefetch(node->right, 1);
}

/*
 * Makes a node that overlaps `key` the root, or else one of its two neighbours. On the way down,
 * nodes that lie wholly before or after the key are hung on two trees that become the new root's.
 */
static struct dm_interval *splay(struct dm_interval *root, const struct dm_interval *key)
{
    struct dm_interval *before = NULL;
    struct dm_interval *after = NULL;
    struct dm_interval **before_hook = &before;
    struct dm_interval **after_hook = &after;
    for (;;) {
        prefetch_children(root);
        if (key->end <= root->start && root->left) {
            struct dm_interval *child = root->left;
            prefetch_children(child);
            if (key->end <= child->start && child->left) {
                root->left = child->right;
                child->right = root;
                root = child;
            }
            *after_hook = root;
            after_hook = &root->left;
            root = root->left;
        } else if (key->start >= root->end && root->right) {
            struct dm_interval *child = root->right;
            prefetch_children(child);
            if (key->start >= child->end && child->right) {
                root->right = child->left;
                child->left = root;
                root = child;
            }
            *before_hook = root;
            before_hook = &root->right;
            root = root->right;
        } else {
            break;
        }
    }
    *before_hook = root->left;
    *after_hook = root->right;
    root->left = before;
    root->right = after;
    return root;
}

struct dm_interval *dm_intervals_insert(struct dm_intervals *set, struct dm_interval *interval)
{
    interval->left = interval->right = NULL;
    if (set->root) {
        struct dm_interval *nearest = set->root = splay(set->root, interval);
        if (interval->end <= nearest->start) {
            interval->left = nearest->left;
            interval->right = nearest;
            nearest->left = NULL;
        } else if (interval->start >= nearest->end) {
            interval->right = nearest->right;
            interval->left = nearest;
            nearest->right = NULL;
        } else {
            return nearest;
        }
    }
    set->root = interval;
    return NULL;
}

struct dm_interval *dm_intervals_search(struct dm_intervals *set, uintptr_t address)
{
    const struct dm_interval key = {.start = address, .end = address + 1};
    struct dm_interval *root = set->root = splay(set->root, &key);
    if (root->end > address) {
        return root;
    }
    return root->right ? root->right = splay(root->right, &key) : NULL;
}

void dm_intervals_remove(struct dm_intervals *set, struct dm_interval *interval)
{
    if (set->root != interval) {
        splay(set->root, interval);
    }
    if (interval->left) {
        /* The last node before it comes to the top with no right child. */
        set->root = splay(interval->left, interval);
        set->root->right = interval->right;
    } else {
        set->root = interval->right;
    }
}
