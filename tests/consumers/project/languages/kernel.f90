! Doubles the value, but only in a kernel that runs on a device.
subroutine double_on_device(value) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use omp_lib, only: omp_is_initial_device
  implicit none
  integer(c_int), intent(inout) :: value

  !$omp target map(tofrom: value)
  if (.not. omp_is_initial_device()) value = 2 * value
  !$omp end target
end subroutine
