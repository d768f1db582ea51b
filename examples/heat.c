/*
 * Heat spreading through a plate, with its upper half on one device and its lower half on another.
 *
 * Each half is one tracked buffer with two planes, which take turns as the old temperatures and the
 * new. A plane has a halo row above the half's own rows and one below: the plate's edge, which
 * never changes, or a copy of the other half's nearest row. Those copies are all that moves between
 * steps, as the pool's statistics show.
 */
#include <devmem.h>
#include <devmem/access.h>
#include <devmem/pool.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICES = 2,
    STEPS = 200,
    COLUMNS = 192,
    OWN_ROWS = 64,
    PLANE_ROWS = OWN_ROWS + 2,
    PLATE_ROWS = DEVICES * OWN_ROWS + 2,
    /* The exit status that test runners report as "skipped". */
    EXIT_TOO_FEW_DEVICES = 77
};

typedef double row[COLUMNS];

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

/* A cell's next temperature. The plate's sides keep theirs. */
#pragma omp declare target
static double diffuse(const double *cell, size_t column)
{
    if (column == 0 || column == COLUMNS - 1) {
        return *cell;
    }
    return 0.2 * (*cell + cell[-1] + cell[1] + cell[-COLUMNS] + cell[COLUMNS]);
}
#pragma omp end declare target

/* Where a half's buffer has this row after this many steps. Rows 1 to OWN_ROWS are its own. */
static size_t offset_of(int step, size_t y)
{
    return ((size_t)(step % 2) * PLANE_ROWS + y) * sizeof(row);
}

/* Puts the device's part of the plate in both planes, and uploads them. */
static devmem_buffer *half_create(const double *plate, int device)
{
    devmem_buffer *half = NULL;
    check(devmem_buffer_create(PLANE_ROWS, 2 * sizeof(row), DEVMEM_TRACKED, &half));
    for (int step = 0; step < 2; step++) {
        check(devmem_write(half, device, offset_of(step, 0), PLANE_ROWS * sizeof(row),
                           plate + (size_t)device * OWN_ROWS * COLUMNS));
    }
    return half;
}

static void half_advance(devmem_buffer *half, int device, int step)
{
    const devmem_access_request requests[] = {
        {half, device, DEVMEM_READ, offset_of(step, 0), PLANE_ROWS * sizeof(row)},
        {half, device, DEVMEM_WRITE, offset_of(step + 1, 1), OWN_ROWS * sizeof(row)}};
    devmem_access *accesses[2];
    check(devmem_access_begin_all(requests, 2, accesses));
    const double *old = devmem_access_address(accesses[0]);
    double *next = devmem_access_address(accesses[1]);

#pragma omp target teams distribute parallel for simd device(device) is_device_ptr(old, next)
    for (size_t i = 0; i < (size_t)OWN_ROWS * COLUMNS; i++) {
        next[i] = diffuse(old + COLUMNS + i, i % COLUMNS);
    }

    check(devmem_access_end_all(accesses, 2));
}

static void exchange_halos(devmem_buffer *upper, devmem_buffer *lower, int step)
{
    check(devmem_copy(lower, 1, offset_of(step, 0), upper, 0, offset_of(step, OWN_ROWS),
                      sizeof(row)));
    check(devmem_copy(upper, 0, offset_of(step, OWN_ROWS + 1), lower, 1, offset_of(step, 1),
                      sizeof(row)));
}

static void solve_on_host(double *plate)
{
    static double next[(PLATE_ROWS - 2) * COLUMNS];
    for (int step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < sizeof next / sizeof *next; i++) {
            next[i] = diffuse(plate + COLUMNS + i, i % COLUMNS);
        }
        memcpy(plate + COLUMNS, next, sizeof next);
    }
}

static devmem_pool_stats stats_of(int device)
{
    devmem_pool_stats stats = {.struct_size = sizeof stats};
    check(devmem_pool_get_stats(device, &stats));
    return stats;
}

static bool moved_only_halos(int device, const devmem_pool_stats *before)
{
    devmem_pool_stats after = stats_of(device);
    uint64_t in = after.bytes_to_device - before->bytes_to_device;
    uint64_t out = after.bytes_from_device - before->bytes_from_device;
    uint64_t halos = STEPS * sizeof(row);
    printf("Device %d: %" PRIu64 " bytes in and %" PRIu64 " out; a row a step is %" PRIu64 "\n",
           device, in, out, halos);
    return in == halos && out == halos;
}

static bool agrees_with_host(devmem_buffer *half, int device, const double *plate)
{
    const double *expected = plate + ((size_t)device * OWN_ROWS + 1) * COLUMNS;
    devmem_access *access = NULL;
    check(devmem_access_begin(half, DEVMEM_PLACE_HOST, DEVMEM_READ, offset_of(STEPS, 1),
                              OWN_ROWS * sizeof(row), &access));
    const double *actual = devmem_access_address(access);
    int right = 0;
    for (int i = 0; i < OWN_ROWS * COLUMNS; i++) {
        right += fabs(actual[i] - expected[i]) < 1e-9;
    }
    check(devmem_access_end(access));
    printf("Device %d: %d of %d temperatures agree with the host's\n", device, right,
           OWN_ROWS * COLUMNS);
    return right == OWN_ROWS * COLUMNS;
}

int main(void)
{
    int found = devmem_device_count();
    if (found < DEVICES) {
        fprintf(stderr,
                "This example needs two devices and found %d. "
                "Set DEVMEM_EMULATE=2 to run it on emulated ones.\n",
                found);
        return EXIT_TOO_FEW_DEVICES;
    }

    /* A warm top edge, and a hot disc that lies unevenly across the two halves. */
    static double plate[PLATE_ROWS * COLUMNS];
    for (int y = 0; y < PLATE_ROWS; y++) {
        for (int x = 0; x < COLUMNS; x++) {
            bool in_disc = hypot(x - COLUMNS / 3.0, y - (OWN_ROWS - 8)) < 16;
            plate[y * COLUMNS + x] = in_disc ? 500 : y == 0 ? 100 : 20;
        }
    }

    devmem_buffer *halves[DEVICES] = {half_create(plate, 0), half_create(plate, 1)};
    const devmem_pool_stats before[DEVICES] = {stats_of(0), stats_of(1)};
    for (int step = 0; step < STEPS; step++) {
        /* A host thread for each device, so that both work at once. */
#pragma omp parallel for num_threads(DEVICES)
        for (int device = 0; device < DEVICES; device++) {
            half_advance(halves[device], device, step);
        }
        exchange_halos(halves[0], halves[1], step + 1);
    }

    solve_on_host(plate);
    int failures = 0;
    for (int device = 0; device < DEVICES; device++) {
        failures += !moved_only_halos(device, &before[device]);
        failures += !agrees_with_host(halves[device], device, plate);
        check(devmem_buffer_destroy(halves[device]));
    }
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
