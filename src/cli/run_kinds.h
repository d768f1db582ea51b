/* The kinds of finding that the checker has. */
#ifndef DEVMEM_CLI_RUN_KINDS_H
#define DEVMEM_CLI_RUN_KINDS_H

#include <stdbool.h>

#define RUN_NOT_CHECKED "not-checked"

struct run_kind {
    const char *name;
    bool is_error; /* as a rule; each finding says which it is */
    const char *description, *remedy;
};

/* It ends with one that has no name. */
extern const struct run_kind run_kinds[];

/* NULL if there is none. */
const struct run_kind *run_kind_named(const char *name);

/* The name that is the fewest edits away. */
const char *run_kind_nearest(const char *name);

#endif
