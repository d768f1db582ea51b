/**
 * @file devmem/region.h
 * Two macros for C programs that would stop at any failure anyway, as they do with directives.
 *
 * They print the cause and call exit() from the program's own code. The library itself never exits,
 * and a library that uses devmem should check the statuses of <devmem/map.h> instead.
 */
#ifndef DEVMEM_REGION_H
#define DEVMEM_REGION_H

#include <devmem/map.h>

#include <stdio.h>
#include <stdlib.h>

/** Makes a call. If that fails, it prints the file, the line and the cause, and exits with
 * status 1. */
#define DEVMEM_OR_EXIT(call) devmem_exit_on_failure_((call), __FILE__, __LINE__)

/**
 * `target data`, with a list of devmem_member entries for its clauses. It maps them for the
 * statement or block that follows, and unmaps them however that is left. A failure acts as in
 * DEVMEM_OR_EXIT().
 *
 * @code
 * DEVMEM_REGION(0, DEVMEM_ARRAY(x, n, DEVMEM_TO), DEVMEM_ARRAY(&grid, 1, DEVMEM_TO),
 *               DEVMEM_MEMBER(grid.cells, grid.n))
 *     solve(&grid, x);
 * @endcode
 *
 * The entries are evaluated once. The macro is a loop of one round, so a `break` or a `continue`
 * directly inside it leaves only the region.
 */
#define DEVMEM_REGION(device, ...) DEVMEM_REGION_NUMBERED_(__LINE__, device, __VA_ARGS__)

/** @cond */
/* clang-format off */
#define DEVMEM_REGION_NUMBERED_(line, ...) DEVMEM_REGION_AT_(line, __VA_ARGS__)
#define DEVMEM_REGION_AT_(line, device, ...)                                                       \
    for (struct devmem_region_ __attribute__((cleanup(devmem_region_end_))) devmem_region_##line = \
             devmem_region_begin_((struct devmem_region_){                                         \
                 (const devmem_member[]){__VA_ARGS__},                                             \
                 sizeof((const devmem_member[]){__VA_ARGS__}) / sizeof(devmem_member),             \
                 (device), __FILE__, line, 0});                                                    \
         !devmem_region_##line.has_run; devmem_region_##line.has_run = 1)
/* clang-format on */

struct devmem_region_ {
    const devmem_member *members;
    size_t count;
    int device;
    const char *file;
    int line, has_run;
};

static inline void devmem_exit_on_failure_(devmem_status status, const char *file, int line)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s:%d: %s\n", file, line, devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static inline struct devmem_region_ devmem_region_begin_(struct devmem_region_ region)
{
    devmem_exit_on_failure_(
        devmem_map_struct(NULL, 0, region.members, region.count, region.device, DEVMEM_TO),
        region.file, region.line);
    return region;
}

static inline void devmem_region_end_(const struct devmem_region_ *region)
{
    devmem_exit_on_failure_(
        devmem_unmap_struct(NULL, 0, region->members, region->count, region->device, DEVMEM_FROM),
        region->file, region->line);
}
/** @endcond */

#endif
