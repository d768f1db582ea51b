/* Mistakes with omp_target_memcpy, and with the host's side of a copy. */
#include "../cases.h"

#include <omp.h>
#include <sys/mman.h>

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 1024,
    BYTES = N * sizeof(double),
    STEPS = 2, /* a mistake that is made again is not reported again */
};

#define HOST omp_get_initial_device()

static double *on_device(int device, double value)
{
    double *array = omp_target_alloc(BYTES, device), *values = filled(N, value);
    omp_target_memcpy(array, values, BYTES, 0, 0, device, HOST);
    free(values);
    return array;
}

/* Frees the array, and gives whether all of it had the value. */
static bool holds(double *array, int device, double value)
{
    double *values = filled(N, 0);
    omp_target_memcpy(values, array, BYTES, 0, 0, HOST, device);
    omp_target_free(array, device);
    return check_and_free(values, N, N * value);
}

/* case swapped_pointers: bad-copy plain */
/* An upload has its source and its destination the wrong way round. */
static bool swapped_pointers(bool fixed)
{
    double *there = on_device(0, 0), *here = filled(N, 1);
    double *to = fixed ? there : here, *from = fixed ? here : there;
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(to, from, BYTES, 0, 0, 0, HOST); /* here: swapped_pointers */
    }
    free(here);
    return holds(there, 0, 1);
}

/* case source_called_host: bad-copy plain */
/* A copy within the device gives the host's number for its source. */
static bool source_called_host(bool fixed)
{
    double *old = on_device(0, 1), *new = on_device(0, 0);
    const int place = fixed ? 0 : HOST;
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(new, old, BYTES, 0, 0, 0, place); /* here: source_called_host */
    }
    omp_target_free(old, 0);
    return holds(new, 0, 1);
}

/* case destination_called_host: bad-copy plain */
static bool destination_called_host(bool fixed)
{
    double *old = on_device(0, 1), *new = on_device(0, 0);
    const int place = fixed ? 0 : HOST;
    omp_target_memcpy(new, old, BYTES, 0, 0, place, 0); /* here: destination_called_host */
    omp_target_free(old, 0);
    return holds(new, 0, 1);
}

/* case first_device: wrong-device plain */
/* Code that was written for one device still uploads with the number 0. */
static bool first_device(bool fixed)
{
    double *there = on_device(1, 0), *here = filled(N, 1);
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(there, here, BYTES, 0, 0, fixed ? 1 : 0, HOST); /* here: first_device */
    }
    free(here);
    return holds(there, 1, 1);
}

/* case late_download: use-after-unmap plain */
static bool late_download(bool fixed)
{
    double *there = on_device(0, 1), *here = filled(N, 0);
    if (!fixed) {
        omp_target_free(there, 0);
    }
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(here, there, BYTES, 0, 0, HOST, 0); /* here: late_download */
    }
    if (fixed) {
        omp_target_free(there, 0);
    }
    return check_and_free(here, N, N);
}

/* case no_source: bad-copy plain */
/* An input that is read only on request is uploaded in any case. */
static bool no_source(bool fixed)
{
    double *there = on_device(0, 0), *here = fixed ? filled(N, 1) : NULL;
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(there, here, BYTES, 0, 0, 0, HOST); /* here: no_source */
    }
    free(here);
    return holds(there, 0, 1);
}

/* case short_destination: map-overrun plain */
/* The host's array was allocated by its number of elements, and not of bytes. */
static bool short_destination(bool fixed)
{
    double *there = on_device(0, 1), *here = malloc(fixed ? BYTES : N);
    omp_target_memcpy(here, there, BYTES, 0, 0, HOST, 0); /* here: short_destination */
    omp_target_free(there, 0);
    return check_and_free(here, N, N);
}

