! Module variables, and the lifetime of mappings. It needs two devices.
module module_data_state
  implicit none
  real(8) :: gravity = 1
  real(8) :: budget(4) = 0
  real(8), allocatable :: depth(:), work(:)
  !$omp declare target(gravity, budget, depth)
contains
  real(8) function weight(mass)
    !$omp declare target
    real(8), value :: mass
    weight = gravity * mass ! here: namelist_value
  end function

  real(8) function depth_at(i)
    !$omp declare target
    integer, value :: i
    depth_at = depth(i) ! here: only_allocated
  end function
end module

program module_data
  use module_data_state
  implicit none
  integer, parameter :: n = 2048
  logical :: twin

  twin = argument(2) == 'fixed'
  select case (argument(1))
  case ('namelist_value')
    call finish(namelist_value(twin), twin)
  case ('only_allocated')
    call finish(only_allocated(twin), twin)
  case ('module_budget')
    call finish(module_budget(twin), twin)
  case ('no_finalise')
    call finish(no_finalise(twin), twin)
  case ('other_device')
    call finish(other_device(twin), twin)
  case ('host_routine')
    call finish(host_routine(twin), twin)
  case default
    error stop 'the first argument must name a case'
  end select

contains

  include '../cases.inc'

  ! case namelist_value: missing-update plain
  ! A module's parameter is read from the input, and the device keeps its initial value.
  logical function namelist_value(fixed) result(right)
    logical, value :: fixed
    character(32) :: input
    real(8) :: force
    namelist /physics/ gravity
    input = '&physics gravity = 10 /'
    read (input, nml=physics)
    !$omp target update to(gravity) if(fixed)
    !$omp target map(from: force) ! here: namelist_value
    force = weight(2d0) ! here: namelist_value
    !$omp end target
    right = near(force, 20)
  end function

  ! case only_allocated: unmapped-pointer|host-pointer|missing-update plain
  ! A declared allocatable is allocated on the host, and never mapped.
  logical function only_allocated(fixed) result(right)
    logical, value :: fixed
    real(8) :: volume
    integer :: i
    allocate(depth(n), source=2d0)
    volume = 0
    !$omp target enter data map(always, to: depth) if(fixed)
    !$omp target teams distribute parallel do reduction(+: volume) ! here: only_allocated
    do i = 1, n
      volume = volume + depth_at(i) ! here: only_allocated
    end do
    !$omp target exit data map(release: depth) if(fixed)
    right = near(volume, 2 * n)
  end function

  ! case module_budget: stale-host-read exact
  ! A declared array is mapped `from`, which copies nothing as it is always present.
  logical function module_budget(fixed) result(right)
    logical, value :: fixed
    integer :: i
    !$omp target map(from: budget)
    do i = 1, 4
      budget(i) = i
    end do
    !$omp end target
    !$omp target update from(budget) if(fixed)
    right = near(sum(budget), 10) ! here: module_budget
  end function

  ! case no_finalise: left-mapped plain
  ! A module's work array is entered at the start, and nothing exits it.
  logical function no_finalise(fixed) result(right)
    logical, value :: fixed
    integer :: i
    allocate(work(n))
    !$omp target enter data map(alloc: work) ! here: no_finalise
    !$omp target teams distribute parallel do
    do i = 1, n
      work(i) = 1
    end do
    !$omp target update from(work)
    !$omp target exit data map(delete: work) if(fixed)
    right = near(sum(work), n)
  end function

  ! case other_device: wrong-device plain
  ! An address on device 0 goes to a routine that runs on device 1.
  logical function other_device(fixed) result(right)
    logical, value :: fixed
    real(8), target :: u(n)
    u = 1
    !$omp target data device(0) map(tofrom: u)
    !$omp target data device(0) use_device_addr(u)
    call scale_on(merge(0, 1, fixed), u)
    !$omp end target data
    !$omp end target data
    right = near(sum(u), 2 * n)
  end function

  subroutine scale_on(device, a)
    integer, value :: device
    real(8), intent(inout) :: a(n)
    integer :: i
    !$omp target teams distribute parallel do device(device) is_device_ptr(a)
    do i = 1, n
      a(i) = 2 * a(i) ! here: other_device
    end do
  end subroutine

  ! case host_routine: host-access plain
  ! A host routine is called inside use_device_addr, as with an MPI that is not GPU-aware.
  logical function host_routine(fixed) result(right)
    logical, value :: fixed
    real(8), target :: u(n)
    real(8) :: message(8)
    u = 1
    !$omp target data map(to: u)
    if (fixed) then
      call pack_edge(u, message)
    else
      !$omp target data use_device_addr(u)
      call pack_edge(u, message) ! here: host_routine
      !$omp end target data
    end if
    !$omp end target data
    right = near(sum(message), 8)
  end function

  subroutine pack_edge(a, message)
    real(8), intent(in) :: a(n)
    real(8), intent(out) :: message(8)
    message = a(1:8) ! here: host_routine
  end subroutine
end program
