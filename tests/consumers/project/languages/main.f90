program main
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  interface
    subroutine double_on_device(value) bind(c)
      import :: c_int
      integer(c_int), intent(inout) :: value
    end subroutine
  end interface
  integer(c_int) :: value = 5

  call double_on_device(value)
  if (value /= 10) error stop 'the kernel did not run on a device'
end program
