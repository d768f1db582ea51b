/* Two ranks send each other a value that a kernel has made. Without an argument, it is not brought
 * back. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int edge = 0;
    int other = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp target data map(to : edge)
    {
#pragma omp target map(edge)
        edge = rank + 1;
#pragma omp target update from(edge) if (argc > 1)
        MPI_Sendrecv(&edge, 1, MPI_INT, 1 - rank, 0, &other, 1, MPI_INT, 1 - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return argc > 1 && other != 2 - rank;
}
