! Copies that are missing, partial or too early.
program transfers
  implicit none
  integer, parameter :: n = 2048
  logical :: twin

  twin = argument(2) == 'fixed'
  select case (argument(1))
  case ('tendency')
    call finish(tendency(twin), twin)
  case ('top_face')
    call finish(top_face(twin), twin)
  case ('dummy_to')
    call finish(dummy_to(twin), twin)
  case ('last_column')
    call finish(last_column(twin), twin)
  case ('courant')
    call finish(courant(twin), twin)
  case ('written_out')
    call finish(written_out(twin), twin)
  case ('wrong_way')
    call finish(wrong_way(twin), twin)
  case ('no_taskwait')
    call finish(no_taskwait(twin), twin)
  case ('no_depend')
    call finish(no_depend(twin), twin)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  ! case tendency: uninitialised-read plain
  ! An allocatable is zeroed on the host and only allocated on the device, where it is added to.
  logical function tendency(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: rate(:)
    integer :: i
    allocate(rate(n), source=0d0)
    !$omp target enter data map(alloc: rate)
    !$omp target update to(rate) if(fixed)
    !$omp target teams distribute parallel do
    do i = 1, n
      rate(i) = rate(i) + 2 ! here: tendency
    end do
    !$omp target exit data map(from: rate)
    right = near(sum(rate), 2 * n)
  end function

  ! case top_face: uninitialised-read exact
  ! Fluxes are computed for as many faces as there are cells, and one more is read.
  logical function top_face(fixed) result(right)
    logical, value :: fixed
    integer, parameter :: cells = 1000
    real(8), allocatable :: flux(:), change(:)
    integer :: k, faces
    allocate(flux(cells + 1), change(cells))
    faces = merge(cells + 1, cells, fixed)
    !$omp target data map(alloc: flux) map(from: change)
    !$omp target teams distribute parallel do
    do k = 1, faces
      flux(k) = k
    end do
    !$omp target teams distribute parallel do
    do k = 1, cells
      change(k) = flux(k + 1) - flux(k) ! here: top_face
    end do
    !$omp end target data
    right = near(sum(change), cells)
  end function

  ! case dummy_to: results-dropped plain
  ! A routine maps its assumed-shape result `to`, which works only if the caller has mapped it.
  logical function dummy_to(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:, :)
    allocate(u(64, 32), source=1d0)
    !$omp target data map(tofrom: u) if(fixed)
    call triple(u)
    !$omp end target data
    right = near(sum(u), 3 * 64 * 32)
  end function

  subroutine triple(a)
    real(8), intent(inout) :: a(:, :)
    integer :: i, j
    !$omp target teams distribute parallel do collapse(2) map(to: a) ! here: dummy_to
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        a(i, j) = 3 * a(i, j) ! here: dummy_to
      end do
    end do
  end subroutine

  ! case last_column: results-dropped|stale-host-read exact
  ! The download stops one column short.
  logical function last_column(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:, :)
    integer :: i, j, last
    allocate(u(20, 30), source=0d0)
    last = merge(30, 29, fixed)
    !$omp target enter data map(alloc: u) ! here: last_column
    !$omp target teams distribute parallel do collapse(2) ! here: last_column
    do j = 1, 30
      do i = 1, 20
        u(i, j) = 1 ! here: last_column
      end do
    end do
    !$omp target update from(u(:, 1:last)) ! here: last_column
    !$omp target exit data map(delete: u) ! here: last_column
    right = near(sum(u), 20 * 30) ! here: last_column
  end function

  ! case courant: stale-host-read exact
  ! The time step comes from maxval of the host's copy of the velocity.
  logical function courant(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: velocity(:)
    real(8) :: fastest
    integer :: i
    allocate(velocity(n), source=1d0)
    !$omp target data map(tofrom: velocity)
    !$omp target teams distribute parallel do
    do i = 1, n
      velocity(i) = velocity(i) + i
    end do
    !$omp target update from(velocity) if(fixed)
    fastest = maxval(abs(velocity)) ! here: courant
    !$omp end target data
    right = near(fastest, n + 1)
  end function

  ! case written_out: stale-host-read exact
  ! A write statement prints a probe's value from the host's copy.
  logical function written_out(fixed) result(right)
    logical, value :: fixed
    integer :: hits(100), i
    character(8) :: line
    hits = 0
    !$omp target data map(tofrom: hits)
    !$omp target teams distribute parallel do
    do i = 1, 100
      hits(i) = i
    end do
    !$omp target update from(hits) if(fixed)
    write (line, '(i0)') hits(42) ! here: written_out
    !$omp end target data
    right = line == '42'
  end function

  ! case wrong_way: host-overwritten plain
  ! New boundary values are followed by `update from` where `update to` was meant.
  logical function wrong_way(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:)
    allocate(u(n), source=0d0)
    !$omp target enter data map(to: u)
    u(1:4) = 5 ! here: wrong_way
    if (fixed) then
      !$omp target update to(u)
    else
      !$omp target update from(u) ! here: wrong_way
    end if
    !$omp target exit data map(from: u)
    right = near(sum(u), 20)
  end function

  ! case no_taskwait: race exact
  ! The host sums an array while its download is still pending.
  logical function no_taskwait(fixed) result(right)
    logical, value :: fixed
    real(8) :: u(n), total
    integer :: i
    u = 0
    !$omp target data map(to: u)
    !$omp target teams distribute parallel do
    do i = 1, n
      u(i) = 1
    end do
    !$omp target update from(u) nowait
    if (fixed) then
      !$omp taskwait
    end if
    total = sum(u) ! here: no_taskwait
    !$omp taskwait
    !$omp end target data
    right = near(total, n)
  end function

  ! case no_depend: race exact
  ! Two kernels with nowait update one array, and nothing orders them.
  logical function no_depend(fixed) result(right)
    logical, value :: fixed
    real(8) :: u(n)
    integer :: i
    u = 1
    !$omp target data map(tofrom: u)
    !$omp parallel num_threads(2)
    !$omp single
    !$omp target teams distribute parallel do nowait ! here: no_depend
    do i = 1, n
      u(i) = u(i) + 1 ! here: no_depend
    end do
    if (fixed) then
      !$omp taskwait
    end if
    !$omp target teams distribute parallel do nowait ! here: no_depend
    do i = 1, n
      u(i) = 3 * u(i) ! here: no_depend
    end do
    !$omp end single
    !$omp end parallel
    !$omp end target data
    right = near(sum(u), 6 * n)
  end function
end program
