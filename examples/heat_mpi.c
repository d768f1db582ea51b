/*
 * Heat spreading through a plate, with a strip of its rows on each MPI rank's device:
 *
 *     DEVMEM_EMULATE=2 mpiexec -n 4 heat_mpi
 *
 * A strip is two tracked buffers, which take turns as the old temperatures and the new. Each has a
 * halo row above and below its own rows, and only those pass between the ranks. Rank 0 collects the
 * result, checks it against the host's, and prints a digest that is the same on any number of
 * ranks.
 */
#include <devmem/access.h>
#include <devmem/mpi.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 100,
    COLUMNS = 160,
    INNER_ROWS = 126,
    CELLS = (INNER_ROWS + 2) * COLUMNS,
    TAG_UP = 0,
    TAG_DOWN,
    TAG_RESULT
};

static const size_t row_size = COLUMNS * sizeof(double);
static int rank, ranks, device;

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "rank %d: %s\n", rank, devmem_last_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

/* The plate's row that is the upper halo of this rank's strip. */
static size_t top_of(int owner)
{
    return (size_t)(INNER_ROWS * owner / ranks);
}

static size_t rows_of(int owner)
{
    return top_of(owner + 1) - top_of(owner);
}

#pragma omp declare target
static double next_temperature(const double *plane, size_t cell)
{
    const bool is_side = cell % COLUMNS == 0 || cell % COLUMNS == COLUMNS - 1;
    return is_side ? plane[cell]
                   : (plane[cell] + plane[cell - 1] + plane[cell + 1] + plane[cell - COLUMNS] +
                      plane[cell + COLUMNS]) /
                         5;
}
#pragma omp end declare target

static void advance(devmem_buffer *from, devmem_buffer *to, size_t rows)
{
    devmem_access *reading = NULL;
    devmem_access *writing = NULL;
    check(devmem_access_begin(from, device, DEVMEM_READ, 0, (rows + 2) * row_size, &reading));
    check(devmem_access_begin(to, device, DEVMEM_WRITE, row_size, rows * row_size, &writing));
    const double *old = devmem_buffer_data(from);
    double *next = devmem_buffer_data(to);

#pragma omp target teams distribute parallel for simd device(device)
    for (size_t cell = COLUMNS; cell < (rows + 1) * COLUMNS; cell++) {
        next[cell] = next_temperature(old, cell);
    }

    check(devmem_access_end(reading));
    check(devmem_access_end(writing));
}

/* The first and last ranks have the plate's edge as a halo, and no neighbour there. */
static void exchange_halos(devmem_buffer *strip, size_t rows)
{
    const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    const int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    const devmem_mpi_message sends[] = {
        {strip, device, row_size, row_size, above, TAG_UP},
        {strip, device, rows * row_size, row_size, below, TAG_DOWN}};
    const devmem_mpi_message receives[] = {
        {strip, device, 0, row_size, above, TAG_DOWN},
        {strip, device, (rows + 1) * row_size, row_size, below, TAG_UP}};
    check(devmem_mpi_exchange(sends, 2, receives, 2, MPI_COMM_WORLD));
}

/* Returns the buffer that has this rank's final rows. */
static devmem_buffer *solve(const double *plate)
{
    const size_t rows = rows_of(rank);
    devmem_buffer *strips[2];
    for (int index = 0; index < 2; index++) {
        check(devmem_buffer_create_from(DEVMEM_PLACE_HOST, plate + top_of(rank) * COLUMNS, rows + 2,
                                        row_size, DEVMEM_TRACKED, &strips[index]));
    }
    for (int step = 0; step < STEPS; step++) {
        advance(strips[step % 2], strips[(step + 1) % 2], rows);
        exchange_halos(strips[(step + 1) % 2], rows);
    }
    check(devmem_buffer_destroy(strips[(STEPS + 1) % 2]));
    return strips[STEPS % 2];
}

static void collect(devmem_buffer *strip, double *result)
{
    check(devmem_read(strip, device, row_size, rows_of(0) * row_size, result));
    devmem_buffer *whole = NULL;
    check(devmem_buffer_wrap(result, INNER_ROWS, row_size, 0, &whole));
    for (int owner = 1; owner < ranks; owner++) {
        check(devmem_mpi_receive(whole, DEVMEM_PLACE_HOST, top_of(owner) * row_size,
                                 rows_of(owner) * row_size, owner, TAG_RESULT, MPI_COMM_WORLD));
    }
    check(devmem_buffer_destroy(whole));
}

static bool report(const double *result, double *plate)
{
    static double before[CELLS];
    for (int step = 0; step < STEPS; step++) {
        memcpy(before, plate, sizeof before);
        for (size_t cell = COLUMNS; cell < CELLS - COLUMNS; cell++) {
            plate[cell] = next_temperature(before, cell);
        }
    }
    int right = 0;
    uint64_t digest = 0;
    for (int cell = 0; cell < INNER_ROWS * COLUMNS; cell++) {
        uint64_t bits = 0;
        memcpy(&bits, &result[cell], sizeof bits);
        digest = (digest ^ digest >> 32 ^ bits) * UINT64_C(1099511628211);
        right += fabs(result[cell] - plate[COLUMNS + cell]) < 1e-9;
    }
    printf("%d rank%s on %s: %d of %d temperatures agree with the host's\nDigest %016" PRIx64 "\n",
           ranks, ranks == 1 ? "" : "s", devmem_device_module(device), right, INNER_ROWS * COLUMNS,
           digest);
    return right == INNER_ROWS * COLUMNS;
}

int main(int argc, char **argv)
{
    int threads = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > INNER_ROWS) {
        check(devmem_set_error(DEVMEM_ERR_ARGUMENT, "there are more ranks than rows"));
    }
    check(devmem_mpi_pick_device(MPI_COMM_WORLD, &device));
    check(devmem_mpi_attach(MPI_COMM_WORLD));

    /* A warm top edge, and a hot bar that slants across every strip. */
    static double plate[CELLS];
    for (int cell = 0; cell < CELLS; cell++) {
        plate[cell] = cell < COLUMNS ? 100 : abs(cell % COLUMNS - cell / COLUMNS) < 6 ? 500 : 20;
    }

    bool is_right = true;
    devmem_buffer *strip = solve(plate);
    if (rank == 0) {
        static double result[INNER_ROWS * COLUMNS];
        collect(strip, result);
        is_right = report(result, plate);
    } else {
        check(devmem_mpi_send(strip, device, row_size, rows_of(rank) * row_size, 0, TAG_RESULT,
                              MPI_COMM_WORLD));
    }
    check(devmem_buffer_destroy(strip));
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
