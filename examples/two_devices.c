/* Split one buffer between two devices. Each maps its own half, and has its own host thread so
 * that both work at once. */
#include <devmem.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICES = 2,
    SHARE = 100000,
    COUNT = DEVICES * SHARE
};

/* The exit status that test runners report as "skipped". */
enum {
    EXIT_TOO_FEW_DEVICES = 77
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

static void triple_share(devmem_buffer *buffer, int device)
{
    size_t first = (size_t)device * SHARE;
    check(devmem_enter_range(buffer, device, DEVMEM_TO, first * sizeof(int), SHARE * sizeof(int)));

    /* The kernel's pointer must lie inside the part that is mapped on its device. */
    int *share = (int *)devmem_buffer_data(buffer) + first;
#pragma omp target teams distribute parallel for simd device(device)
    for (int i = 0; i < SHARE; i++) {
        share[i] *= 3;
    }

    check(devmem_exit(buffer, device, DEVMEM_FROM));
}

int main(void)
{
    int found = devmem_device_count();
    if (found < DEVICES) {
        fprintf(stderr,
                "This example needs two devices and found %d. "
                "Set DEVMEM_EMULATE=2 to run it on emulated ones.\n",
                found);
        return EXIT_TOO_FEW_DEVICES;
    }

    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(COUNT, sizeof(int), 0, &buffer));
    int *x = devmem_buffer_data(buffer);
    for (int i = 0; i < COUNT; i++) {
        x[i] = i;
    }

#pragma omp parallel for num_threads(DEVICES)
    for (int device = 0; device < DEVICES; device++) {
        triple_share(buffer, device);
    }

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        wrong += x[i] != 3 * i;
    }
    printf("%d of %d values are right on %s and %s\n", COUNT - wrong, COUNT, devmem_device_name(0),
           devmem_device_name(1));

    check(devmem_buffer_destroy(buffer));
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
