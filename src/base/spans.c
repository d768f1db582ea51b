#include "base/spans.h"

#include <stddef.h>

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic */

/* Random in effect, and free to keep. */
static uint64_t priority(const struct dm_span *span)
{
    uint64_t mixed = (uintptr_t)span * UINT64_C(0x9E3779B97F4A7C15);
    mixed ^= mixed >> 29;
    return mixed * UINT64_C(0xD6E8FEB86659FD93);
}

static bool comes_after(const struct dm_span *a, const struct dm_span *b)
{
    return a->start != b->start ? a->start > b->start : (uintptr_t)a > (uintptr_t)b;
}

static struct dm_span *refresh(struct dm_span *span)
{
    span->furthest_end = span->end;
    for (int side = 0; side < 2; side++) {
        if (span->children[side] && span->children[side]->furthest_end > span->furthest_end) {
            span->furthest_end = span->children[side]->furthest_end;
        }
    }
    return span;
}

void dm_spans_insert(struct dm_span **root, struct dm_span *span)
{
    struct dm_span *top = *root;
    if (!top) {
        span->children[0] = span->children[1] = NULL;
        *root = refresh(span);
        return;
    }
    const int side = comes_after(span, top);
    dm_spans_insert(&top->children[side], span);
    struct dm_span *child = top->children[side];
    if (priority(child) > priority(top)) {
        top->children[side] = child->children[!side];
        child->children[!side] = refresh(top);
        top = child;
    }
    *root = refresh(top);
}

static struct dm_span *join(struct dm_span *before, struct dm_span *after)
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

void dm_spans_remove(struct dm_span **root, struct dm_span *span)
{
    if (*root == span) {
        *root = join(span->children[0], span->children[1]);
    } else {
        dm_spans_remove(&(*root)->children[comes_after(span, *root)], span);
        refresh(*root);
    }
}

void dm_spans_visit(struct dm_span *root, uintptr_t address,
                    void (*visit)(struct dm_span *span, void *context), void *context)
{
    if (!root || root->furthest_end <= address) {
        return;
    }
    dm_spans_visit(root->children[0], address, visit, context);
    if (root->start <= address) {
        if (address < root->end) {
            visit(root, context);
        }
        dm_spans_visit(root->children[1], address, visit, context);
    }
}

const struct dm_span *dm_spans_find(const struct dm_span *root, uintptr_t start, uintptr_t end,
                                    bool (*accept)(const struct dm_span *span, const void *context),
                                    const void *context)
{
    if (!root || root->furthest_end <= start || start == end) {
        return NULL;
    }
    const struct dm_span *found = dm_spans_find(root->children[0], start, end, accept, context);
    if (found || root->start >= end) {
        return found;
    }
    return start < root->end && accept(root, context)
               ? root
               : dm_spans_find(root->children[1], start, end, accept, context);
}

/* NOLINTEND(misc-no-recursion) */
