#include "library.h"

#pragma omp declare target
static int total = 100;
#pragma omp end declare target

int add_to_device_total(int amount)
{
    int result = 0;
#pragma omp target device(0)
    total += amount;
    total = -1; /* The host's is another variable. */
#pragma omp target device(0) map(from : result)
    result = total;
    return result;
}
