/* What Linux says about this process's address space. */
#ifndef STANDIN_CUDA_MAPPINGS_H
#define STANDIN_CUDA_MAPPINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping {
    uintptr_t start, end;
    int protection;  /* As for mprotect. */
    uint64_t offset; /* Of `start` in the file. */
    char path[PATH_MAX];
};

/* False if nothing is mapped at the address. */
bool mappings_find(uintptr_t address, struct mapping *mapping);

/* Whether all of a range is mapped with at least this protection. */
bool mappings_allow(uintptr_t address, size_t bytes, int protection);

#endif
