! What the checker's Fortran test programs share, to be included after `contains`.
! cases.h describes the arguments and the exit status.

  function argument(position)
    integer, intent(in) :: position
    character(64) :: argument
    call get_command_argument(position, argument)
  end function

  subroutine finish(results_right, must_be_right)
    logical, intent(in) :: results_right, must_be_right
    print '(2a)', 'the results are ', merge('right', 'wrong', results_right)
    if (must_be_right .and. .not. results_right) stop 1
  end subroutine

  logical function near(actual, expected)
    real(8), intent(in) :: actual
    integer, intent(in) :: expected
    near = abs(actual - expected) < 1d-6
  end function
