/* DEVMEM_ALLOC maps a buffer with no upload, which suits whatever a kernel fills. Here a scratch
 * array is never copied at all, and the result is copied once. */
#include <devmem.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICE = 0,
    COUNT = 10000
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    /* The first contents of these buffers are never read, so they need not be zeroed. */
    devmem_buffer *scratch = NULL;
    devmem_buffer *result = NULL;
    check(devmem_buffer_create(COUNT + 1, sizeof(int), DEVMEM_UNINITIALIZED, &scratch));
    check(devmem_buffer_create(COUNT, sizeof(int), DEVMEM_UNINITIALIZED, &result));
    int *squares = devmem_buffer_data(scratch);
    int *gaps = devmem_buffer_data(result);

    check(devmem_enter(scratch, DEVICE, DEVMEM_ALLOC));
    check(devmem_enter(result, DEVICE, DEVMEM_ALLOC));

#pragma omp target teams distribute parallel for simd device(DEVICE)
    for (int i = 0; i <= COUNT; i++) {
        squares[i] = i * i;
    }
#pragma omp target teams distribute parallel for simd device(DEVICE)
    for (int i = 0; i < COUNT; i++) {
        gaps[i] = squares[i + 1] - squares[i];
    }

    check(devmem_exit(scratch, DEVICE, DEVMEM_DELETE));
    check(devmem_exit(result, DEVICE, DEVMEM_FROM));

    /* The gaps between squares are the odd numbers. */
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        wrong += gaps[i] != 2 * i + 1;
    }
    printf("%d of %d values are right on %s\n", COUNT - wrong, COUNT, devmem_device_name(DEVICE));

    check(devmem_buffer_destroy(scratch));
    check(devmem_buffer_destroy(result));
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
