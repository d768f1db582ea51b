/* Sends a number from rank 0's device to rank 1's. Also compiled as C++. */
#include <devmem/mpi.h>
#include <stdio.h>

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "consumer: %s\n", devmem_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv)
{
    int rank = 0;
    int device = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    check(devmem_mpi_pick_device(MPI_COMM_WORLD, &device));
    check(devmem_mpi_attach(MPI_COMM_WORLD));

    int value = rank == 0 ? 42 : 0;
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_wrap(&value, 1, sizeof value, 0, &buffer));
    check(devmem_enter(buffer, device, DEVMEM_TO));
    value = -1;
    if (rank == 0) {
        check(devmem_mpi_send(buffer, device, 0, sizeof value, 1, 0, MPI_COMM_WORLD));
    } else {
        check(devmem_mpi_receive(buffer, device, 0, sizeof value, 0, 0, MPI_COMM_WORLD));
        check(devmem_exit(buffer, device, DEVMEM_FROM));
        printf("rank %d received %d\n", rank, value);
    }
    check(devmem_buffer_destroy(buffer));
    MPI_Finalize();
    return 0;
}
