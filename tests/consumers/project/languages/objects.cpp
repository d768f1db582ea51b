#include <omp.h>

int main()
{
    int is_on_host = 1;
#pragma omp target map(from : is_on_host)
    is_on_host = omp_is_initial_device();
    return is_on_host;
}
