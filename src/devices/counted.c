#include "devices/counted.h"

#include "base/error.h"
#include "devices/registry.h"

#include <omp.h>

unsigned char *(*dm_lent_block_of)(const unsigned char *address);

static bool lies_alike(const struct dm_device *device, const unsigned char *host,
                       const unsigned char *address, uintptr_t distance)
{
    const unsigned char *found = dm_counted_translate(device, (void *)((uintptr_t)host + distance));
    return found && (uintptr_t)found == (uintptr_t)address + distance;
}

const unsigned char *dm_counted_reach(const struct dm_device *device, const unsigned char *host,
                                      const unsigned char *address, int step)
{
    const uintptr_t unit = (uintptr_t)(intptr_t)step;
    size_t known = 0;
    size_t beyond = 1;
    while (beyond < (uintptr_t)host && lies_alike(device, host, address, beyond * unit)) {
        known = beyond;
        beyond *= 2;
    }
    while (known + 1 < beyond) {
        const size_t middle = known + (beyond - known) / 2;
        *(lies_alike(device, host, address, middle * unit) ? &known : &beyond) = middle;
    }
    return (const unsigned char *)((uintptr_t)host + known * unit);
}

static struct dm_lock locks[DM_DEVICES_MAX];

__attribute__((constructor(101))) static void rank_locks(void)
{
    for (size_t id = 0; id < DM_DEVICES_MAX; id++) {
        locks[id].rank = DM_RANK_BY_ADDRESS;
    }
}

devmem_status dm_counted_run(const struct dm_device *device, devmem_status (*work)(void *),
                             void *argument)
{
    devmem_status status = DEVMEM_OK;
    dm_lock(&locks[device->id]);
    dm_counted_begin_call(device);
    dm_this_call.acts_as_directive = true;
    if (omp_get_cancellation()) {
#pragma omp parallel num_threads(1) /* a new team belongs to no taskgroup */
        status = work(argument);
    } else {
        status = work(argument);
    }
    dm_this_call.acts_as_directive = false;
    dm_unlock(&locks[device->id]);
    return status;
}
