/*
 * The nine directives of the matrix, for every module that has none of its own.
 *
 * A copy says `always`, because a range that the program's directives hold too would not be copied.
 * GCC 12 has no `tofrom` on enter data or exit data, where it means `to` and `from`.
 */
#include "devices/plugin_link.h"
#include "devices/runtime.h"

#include <omp.h>

static void run_default(int id, enum dm_action action, devmem_direction direction,
                        unsigned char *host, size_t bytes)
{
    (void)id, (void)host, (void)bytes; /* GCC 12 does not count a clause as a use */
    /* clang-format off */
    /* NOLINTBEGIN(bugprone-branch-clone): the linter does not compare the directives' clauses */
    if (action == DM_ENTER && direction == DEVMEM_ALLOC) {
#pragma omp target enter data map(alloc: host[0:bytes]) device(id)
    } else if (action == DM_ENTER) {
#pragma omp target enter data map(always to: host[0:bytes]) device(id)
    } else if (action == DM_UPDATE && direction == DEVMEM_TO) {
#pragma omp target update to(host[0:bytes]) device(id)
    } else if (action == DM_UPDATE) {
#pragma omp target update from(host[0:bytes]) device(id)
    } else if (direction == DEVMEM_RELEASE) {
#pragma omp target exit data map(release: host[0:bytes]) device(id)
    } else if (direction == DEVMEM_DELETE) {
#pragma omp target exit data map(delete: host[0:bytes]) device(id)
    } else {
#pragma omp target exit data map(always from: host[0:bytes]) device(id)
    }
    /* NOLINTEND(bugprone-branch-clone) */
    /* clang-format on */
}

static void run(const struct dm_device *device, enum dm_action action, devmem_direction direction,
                unsigned char *host, size_t bytes)
{
    const devmem_module *module = device->module;
    if (module->run_directive) {
        module->run_directive(module->context, device->id, (devmem_module_action)action, direction,
                              host, bytes);
    } else {
        run_default(device->id, action, direction, host, bytes);
    }
}

devmem_status dm_run_directive(struct dm_device *device, enum dm_action action,
                               devmem_direction direction, unsigned char *host, size_t bytes)
{
    devmem_status status = DEVMEM_OK;
    dm_directive_failure = action == DM_UPDATE ? &status : NULL;
    if (omp_get_cancellation()) {
        /* A cancelled taskgroup skips its directives, but a new team belongs to no taskgroup. */
#pragma omp parallel num_threads(1)
        run(device, action, direction, host, bytes);
    } else {
        run(device, action, direction, host, bytes);
    }
    dm_directive_failure = NULL;
    return status;
}
