/*
 * Each way in which OpenMP orders a `nowait` kernel before later code, other than by a taskwait.
 * The exact mode must know them all, or it would report a race.
 */
#include "../cases.h"

#include <omp.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    PARTS = 4,
    PART = 64,
    N = PARTS * PART,
    MANY = 300, /* more than the checker keeps pending */
};

static double u[N];
static volatile bool never;

/* Starts a kernel that adds one to a part of the array, and does not wait for it. */
static void start(int part)
{
    double *x = u + part * PART;
#pragma omp target map(tofrom : x[:PART]) nowait
    for (int i = 0; i < PART; i++) {
        x[i] += 1;
    }
}

static void start_all(void)
{
    for (int part = 0; part < PARTS; part++) {
        start(part);
    }
}

#define PRAGMA(text) _Pragma(#text)

#define PARALLEL_LOOP(kind)                                                                        \
    PRAGMA(omp parallel for num_threads(2) schedule(kind))                                         \
    for (long part = 0; part < PARTS; part++) {                                                    \
        start((int)part);                                                                          \
    }                                                                                              \
    right &= total(u, N) == ++rounds * N;

/* GCC calls libgomp by another name for each of these. */
static bool run_each_region(void)
{
    fill(u, N, 0);
    bool right = true;
    int rounds = 0;
    PARALLEL_LOOP(auto)
    PARALLEL_LOOP(dynamic)
    PARALLEL_LOOP(guided)
    PARALLEL_LOOP(runtime)
    PARALLEL_LOOP(monotonic : dynamic)
    PARALLEL_LOOP(monotonic : guided)
    PARALLEL_LOOP(monotonic : runtime)
    PARALLEL_LOOP(nonmonotonic : runtime)
#pragma omp parallel sections num_threads(2)
    {
        start_all();
    }
    right &= total(u, N) == ++rounds * N;
    int starts = 0;
#pragma omp parallel num_threads(2) reduction(task, + : starts)
#pragma omp master
    {
        start_all();
        starts++;
    }
    return right && starts == 1 && total(u, N) == ++rounds * N;
}

/* case parallel_regions: correct */
static bool parallel_regions(void)
{
    return run_each_region() && run_each_region();
}

/* Every thread reads the whole array. The barrier keeps the next kernels from it meanwhile. */
#define CHECK_ROUND(round)                                                                         \
    right = right && total(u, N) == (round)*N;                                                     \
    PRAGMA(omp barrier)

#define BARRIERS(first)                                                                            \
    PRAGMA(omp for schedule(dynamic))                                                              \
    for (int part = 0; part < PARTS; part++) {                                                     \
        start(part);                                                                               \
    }                                                                                              \
    CHECK_ROUND(first)                                                                             \
    PRAGMA(omp sections)                                                                           \
    {                                                                                              \
        start_all();                                                                               \
    }                                                                                              \
    CHECK_ROUND(first + 1)                                                                         \
    PRAGMA(omp master)                                                                             \
    start_all();                                                                                   \
    PRAGMA(omp barrier)                                                                            \
    CHECK_ROUND(first + 2)

/* case barriers: correct */
/* A region that can be cancelled has barriers of its own kind. */
static bool barriers(void)
{
    bool right = true;
#pragma omp parallel num_threads(2) reduction(&& : right)
    {BARRIERS(1)}
#pragma omp parallel num_threads(2) reduction(&& : right)
    {
#pragma omp cancel parallel if (never)
        BARRIERS(4)
    }
    return right;
}

static void in_groups(int depth)
{
#pragma omp taskgroup
    if (depth > 1) {
        in_groups(depth - 1);
    } else {
        start_all();
    }
}

