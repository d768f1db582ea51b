/* Kernels that read bytes which the host never sent, or has changed since. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 2048
};

/* case axpy_from: uninitialised-read plain */
/* The output of y = a x + y is mapped `from`, though it is an input too. */
static bool axpy_from(bool fixed)
{
    double *x = filled(N, 1), *y = filled(N, 2);
#pragma omp target data map(to : x[:N]) map(from : y[:N])
    {
#pragma omp target update to(y[:N]) if (fixed)
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            y[i] = 3 * x[i] + y[i]; /* here: axpy_from */
        }
    }
    free(x);
    return check_and_free(y, N, 5 * N);
}

/* case counter_from: uninitialised-read plain */
/* A counter is zeroed on the host and mapped `from`, so the kernel counts from garbage. */
static bool counter_from(bool fixed)
{
    double *u = filled(N, -1);
    int negative = 0;
#pragma omp target data map(to : u[:N]) map(from : negative)
    {
#pragma omp target update to(negative) if (fixed)
#pragma omp target teams distribute parallel for map(alloc : negative)
        for (int i = 0; i < N; i++) {
            if (u[i] < 0) {
#pragma omp atomic          /* here: counter_from */
                negative++; /* here: counter_from */
            }
        }
    }
    free(u);
    return negative == N;
}

/* case plate_edges: uninitialised-read exact */
/* Jacobi's second plane is only allocated, so after the swap its edges are read unwritten. */
static bool plate_edges(bool fixed)
{
    enum {
        SIDE = 40,
        CELLS = SIDE * SIDE
    };
    double *a = filled(CELLS, 1), *b = filled(CELLS, 1);
#pragma omp target data map(tofrom : a[:CELLS]) map(alloc : b[:CELLS])
    {
#pragma omp target update to(b[:CELLS]) if (fixed)
        for (int step = 0; step < 2; step++) {
            const double *u = step ? b : a;
            double *next = step ? a : b;
#pragma omp target teams distribute parallel for collapse(2)
            for (int y = 1; y < SIDE - 1; y++) {
                for (int x = 1; x < SIDE - 1; x++) {
                    const int i = y * SIDE + x;
                    const double across = u[i - 1] + u[i + 1];          /* here: plate_edges */
                    next[i] = (across + u[i - SIDE] + u[i + SIDE]) / 4; /* here: plate_edges */
                }
            }
        }
    }
    free(b);
    return check_and_free(a, CELLS, CELLS);
}

struct particle {
    double position, velocity, force;
};

/* case unset_member: uninitialised-read exact */
/* The kernel that creates the particles sets two of their three members. */
static bool unset_member(bool fixed)
{
    struct particle *p = calloc(N, sizeof *p);
    double momentum = 0;
#pragma omp target data map(alloc : p[:N])
    {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            p[i].position = i;
            p[i].velocity = 1;
            if (fixed) {
                p[i].force = 0;
            }
        }
#pragma omp target teams distribute parallel for reduction(+ : momentum)
        for (int i = 0; i < N; i++) {
            momentum += p[i].velocity + p[i].force * p[i].position; /* here: unset_member */
        }
    }
    free(p);
    return momentum == N;
}

/* case already_present: missing-update plain */
/* A kernel's `map(to)` is expected to send new values, but the array is present already. */
static bool already_present(bool fixed)
{
    double *load = filled(N, 0), sum = 0;
#pragma omp target enter data map(to : load[:N])
    for (int step = 1; step <= 3; step++) {
        fill(load, N, step);
#pragma omp target update to(load[:N]) if (fixed)
#pragma omp target map(to : load[:N]) map(tofrom : sum) /* here: already_present */
        for (int i = 0; i < N; i++) {
            sum += load[i]; /* here: already_present */
        }
    }
#pragma omp target exit data map(delete : load[:N])
    free(load);
    return sum == 6 * N;
}

struct settings {
    double time_step;
    int order;
};

/* case time_step: missing-update plain */
/* The host halves the time step in a small mapped struct, and does not send it. */
static bool time_step(bool fixed)
{
    struct settings s = {1, 2};
    double elapsed = 0;
#pragma omp target data map(to : s)
    for (int step = 0; step < 2; step++) {
#pragma omp target map(tofrom : elapsed) /* here: time_step */
        elapsed += s.time_step;          /* here: time_step */
        s.time_step /= 2;
#pragma omp target update to(s) if (fixed)
    }
    return elapsed == 1.5;
}

/* case right_halo: missing-update exact */
/* Both halo cells arrive on the host, and only the left one is sent on. */
static bool right_halo(bool fixed)
{
    double *u = filled(N + 2, 0), flux = 0;
#pragma omp target data map(to : u[:N + 2])
    {
        u[0] = 1;
        u[N + 1] = 2;
#pragma omp target update to(u[:1])
#pragma omp target update to(u [N + 1:1]) if (fixed)
#pragma omp target teams distribute parallel for reduction(+ : flux) /* here: right_halo */
        for (int i = 1; i <= N; i++) {
            flux += u[i - 1] + u[i + 1]; /* here: right_halo */
        }
    }
    free(u);
    return flux == 3;
}

/* case late_forcing: missing-update exact */
/* One cell of a large array changes on the host, late in a long run, and is not sent. */
static bool late_forcing(bool fixed)
{
    enum {
        CELLS = 50000,
        STEPS = 12,
        CHANGED = 31234
    };
    double *forcing = filled(CELLS, 0), sum = 0;
#pragma omp target data map(to : forcing[:CELLS])
    for (int step = 0; step < STEPS; step++) {
        if (step == STEPS - 2) {
            forcing[CHANGED] = 1;
#pragma omp target update to(forcing [CHANGED:1]) if (fixed)
        }
#pragma omp target teams distribute parallel for reduction(+ : sum) /* here: late_forcing */
        for (int i = 0; i < CELLS; i++) {
            sum += forcing[i]; /* here: late_forcing */
        }
    }
    free(forcing);
    return sum == 2;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(axpy_from),       CASE(counter_from), CASE(plate_edges), CASE(unset_member),
        CASE(already_present), CASE(time_step),    CASE(right_halo),  CASE(late_forcing),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
