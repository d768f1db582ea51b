/* Device pointers that are used in the wrong place or at the wrong time. It needs two devices. */
#include "../cases.h"

#include <omp.h>

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 2048,
    BYTES = N * sizeof(double)
};

static double *filled_on(int device, double value)
{
    double *array = omp_target_alloc(BYTES, device);
#pragma omp target teams distribute parallel for device(device) is_device_ptr(array)
    for (int i = 0; i < N; i++) {
        array[i] = value;
    }
    return array;
}

/* case neighbour_halo: wrong-device plain */
/* A kernel fills its halo cell straight from the other device's part of the domain. */
static bool neighbour_halo(bool fixed)
{
    double *left = filled_on(0, 1), *right = filled_on(1, 2), sum = 0;
    if (fixed) {
        const int host = omp_get_initial_device();
        double halo = 0;
        omp_target_memcpy(&halo, left, sizeof halo, 0, (N - 2) * sizeof halo, host, 0);
        omp_target_memcpy(right, &halo, sizeof halo, 0, 0, 1, host);
    } else {
#pragma omp target device(1) is_device_ptr(left, right)
        right[0] = left[N - 2]; /* here: neighbour_halo */
    }
#pragma omp target device(1) is_device_ptr(right) map(from : sum)
    sum = right[0] + right[1];
    omp_target_free(left, 0);
    omp_target_free(right, 1);
    return sum == 3;
}

/* case default_device: unmapped-pointer|wrong-device plain */
/* The data goes to device 1, and the kernel, with no device clause, to device 0. */
static bool default_device(bool fixed)
{
    double *u = filled(N, 1);
    omp_set_default_device(fixed ? 1 : 0);
#pragma omp target data device(1) map(tofrom : u[:N])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        u[i] *= 2; /* here: default_device */
    }
    return check_and_free(u, N, 2 * N);
}

/* case host_peek: host-access plain */
/* The host reads a residual straight from memory that omp_target_alloc gave. */
static bool host_peek(bool fixed)
{
    double *residual = filled_on(0, 0.5), first = 0;
    if (fixed) {
        omp_target_memcpy(&first, residual, sizeof first, 0, 0, omp_get_initial_device(), 0);
    } else {
        first = residual[0]; /* here: host_peek */
    }
    omp_target_free(residual, 0);
    return first == 0.5;
}

/* case long_copy: out-of-bounds|bad-copy plain */
/* An upload includes two halo cells that the device's array was not given room for. */
static bool long_copy(bool fixed)
{
    const int host = omp_get_initial_device();
    const size_t bytes = (N + 2) * sizeof(double);
    double *u = filled(N + 2, 1), *copy = omp_target_alloc(fixed ? bytes : BYTES, 0), sum = 0;
    omp_target_memcpy(copy, u, bytes, 0, 0, 0, host); /* here: long_copy */
#pragma omp target teams distribute parallel for is_device_ptr(copy) reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += copy[i];
    }
    omp_target_free(copy, 0);
    free(u);
    return sum == N;
}

/* case no_destination: bad-copy plain */
/* Results are downloaded to an output array that has not been allocated. */
static bool no_destination(bool fixed)
{
    const int host = omp_get_initial_device();
    double *u = filled_on(0, 1), *output = fixed ? filled(N, 0) : NULL;
    const int failed =
        omp_target_memcpy(output, u, BYTES, 0, 0, host, 0); /* here: no_destination */
    omp_target_free(u, 0);
    return !failed && output && check_and_free(output, N, N);
}

/* case freed_early: use-after-unmap plain */
/* A work array is freed before the last kernel that reads it. */
static bool freed_early(bool fixed)
{
    double *work = filled_on(0, 2), sum = 0;
    if (!fixed) {
        omp_target_free(work, 0);
    }
#pragma omp target teams distribute parallel for is_device_ptr(work) reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += work[i]; /* here: freed_early */
    }
    if (fixed) {
        omp_target_free(work, 0);
    }
    return sum == 2 * N;
}

/* case cached_address: use-after-unmap plain */
/* A device address is kept from the first step, though each step maps the array anew. */
static bool cached_address(bool fixed)
{
    double *u = filled(N, 0), *cached = NULL;
    for (int step = 0; step < 3; step++) {
#pragma omp target data map(tofrom : u[:N])
        {
            if (fixed || !cached) {
#pragma omp target data use_device_ptr(u)
                cached = u;
            }
#pragma omp target teams distribute parallel for is_device_ptr(cached)
            for (int i = 0; i < N; i++) {
                cached[i] += 1; /* here: cached_address */
            }
        }
    }
    return check_and_free(u, N, 3 * N);
}

/* case not_zeroed: uninitialised-read plain */
/* Memory from omp_target_alloc is taken to be zero, as if it came from calloc. */
static bool not_zeroed(bool fixed)
{
    double *force = fixed ? filled_on(0, 0) : omp_target_alloc(BYTES, 0), *result = filled(N, 0);
#pragma omp target teams distribute parallel for is_device_ptr(force)
    for (int i = 0; i < N; i++) {
        force[i] += 2; /* here: not_zeroed */
    }
    omp_target_memcpy(result, force, BYTES, 0, 0, omp_get_initial_device(), 0);
    omp_target_free(force, 0);
    return check_and_free(result, N, 2 * N);
}

/* case one_exit: left-mapped plain */
/* A table is entered on both devices, and leaves only the first. */
static bool one_exit(bool fixed)
{
    static double table[N];
    double sum = 0;
    fill(table, N, 1);
    for (int d = 0; d < 2; d++) {
#pragma omp target enter data device(d) map(to : table) /* here: one_exit */
#pragma omp target device(d) map(tofrom : sum)
        sum += table[d];
    }
    for (int d = 0; d < (fixed ? 2 : 1); d++) {
#pragma omp target exit data device(d) map(delete : table)
    }
    return sum == 2;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(neighbour_halo), CASE(default_device), CASE(host_peek),
        CASE(long_copy),      CASE(no_destination), CASE(freed_early),
        CASE(cached_address), CASE(not_zeroed),     CASE(one_exit),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
