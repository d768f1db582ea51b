! The kernel that offload-flags links with gfortran. Each of its statements calls libgfortran.
program probe
  implicit none
  real :: values(8)
  integer :: n

  n = command_argument_count()
  values = 1
  !$omp target map(tofrom: values)
  if (n > 8) stop 1
  if (n > 4) error stop 'too many'
  values = eoshift(values, n)
  !$omp end target
end program
