/*
 * The matrix, in this module's own directives. They are the same as devmem's defaults, so a module
 * needs such a file only to change them. A copy says `always`, as the range may be mapped already.
 */
#include "threaded.h"

void threaded_run_directive(void *context, int device, devmem_module_action action,
                            devmem_direction direction, void *host, size_t bytes)
{
    char *start = host;
    (void)context, (void)device, (void)start, (void)bytes; /* GCC 12 sees no use in a clause */
    /* clang-format off */
    /* NOLINTBEGIN(bugprone-branch-clone): the linter does not compare the directives' clauses */
    if (action == DEVMEM_MODULE_ENTER && direction == DEVMEM_ALLOC) {
#pragma omp target enter data map(alloc: start[0:bytes]) device(device)
    } else if (action == DEVMEM_MODULE_ENTER) { /* DEVMEM_TO or DEVMEM_TOFROM */
#pragma omp target enter data map(always to: start[0:bytes]) device(device)
    } else if (action == DEVMEM_MODULE_UPDATE && direction == DEVMEM_TO) {
#pragma omp target update to(start[0:bytes]) device(device)
    } else if (action == DEVMEM_MODULE_UPDATE) {
#pragma omp target update from(start[0:bytes]) device(device)
    } else if (direction == DEVMEM_RELEASE) {
#pragma omp target exit data map(release: start[0:bytes]) device(device)
    } else if (direction == DEVMEM_DELETE) {
#pragma omp target exit data map(delete: start[0:bytes]) device(device)
    } else { /* DEVMEM_FROM or DEVMEM_TOFROM */
#pragma omp target exit data map(always from: start[0:bytes]) device(device)
    }
    /* NOLINTEND(bugprone-branch-clone) */
    /* clang-format on */
}
