! Directives on Fortran's arrays. Their descriptors are uploaded every time, and are no waste.
! waste.c explains the comments.
program waste
  implicit none
  integer, parameter :: n = 500
  real(8), allocatable :: weights(:), field(:, :), spare(:), fresh(:)
  real(8) :: fixed(n), total
  integer :: i, step

  allocate (weights(n), field(n, 40), spare(n))
  weights = [(i, i=1, n)]
  field = 2
  fixed = 3

  ! expect: unallocated 1
  !$omp target enter data map(alloc: spare)
  !$omp target exit data map(delete: spare)

  !$omp target data map(tofrom: field)
  do step = 1, 6
    ! expect: twice 5
    !$omp target teams distribute parallel do map(to: weights)
    do i = 1, n
      field(i, step) = field(i, step) + weights(i)
    end do
  end do
  !$omp end target data

  ! expect: trips 1
  !$omp target map(tofrom: fixed) map(from: total)
  total = fixed(7)
  !$omp end target

  do step = 1, 4
    allocate (fresh(8))
    fresh = total
    !$omp target map(tofrom: fresh) ! four arrays
    fresh = fresh + 1
    !$omp end target
    total = fresh(1)
    deallocate (fresh)
  end do
  print '(f0.0, 1x, f0.0)', sum(field), total
end program