/* case read_only_destination: bad-copy plain */
/* A download goes to pages that were mapped only for reading. */
static bool read_only_destination(bool fixed)
{
    double *there = on_device(0, 1);
    double *here = mmap(NULL, BYTES, fixed ? PROT_READ | PROT_WRITE : PROT_READ,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    omp_target_memcpy(here, there, BYTES, 0, 0, HOST, 0); /* here: read_only_destination */
    omp_target_free(there, 0);
    return total(here, N) == N;
}

/* case freed_host: bad-copy plain */
/* The host's array is freed before the mapping ends with a download. */
static bool freed_host(bool fixed)
{
    double *u = filled(N, 1);
#pragma omp target enter data map(to : u[:N])
    if (!fixed) {
        free(u);
    }
#pragma omp target exit data map(from : u[:N]) /* here: freed_host */
    return check_and_free(u, N, N);
}

/* case copied_garbage: uninitialised-read exact */
/* Only half of an array is filled before all of it is copied on the device and used. */
static bool copied_garbage(bool fixed)
{
    double *first = omp_target_alloc(BYTES, 0), *second = omp_target_alloc(BYTES, 0);
    double *here = filled(N, 1), sum = 0;
    omp_target_memcpy(first, here, fixed ? BYTES : BYTES / 2, 0, 0, 0, HOST);
    omp_target_memcpy(second, first, BYTES, 0, 0, 0, 0);
#pragma omp target is_device_ptr(second) map(tofrom : sum)
    for (int i = 0; i < N; i++) {
        sum += second[i]; /* here: copied_garbage */
    }
    omp_target_free(first, 0);
    omp_target_free(second, 0);
    free(here);
    return sum == N;
}

/* case copied_behind_host: stale-host-read exact */
/* A copy on the device changes a mapped array, and the host then reads its own old values. */
static bool copied_behind_host(bool fixed)
{
    double *saved = on_device(0, 2), *u = filled(N, 1), first = 0;
#pragma omp target data map(to : u[:N])
    {
#pragma omp target data use_device_ptr(u)
        omp_target_memcpy(u, saved, BYTES, 0, 0, 0, 0);
        if (fixed) {
#pragma omp target update from(u[:N])
        }
        first = u[0]; /* here: copied_behind_host */
    }
    omp_target_free(saved, 0);
    free(u);
    return first == 2;
}

/* case early_copy: race exact */
/* A copy takes a kernel's results before the wait for that kernel. */
static bool early_copy(bool fixed)
{
    double *there = on_device(0, 0), *here = filled(N, 0);
#pragma omp target is_device_ptr(there) nowait
    for (int i = 0; i < N; i++) {
        there[i] = 1;
    }
    if (fixed) {
#pragma omp taskwait
    }
    for (int step = 0; step < STEPS; step++) {
        omp_target_memcpy(here, there, BYTES, 0, 0, HOST, 0); /* here: early_copy */
    }
    omp_target_memcpy(there, here, BYTES, 0, 0, 0, HOST);
#pragma omp taskwait
    free(here);
    return holds(there, 0, 1);
}

/* case half_computed: uninitialised-read exact */
/* A kernel writes only half of its output, and the host reads the rest after the download. */
static bool half_computed(bool fixed)
{
    double *u = filled(N, 1);
    const int count = fixed ? N : N / 2;
#pragma omp target map(from : u[:N])
    for (int i = 0; i < count; i++) {
        u[i] = 2;
    }
    const double last = u[N - 1]; /* here: half_computed */
    free(u);
    return last == 2;
}

/* case never_uploaded: uninitialised-read exact */
/* Fresh memory from omp_target_alloc is downloaded and used. */
static bool never_uploaded(bool fixed)
{
    double *there = fixed ? on_device(0, 1) : omp_target_alloc(BYTES, 0), *here = filled(N, 0);
    omp_target_memcpy(here, there, BYTES, 0, 0, HOST, 0);
    omp_target_free(there, 0);
    const double first = here[0]; /* here: never_uploaded */
    free(here);
    return first == 1;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(swapped_pointers),  CASE(source_called_host),    CASE(destination_called_host),
        CASE(first_device),      CASE(late_download),         CASE(no_source),
        CASE(short_destination), CASE(read_only_destination), CASE(freed_host),
        CASE(copied_garbage),    CASE(copied_behind_host),    CASE(early_copy),
        CASE(half_computed),     CASE(never_uploaded),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
