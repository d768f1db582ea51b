/* Uses one function on host data and on device data. This file is compiled without OpenMP. */
#include "add.h"

#include <devmem/copy.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    HALF = 5000
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Adds the two halves of an array, and gives the number of wrong sums. */
static int add_halves_at(int place)
{
    static double values[2 * HALF];
    for (int i = 0; i < 2 * HALF; i++) {
        values[i] = i;
    }
    devmem_buffer *whole = NULL;
    devmem_buffer *first = NULL;
    devmem_buffer *second = NULL;
    const size_t bytes = HALF * sizeof(double);
    check(devmem_buffer_create_from(place, values, (size_t)2 * HALF, sizeof(double), 0, &whole));
    check(devmem_buffer_slice(whole, 0, bytes, &first));
    check(devmem_buffer_slice(whole, bytes, bytes, &second));
    check(devmem_buffer_destroy(whole)); /* the slices keep it alive */

    const char *why = NULL;
    devmem_buffer *sum = add(first, second, &why);
    if (!sum) {
        fprintf(stderr, "%s\n", why);
        exit(EXIT_FAILURE);
    }
    check(devmem_read(sum, place, 0, bytes, values));
    int wrong = 0;
    for (int i = 0; i < HALF; i++) {
        wrong += values[i] != 2 * i + HALF;
    }
    printf("%d of %d sums are right on %s\n", HALF - wrong, HALF,
           place == DEVMEM_PLACE_HOST ? "the host" : devmem_device_name(place));
    check(devmem_buffer_destroy(sum));
    check(devmem_buffer_destroy(first));
    check(devmem_buffer_destroy(second));
    return wrong;
}

int main(void)
{
    return add_halves_at(DEVMEM_PLACE_HOST) + add_halves_at(0) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
