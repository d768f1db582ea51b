/* An exchange between two MPI ranks, beside update + MPI_Sendrecv + update written by hand. */
#include "harness.h"

#include <devmem/mpi.h>

#include <stdio.h>

static int rank, device;
static size_t size;
static devmem_buffer *outgoing, *incoming;
static devmem_mpi_plan *plan;
static char *by_hand_out, *by_hand_in;

static void exchange(size_t repeats)
{
    const devmem_mpi_message send = {outgoing, device, 0, size, 1 - rank, 0};
    const devmem_mpi_message receive = {incoming, device, 0, size, 1 - rank, 0};
    while (repeats--) {
        MUST(devmem_mpi_exchange(&send, 1, &receive, 1, MPI_COMM_WORLD));
    }
}

static void planned(size_t repeats)
{
    while (repeats--) {
        MUST(devmem_mpi_plan_begin(plan));
        MUST(devmem_mpi_plan_finish(plan));
    }
}

static void by_hand(size_t repeats)
{
    while (repeats--) {
#pragma omp target update from(by_hand_out [0:size]) device(device)
        MPI_Sendrecv(by_hand_out, (int)size, MPI_BYTE, 1 - rank, 0, by_hand_in, (int)size, MPI_BYTE,
                     1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(by_hand_in [0:size]) device(device)
    }
}

static devmem_buffer *mapped_buffer(void)
{
    devmem_buffer *buffer = NULL;
    MUST(devmem_buffer_create(size, 1, 0, &buffer));
    MUST(devmem_fill(buffer, DEVMEM_PLACE_HOST, 0, size, "x", 1));
    MUST(devmem_enter(buffer, device, DEVMEM_TO));
    return buffer;
}

static bool rank_0_says(bool answer)
{
    MPI_Bcast(&answer, 1, MPI_C_BOOL, 0, MPI_COMM_WORLD);
    return answer;
}

int main(int argc, char **argv)
{
    int threads = 0;
    int ranks = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2 || (rank == 1 && !freopen("/dev/null", "w", stdout))) {
        bench_fail("it needs two ranks");
    }
    bench_start("An exchange between two MPI ranks", argc, argv);
    bench_agree = rank_0_says;
    MUST(devmem_mpi_pick_device(MPI_COMM_WORLD, &device));
    MUST(devmem_mpi_attach(MPI_COMM_WORLD));

    for (size = KIB; size <= 64 * MIB; size *= size < 64 * KIB ? 8 : 4) {
        outgoing = mapped_buffer();
        incoming = mapped_buffer();
        by_hand_out = devmem_buffer_data(outgoing);
        by_hand_in = devmem_buffer_data(incoming);
        char name[64];
        snprintf(name, sizeof name, "%zu KiB each way", size / KIB);
        const size_t repeats = 1 + 8 * MIB / (size + 32 * KIB);
        bench_compare(name, (struct bench_work){exchange, by_hand, NULL, repeats, 61},
                      size >= 64 * KIB ? 1.1 : 0);

        const devmem_mpi_rect send = {outgoing, device, 0, 1, {size}, {0}, 1 - rank, 0};
        const devmem_mpi_rect receive = {incoming, device, 0, 1, {size}, {0}, 1 - rank, 0};
        MUST(devmem_mpi_plan_create(&send, 1, &receive, 1, MPI_COMM_WORLD, &plan));
        snprintf(name, sizeof name, "%zu KiB each way, with a plan", size / KIB);
        bench_compare(name, (struct bench_work){planned, by_hand, NULL, repeats, 61},
                      size == KIB ? 1.3 : 0);
        MUST(devmem_mpi_plan_destroy(plan));
        MUST(devmem_buffer_destroy(outgoing));
        MUST(devmem_buffer_destroy(incoming));
    }
    MPI_Finalize();
    return rank == 0 ? bench_finish() : 0;
}
