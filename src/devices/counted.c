#include "devices/counted.h"

#include "base/error.h"

#include <omp.h>

/* The first byte of the run that lies on the device as it does on the host. */
static const unsigned char *find_run(struct dm_address copy, const unsigned char *host)
{
    size_t known = 0;
    size_t beyond = 1;
    while (beyond < (uintptr_t)host / 2 &&
           dm_counted_translate(copy.device, host - beyond) == copy.pointer - beyond) {
        known = beyond;
        beyond *= 2;
    }
    while (known + 1 < beyond) {
        const size_t middle = known + (beyond - known) / 2;
        *(dm_counted_translate(copy.device, host - middle) == copy.pointer - middle ? &known
                                                                                    : &beyond) =
            middle;
    }
    return host - known;
}

/* libgomp can be asked only from a mapping's start, which must first be found. */
devmem_status dm_counted_find_attached(struct dm_address copy, const unsigned char *host,
                                       size_t bytes, struct dm_attached **out)
{
    struct dm_device *device = copy.device;
    *out = NULL;
    if (device->can_ask_for_attached) {
        if (!dm_may_have_attached(device, (unsigned char *)host)) {
            return DEVMEM_OK;
        }
        const unsigned char *start =
            dm_counted_begins_at(device, host, host, bytes) ? host : find_run(copy, host);
        if (dm_counted_begins_at(device, start, host, bytes)) {
            return dm_list_attached(device, (unsigned char *)start, (size_t)(host - start) + bytes,
                                    out);
        }
    }
    /* The range may begin or end inside a pointer. */
    const size_t before = (uintptr_t)host % sizeof(void *);
    const size_t after = -((uintptr_t)host + bytes) % sizeof(void *);
    const size_t lead =
        dm_counted_translate(device, host - before) == copy.pointer - before ? before : 0;
    const size_t last = bytes + after - 1;
    const size_t trail =
        dm_counted_translate(device, host + last) == copy.pointer + last ? after : 0;
    return dm_search_for_attached((struct dm_address){device, copy.pointer - lead}, host - lead,
                                  lead + bytes + trail, device->can_ask_for_attached, out);
}

devmem_status dm_counted_run(devmem_status (*work)(void *), void *argument)
{
    devmem_status status = DEVMEM_OK;
    dm_this_call.acts_as_directive = true;
    if (omp_get_cancellation()) {
#pragma omp parallel num_threads(1) /* a new team belongs to no taskgroup */
        status = work(argument);
    } else {
        status = work(argument);
    }
    dm_this_call.acts_as_directive = false;
    return status;
}
