/* A struct and its list of members, checked and turned into ranges and pointers. */
#ifndef DM_TRANSFER_MEMBERS_H
#define DM_TRANSFER_MEMBERS_H

#include "transfer/by_address.h"

#include <devmem/map.h>

/* The struct itself, an array, or one pointer and its data. */
struct dm_part {
    struct dm_span span;          /* with no bytes for a NULL pointer or empty data */
    const devmem_member *member;  /* NULL for the struct */
    const unsigned char *pointer; /* its address, or NULL if there is none */
    const void *value;            /* which the pointer had when the call began */
    bool is_repeat;               /* an earlier part has the same pointer */
    bool is_attached;             /* or, in a map, has been by this call */
};

enum {
    DM_FEW_PARTS = 16
};

struct dm_parts {
    const devmem_member *members;
    struct dm_part *all; /* in the order of the list */
    size_t count;
    struct dm_span **spans; /* those that are not empty, by address, and then the largest first */
    size_t span_count;
    uintptr_t *pointers; /* their addresses, in ascending order */
    size_t pointer_count;

    /* Room for a short list, so that it needs no allocation. */
    struct dm_part few_parts[DM_FEW_PARTS];
    struct dm_span *few_spans[DM_FEW_PARTS];
    uintptr_t few_pointers[DM_FEW_PARTS];
};

/* Set `members` first, and the rest to 0. Free the parts afterwards, whatever this gives. */
devmem_status dm_parts_list(struct dm_parts *parts, struct dm_span whole, size_t member_count);
void dm_parts_free(const struct dm_parts *parts);

/* Says in the last error which entry of the list the span belongs to. It takes NULL. */
void dm_parts_add_to_error(const struct dm_parts *parts, const struct dm_span *span);

#endif
