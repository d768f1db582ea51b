/* Results that do not reach the host, or that land on the host's own. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 2048
};

static void add_one(double *mapped)
{
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        mapped[i] += 1;
    }
}

/* case deleted: results-dropped plain */
/* The clean-up deletes the solution where it should bring it back. */
static bool deleted(bool fixed)
{
    double *u = filled(N, 1);
#pragma omp target enter data map(to : u[:N])    /* here: deleted */
#pragma omp target teams distribute parallel for /* here: deleted */
    for (int i = 0; i < N; i++) {
        u[i] *= 2; /* here: deleted */
    }
    if (fixed) {
#pragma omp target exit data map(from : u[:N])
    } else {
#pragma omp target exit data map(delete : u[:N]) /* here: deleted */
    }
    return check_and_free(u, N, 2 * N);
}

/* case half_back: results-dropped|stale-host-read exact */
/* Complex numbers take two values each, and the download counts one. */
static bool half_back(bool fixed)
{
    double *z = filled(2 * N, 0), sum = 0;
    const int count = fixed ? 2 * N : N;
#pragma omp target data map(alloc : z[:2 * N]) /* here: half_back */
    {
#pragma omp target teams distribute parallel for /* here: half_back */
        for (int i = 0; i < N; i++) {
            z[2 * i] = z[2 * i + 1] = 1; /* here: half_back */
        }
#pragma omp target update from(z[:count]) /* here: half_back */
    }
    for (int i = 0; i < 2 * N; i++) {
        sum += z[i]; /* here: half_back */
    }
    free(z);
    return sum == 2 * N;
}

/* case convergence: stale-host-read exact */
/* The host tests a residual that the data region keeps on the device. */
static bool convergence(bool fixed)
{
    double residual = 1;
    int steps = 0;
#pragma omp target data map(tofrom : residual)
    while (steps < 20 && residual > 0.1) { /* here: convergence */
#pragma omp target map(tofrom : residual)
        residual /= 2;
#pragma omp target update from(residual) if (fixed)
        steps++;
    }
    return steps == 4;
}

/* case checkpoint: stale-host-read exact */
/* A checkpoint is copied from the host's array in the middle of the run. */
static bool checkpoint(bool fixed)
{
    double *u = filled(N, 0), *saved = filled(N, 0);
#pragma omp target data map(tofrom : u[:N])
    {
        add_one(u);
#pragma omp target update from(u[:N]) if (fixed)
        memcpy(saved, u, N * sizeof *u); /* here: checkpoint */
        add_one(u);
    }
    return check_and_free(u, N, 2 * N) & check_and_free(saved, N, N);
}

/* case wrong_row: stale-host-read exact */
/* The halo exchange downloads the last row, and packs the one before it. */
static bool wrong_row(bool fixed)
{
    enum {
        COLUMNS = 32,
        ROWS = N / COLUMNS
    };
    double *u = filled(N, 0), packed = 0;
    const int fetched = (fixed ? ROWS - 2 : ROWS - 1) * COLUMNS;
#pragma omp target data map(tofrom : u[:N])
    {
        add_one(u);
#pragma omp target update from(u [fetched:COLUMNS])
        for (int x = 0; x < COLUMNS; x++) {
            packed += u[(ROWS - 2) * COLUMNS + x]; /* here: wrong_row */
        }
    }
    return check_and_free(u, N, N) && packed == COLUMNS;
}

/* case boundary_lost: host-overwritten plain */
/* The host sets a boundary value inside the data region, whose end copies over it. */
static bool boundary_lost(bool fixed)
{
    double *u = filled(N, 0);
#pragma omp target data map(tofrom : u[:N]) /* here: boundary_lost */
    {
        add_one(u);
        u[0] = 100; /* here: boundary_lost */
#pragma omp target update to(u[:1]) if (fixed)
    } /* here: boundary_lost */
    return check_and_free(u, N, N - 1 + 100);
}

/* case every_step: left-mapped plain */
/* An array is entered in every step and exited once, so it stays and nothing comes back. */
static bool every_step(bool fixed)
{
    static double u[N];
    for (int step = 0; step < 3; step++) {
#pragma omp target enter data map(to : u) if (!fixed || step == 0) /* here: every_step */
        add_one(u);
    }
#pragma omp target exit data map(from : u)
    return total(u, N) == 3 * N;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(deleted),   CASE(half_back),     CASE(convergence), CASE(checkpoint),
        CASE(wrong_row), CASE(boundary_lost), CASE(every_step),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
