/* `mistakes KIND` makes one mapping mistake, and `mistakes KIND fixed` is its corrected twin. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN: the faults are deliberate */
int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    const int wrong = argc < 3;
    const int n = 1000;
    int *a = calloc((size_t)n, sizeof *a);
    int sum = 0;
    if (!strcmp(kind, "out-of-bounds")) {
#pragma omp target map(to : a[:n]) map(sum)
        sum = a[n - 1 + wrong];
    } else if (!strcmp(kind, "out-of-bounds.write")) {
#pragma omp target map(a[:n - 1])
        a[n - 2 + wrong] = 1;
    } else if (!strcmp(kind, "unmapped-pointer")) {
#pragma omp target data map(to : a[:n]) if (!wrong)
#pragma omp target map(sum)
        sum = a[1];
    } else if (!strcmp(kind, "uninitialised-read")) {
#pragma omp target data map(alloc : a[:n])
        {
#pragma omp target update to(a[:n]) if (!wrong)
#pragma omp target parallel for reduction(+ : sum) map(sum)
            for (int i = 0; i < n; i++) {
                sum += a[i];
            }
        }
    } else if (!strcmp(kind, "host-access")) {
#pragma omp target data map(to : a[:n]) use_device_ptr(a)
        {
#pragma omp target is_device_ptr(a) map(sum) if (!wrong)
            sum = a[1];
        }
    } else if (!strcmp(kind, "map-overrun")) {
#pragma omp target map(to : a[:n + wrong]) map(sum)
        sum = a[1];
    } else if (!strcmp(kind, "missing-update")) {
#pragma omp target data map(to : a[:n])
        {
            a[1] = 7;
#pragma omp target update to(a[:n]) if (!wrong)
#pragma omp target map(sum)
            sum = a[1] - 7;
        }
    } else if (!strcmp(kind, "results-dropped")) {
#pragma omp target data map(to : a[:n])
        {
#pragma omp target
            a[1] = 7;
#pragma omp target update from(a[:n]) if (!wrong)
        }
    } else if (!strcmp(kind, "host-overwritten")) {
#pragma omp target data map(a[:n])
        {
            a[1] = 7;
#pragma omp target update to(a[:n]) if (!wrong)
#pragma omp target
            a[2] = 7;
        }
    } else if (!strcmp(kind, "left-mapped")) {
#pragma omp target enter data map(to : a[:n])
#pragma omp target map(sum)
        sum = a[1];
#pragma omp target exit data map(delete : a[:n]) if (!wrong)
    } else {
#pragma omp target parallel num_threads(2) device(1) reduction(+ : sum) map(sum)
        sum += omp_is_initial_device() || omp_get_device_num() != 1;
        sum += !omp_is_initial_device() || omp_get_num_devices() != 2;
    }
    free(a);
    return !wrong && sum != 0;
}
/* NOLINTEND */
