! steps COUNT: steps.c as a Fortran program would have it.
program steps
  implicit none
  integer, parameter :: length = 300000
  integer, allocatable :: value(:), next(:)
  integer :: count, step, index, total, subtotal
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (argument, *) count
  allocate (value(length), next(length), source=0)
  total = 0
  !$omp target enter data map(to: value)
  do step = 1, count
    !$omp target enter data map(alloc: next)
    !$omp target teams distribute parallel do simd
    do index = 1, length
      next(index) = value(index) + 1
    end do
    subtotal = 0
    !$omp target teams distribute parallel do simd reduction(+: subtotal) map(tofrom: subtotal)
    do index = 1, length
      value(index) = next(index)
      subtotal = subtotal + next(index)
    end do
    total = total + subtotal / length
    !$omp target exit data map(delete: next)
  end do
  !$omp target exit data map(from: value)
  print '(i0, 1x, i0)', total, value(1)
  deallocate (value, next)
end program steps
