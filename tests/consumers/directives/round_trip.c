#include "round_trip.h"

#include <devmem.h>

const char *round_trip(void)
{
    devmem_buffer *buffer = NULL;
    if (devmem_buffer_create(1, sizeof(int), 0, &buffer) || devmem_enter(buffer, 0, DEVMEM_ALLOC)) {
        return devmem_last_error();
    }
    int *number = (int *)devmem_buffer_data(buffer);
    number[0] = 42;
#pragma omp target update to(number [0:1]) device(0)
    number[0] = 0;
#pragma omp target update from(number [0:1]) device(0)
    const int fetched = number[0];
    devmem_buffer_destroy(buffer);
    return fetched == 42 ? NULL : "the directives copied nothing";
}
