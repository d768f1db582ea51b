! The module devmem_mpi, on two ranks.
program fortran_ranks
  use checks
  use devmem
  use devmem_mpi
  use mpi_f08
  implicit none
  integer :: rank, other, device, provided

  call devmem_mpi_attach(MPI_COMM_WORLD, stat, errmsg)
  call check_refusal(DEVMEM_ERR_ARGUMENT, 'devmem_mpi_attach: ', 'MPI is not running')
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  call require_separate_memory()
  call devmem_mpi_pick_device(MPI_COMM_WORLD, device)
  call check(device == rank, 'each rank has a device of its own')
  call devmem_mpi_attach(MPI_COMM_WORLD)
  call exchange()
  call halo()
  call refusals()
  call MPI_Finalize()
  call report()

contains

  subroutine exchange()
    integer :: mapped(3, 2), tracked(3), plain(3)
    integer, allocatable :: missing(:)

    mapped = 10 + rank
    tracked = 0
    plain = 20 + rank
    call devmem_map(mapped, DEVMEM_TO, device)
    call devmem_track(tracked)
    mapped = -1
    call devmem_mpi_exchange([devmem_mpi_message(mapped(:, 1), other, 0, device), &
                              devmem_mpi_message(plain, other, 1, DEVMEM_PLACE_HOST), &
                              devmem_mpi_message(plain(2:1), other, 2)], &
                             [devmem_mpi_message(tracked, other, 0, device), &
                              devmem_mpi_message(mapped(:, 2), other, 1, device), &
                              devmem_mpi_message(plain(2:1), other, 2), &
                              devmem_mpi_message(missing, MPI_PROC_NULL, 3)], MPI_COMM_WORLD)
    call check(all(mapped == -1) .and. all(tracked == 0), 'only the named places are written')
    call devmem_unmap(mapped, DEVMEM_FROM, device)
    call devmem_untrack(tracked)
    call check(all(tracked == 10 + other), 'from a mapped array to a tracked one')
    call check(all(mapped(:, 2) == 20 + other), 'from the host to a mapped array')
  end subroutine

  subroutine halo()
    use, intrinsic :: iso_c_binding, only: c_bool
    integer, dimension(-1:6, 0:3, 2) :: u, expected
    type(devmem_mpi_plan) :: plan
    logical(c_bool) :: is_done
    integer :: i

    u = reshape([(1000*rank + i, i=1, size(u))], shape(u))
    expected = u
    expected(-1:0, 1:2, :) = u(3:4, 1:2, :) + 1000*(other - rank)
    expected(5:6, 1:2, :) = u(1:2, 1:2, :) + 1000*(other - rank)
    call devmem_map(u, DEVMEM_TO)
    call devmem_mpi_plan_create([devmem_mpi_message(u(1:2, 1:2, :), other, 0), &
                                 devmem_mpi_message(u(3:4, 1:2, :), other, 1)], &
                                [devmem_mpi_message(u(5:6, 1:2, :), other, 0), &
                                 devmem_mpi_message(u(-1:0, 1:2, :), other, 1)], &
                                MPI_COMM_WORLD, plan)
    call devmem_mpi_plan_create(comm=MPI_COMM_WORLD, plan=plan, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'exists already', 'creating a plan twice')
    do i = 1, 2
      call devmem_mpi_plan_begin(plan)
      is_done = .false.
      do while (.not. is_done)
        call devmem_mpi_plan_test(plan, is_done)
      end do
      call devmem_mpi_plan_finish(plan)
    end do
    call devmem_mpi_plan_destroy(plan)
    call devmem_unmap(u, DEVMEM_FROM)
    call check(all(u == expected), 'faces with gaps arrive, and nothing else changes')
    call devmem_mpi_plan_begin(plan, stat, errmsg)
    call check_refusal(DEVMEM_ERR_HANDLE, 'does not exist', 'a destroyed plan')
  end subroutine

  ! Rank 0 makes each mistake, and rank 1 must hear of it and not wait.
  subroutine refusals()
    integer :: a(6), i
    type(devmem_mpi_plan) :: plan
    type(devmem_mpi_message) :: many(70)

    a = 0
    call devmem_map(a, DEVMEM_TO)
    if (rank == 0) then
      call devmem_mpi_exchange([devmem_mpi_message(a(::2), 1, 0)], comm=MPI_COMM_WORLD, &
                               stat=stat, errmsg=errmsg)
      call check_refusal(DEVMEM_ERR_ARGUMENT, 'send 1: the section is not contiguous', 'gaps')
      call devmem_mpi_plan_create([devmem_mpi_message(a(3:1:-1), 1, 0)], comm=MPI_COMM_WORLD, &
                                  plan=plan, stat=stat, errmsg=errmsg)
      call check_refusal(DEVMEM_ERR_ARGUMENT, 'backwards', 'a reversed section')
    else
      call devmem_mpi_exchange(receives=[devmem_mpi_message(a(1:3), 0, 0)], comm=MPI_COMM_WORLD, &
                               stat=stat, errmsg=errmsg)
      call check_refusal(DEVMEM_ERR_PEER, 'rank 0', "the sender's refusal")
      call devmem_mpi_plan_create(receives=[devmem_mpi_message(a(1:3), 0, 0)], &
                                  comm=MPI_COMM_WORLD, plan=plan, stat=stat, errmsg=errmsg)
      call check_refusal(DEVMEM_ERR_PEER, 'rank 0', "the other rank's refusal of a plan")
    end if

    call devmem_mpi_plan_create([devmem_mpi_message(a(1:3), other, 0), &
                                 devmem_mpi_message(a(1:3), other, 1)], &
                                [devmem_mpi_message(a(1:3), other, 0), &
                                 devmem_mpi_message(a(3:5), other, 1)], &
                                MPI_COMM_WORLD, plan, stat, errmsg)
    call check_refusal(DEVMEM_ERR_OVERLAP, 'devmem_mpi_plan_create: ', 'receives that overlap')
    many = [(devmem_mpi_message(a, other, i), i=1, size(many))]
    call devmem_mpi_exchange(many, comm=MPI_COMM_WORLD, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, '64', 'too many messages')
    call devmem_unmap(a, DEVMEM_RELEASE)
  end subroutine
end program fortran_ranks
