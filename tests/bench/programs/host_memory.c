/* Host memory for the two ways that do not link devmem. Pinning it takes a current context. */
#include "way.h"

#include "../timing.h"

#include <stdlib.h>

void way_create(struct array *array)
{
    const size_t bytes = array->count * sizeof *array->host;
    void *host = NULL;
    if (array->pinned) {
        CUDA(cuMemHostAlloc(&host, bytes, 0));
    } else {
        host = malloc(bytes);
    }
    bench_require(host, "out of memory");
    array->host = host;
}

void way_destroy(struct array *array)
{
    if (array->pinned) {
        CUDA(cuMemFreeHost(array->host));
    } else {
        free(array->host);
    }
}
