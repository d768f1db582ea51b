/* Constructs with nowait, and what must wait for them. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 2048
};

/* case early_norm: race exact */
/* The host uses a reduction's result before it waits for the kernel. */
static bool early_norm(bool fixed)
{
    double *x = filled(N, 2), norm = 0;
#pragma omp target teams distribute parallel for map(to : x[:N]) reduction(+ : norm) nowait
    for (int i = 0; i < N; i++) {
        norm += x[i] * x[i];
    }
    if (fixed) {
#pragma omp taskwait
    }
    const double mean = norm / N; /* here: early_norm */
#pragma omp taskwait
    free(x);
    return mean == 4;
}

/* case refilled: race exact */
/* The host refills a staging array while its upload may still be reading it. */
static bool refilled(bool fixed)
{
    double *stage = filled(N, 1), sum = 0;
#pragma omp target data map(alloc : stage[:N])
    {
#pragma omp target update to(stage[:N]) nowait
        if (fixed) {
#pragma omp taskwait
        }
        for (int i = 0; i < N; i++) {
            stage[i] = 2; /* here: refilled */
        }
#pragma omp taskwait
#pragma omp target update to(stage[:N])
#pragma omp target teams distribute parallel for reduction(+ : sum)
        for (int i = 0; i < N; i++) {
            sum += stage[i];
        }
    }
    free(stage);
    return sum == 2 * N;
}

/* case two_kernels: race exact */
/* The second kernel reads what the first writes, and depends on the wrong array. */
static bool two_kernels(bool fixed)
{
    double *flux = filled(N, 0), *u = filled(N, 0);
    __attribute__((unused)) const double *awaited = fixed ? flux : u;
#pragma omp target data map(to : flux[:N]) map(tofrom : u[:N])
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp target nowait depend(out : flux[0]) /* here: two_kernels */
        for (int i = 0; i < N; i++) {
            flux[i] = 3; /* here: two_kernels */
        }
#pragma omp target nowait depend(in : awaited[0]) /* here: two_kernels */
        for (int i = 0; i < N; i++) {
            u[i] += flux[i]; /* here: two_kernels */
        }
    }
    free(flux);
    return check_and_free(u, N, 3 * N);
}

/* case output_task: race exact */
/* A host task that writes output depends on the kernel, and not on the download after it. */
static bool output_task(bool fixed)
{
    double *u = filled(N, 0), sum = 0;
    __attribute__((unused)) char stages[2];
    const int awaited = fixed ? 1 : 0;
#pragma omp target data map(to : u[:N])
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp target nowait depend(out : stages[0])
        for (int i = 0; i < N; i++) {
            u[i] = 1;
        }
#pragma omp target update from(u[:N]) nowait depend(in : stages[0]) depend(out : stages[1])
#pragma omp task depend(in : stages[awaited]) shared(sum)
        for (int i = 0; i < N; i++) {
            sum += u[i]; /* here: output_task */
        }
    }
    free(u);
    return sum == N;
}

/* case other_thread: race unseen */
/* One thread launches a kernel and another waits, but taskwait covers only a task's own children.
 */
static bool other_thread(bool fixed)
{
    double *u = filled(N, 0), seen = 0;
#pragma omp parallel num_threads(2)
    {
#pragma omp master
#pragma omp target map(from : u[:N]) nowait
        for (int i = 0; i < N; i++) {
            u[i] = 1;
        }
        if (fixed) {
#pragma omp barrier
        } else {
#pragma omp taskwait
        }
#pragma omp for schedule(static) reduction(+ : seen)
        for (int i = 0; i < N; i++) {
            seen += u[i]; /* here: other_thread */
        }
    }
    free(u);
    return seen == N;
}

/* case overtaken: race exact */
/* A download with no depend clause may overtake the kernel before it. */
static bool overtaken(bool fixed)
{
    double *u = filled(N, 0);
#pragma omp target enter data map(to : u[:N])
#pragma omp target nowait depend(out : u[0]) /* here: overtaken */
    for (int i = 0; i < N; i++) {
        u[i] = 1; /* here: overtaken */
    }
    if (fixed) {
#pragma omp target update from(u[:N]) depend(in : u[0])
    } else {
#pragma omp target update from(u[:N]) /* here: overtaken */
    }
#pragma omp taskwait
#pragma omp target exit data map(delete : u[:N])
    return check_and_free(u, N, N);
}

/* case long_chunk: out-of-bounds plain */
/* Chunks go to the device with nowait, and the short last one is looped over as a full one. */
static bool long_chunk(bool fixed)
{
    enum {
        CHUNK = 600
    };
    double *u = filled(N, 0);
    for (int first = 0; first < N; first += CHUNK) {
        const int count = N - first < CHUNK ? N - first : CHUNK;
        const int end = first + (fixed ? count : CHUNK);
#pragma omp target map(tofrom : u [first:count]) nowait
        for (int i = first; i < end; i++) {
            u[i] += 1; /* here: long_chunk */
        }
    }
#pragma omp taskwait
    return check_and_free(u, N, N);
}

/* case freed_early: race exact */
/* An input is freed while its upload may still be reading it. */
static bool freed_early(bool fixed)
{
    double *x = filled(N, 1), first = 0;
#pragma omp target map(to : x[:N]) map(from : first) nowait
    first = x[0];
    if (fixed) {
#pragma omp taskwait
    }
    free(x); /* here: freed_early */
#pragma omp taskwait
    return first == 1;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(early_norm),  CASE(freed_early),  CASE(refilled),  CASE(two_kernels),
        CASE(output_task), CASE(other_thread), CASE(overtaken), CASE(long_chunk),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
