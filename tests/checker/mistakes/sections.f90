! Arrays, sections and dummy arguments whose bounds are wrong.
program sections
  implicit none
  integer, parameter :: n = 2048
  logical :: twin

  twin = argument(2) == 'fixed'
  select case (argument(1))
  case ('periodic_end')
    call finish(periodic_end(twin), twin)
  case ('from_zero')
    call finish(from_zero(twin), twin)
  case ('interior_only')
    call finish(interior_only(twin), twin)
  case ('transposed')
    call finish(transposed(twin), twin)
  case ('lost_bounds')
    call finish(lost_bounds(twin), twin)
  case ('long_dummy')
    call finish(long_dummy(twin), twin)
  case ('last_species')
    call finish(last_species(twin), twin)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  ! case periodic_end: out-of-bounds plain
  ! The last cell's neighbour is not wrapped round to the first.
  logical function periodic_end(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:), flux(:)
    integer :: i, next
    allocate(u(n), flux(n), source=1d0)
    !$omp target teams distribute parallel do map(to: u) map(from: flux) private(next)
    do i = 1, n
      next = i + 1
      if (fixed .and. i == n) next = 1
      flux(i) = u(i) + u(next) ! here: periodic_end
    end do
    right = near(sum(flux), 2 * n)
  end function

  ! case from_zero: out-of-bounds exact
  ! A loop that was ported from C starts at element 0.
  logical function from_zero(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:)
    real(8) :: total
    integer :: i, first
    allocate(u(1000), source=1d0)
    first = merge(1, 0, fixed)
    total = 0
    !$omp target teams distribute parallel do map(to: u) reduction(+: total)
    do i = first, first + 999
      total = total + u(i) ! here: from_zero
    end do
    right = near(total, 1000)
  end function

  ! case interior_only: out-of-bounds plain
  ! The section leaves out the last column of halo cells, which the stencil reads.
  logical function interior_only(fixed) result(right)
    logical, value :: fixed
    integer, parameter :: nx = 64, ny = 30
    real(8), allocatable :: u(:, :), v(:, :)
    integer :: i, j, last
    allocate(u(nx, 0:ny + 1), v(nx, ny), source=1d0)
    last = merge(ny + 1, ny, fixed)
    !$omp target teams distribute parallel do collapse(2) map(to: u(:, 0:last)) map(from: v)
    do j = 1, ny
      do i = 1, nx
        v(i, j) = u(i, j - 1) + u(i, j + 1) ! here: interior_only
      end do
    end do
    right = near(sum(v), 2 * nx * ny)
  end function

  ! case transposed: out-of-bounds plain
  ! The subscripts of an array that is not square are the wrong way round.
  logical function transposed(fixed) result(right)
    logical, value :: fixed
    real(8) :: a(48, 32)
    integer :: i, j
    a = 0
    !$omp target teams distribute parallel do collapse(2) map(tofrom: a)
    do j = 1, 32
      do i = 1, 48
        a(merge(i, j, fixed), merge(j, i, fixed)) = 1 ! here: transposed
      end do
    end do
    right = near(sum(a), 48 * 32)
  end function

  ! case lost_bounds: out-of-bounds plain
  ! An assumed-shape dummy starts at 1, and is indexed with the caller's bounds.
  logical function lost_bounds(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:)
    allocate(u(101:100 + n), source=0d0)
    if (fixed) then
      call set_range(u, 1, size(u))
    else
      call set_range(u, lbound(u, 1), ubound(u, 1))
    end if
    right = near(sum(u), n)
  end function

  subroutine set_range(a, first, last)
    real(8), intent(inout) :: a(:)
    integer, value :: first, last
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: a)
    do i = first, last
      a(i) = 1 ! here: lost_bounds
    end do
  end subroutine

  ! case long_dummy: map-overrun plain
  ! An explicit-shape dummy is declared with halo cells that the actual argument lacks.
  logical function long_dummy(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: u(:)
    allocate(u(n), source=1d0)
    call double_interior(u, merge(0, 8, fixed))
    right = near(sum(u), 2 * n)
  end function

  subroutine double_interior(a, halo)
    integer, value :: halo
    real(8), intent(inout) :: a(n + halo)
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: a) ! here: long_dummy
    do i = 1, n
      a(i) = 2 * a(i)
    end do
  end subroutine

  ! case last_species: out-of-bounds plain
  ! A fourth species was added to the loop, and not to the small array of totals.
  logical function last_species(fixed) result(right)
    logical, value :: fixed
    real(8), allocatable :: totals(:)
    integer :: species
    allocate(totals(merge(4, 3, fixed)), source=0d0)
    !$omp target map(tofrom: totals) ! here: last_species
    do species = 1, 4
      totals(species) = species ! here: last_species
    end do
    !$omp end target
    right = near(sum(totals), 10)
  end function
end program
