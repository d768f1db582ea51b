/*
 * The parts of the plugin_memory suite. Each has tests, and the roles that those run in children.
 */
#ifndef TESTS_PLUGIN_MEMORY_TESTS_H
#define TESTS_PLUGIN_MEMORY_TESTS_H

#include "child.h"
#include "cuda.h"
#include "driver.h"
#include "fixture.h"

#include <omp.h>

struct part {
    const struct CMUnitTest *tests;
    size_t test_count;
    const struct child_role *roles;
    size_t role_count;
};

#define PART(tests, roles)                                                                         \
    {                                                                                              \
        tests, COUNT_OF(tests), roles, COUNT_OF(roles)                                             \
    }

extern const struct part pooling_part, errors_part, staging_part, contexts_part;

static inline int upload(void *to, const void *from, size_t bytes)
{
    return omp_target_memcpy(to, from, bytes, 0, 0, 0, omp_get_initial_device());
}

static inline int download(void *to, const void *from, size_t bytes)
{
    return omp_target_memcpy(to, from, bytes, 0, 0, omp_get_initial_device(), 0);
}

/* The allocations that the stand-in driver or HSA runtime has made so far. */
uint64_t driver_allocations(void);

#endif
