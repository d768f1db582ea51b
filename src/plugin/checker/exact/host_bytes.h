/* The states of the host's bytes. */
#ifndef DM_CHECKER_EXACT_HOST_BYTES_H
#define DM_CHECKER_EXACT_HOST_BYTES_H

#include "plugin/checker/arena.h"
#include "plugin/checker/exact/view.h"

extern struct dm_exact_view DM_EXACT_VIEW;

/*
 * The states of some bytes, and the values that those had when they became stale or garbage. A byte
 * that has another value has been written since, by code that does not report its accesses.
 */
struct dm_host_states {
    unsigned char *states; /* NULL if there is no memory for them */
    unsigned char *values;
    size_t count; /* at most what was asked for */
};

struct dm_host_states dm_host_states(const void *address, size_t bytes);

void dm_host_states_set(const void *address, size_t bytes, unsigned char bits);
void dm_host_states_clear(const void *address, size_t bytes, unsigned char bits);

/* Keeps a mapping that is ending, to explain later reads of its host bytes. */
void dm_remember_mapping(const struct dm_checked *block);

void dm_check_host_access(const unsigned char *address, size_t bytes, bool writes,
                          const void *code);
void dm_forget_stack_below(const void *frame);

#endif
