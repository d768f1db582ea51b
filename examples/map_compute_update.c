/* Map a buffer once, run several kernels on it, and copy only when one side needs the other's
 * bytes. The kernels have no map clauses: they find the buffer through its host pointer. */
#include <devmem.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICE = 0,
    COUNT = 100000
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static void double_on_device(int *x)
{
#pragma omp target teams distribute parallel for simd device(DEVICE)
    for (int i = 0; i < COUNT; i++) {
        x[i] *= 2;
    }
}

int main(void)
{
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(COUNT, sizeof(int), 0, &buffer));
    int *x = devmem_buffer_data(buffer);
    for (int i = 0; i < COUNT; i++) {
        x[i] = i;
    }

    /* Nothing is copied between these two kernels. */
    check(devmem_enter(buffer, DEVICE, DEVMEM_TO));
    double_on_device(x);
    double_on_device(x);

    /* The host takes a turn, and the mapping stays. */
    check(devmem_update(buffer, DEVICE, DEVMEM_FROM));
    for (int i = 0; i < COUNT; i++) {
        x[i] += 1;
    }
    check(devmem_update(buffer, DEVICE, DEVMEM_TO));

    double_on_device(x);
    check(devmem_exit(buffer, DEVICE, DEVMEM_FROM));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        wrong += x[i] != (4 * i + 1) * 2;
    }
    printf("%d of %d values are right on %s\n", COUNT - wrong, COUNT, devmem_device_name(DEVICE));

    check(devmem_buffer_destroy(buffer));
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
