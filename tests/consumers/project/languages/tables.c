/* Three kernels and two variables, each of which has an entry in the host's tables. */
#include <omp.h>

#pragma omp declare target
int step = 3, total;

static int add_step(int value)
{
    return value + step;
}
#pragma omp end declare target

int never_called(void)
{
    return 7;
}

int main(void)
{
    int is_on_host = 1;
    int result = 0;
    step = 5; /* The device's copy stays 3. */
#pragma omp target map(from : is_on_host)
    is_on_host = omp_is_initial_device();
#pragma omp target
    total = add_step(1);
#pragma omp target map(from : result)
    result = total;
    return is_on_host || result != 4;
}
