/*
 * Heat spreading through a plate, with a rectangular block of it on each MPI rank's device:
 *
 *     DEVMEM_EMULATE=2 mpiexec -n 4 heat_mpi
 *
 * A block is two tracked buffers, which take turns as the old temperatures and the new. Each has a
 * halo of one cell round its own cells, and a plan that fills the halo from the four neighbours.
 * While those rows and columns travel, a kernel computes the cells that do not need them. Rank 0
 * collects the result, checks it against the host's, and prints a digest that is the same on any
 * number of ranks, up to 64.
 */
#include <devmem/access.h>
#include <devmem/mpi.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The plate's outermost cells keep their temperatures. */
enum {
    STEPS = 100,
    ROWS = 128,
    COLUMNS = 160,
    CELLS = ROWS * COLUMNS
};

/* A halo's tag is the way that it travels. */
enum {
    UP,
    DOWN,
    LEFT,
    RIGHT,
    WAYS
};

struct area {
    size_t top, left, rows, columns;
};

static MPI_Comm grid;
static int rank, ranks, device;
static int blocks[2]; /* down the plate, and across it */

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "rank %d: %s\n", rank, devmem_last_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

/* The cells of the plate that a rank computes. */
static struct area share_of(int owner)
{
    int at[2];
    MPI_Cart_coords(grid, owner, 2, at);
    const int top = (ROWS - 2) * at[0] / blocks[0];
    const int bottom = (ROWS - 2) * (at[0] + 1) / blocks[0];
    const int left = (COLUMNS - 2) * at[1] / blocks[1];
    const int right = (COLUMNS - 2) * (at[1] + 1) / blocks[1];
    return (struct area){(size_t)top + 1, (size_t)left + 1, (size_t)(bottom - top),
                         (size_t)(right - left)};
}

/* An area of a buffer whose rows have `width` cells, as a message to or from a peer. */
static devmem_mpi_rect message(devmem_buffer *buffer, int place, size_t width, struct area area,
                               int peer, int tag)
{
    return (devmem_mpi_rect){.buffer = buffer,
                             .place = place,
                             .offset = (area.top * width + area.left) * sizeof(double),
                             .dimensions = 2,
                             .extent = {area.columns * sizeof(double), area.rows},
                             .pitches = {width * sizeof(double)},
                             .rank = peer,
                             .tag = tag};
}

/* ---- One rank's block ---- */

static size_t rows, columns, width; /* its own cells, and a row with its halo */
static struct area edges[WAYS];     /* its outermost own cells, which the neighbours need */

#pragma omp declare target
static double next_temperature(const double *plane, size_t cell, size_t pitch)
{
    return (plane[cell] + plane[cell - 1] + plane[cell + 1] + plane[cell - pitch] +
            plane[cell + pitch]) /
           5;
}
#pragma omp end declare target

static void compute(devmem_buffer *from, devmem_buffer *to, struct area area)
{
    const size_t size = devmem_buffer_size(from);
    const devmem_access_request requests[] = {{from, device, DEVMEM_READ, 0, size},
                                              {to, device, DEVMEM_READ_WRITE, 0, size}};
    devmem_access *accesses[2];
    check(devmem_access_begin_all(requests, 2, accesses));
    const double *old = devmem_buffer_data(from);
    double *next = devmem_buffer_data(to);
    const size_t pitch = width;
    const size_t first = area.top * pitch + area.left;
    const size_t down = area.rows;
    const size_t across = area.columns;

#pragma omp target teams distribute parallel for collapse(2) device(device)
    for (size_t row = 0; row < down; row++) {
        for (size_t column = 0; column < across; column++) {
            const size_t cell = first + row * pitch + column;
            next[cell] = next_temperature(old, cell, pitch);
        }
    }

    check(devmem_access_end_all(accesses, 2));
}

/* At the plate's edge the neighbour is MPI_PROC_NULL, and the halo stays as it is. */
static devmem_mpi_plan *plan_halo(devmem_buffer *block)
{
    int neighbours[WAYS];
    MPI_Cart_shift(grid, 0, 1, &neighbours[UP], &neighbours[DOWN]);
    MPI_Cart_shift(grid, 1, 1, &neighbours[LEFT], &neighbours[RIGHT]);
    const struct area halos[WAYS] = {[UP] = {0, 1, 1, columns},
                                     [DOWN] = {rows + 1, 1, 1, columns},
                                     [LEFT] = {1, 0, rows, 1},
                                     [RIGHT] = {1, columns + 1, rows, 1}};
    static const int opposite[WAYS] = {[UP] = DOWN, [DOWN] = UP, [LEFT] = RIGHT, [RIGHT] = LEFT};
    devmem_mpi_rect sends[WAYS];
    devmem_mpi_rect receives[WAYS];
    for (int way = 0; way < WAYS; way++) {
        sends[way] = message(block, device, width, edges[way], neighbours[way], way);
        receives[way] = message(block, device, width, halos[way], neighbours[way], opposite[way]);
    }
    devmem_mpi_plan *plan = NULL;
    check(devmem_mpi_plan_create(sends, WAYS, receives, WAYS, grid, &plan));
    return plan;
}

