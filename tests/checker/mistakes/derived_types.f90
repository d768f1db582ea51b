! Derived types, whose allocatable and pointer components are not mapped with them. gfortran 12
! refuses a type with allocatable components in a map clause, but maps it implicitly.
program derived_types
  implicit none
  integer, parameter :: n = 2048

  type :: field
    real(8), allocatable :: values(:)
  end type

  type :: view
    real(8), pointer :: values(:) => null()
  end type

  type :: flow
    real(8), pointer :: density(:), energy(:)
  end type

  type :: gas
    real(8) :: density(64), pressure(64), gamma
  end type

  logical :: twin

  twin = argument(2) == 'fixed'
  select case (argument(1))
  case ('component')
    call finish(component(twin), twin)
  case ('stack_target')
    call finish(stack_target(twin), twin)
  case ('second_component')
    call finish(second_component(twin), twin)
  case ('last_block')
    call finish(last_block(twin), twin)
  case ('some_components')
    call finish(some_components(twin), twin)
  case ('stale_component')
    call finish(stale_component(twin), twin)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  ! case component: host-pointer plain
  ! A kernel uses an allocatable component, and only the variable that holds it is mapped.
  logical function component(fixed) result(right)
    logical, value :: fixed
    type(field) :: f
    integer :: i
    allocate(f%values(n), source=1d0)
    if (fixed) then
      call double_all(f%values)
    else
      !$omp target teams distribute parallel do
      do i = 1, n
        f%values(i) = 2 * f%values(i) ! here: component
      end do
    end if
    right = near(sum(f%values), 2 * n)
  end function

  subroutine double_all(values)
    real(8), intent(inout) :: values(n)
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, n
      values(i) = 2 * values(i)
    end do
  end subroutine

  ! case stack_target: host-pointer plain
  ! A pointer component points at a local array, which is not mapped.
  logical function stack_target(fixed) result(right)
    logical, value :: fixed
    real(8), target :: weights(16)
    type(view) :: v
    real(8) :: total
    integer :: i
    weights = 2
    v%values => weights
    total = 0
    !$omp target data map(to: v)
    !$omp target data map(to: v%values) if(fixed)
    !$omp target map(tofrom: total)
    do i = 1, 16
      total = total + v%values(i) ! here: stack_target
    end do
    !$omp end target
    !$omp end target data
    !$omp end target data
    right = near(total, 32)
  end function

  ! case second_component: host-pointer plain
  ! The deep copy covers one of two pointer components.
  logical function second_component(fixed) result(right)
    logical, value :: fixed
    type(flow) :: state
    real(8) :: total
    integer :: i
    allocate(state%density(n), state%energy(n), source=2d0)
    total = 0
    !$omp target data map(to: state)
    !$omp target data map(to: state%density)
    !$omp target data map(to: state%energy) if(fixed)
    !$omp target teams distribute parallel do reduction(+: total)
    do i = 1, n
      total = total + state%density(i) * state%energy(i) ! here: second_component
    end do
    !$omp end target data
    !$omp end target data
    !$omp end target data
    deallocate(state%density, state%energy)
    right = near(total, 4 * n)
  end function

  ! case last_block: host-pointer plain
  ! The loop that maps each block's values, and points the device's block at them, stops one short.
  logical function last_block(fixed) result(right)
    logical, value :: fixed
    type(view) :: blocks(4)
    real(8) :: total
    integer :: b, mapped
    mapped = merge(4, 3, fixed)
    do b = 1, 4
      allocate(blocks(b)%values(100), source=1d0)
    end do
    total = 0
    !$omp target enter data map(to: blocks)
    do b = 1, mapped
      call enter_block(blocks(b), blocks(b)%values)
    end do
    !$omp target map(tofrom: total)
    do b = 1, 4
      total = total + blocks(b)%values(50) ! here: last_block
    end do
    !$omp end target
    !$omp target exit data map(release: blocks)
    do b = 1, 4
      call exit_block(blocks(b)%values)
      deallocate(blocks(b)%values)
    end do
    right = near(total, 4)
  end function

  subroutine enter_block(part, values)
    type(view), intent(inout) :: part
    real(8), target :: values(100)
    !$omp target enter data map(to: values)
    !$omp target
    part%values => values
    !$omp end target
  end subroutine

  subroutine exit_block(values)
    real(8), target :: values(100)
    !$omp target exit data map(release: values)
  end subroutine

  ! case some_components: unmapped-member plain
  ! Two components are mapped by name, and the kernel also uses a third.
  logical function some_components(fixed) result(right)
    logical, value :: fixed
    type(gas) :: air
    integer :: i
    air%density = 2
    air%gamma = 1.5d0
    if (fixed) then
      !$omp target map(to: air%density, air%gamma) map(from: air%pressure)
      do i = 1, 64
        air%pressure(i) = air%gamma * air%density(i)
      end do
      !$omp end target
    else
      !$omp target map(to: air%density) map(from: air%pressure) ! here: some_components
      do i = 1, 64
        air%pressure(i) = air%gamma * air%density(i) ! here: some_components
      end do
      !$omp end target
    end if
    right = near(sum(air%pressure), 3 * 64)
  end function

  ! case stale_component: missing-update plain
  ! The host resets a mapped component, and does not send it.
  logical function stale_component(fixed) result(right)
    logical, value :: fixed
    type(view) :: v
    real(8), pointer :: values(:)
    real(8) :: total
    integer :: i
    allocate(values(n), source=1d0)
    v%values => values
    total = 0
    !$omp target data map(to: v)
    !$omp target data map(to: v%values)
    v%values = 3
    !$omp target update to(values) if(fixed)
    !$omp target teams distribute parallel do reduction(+: total) ! here: stale_component
    do i = 1, n
      total = total + v%values(i) ! here: stale_component
    end do
    !$omp end target data
    !$omp end target data
    deallocate(values)
    right = near(total, 3 * n)
  end function
end program
