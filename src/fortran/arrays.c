#include "arrays.h"

#include "outcome.h"

#include <devmem/copy.h>

#include <string.h>

devmem_status dm_array_label(devmem_buffer *buffer, const char *procedure)
{
    const devmem_status status = devmem_buffer_set_name(buffer, procedure);
    if (status != DEVMEM_OK) {
        devmem_buffer_destroy(buffer);
    }
    return status;
}

devmem_status dm_array_find(const void *start, size_t bytes, const char *procedure,
                            devmem_buffer **out)
{
    size_t offset = 0;
    const devmem_status status = devmem_buffer_find(start, DEVMEM_PLACE_HOST, out, &offset);
    if (status != DEVMEM_OK) {
        return status;
    }
    if (!*out || strcmp(devmem_buffer_name(*out), procedure) != 0) {
        return dm_refuse(DEVMEM_ERR_ARGUMENT, "the array has not been through %s%s", procedure,
                         *out ? ", or another handle has its bytes, as an MPI plan does until it "
                                "is destroyed"
                              : "");
    }
    if (offset != 0 || bytes != devmem_buffer_size(*out)) {
        return dm_refuse(DEVMEM_ERR_RANGE,
                         "these are %zu of the %zu bytes that went through %s; name all of them",
                         bytes, devmem_buffer_size(*out), procedure);
    }
    return DEVMEM_OK;
}
