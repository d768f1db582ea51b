! A kernel that changes any mapped array.
module kernels
  implicit none

contains

  ! Adds to each element in a kernel. A whole array of any rank can be passed, with no copy.
  subroutine add_on_device(array, count, amount)
    integer, intent(in) :: count, amount
    integer, intent(inout) :: array(count)
    integer :: i

    !$omp target
    do i = 1, count
      array(i) = array(i) + amount
    end do
    !$omp end target
  end subroutine
end module kernels
