! Pinned, managed and tracked arrays, and the pool's counters.
module memory_cases
  use, intrinsic :: iso_c_binding, only: c_sizeof
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks
  use devmem
  use kernels
  implicit none
  private
  public :: run_memory_cases

contains

  subroutine run_memory_cases()
    call allocation()
    call allocation_refusals()
    call managed()
    call pinning()
    call tracking()
    call tracking_refusals()
    call pool()
  end subroutine

  subroutine allocation()
    integer, pointer, contiguous :: a(:, :)
    integer(int64), pointer :: long(:)
    real(real32), pointer :: single(:)
    real(real64), pointer :: double(:, :, :)
    complex(real32), pointer :: pair(:)
    complex(real64), pointer :: empty(:, :)

    call devmem_allocate(a, [2, 3], DEVMEM_PINNED, lower=[-1, 0])
    call check(all(lbound(a) == [-1, 0]) .and. all(ubound(a) == [2, 3]) .and. all(a == 0), &
               'a new array has its bounds, and is zero')
    a(2, 3) = 5
    call devmem_map(a, DEVMEM_TO)
    !$omp target
    a(-1, 0) = a(2, 3) + 1
    !$omp end target
    call devmem_unmap(a, DEVMEM_FROM)
    call check(a(-1, 0) == 6 .and. sum(a) == 11, 'a kernel uses a pinned array')
    call devmem_deallocate(a)
    call check(.not. associated(a), 'a deallocation nullifies the pointer')

    call devmem_allocate(long, 3_int64, 0)
    call devmem_allocate(single, 4, DEVMEM_PINNED + DEVMEM_UNINITIALIZED)
    call devmem_allocate(double, [2, 3, 4], 0)
    call devmem_allocate(pair, [5], 0, lower=0)
    call devmem_allocate(empty, [2, -7], 0)
    call check(all([size(long), size(single), size(double), size(pair), size(empty)] == &
                   [3, 4, 24, 6, 0]), 'each type has its size')
    call devmem_deallocate(long)
    call devmem_deallocate(single)
    call devmem_deallocate(double)
    call devmem_deallocate(pair)
    call devmem_deallocate(empty)
  end subroutine

  subroutine allocation_refusals()
    integer, pointer :: a(:, :), part(:, :)

    call devmem_allocate(a, 3, 0, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'upper has 1 bounds', 'too few bounds')
    call check(.not. associated(a), 'a failure leaves the pointer disassociated')
    call devmem_deallocate(a, stat, errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not associated', 'freeing nothing')
    call devmem_allocate(a, [2, 2], DEVMEM_PINNED)
    call devmem_map(a, DEVMEM_TO)
    call devmem_deallocate(a, stat, errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'still mapped', 'freeing a mapped array')
    call devmem_unmap(a, DEVMEM_RELEASE)
    call devmem_deallocate(a)
    call devmem_allocate(a, [1.0, 2.0], 0, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'integers', 'real bounds')
    call devmem_allocate(a, [huge(0_int64), 2_int64], 0, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'overflows', 'too large an array')

    call devmem_allocate(a, [2, 2], 0)
    part => a(:, 1:1)
    call devmem_deallocate(part, stat, errmsg)
    call check_refusal(DEVMEM_ERR_RANGE, '8 of the 16 bytes', 'freeing a part')
    call devmem_deallocate(a)
    allocate (a(2, 2))
    call devmem_deallocate(a, stat, errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'through devmem_allocate', "freeing Fortran's memory")
    deallocate (a)
  end subroutine

  subroutine managed()
    integer, pointer, contiguous :: a(:)
    integer(int64) :: before

    call devmem_allocate(a, 4, DEVMEM_MANAGED)
    a = 1
    before = bytes_moved()
    call add_on_device(a, 4, 2)
    call check(all(a == 3) .and. is_mapped(a), 'a managed array needs no mapping')
    call devmem_sync(a(::2), DEVMEM_FROM)
    call check(bytes_moved() == before .and. all(a == 3), 'a sync of it moves nothing')
    call devmem_deallocate(a)
  end subroutine

  ! The stand-in driver and GPUs pin memory. The emulated device has nothing to pin.
  subroutine pinning()
    real(real64), allocatable :: a(:)
    type(devmem_pinned_stats) :: before, after
    character(len=20) :: module_name

    call get_environment_variable('DEVMEM_TEST_MODULE', module_name)
    allocate (a(100000))
    call devmem_pinned_get_stats(before)
    call devmem_pin(a)
    call devmem_pinned_get_stats(after)
    call check(devmem_is_pinned(a) .eqv. module_name /= 'EMULATED', 'an array is pinned in place')
    call check(devmem_is_pinned(a) .eqv. after%in_use > before%in_use, 'pinned memory is counted')
    call devmem_pin(a(2:3), stat, errmsg)
    call check_refusal(DEVMEM_ERR_OVERLAP, 'from devmem_pin', 'pinning twice')
    call devmem_untrack(a, stat, errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'through devmem_track', 'the wrong undoing')
    call devmem_unpin(a)
    call check(.not. logical(devmem_is_pinned(a)), 'an array is unpinned')
  end subroutine

  subroutine tracking()
    integer, allocatable :: a(:, :)
    type(devmem_access) :: access
    integer(int64) :: before

    allocate (a(0:3, 3), source=1)
    call devmem_track(a)
    before = bytes_moved()
    call devmem_access_begin(a, DEVMEM_READ_WRITE, access)
    call add_on_device(a, size(a), 1)
    call devmem_access_end(access)
    call devmem_access_begin(a(:, 2), DEVMEM_READ, access, DEVMEM_PLACE_HOST)
    call check(bytes_moved() - before == 48 + 16 .and. all(a(:, 2) == 2), 'only stale bytes move')
    call devmem_access_end(access)

    call devmem_access_begin(a(0, :), DEVMEM_WRITE, access, DEVMEM_PLACE_HOST)
    a(0, :) = 7
    call devmem_access_end(access)
    call devmem_evict(a)
    call check(.not. is_mapped(a), 'an eviction takes the array off the device')
    call devmem_access_begin(a, DEVMEM_READ_WRITE, access)
    call add_on_device(a, size(a), 1)
    call devmem_access_end(access)
    call devmem_untrack(a)
    call check(all(a(0, :) == 8) .and. all(a(1:, :) == 3), 'gaps are kept, and all comes back')
  end subroutine

  subroutine tracking_refusals()
    integer :: a(4)
    type(devmem_access) :: access, second

    a = 0
    call devmem_access_begin(a, DEVMEM_READ, access, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_UNSUPPORTED, 'call devmem_track', 'an untracked array')
    call devmem_track(a)
    call devmem_access_begin(a, DEVMEM_READ, access)
    call devmem_access_begin(a, DEVMEM_READ, access, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'still open', 'an access variable that is in use')
    call devmem_access_begin(a, DEVMEM_WRITE, second, DEVMEM_PLACE_HOST, stat, errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'devmem_access_begin: ', 'accesses that conflict')
    call devmem_untrack(a, stat, errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'devmem_untrack: ', 'an access that was not ended')
    call devmem_access_end(access)
    call devmem_access_end(access)
    call devmem_untrack(a)
  end subroutine

  subroutine pool()
    integer, allocatable :: a(:)
    type(devmem_pool_stats) :: stats
    type(devmem_pinned_stats) :: pinned
    integer(int64) :: words(1)

    words = transfer(stats, words, 1)
    call check(words(1) == c_sizeof(stats), 'the pool statistics state their size')
    words = transfer(pinned, words, 1)
    call check(words(1) == c_sizeof(pinned), 'the pinned statistics state their size')

    allocate (a(1000000))
    call devmem_pool_set_limit(4096_int64)
    call devmem_map(a, DEVMEM_ALLOC, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_DEVICE_MEMORY, 'devmem_map: ', 'a full device')
    call devmem_pool_get_stats(stats)
    call check(stats%limit == 4096, 'the limit is reported')
    call devmem_pool_set_limit(-1_int64, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'negative', 'a negative limit')
    call devmem_pool_set_limit(DEVMEM_NO_LIMIT)
    call devmem_pool_trim()
    call devmem_pool_get_stats(stats)
    call check(stats%limit == DEVMEM_NO_LIMIT .and. stats%reserved == 0, 'nothing is left')
  end subroutine
end module memory_cases
