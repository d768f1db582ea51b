/* The program's heap blocks, which are known if the emulator is preloaded for checking. */
#ifndef DM_CHECKER_HOST_HEAP_H
#define DM_CHECKER_HOST_HEAP_H

#include <stdbool.h>
#include <stddef.h>

struct dm_allocation {
    const unsigned char *start; /* NULL if none is known */
    size_t bytes;
    const void *site; /* NULL if a runtime library made it for itself */
};

void dm_heap_record(bool records);

/* Whether the program's calls of malloc come here. */
bool dm_heap_is_known(void);

/*
 * Returns the block that holds the address. `bytes` is how many bytes the caller uses, and the
 * search is kept short if they are few.
 */
struct dm_allocation dm_heap_find(const void *address, size_t bytes);

/* For bytes that were once in a block. False if that is in any doubt. */
bool dm_heap_was_freed(const void *address, size_t bytes);

/* Calls `visit` for each block of a page or more. It takes no lock, for use in a forked child. */
void dm_heap_visit_large(void (*visit)(struct dm_allocation));

#endif
