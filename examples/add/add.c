#include "add.h"

#include <devmem/copy.h>

static void add_at(int place, double *sum, const double *a, const double *b, size_t count)
{
    if (place == DEVMEM_PLACE_HOST) {
#pragma omp parallel for
        for (size_t i = 0; i < count; i++) {
            sum[i] = a[i] + b[i];
        }
    } else {
#pragma omp target teams distribute parallel for simd device(place) is_device_ptr(sum, a, b)
        for (size_t i = 0; i < count; i++) {
            sum[i] = a[i] + b[i];
        }
    }
}

devmem_buffer *add(devmem_buffer *a, devmem_buffer *b, const char **why)
{
    int place = DEVMEM_PLACE_HOST;
    void *from_a = NULL;
    void *from_b = NULL;
    if (devmem_buffer_place(a, &place) || devmem_buffer_address(a, place, &from_a) ||
        devmem_buffer_address(b, place, &from_b)) {
        *why = devmem_last_error();
        return NULL;
    }
    const size_t count = devmem_buffer_count(a);
    if (devmem_buffer_count(b) != count || devmem_buffer_element_size(a) != sizeof(double) ||
        devmem_buffer_element_size(b) != sizeof(double)) {
        *why = "add: the buffers must hold the same number of doubles";
        return NULL;
    }
    devmem_buffer *sum = NULL;
    void *to = NULL;
    if (devmem_buffer_create_on(place, count, sizeof(double), DEVMEM_UNINITIALIZED, &sum) ||
        devmem_buffer_address(sum, place, &to)) {
        *why = devmem_last_error();
        devmem_buffer_destroy(sum);
        return NULL;
    }
    add_at(place, to, from_a, from_b, count);
    return sum;
}
