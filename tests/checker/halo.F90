! Two ranks send each other a value that a kernel has made. Without an argument, it is not brought back.
program halo
  use MPI_MODULE
  implicit none
  real(8) :: edge(4), other(4)
  integer :: rank, error
  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  edge = 0
  !$omp target data map(to: edge)
  !$omp target
  edge = rank + 1
  !$omp end target
  !$omp target update from(edge) if(command_argument_count() > 0)
  call mpi_sendrecv(edge, 4, mpi_double_precision, 1 - rank, 0, other, 4, mpi_double_precision, &
                    1 - rank, 0, mpi_comm_world, mpi_status_ignore, error)
  !$omp target update from(edge)
  !$omp end target data
  call mpi_finalize(error)
  if (command_argument_count() > 0 .and. nint(other(4)) /= 2 - rank) stop 1
end program
