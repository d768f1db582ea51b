! Doubles the value, but only in a kernel that runs on a device. The kernel calls libgfortran.
subroutine double_on_device(value) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use omp_lib, only: omp_is_initial_device
  implicit none
  integer(c_int), intent(inout) :: value
  integer(c_int) :: ones(2, 2), doubled(2, 2)

  ones = 1
  !$omp target map(tofrom: value) map(to: ones) map(alloc: doubled)
  if (value < 0) stop 3
  if (value > 99) error stop 'the value is too large'
  doubled = matmul(cshift(ones, value), ones * value)
  if (.not. omp_is_initial_device()) value = maxval(pack(doubled, doubled > 0))
  !$omp end target
end subroutine
