/*
 * A set of address ranges that may overlap, whose nodes belong to the caller. It is a treap in
 * which each node knows the furthest end below it. The caller locks.
 */
#ifndef DM_BASE_SPANS_H
#define DM_BASE_SPANS_H

#include <stdbool.h>
#include <stdint.h>

struct dm_span {
    uintptr_t start, end, furthest_end;
    struct dm_span *children[2];
};

void dm_spans_insert(struct dm_span **root, struct dm_span *span);

/* `span` must be a member. */
void dm_spans_remove(struct dm_span **root, struct dm_span *span);

/* Visits each member that holds the address. */
void dm_spans_visit(struct dm_span *root, uintptr_t address,
                    void (*visit)(struct dm_span *span, void *context), void *context);

/* The first member that has some of the range and is accepted, or NULL. */
const struct dm_span *dm_spans_find(const struct dm_span *root, uintptr_t start, uintptr_t end,
                                    bool (*accept)(const struct dm_span *span, const void *context),
                                    const void *context);

#endif