static void advance(devmem_buffer *from, devmem_buffer *to, devmem_mpi_plan *halo)
{
    check(devmem_mpi_plan_begin(halo));
    /* Many MPI libraries move long messages only during a call, so one comes between the halves. */
    const size_t half = (rows - 2) / 2;
    bool has_arrived = false;
    compute(from, to, (struct area){2, 2, half, columns - 2});
    check(devmem_mpi_plan_test(halo, &has_arrived));
    compute(from, to, (struct area){2 + half, 2, rows - 2 - half, columns - 2});
    check(devmem_mpi_plan_finish(halo));
    for (int way = 0; way < WAYS; way++) {
        compute(from, to, edges[way]);
    }
}

/* Returns the buffer that has this rank's final temperatures. */
static devmem_buffer *solve(const double *plate)
{
    const struct area share = share_of(rank);
    rows = share.rows;
    columns = share.columns;
    width = columns + 2;
    edges[UP] = (struct area){1, 1, 1, columns};
    edges[DOWN] = (struct area){rows, 1, 1, columns};
    edges[LEFT] = (struct area){1, 1, rows, 1};
    edges[RIGHT] = (struct area){1, columns, rows, 1};

    const double *corner = plate + (share.top - 1) * COLUMNS + share.left - 1;
    const size_t row_size = width * sizeof(double);
    devmem_buffer *turns[2];
    devmem_mpi_plan *halos[2];
    for (int turn = 0; turn < 2; turn++) {
        check(devmem_buffer_create(rows + 2, row_size, DEVMEM_TRACKED, &turns[turn]));
        for (size_t row = 0; row < rows + 2; row++) {
            check(devmem_write(turns[turn], DEVMEM_PLACE_HOST, row * row_size, row_size,
                               corner + row * COLUMNS));
        }
        halos[turn] = plan_halo(turns[turn]);
    }
    for (int step = 0; step < STEPS; step++) {
        advance(turns[step % 2], turns[(step + 1) % 2], halos[step % 2]);
    }
    check(devmem_mpi_plan_destroy(halos[0]));
    check(devmem_mpi_plan_destroy(halos[1]));
    check(devmem_buffer_destroy(turns[(STEPS + 1) % 2]));
    return turns[STEPS % 2];
}

/* ---- The whole plate ---- */

/* Each block goes from its device straight to its area of rank 0's plate. */
static void collect(devmem_buffer *block, double *plate)
{
    devmem_buffer *whole = NULL;
    check(devmem_buffer_wrap(plate, CELLS, sizeof *plate, 0, &whole));
    const devmem_mpi_rect send =
        message(block, device, width, (struct area){1, 1, rows, columns}, 0, 0);
    devmem_mpi_rect receives[DEVMEM_MPI_MESSAGES_MAX];
    for (int owner = 0; owner < ranks; owner++) {
        receives[owner] = message(whole, DEVMEM_PLACE_HOST, COLUMNS, share_of(owner), owner, 0);
    }
    devmem_mpi_plan *plan = NULL;
    check(devmem_mpi_plan_create(&send, 1, receives, rank == 0 ? (size_t)ranks : 0, grid, &plan));
    check(devmem_mpi_plan_begin(plan));
    check(devmem_mpi_plan_finish(plan));
    check(devmem_mpi_plan_destroy(plan));
    check(devmem_buffer_destroy(whole));
}

/* A warm top edge, and a hot bar that slants across the blocks. */
static void heat_up(double *plate)
{
    for (int cell = 0; cell < CELLS; cell++) {
        plate[cell] = cell < COLUMNS ? 100 : abs(cell % COLUMNS - cell / COLUMNS) < 6 ? 500 : 20;
    }
}

static bool report(const double *result)
{
    static double expected[CELLS];
    static double before[CELLS];
    heat_up(expected);
    for (int step = 0; step < STEPS; step++) {
        memcpy(before, expected, sizeof before);
        for (size_t cell = COLUMNS; cell < CELLS - COLUMNS; cell++) {
            if (cell % COLUMNS != 0 && cell % COLUMNS != COLUMNS - 1) {
                expected[cell] = next_temperature(before, cell, COLUMNS);
            }
        }
    }
    int right = 0;
    uint64_t digest = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        uint64_t bits = 0;
        memcpy(&bits, &result[cell], sizeof bits);
        digest = (digest ^ digest >> 32 ^ bits) * UINT64_C(1099511628211);
        right += fabs(result[cell] - expected[cell]) < 1e-9;
    }
    printf("%d rank%s as %d x %d blocks on %s: %d of %d temperatures agree with the host's\n",
           ranks, ranks == 1 ? "" : "s", blocks[0], blocks[1], devmem_device_module(device), right,
           CELLS);
    printf("Digest %016" PRIx64 "\n", digest);
    return right == CELLS;
}

int main(int argc, char **argv)
{
    int threads = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, blocks);
    MPI_Cart_create(MPI_COMM_WORLD, 2, blocks, (int[]){false, false}, false, &grid);
    MPI_Comm_rank(grid, &rank);
    if (ranks > DEVMEM_MPI_MESSAGES_MAX) {
        check(devmem_set_error(DEVMEM_ERR_ARGUMENT, "one plan cannot collect from so many ranks"));
    }
    check(devmem_mpi_pick_device(grid, &device));
    check(devmem_mpi_attach(grid));

    static double plate[CELLS];
    heat_up(plate);
    devmem_buffer *block = solve(plate);
    collect(block, plate);
    check(devmem_buffer_destroy(block));
    const bool is_right = rank != 0 || report(plate);
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
