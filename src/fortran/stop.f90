! Ends the program through Fortran's runtime, which closes its units and prints a backtrace.
subroutine dm_error_stop(message, length) bind(c)
  use, intrinsic :: iso_c_binding, only: c_char, c_size_t
  implicit none
  integer(c_size_t), value :: length
  character(kind=c_char), intent(in) :: message(length)
  character(len=length) :: line

  line = transfer(message, line)
  error stop line
end subroutine dm_error_stop
