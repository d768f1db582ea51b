! Queues and events.
module queue_cases
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use checks
  use devmem
  use kernels
  implicit none
  private
  public :: run_queue_cases, copy_over_slow_link

contains

  subroutine run_queue_cases()
    call ordered_copies()
    call prefetch()
    call refusals()
  end subroutine

  subroutine ordered_copies()
    integer, pointer, contiguous, asynchronous :: a(:, :)
    type(devmem_queue) :: up, down
    type(devmem_event) :: sent
    integer :: round

    call devmem_queue_create(up)
    call devmem_queue_create(down)
    do round = 1, 20
      call devmem_allocate(a, [1000, 2], DEVMEM_PINNED)
      call devmem_map(a, DEVMEM_TO)
      a(:, 2) = round
      call devmem_queue_sync(up, a(:, 2), DEVMEM_TO)
      call devmem_queue_record(up, sent)
      call devmem_event_wait(sent)
      call add_on_device(a, size(a), 1)
      call devmem_queue_wait_event(down, sent)
      call devmem_queue_sync(down, a, DEVMEM_FROM)
      call devmem_unmap(a, DEVMEM_RELEASE)
      call check(all(a(:, 1) == 1) .and. all(a(:, 2) == round + 1), 'an unmap waits for the copy')
      call devmem_deallocate(a)
    end do
    call devmem_event_destroy(sent)
    call devmem_queue_destroy(up)
    call devmem_queue_destroy(down)
  end subroutine

  subroutine prefetch()
    integer, pointer, contiguous :: a(:)
    type(devmem_queue) :: queue
    integer(int64) :: before

    call devmem_queue_create(queue)
    call devmem_allocate(a, 100, DEVMEM_TRACKED + DEVMEM_PINNED)
    before = bytes_moved()
    call devmem_queue_prefetch(queue, a(11:30))
    call devmem_queue_wait(queue)
    call check(bytes_moved() - before == 80, 'a prefetch moves its section')
    call devmem_deallocate(a)
    call devmem_queue_destroy(queue)
  end subroutine

  subroutine refusals()
    integer :: a(4)
    type(devmem_queue) :: queue, stale
    type(devmem_event) :: event

    a = 0
    call devmem_queue_sync(queue, a, DEVMEM_TO, stat, errmsg)
    call check_refusal(DEVMEM_ERR_HANDLE, 'devmem_queue_create first', 'no queue')
    call devmem_event_wait(event, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_HANDLE, 'devmem_queue_record first', 'no event')
    call devmem_queue_create(queue)
    call devmem_queue_create(queue, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_BUSY, 'exists already', 'creating a queue twice')
    call devmem_queue_sync(queue, a, DEVMEM_TO, stat, errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'devmem_queue_sync: ', 'an unmapped array')
    call devmem_queue_sync(queue, a(::2), DEVMEM_TO, stat, errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not contiguous', 'a queued section with gaps')
    call devmem_queue_prefetch(queue, a, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_UNSUPPORTED, 'neither tracked nor managed', 'a plain prefetch')
    call devmem_queue_sync(queue, a(2:1), DEVMEM_TO, stat)
    call check(stat == DEVMEM_OK, 'an empty section is queued')
    stale = queue
    call devmem_queue_destroy(queue)
    call devmem_queue_wait(stale, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_HANDLE, 'devmem_queue_wait: ', 'a copy of a destroyed queue')
  end subroutine

  ! The emulated link takes most of a second for this copy, so the poll must find it pending.
  subroutine copy_over_slow_link()
    integer, asynchronous :: a(4)
    type(devmem_queue) :: queue

    a = 0
    call devmem_map(a, DEVMEM_ALLOC)
    call devmem_queue_create(queue)
    call devmem_queue_sync(queue, a, DEVMEM_TO)
    call devmem_queue_wait(queue, 0.0_real64, stat)
    call check(stat == DEVMEM_ERR_PENDING, 'a queued sync returns before its copy is done')
    call devmem_queue_destroy(queue)
    call devmem_unmap(a, DEVMEM_RELEASE)
  end subroutine
end module queue_cases
