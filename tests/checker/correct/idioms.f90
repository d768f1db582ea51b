! Correct Fortran that resembles the mistakes with descriptors, sections and derived types.
program idioms
  implicit none
  integer, parameter :: n = 2048

  type :: field
    character(5) :: name = 'field'
    real(8) :: factor = 2
    real(8), pointer :: values(:) => null(), host_history(:) => null()
  end type

  type :: options
    real(8) :: rate
    integer, allocatable :: output_steps(:)
  end type

  type :: particle
    logical(1) :: alive
    real(8) :: position(3)
    integer(2) :: owner
  end type


  select case (argument(1))
  case ('carried_component')
    call finish(carried_component(), .true.)
  case ('deep_copy')
    call finish(deep_copy(), .true.)
  case ('dummies')
    call finish(dummies(), .true.)
  case ('halo_columns')
    call finish(halo_columns(), .true.)
  case ('pointer_swap')
    call finish(pointer_swap(), .true.)
  case ('array_clauses')
    call finish(array_clauses(), .true.)
  case ('padding')
    call finish(padding(), .true.)
  case ('reused_addresses')
    call finish(reused_addresses(), .true.)
  case ('restart_file')
    call finish(restart_file(), .true.)
  case ('depend_chain')
    call finish(depend_chain(), .true.)
  case ('combined_depend')
    call finish(combined_depend(), .true.)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  ! case carried_component: correct
  ! One component is mapped. The kernel asks only for the sizes of others, which stay on the host.
  logical function carried_component() result(right)
    type(field) :: f
    type(options) :: chosen
    integer :: i
    allocate(f%values(n), f%host_history(3), source=1d0)
    chosen = options(2d0, [10, 20])
    !$omp target data map(to: f)
    !$omp target data map(tofrom: f%values)
    !$omp target teams distribute parallel do
    do i = 1, n
      if (associated(f%host_history) .and. allocated(chosen%output_steps)) then
        f%values(i) = f%factor * f%values(i) + size(f%host_history) * chosen%rate
      end if
    end do
    f%host_history(2) = 5
    !$omp end target data
    !$omp end target data
    right = near(sum(f%values) + sum(f%host_history), 8 * n + 7)
    deallocate(f%values, f%host_history)
  end function

  ! case deep_copy: correct
  ! An array of derived types is mapped, and then each element's component.
  logical function deep_copy() result(right)
    type(field) :: blocks(2)
    integer :: b, i
    allocate(blocks(1)%values(11), blocks(2)%values(0:20), source=1d0)
    !$omp target data map(to: blocks)
    !$omp target data map(tofrom: blocks(1)%values)
    !$omp target data map(tofrom: blocks(2)%values)
    !$omp target teams distribute parallel do private(i)
    do b = 1, 2
      do i = lbound(blocks(b)%values, 1), ubound(blocks(b)%values, 1)
        blocks(b)%values(i) = blocks(b)%values(i) + b
      end do
    end do
    !$omp end target data
    !$omp end target data
    !$omp end target data
    right = near(sum(blocks(1)%values) + sum(blocks(2)%values), 2 * 11 + 3 * 21)
    deallocate(blocks(1)%values, blocks(2)%values)
  end function

  subroutine add(a, amount, weights)
    real(8), intent(inout) :: a(:)
    real(8), intent(in) :: amount
    real(8), intent(in), optional :: weights(:)
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: a) map(to: weights)
    do i = 1, size(a)
      if (present(weights)) then
        a(i) = a(i) + amount * weights(i)
      else
        a(i) = a(i) + amount
      end if
    end do
  end subroutine

  ! case dummies: correct
  ! Columns of a mapped array go to an assumed-shape dummy, with and without an optional one.
  logical function dummies() result(right)
    real(8), allocatable :: u(:, :)
    real(8) :: weights(33)
    integer :: j
    allocate(u(-1:31, 0:7), source=0d0)
    weights = 2
    !$omp target data map(tofrom: u)
    do j = 0, 7
      call add(u(:, j), 1d0)
      call add(u(:, j), 3d0, weights)
    end do
    !$omp end target data
    right = near(sum(u), 7 * size(u))
  end function

  ! case halo_columns: correct
  ! The host exchanges edge columns of an array whose interior is newer on the device.
  logical function halo_columns() result(right)
    integer, parameter :: nx = 21, ny = 10
    real(8), allocatable :: u(:, :), work(:, :)
    integer :: j, step
    allocate(u(nx, 0:ny + 1), source=1d0)
    allocate(work(nx, ny))
    !$omp target data map(tofrom: u) map(alloc: work)
    do step = 1, 3
      !$omp target teams distribute parallel do
      do j = 1, ny
        work(:, j) = u(:, j - 1) + u(:, j + 1)
      end do
      !$omp target teams distribute parallel do
      do j = 1, ny
        u(:, j) = work(:, j)
      end do
      !$omp target update from(u(:, 1:1))
      !$omp target update from(u(:, ny:ny))
      u(:, 0) = u(:, ny)
      u(:, ny + 1) = u(:, 1)
      !$omp target update to(u(:, 0:0))
      !$omp target update to(u(:, ny + 1:ny + 1))
    end do
    !$omp end target data
    right = near(sum(u), 8 * size(u))
  end function

  ! case pointer_swap: correct
  ! Two pointers take turns at two mapped arrays.
  logical function pointer_swap() result(right)
    real(8), allocatable, target :: a(:), b(:)
    real(8), pointer :: now(:), next(:), old(:)
    integer :: i, step
    allocate(a(n), b(n), source=1d0)
    now => a
    next => b
    !$omp target data map(tofrom: a) map(alloc: b)
    do step = 1, 4
      !$omp target teams distribute parallel do
      do i = 1, n
        next(i) = now(i) + now(n + 1 - i)
      end do
      old => now
      now => next
      next => old
    end do
    !$omp end target data
    right = near(sum(a), 16 * n)
  end function

  ! case array_clauses: correct
  ! Arrays are reduced, private and firstprivate, beside atomics and intrinsic functions.
  logical function array_clauses() result(right)
    real(8) :: sums(4), weights(3), work(3)
    integer :: i, visits
    sums = 0
    weights = [1, 2, 2]
    visits = 0
    !$omp target teams distribute parallel do map(tofrom: sums, visits) reduction(+: sums) &
    !$omp firstprivate(weights) private(work)
    do i = 1, n
      work = weights * (sin(real(i, 8))**2 + cos(real(i, 8))**2)
      sums(mod(i, 4) + 1) = sums(mod(i, 4) + 1) + sqrt(dot_product(work, work))
      !$omp atomic
      visits = visits + 1
    end do
    right = near(sum(sums), 3 * n) .and. visits == n
  end function

  ! case padding: correct
  ! Particles are set component by component in unwritten memory, and assigned whole.
  logical function padding() result(right)
    type(particle), allocatable :: made(:), copies(:)
    type(particle) :: first
    integer :: i
    allocate(made(n), copies(n))
    !$omp target data map(alloc: made) map(from: copies)
    !$omp target teams distribute parallel do
    do i = 1, n
      made(i)%alive = .true.
      made(i)%position = i
      made(i)%owner = 2
    end do
    !$omp target teams distribute parallel do
    do i = 1, n
      copies(i) = made(n + 1 - i)
    end do
    !$omp end target data
    first = copies(1)
    right = near(sum(first%position), 3 * n) .and. first%alive .and. first%owner == 2
  end function

  real(8) function triangle(count)
    integer, value :: count
    real(8) :: automatic(count)
    integer :: i
    !$omp target teams distribute parallel do map(from: automatic)
    do i = 1, count
      automatic(i) = i
    end do
    triangle = sum(automatic)
  end function

  ! case reused_addresses: correct
  ! Automatic arrays, and an allocatable that grows by move_alloc, are mapped again and again.
  logical function reused_addresses() result(right)
    real(8), allocatable :: u(:), grown(:)
    integer :: round
    allocate(u(0))
    right = .true.
    do round = 1, 10
      if (.not. near(triangle(7 * round), 7 * round * (7 * round + 1) / 2)) right = .false.
      allocate(grown(100 * round), source=0d0)
      grown(1:size(u)) = u
      call move_alloc(grown, u)
      !$omp target enter data map(to: u)
      call add(u, 1d0)
      !$omp target exit data map(from: u)
    end do
    if (.not. near(sum(u), 5500)) right = .false.
  end function

  ! case restart_file: correct
  ! A read statement fills an array whose device copy is newer, and it is sent again.
  logical function restart_file() result(right)
    real(8), allocatable :: u(:)
    integer :: unit
    allocate(u(n), source=1d0)
    open (newunit=unit, status='scratch', form='unformatted')
    !$omp target data map(tofrom: u)
    call add(u, 1d0)
    !$omp target update from(u)
    write (unit) u
    call add(u, 50d0)
    rewind (unit)
    read (unit) u
    right = near(u(5), 2)
    !$omp target update to(u)
    call add(u, 1d0)
    !$omp end target data
    close (unit)
    if (.not. near(sum(u), 3 * n)) right = .false.
  end function

  ! case depend_chain: correct
  ! Host tasks, copies and kernels are ordered by depend clauses and a taskgroup.
  logical function depend_chain() result(right)
    real(8) :: u(n), total
    integer :: i
    !$omp target data map(alloc: u)
    !$omp parallel num_threads(2)
    !$omp single
    !$omp taskgroup
    !$omp task depend(out: u)
    u = 1
    !$omp end task
    !$omp target update to(u) nowait depend(inout: u)
    ! gfortran 12 drops a depend clause from a combined construct, so this one is split.
    !$omp target nowait depend(inout: u)
    !$omp teams distribute parallel do
    do i = 1, n
      u(i) = 3 * u(i)
    end do
    !$omp end target
    !$omp target update from(u) nowait depend(inout: u)
    !$omp task depend(in: u)
    total = sum(u)
    !$omp end task
    !$omp end taskgroup
    right = near(total + u(1), 3 * n + 3)
    !$omp end single
    !$omp end parallel
    !$omp end target data
  end function

  ! case combined_depend: correct warned
  ! gfortran 12 drops these depend clauses. The source is right, so no race may be reported.
  logical function combined_depend() result(right)
    real(8) :: u(n)
    integer :: i, step
    u = 1
    !$omp target data map(tofrom: u)
    do step = 1, 2
      !$omp target teams distribute parallel do nowait depend(inout: u)
      do i = 1, n
        u(i) = 2 * u(i)
      end do
      !$omp target teams distribute & ! the clause is on a later line
      !$omp& parallel do nowait DEPEND (inout: u) &
      !$omp& if(n > 0)
      do i = 1, n
        u(i) = u(i) + 1
      end do
    end do
    !$omp taskwait
    !$omp end target data
    right = near(sum(u), 7 * n)
  end function
end program
