/**
 * @file devmem/region.h
 * Provides two macros for C programs that simply stop at any failure, as they do with directives.
 *
 * On a failure the macros print the cause and call exit(), from the program's own code. libdevmem
 * itself never exits. A library that uses devmem should not use these macros, but check the
 * statuses that the functions of <devmem/map.h> return.
 */
#ifndef DEVMEM_REGION_H
#define DEVMEM_REGION_H

#include <devmem/map.h>

#include <stdio.h>
#include <stdlib.h>

/**
 * Makes a devmem call, and exits if it fails. It then prints the file, the line and the cause, and
 * the exit status is 1.
 */
#define DEVMEM_OR_EXIT(call) devmem_exit_on_failure_((call), __FILE__, __LINE__)

/**
 * Maps data for the statement or block that follows, as `target data` does. A list of devmem_member
 * entries takes the place of the `map` clauses. The data is unmapped however control leaves the
 * block. A failure is handled as in DEVMEM_OR_EXIT().
 *
 * @code
 * DEVMEM_REGION(0, DEVMEM_ARRAY(x, n, DEVMEM_TO), DEVMEM_ARRAY(&grid, 1, DEVMEM_TO),
 *               DEVMEM_MEMBER(grid.cells, grid.n))
 *     solve(&grid, x);
 * @endcode
 *
 * The entries are evaluated once. The macro is a loop that runs once, so a `break` or a `continue`
 * directly inside it leaves only the region, and not an enclosing loop.
 */
#define DEVMEM_REGION(device, ...) DEVMEM_REGION_NUMBERED_(__LINE__, device, __VA_ARGS__)

/** @cond */
/* clang-format off */
#define DEVMEM_REGION_NUMBERED_(line, ...) DEVMEM_REGION_AT_(line, __VA_ARGS__)
#define DEVMEM_REGION_AT_(line, ...) DEVMEM_REGION_NAMED_(devmem_region_##line, line, __VA_ARGS__)
/* The calls are in the macro, so that the checker and traces give the program's own line. */
#define DEVMEM_REGION_NAMED_(region, line, device, ...)                                            \
    for (struct devmem_region_ __attribute__((cleanup(devmem_region_leave_))) region = {           \
             (const devmem_member[]){__VA_ARGS__},                                                 \
             sizeof((const devmem_member[]){__VA_ARGS__}) / sizeof(devmem_member),                 \
             (device), __FILE__, line, 0};                                                         \
         !(region).has_ended && (DEVMEM_REGION_CALL_(devmem_map_struct, region, DEVMEM_TO), 1);    \
         (region).has_ended = 1, DEVMEM_REGION_CALL_(devmem_unmap_struct, region, DEVMEM_FROM))
#define DEVMEM_REGION_CALL_(call, region, direction)                                               \
    devmem_exit_on_failure_(                                                                       \
        call(NULL, 0, (region).members, (region).count, (region).device, direction),               \
        (region).file, (region).line)
/* clang-format on */

struct devmem_region_ {
    const devmem_member *members;
    size_t count;
    int device;
    const char *file;
    int line, has_ended;
};

static inline void devmem_exit_on_failure_(devmem_status status, const char *file, int line)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s:%d: %s\n", file, line, devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static inline void devmem_region_leave_(const struct devmem_region_ *region)
{
    if (!region->has_ended) {
        DEVMEM_REGION_CALL_(devmem_unmap_struct, *region, DEVMEM_FROM);
    }
}
/** @endcond */

#endif
