! What the test programs share: checks that are counted, and questions about the device.
module checks
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
  use devmem
  implicit none

  ! The arguments `stat` and `errmsg` of the call under test.
  integer :: stat
  character(len=400) :: errmsg = ''
  integer, private :: passed = 0, failed = 0

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what

    if (holds) then
      passed = passed + 1
    else
      failed = failed + 1
      write (error_unit, '(2a)') 'FAILED: ', what
    end if
  end subroutine

  ! The last call gave this status, with this text in its message.
  subroutine check_refusal(status, text, what)
    integer, intent(in) :: status
    character(len=*), intent(in) :: text, what

    call check(stat == status .and. index(errmsg, text) > 0, what//': '//trim(errmsg))
    errmsg = ''
  end subroutine

  pure logical function is_mapped(array)
    integer, intent(in) :: array(..)

    is_mapped = devmem_is_present(array)
  end function

  integer(int64) function bytes_moved()
    type(devmem_pool_stats) :: stats

    call devmem_pool_get_stats(stats)
    bytes_moved = stats%bytes_to_device + stats%bytes_from_device
  end function

  subroutine require_separate_memory()
    if (.not. devmem_device_has_own_memory()) error stop 'these tests need a device with own memory'
  end subroutine

  subroutine report()
    print '(i0, a, i0, a)', passed, ' checks passed, ', failed, ' failed'
    if (failed > 0 .or. passed == 0) error stop 1
  end subroutine
end module checks
