/* Correct programs whose data has an unusual size, place or number of parts. */
#include "../cases.h"

#include <omp.h>
#include <stdint.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    N = 1024
};

/* case private_arrays: correct */
/* A deferred kernel gets its private arrays as they were, and one is too large to be packed. */
static bool private_arrays(void)
{
    double small[4] = {1, 2, 3, 4}, large[N], sum = 0;
    fill(large, N, 1);
#pragma omp target firstprivate(small, large) map(from : sum) nowait
    sum = small[3] + large[N - 1];
    small[3] = large[N - 1] = 100;
#pragma omp taskwait
    return sum == 5;
}

#define SPACED(name) double name, unused_##name;
#define TEN(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7) X(p##8) X(p##9)
#define MEMBER(name) , all.name
#define ADD(name) +all.name
#define SET(name) all.name = 1;
#define PRAGMA(text) _Pragma(#text)
#define TARGET(...) PRAGMA(omp target map(from : sum) map(to : __VA_ARGS__))

/* case many_members: correct */
/* More separate members are mapped than the checker has room to describe, and two that touch. */
static bool many_members(void)
{
    struct {
        double first, second;
        TEN(SPACED, a) TEN(SPACED, b)
    } all = {1, 1};
    double sum = 0;
    TEN(SET, a)
    TEN(SET, b)
    TARGET(all.first, all.second TEN(MEMBER, a) TEN(MEMBER, b))
    sum = all.first + all.second TEN(ADD, a) TEN(ADD, b);
    return sum == 22;
}

/* case entered_members: correct */
/* Members of a struct are entered and leave by directives, one after the other. */
static bool entered_members(void)
{
    struct {
        char flag;
        double values[8], unused[8], sum;
    } state = {1, {2}, {0}, 0};
    for (int step = 0; step < 2; step++) {
#pragma omp target enter data map(to : state.values, state.sum)
#pragma omp target map(to : state.values, state.sum)
        state.sum += state.values[0];
#pragma omp target update from(state.sum)
#pragma omp target exit data map(release : state.values)
#pragma omp target exit data map(release : state.sum)
    }
    return state.sum == 4;
}

/* case page_aligned: correct */
/* A type that is aligned to more than a page keeps that alignment on the device. */
static bool page_aligned(void)
{
    static struct {
        _Alignas(8192) double values[4];
    } tile = {{1}};
    uintptr_t address = 1;
#pragma omp target map(tofrom : tile) map(from : address)
    {
        tile.values[0] += 1;
        address = (uintptr_t)&tile;
    }
    return address % 8192 == 0 && tile.values[0] == 2;
}

/* case other_allocators: correct */
/* Arrays come from the aligned allocators, and outlive a realloc that fails. */
static bool other_allocators(void)
{
    void *aligned = NULL, *none = NULL;
    volatile size_t too_many = PTRDIFF_MAX;
    if (posix_memalign(&aligned, 256, N * sizeof(double)) != 0 ||
        posix_memalign(&none, 3, 8) == 0) {
        return false;
    }
    double *u = aligned, *v = aligned_alloc(64, N * sizeof *v);
    fill(u, N, 1);
#pragma omp target enter data map(to : u[:N]) map(alloc : v[:N])
    if (realloc(u, too_many) || malloc(too_many)) {
        return false;
    }
#pragma omp target
    for (int i = 0; i < N; i++) {
        v[i] = 2 * u[i];
    }
#pragma omp target exit data map(from : u[:N], v[:N])
    return check_and_free(u, N, N) && check_and_free(v, N, 2 * N);
}

/* case end_pointer: correct */
/* A kernel is given a pointer to just past a mapping, and one that is NULL. */
static bool end_pointer(void)
{
    double *u = filled(N, 1), *end = u + N, *optional = NULL, sum = 0;
#pragma omp target data map(to : u[:N])
#pragma omp target map(tofrom : sum)
    for (const double *next = u; next < u + N; next++) {
        sum += optional && next < end ? *optional : *next;
    }
    free(u);
    return sum == N;
}

/* case long_run: correct */
/* Many kernels read a large table that is uploaded once, so it is compared only now and then. */
static bool long_run(void)
{
    enum {
        LARGE = 20000,
        STEPS = 40
    };
    double *table = filled(LARGE, 1), sum = 0;
#pragma omp target data map(to : table[:LARGE])
    for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom : sum)
        sum += table[step];
    }
    free(table);
    return sum == STEPS;
}

/* case odd_member: correct */
/* The first member that is mapped does not begin at a multiple of the struct's alignment. */
static bool odd_member(void)
{
    struct {
        char unused, flag;
        double sum;
    } state = {0, 2, 1};
#pragma omp target map(tofrom : state.flag, state.sum)
    state.sum += state.flag;
    return state.sum == 3;
}

/* case same_array_twice: correct */
/* A routine that is written for an input and an output is called to work in place. */
static bool same_array_twice(void)
{
    double *in = filled(N, 1), *volatile same = in, *out = same;
#pragma omp target map(tofrom : in[:N], out[:N])
    for (int i = 0; i < N; i++) {
        out[i] = 2 * in[i];
    }
    return check_and_free(out, N, 2 * N);
}

static double linked[N];
#pragma omp declare target link(linked)

/* case middle_of_link: correct */
/* A part that lies well inside a link variable is mapped, and used through a pointer. */
static bool middle_of_link(void)
{
    double *part = linked + 700;
    fill(linked, N, 1);
#pragma omp target map(tofrom : part[:3])
    part[1] += part[0] + part[2];
    return total(linked, N) == N + 2;
}

/* case on_the_host: correct */
/* Constructs that are sent to the host, or that have nothing to map, change nothing. */
static bool on_the_host(void)
{
    double *u = filled(N, 1);
    const int host = omp_get_initial_device();
    volatile int none = 0;
#pragma omp target enter data map(to : u[:N]) device(host)
#pragma omp target map(tofrom : u[:N]) device(host) nowait depend(out : u[0])
    u[0] += 1;
#pragma omp target update from(u[:N]) device(host) depend(in : u[0])
#pragma omp target data map(to : u[:N]) if (none)
#pragma omp target map(tofrom : u[:N]) if (none)
    u[1] += 1;
#pragma omp target map(always, tofrom : u [2:1])
    u[2] += none;
#pragma omp target exit data map(from : u[:N]) device(host)
    return check_and_free(u, N, N + 2);
}

/* case too_large: correct */
/* The program asks for more than any device has, and carries on with less. */
static bool too_large(void)
{
    double *there = omp_target_alloc(SIZE_MAX / 4, 0), first = 0;
    if (there || !(there = omp_target_alloc(sizeof *there, 0))) {
        return false;
    }
#pragma omp target is_device_ptr(there) map(from : first)
    first = there[0] = 1;
    omp_target_free(there, 0);
    return first == 1;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(private_arrays),   CASE(many_members), CASE(entered_members),  CASE(page_aligned),
        CASE(other_allocators), CASE(end_pointer),  CASE(long_run),         CASE(on_the_host),
        CASE(too_large),        CASE(odd_member),   CASE(same_array_twice), CASE(middle_of_link),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
