/* Variables in `declare target`, which have a copy on each device. It needs two devices. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 1024
};

#pragma omp declare target
static double rates[8];
static double viscosity = 1;
static long collisions;
static double *grid;
#pragma omp end declare target

static double opacity[N];
#pragma omp declare target link(opacity)

#pragma omp declare target
static double rate(int species)
{
    return rates[species]; /* here: rate_table */
}

static double cell(int i)
{
    return grid[i]; /* here: global_pointer */
}

static double absorption(int group)
{
    return opacity[group]; /* here: link_unmapped */
}
#pragma omp end declare target

/* case rate_table: missing-update plain */
/* A table is filled on the host and mapped `to`, which copies nothing as it is always present. */
static bool rate_table(bool fixed)
{
    double sum = 0;
    fill(rates, 8, 2);
#pragma omp target update to(rates) if (fixed)
#pragma omp target map(to : rates) map(tofrom : sum) /* here: rate_table */
    for (int species = 0; species < 8; species++) {
        sum += rate(species); /* here: rate_table */
    }
    return sum == 16;
}

/* case second_device: missing-update plain */
/* A new parameter is sent to the first device, and used on both. */
static bool second_device(bool fixed)
{
    double sum = 0;
    viscosity = 4;
    for (int d = 0; d < (fixed ? 2 : 1); d++) {
#pragma omp target update to(viscosity) device(d)
    }
    for (int d = 0; d < 2; d++) {
#pragma omp target device(d) map(tofrom : sum) /* here: second_device */
        sum += viscosity;                      /* here: second_device */
    }
    return sum == 8;
}

/* case global_counter: stale-host-read exact */
/* Kernels count events in a global, and the host reports its own copy. */
static bool global_counter(bool fixed)
{
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
#pragma omp atomic
        collisions++;
    }
#pragma omp target update from(collisions) if (fixed)
    return collisions == N; /* here: global_counter */
}

/* case global_pointer: host-pointer plain */
/* A global pointer is updated, which sends the host's address, where its array should be mapped. */
static bool global_pointer(bool fixed)
{
    double sum = 0;
    grid = filled(N, 1);
#pragma omp target update to(grid) if (!fixed)
#pragma omp target data map(to : grid[:N]) if (fixed)
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += cell(i); /* here: global_pointer */
    }
    free(grid);
    return sum == N;
}

/* case link_unmapped: unmapped-pointer|host-pointer plain */
/* A device function reads a `link` table that nothing has mapped. */
static bool link_unmapped(bool fixed)
{
    double sum = 0;
    fill(opacity, N, 1);
#pragma omp target data map(to : opacity) if (fixed)
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int group = 0; group < N; group++) {
        sum += absorption(group); /* here: link_unmapped */
    }
    return sum == N;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(rate_table),     CASE(second_device), CASE(global_counter),
        CASE(global_pointer), CASE(link_unmapped),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
