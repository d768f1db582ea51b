/* Succeeds only if a kernel ran on memory apart from the host's. Also compiled as C++. */
#include "kernel.h"

#include <devmem.h>
#include <stdio.h>

enum {
    COUNT = 64
};

static int fail(const char *reason)
{
    fprintf(stderr, "consumer: %s\n", reason);
    return 1;
}

int main(void)
{
    double values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = (double)i * i * i;
    }

    devmem_buffer *buffer = NULL;
    if (devmem_buffer_wrap(values, COUNT, sizeof values[0], 0, &buffer) != DEVMEM_OK ||
        devmem_enter(buffer, 0, DEVMEM_TO) != DEVMEM_OK) {
        return fail(devmem_last_error());
    }
    cube_roots(values, COUNT);
    if (values[2] != 8) {
        return fail("the kernel wrote the host's memory");
    }
    if (devmem_exit(buffer, 0, DEVMEM_FROM) != DEVMEM_OK ||
        devmem_buffer_destroy(buffer) != DEVMEM_OK) {
        return fail(devmem_last_error());
    }

    for (int i = 0; i < COUNT; i++) {
        if (!(values[i] > i - 1e-9 && values[i] < i + 1e-9)) {
            return fail("the download lacks the kernel's results");
        }
    }
    return 0;
}
