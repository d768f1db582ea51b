! Module variables and a common block in `declare target`. It needs two devices.
module correct_globals_state
  implicit none
  real(8) :: factor = 1.5d0
  integer :: counter = 0
  real(8) :: table(0:3) = [1, 2, 3, 4]
  real(8) :: plane(768, 512)
  real(8), allocatable :: u(:, :)
  !$omp declare target(factor, counter, table, plane, u)
contains
  real(8) function scaled(i)
    !$omp declare target
    integer, value :: i
    scaled = factor * table(mod(i, 4))
  end function

  subroutine add_to_column(j)
    !$omp declare target
    integer, value :: j
    integer :: i
    do i = lbound(u, 1), ubound(u, 1)
      u(i, j) = u(i, j) + 1
    end do
  end subroutine

  subroutine advance_clock()
    real(8) :: time, step
    common /clock/ time, step
    !$omp declare target(/clock/)
    !$omp declare target
    time = time + step
  end subroutine

  real(8) function time_after(steps)
    integer, value :: steps
    real(8) :: time, step
    common /clock/ time, step
    !$omp declare target(/clock/)
    integer :: i
    time = 1
    step = 0.5d0
    !$omp target update to(time, step)
    do i = 1, steps
      !$omp target
      call advance_clock()
      !$omp end target
    end do
    !$omp target update from(time, step)
    time_after = time
  end function
end module

program globals
  use correct_globals_state
  implicit none

  select case (argument(1))
  case ('module_scalars')
    call finish(module_scalars(), .true.)
  case ('module_array')
    call finish(module_array(), .true.)
  case ('module_allocatable')
    call finish(module_allocatable(), .true.)
  case ('common_block')
    call finish(common_block(), .true.)
  case ('two_devices')
    call finish(two_devices(), .true.)
  case ('host_differs')
    call finish(host_differs(), .true.)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  real(8) function sum_of_scaled() result(total)
    integer :: i
    total = 0
    !$omp target teams distribute parallel do reduction(+: total)
    do i = 1, 4
      total = total + scaled(i)
    end do
  end function

  ! case module_scalars: correct
  ! The device starts with the initial values, and gets new ones by updates.
  logical function module_scalars() result(right)
    real(8) :: before, after
    before = sum_of_scaled()
    factor = 2
    table(1:2) = 0
    !$omp target update to(factor, table(1:2))
    after = sum_of_scaled()
    right = near(before, 15) .and. near(after, 10)
  end function

  ! case module_array: correct
  ! An array of 3 MiB stays on the device between kernels.
  logical function module_array() result(right)
    integer :: j, round
    plane = 1
    !$omp target update to(plane)
    do round = 1, 2
      !$omp target teams distribute parallel do
      do j = 1, 512
        plane(:, j) = 2 * plane(:, j)
      end do
    end do
    !$omp target update from(plane)
    right = near(sum(plane), 4 * 768 * 512)
  end function

  ! case module_allocatable: correct
  ! An allocatable is mapped, used by a device routine, and allocated again with other bounds.
  logical function module_allocatable() result(right)
    integer :: j, round
    right = .true.
    do round = 1, 2
      allocate(u(-round:round, 10 * round), source=1d0)
      !$omp target enter data map(always, to: u)
      !$omp target teams distribute parallel do
      do j = 1, 10 * round
        call add_to_column(j)
      end do
      !$omp target update from(u)
      !$omp target exit data map(delete: u)
      if (.not. near(sum(u), 2 * size(u))) right = .false.
      deallocate(u)
    end do
  end function

  ! case common_block: correct
  ! A common block is updated, and changed by a device routine.
  logical function common_block() result(right)
    right = near(time_after(4), 3)
  end function

  ! case two_devices: correct
  ! Each device counts in its own copy.
  logical function two_devices() result(right)
    integer :: counts(0:1), step, d
    do step = 0, 5
      d = mod(step, 2)
      !$omp target device(d)
      counter = counter + 1 + 10 * d
      !$omp end target
    end do
    do d = 0, 1
      !$omp target update from(counter) device(d)
      counts(d) = counter
    end do
    right = all(counts == [3, 33])
  end function

  ! case host_differs: correct unchecked
  ! The host changes its copy on purpose, and the device's stays as it was.
  logical function host_differs() result(right)
    real(8) :: on_device, on_host
    factor = 7
    on_device = sum_of_scaled()
    on_host = scaled(0)
    right = near(on_device, 15) .and. near(on_host, 7)
  end function
end program