/* A taskloop is a group, and groups may be nested more deeply than the checker has room for. */
static bool run_each_group(void)
{
    fill(u, N, 0);
    volatile unsigned long long parts = PARTS;
#pragma omp taskloop
    for (int part = 0; part < PARTS; part++) {
        start(part);
    }
    bool right = total(u, N) == N;
#pragma omp taskloop
    for (unsigned long long part = 0; part < parts; part++) {
        start((int)part);
    }
    right &= total(u, N) == 2 * N;
    in_groups(6);
    return right && total(u, N) == 3 * N;
}

/* case groups: correct */
static bool groups(void)
{
    return run_each_group() && run_each_group();
}

/* case loop_variable: correct */
/* The loop's variable is declared outside, so the compiler maps it through a temporary of its own.
 */
static bool loop_variable(void)
{
    int i;
    for (int step = 0; step < 2; step++) {
#pragma omp target teams distribute simd map(tofrom : u) nowait depend(inout : u)
        for (i = 0; i < N; i++) {
            u[i] += 1;
        }
    }
#pragma omp taskwait
    return total(u, N) == 2 * N;
}

/* case depend_forms: correct */
/* Dependence objects and mutexinoutset make GCC pass libgomp the long form of its list. */
static bool depend_forms(void)
{
    double first = 0, second = 0;
    omp_depend_t writes, reads;
#pragma omp depobj(writes) depend(inout : u)
#pragma omp depobj(reads) depend(in : u)
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp target map(tofrom : u) nowait depend(depobj : writes)
        u[0] = 1;
#pragma omp task depend(depobj : reads) shared(first)
        first = u[0];
#pragma omp target map(tofrom : u) nowait depend(mutexinoutset : u) depend(in : first)
        u[0] = 2;
#pragma omp task depend(in : u) shared(second) if (0)
        second = u[0];
    }
    return first == 1 && second == 2;
}

/* case inside_tasks: correct */
/* A task that follows a kernel starts kernels, tasks and threads of its own, and waits for them. */
static bool inside_tasks(void)
{
    double by_task = 0, by_threads = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp target map(tofrom : u) nowait depend(out : u)
        for (int i = 0; i < N; i++) {
            u[i] = 1;
        }
#pragma omp task depend(inout : u) shared(by_task, by_threads)
        {
            omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(2) reduction(+ : by_threads)
            for (int i = 0; i < N; i++) {
                by_threads += u[i];
            }
            start_all();
#pragma omp taskwait
#pragma omp task shared(by_task)
            by_task = total(u, N);
#pragma omp taskwait
        }
    }
    return by_threads == N && by_task == 2 * N;
}

/* case detached: correct */
/* Once a task has been detached, the checker leaves the order of the others to libgomp. */
static bool detached(void)
{
    double seen = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int round = 0; round < 2; round++) {
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : u)
        u[0] += 1;
        omp_fulfill_event(event);
#pragma omp target map(tofrom : u) nowait depend(inout : u)
        u[0] *= 3;
#pragma omp task depend(in : u) shared(seen)
        seen = u[0];
#pragma omp taskwait
    }
    return seen == 12;
}

/* case many_pending: correct */
static bool many_pending(void)
{
    double *x = filled(MANY, 0);
    for (int i = 0; i < MANY; i++) {
#pragma omp target map(tofrom : x [i:1]) nowait
        x[i] = 2;
    }
#pragma omp taskwait
    return check_and_free(x, MANY, 2 * MANY);
}

/* case shared_input: correct */
/* Two kernels read one input, and the host waits for the first while the second still reads it. */
static bool shared_input(void)
{
    double first = 0, second = 0;
    fill(u, N, 1);
#pragma omp target map(to : u) map(from : first) nowait depend(out : first)
    first = u[0];
#pragma omp target map(to : u) map(from : second) nowait depend(out : second)
    second = u[1];
#pragma omp taskwait depend(in : first)
    const bool right = first == u[2];
#pragma omp taskwait
    return right && second == 1;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(parallel_regions), CASE(barriers),     CASE(groups),
        CASE(depend_forms),     CASE(inside_tasks), CASE(detached),
        CASE(many_pending),     CASE(shared_input), CASE(loop_variable),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
