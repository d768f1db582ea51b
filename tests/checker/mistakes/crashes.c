/* Kernels that cannot go on. */
#include "../cases.h"

#include <omp.h>
#include <stdint.h>

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 1024
};

/* case no_samples: kernel-crash plain */
/* An integer mean is taken of nothing. */
static bool no_samples(bool fixed)
{
    volatile int count = fixed ? 4 : 0;
    int mean = 100;
#pragma omp target map(tofrom : mean) /* here: no_samples */
    mean /= count;
    return mean == 25;
}

/* case aborted: kernel-crash plain */
static bool aborted(bool fixed)
{
    int steps = fixed ? 1 : -1;
#pragma omp target map(tofrom : steps) /* here: aborted */
    if (steps++ < 0) {
        abort();
    }
    return steps == 2;
}

#pragma omp declare target
static int halvings(volatile int size)
{
    volatile char frame[256];
    frame[0] = 1;
    return size == 1 ? 0 : halvings(size / 2) + frame[0];
}
#pragma omp end declare target

/* case endless_recursion: kernel-crash plain */
static bool endless_recursion(bool fixed)
{
    int size = fixed ? 8 : 0;
#pragma omp target map(tofrom : size) /* here: endless_recursion */
    size = halvings(size);
    return size == 3;
}

struct view {
    double *values;
};

/* case unset_pointer: unmapped-pointer|uninitialised-read plain */
/* A struct gets room on the device but no contents, and a kernel follows its pointer. */
static bool unset_pointer(bool fixed)
{
    double *u = filled(N, 1), first = 0;
    struct view view = {u};
#pragma omp target data map(alloc : view) map(to : u[:N])
    {
        if (fixed) {
#pragma omp target
            view.values = u;
        }
#pragma omp target map(from : first)
        first = view.values[0]; /* here: unset_pointer */
    }
    free(u);
    return first == 1;
}

/* case value_as_pointer: unmapped-pointer plain */
/* A kernel takes the wrong member of a union, and so uses a number as an address. */
static bool value_as_pointer(bool fixed)
{
    union {
        double value, *address;
    } argument = {.value = 0.1};
    double result = 0;
#pragma omp target map(to : argument) map(from : result)
    result = fixed ? argument.value : *argument.address; /* here: value_as_pointer */
    return result == 0.1;
}

/* case null_member: unmapped-pointer plain */
/* An optional output is written although there is none. */
static bool null_member(bool fixed)
{
    struct view view = {NULL};
    int writes = 0;
#pragma omp target map(to : view) map(tofrom : writes)
    if (!fixed || view.values) {
        view.values[writes++] = 1; /* here: null_member */
    }
    return writes == 0;
}

/* case library_call: host-pointer plain */
/* It is libc, and not the kernel's own code, that follows the host pointer. */
static bool library_call(bool fixed)
{
    struct {
        char *text;
    } label = {strdup("pressure")};
    char *text = label.text;
    size_t length = 0;
#pragma omp target map(to : label, text[:9]) map(from : length) /* here: library_call */
    length = strlen(fixed ? text : label.text);                 /* here: library_call */
    free(text);
    return length == 8;
}

/* case short_allocation: out-of-bounds plain */
/* From its third launch on, a kernel writes beyond what omp_target_alloc gave.
 */
static bool short_allocation(bool fixed)
{
    enum {
        COUNT = 1001
    };
    double *u = omp_target_alloc(COUNT * sizeof *u, 0), last = 0;
    for (int step = 0; step < 5; step++) {
        const int end = fixed || step < 2 ? COUNT : COUNT + 2;
#pragma omp target is_device_ptr(u) map(from : last) /* here: short_allocation */
        {
            for (int i = 0; i < end; i++) {
                u[i == COUNT ? 0 : i] = step; /* here: short_allocation */
            }
            last = u[COUNT - 1];
        }
    }
    omp_target_free(u, 0);
    return last == 4;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(no_samples),       CASE(aborted),     CASE(endless_recursion), CASE(unset_pointer),
        CASE(value_as_pointer), CASE(null_member), CASE(library_call),      CASE(short_allocation),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
