! This module manages device memory for OpenMP offload programs. docs/fortran.md is the manual. The
! C headers give the full contract of the functions that have the same names.
!
! These rules hold for every procedure:
!
! - `array` is a scalar, an array or a section, of any type, rank and bounds. Nothing is copied for
!   an empty array. An array that is unallocated, disassociated or assumed-size fails with
!   DEVMEM_ERR_ARGUMENT.
! - `device` and `place` default to OpenMP's default device. A place is a device or
!   DEVMEM_PLACE_HOST.
! - `stat` is set to DEVMEM_OK or to an error code, and `errmsg` changes only on an error. If `stat`
!   is absent, an error prints its message and stops the program.
!
! Most procedures are deliberately plain interfaces to C, with no Fortran in between. gfortran
! passes a(:)%x to a Fortran procedure as a temporary copy, and devmem_map could not tell that copy
! from the program's own array.
module devmem
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: devmem_map, devmem_sync, devmem_unmap, devmem_is_present, &
    devmem_attach, devmem_detach, devmem_allocate, devmem_deallocate, devmem_pin, devmem_unpin, &
    devmem_is_pinned, devmem_track, devmem_untrack, devmem_access_begin, devmem_access_end, &
    devmem_evict, devmem_queue_create, devmem_queue_destroy, devmem_queue_sync, &
    devmem_queue_prefetch, devmem_queue_wait, devmem_queue_record, devmem_queue_wait_event, &
    devmem_event_wait, devmem_event_destroy, devmem_device_count, devmem_device_has_own_memory, &
    devmem_pool_get_stats, devmem_pinned_get_stats, devmem_pool_set_limit, devmem_pool_trim

  ! The values of `stat`.
  integer(c_int), parameter, public :: DEVMEM_OK = 0
  integer(c_int), parameter, public :: DEVMEM_ERR_ARGUMENT = 1
  integer(c_int), parameter, public :: DEVMEM_ERR_HANDLE = 2
  integer(c_int), parameter, public :: DEVMEM_ERR_DIRECTION = 3
  integer(c_int), parameter, public :: DEVMEM_ERR_RANGE = 4
  integer(c_int), parameter, public :: DEVMEM_ERR_NO_DEVICE = 5
  integer(c_int), parameter, public :: DEVMEM_ERR_MODULE = 6
  integer(c_int), parameter, public :: DEVMEM_ERR_ALREADY_MAPPED = 7
  integer(c_int), parameter, public :: DEVMEM_ERR_NOT_MAPPED = 8
  integer(c_int), parameter, public :: DEVMEM_ERR_OVERLAP = 9
  integer(c_int), parameter, public :: DEVMEM_ERR_DEVICE_MEMORY = 10
  integer(c_int), parameter, public :: DEVMEM_ERR_HOST_MEMORY = 11
  integer(c_int), parameter, public :: DEVMEM_ERR_BUSY = 12
  integer(c_int), parameter, public :: DEVMEM_ERR_FORKED = 13
  integer(c_int), parameter, public :: DEVMEM_ERR_UNSUPPORTED = 14
  integer(c_int), parameter, public :: DEVMEM_ERR_DEVICE = 15
  integer(c_int), parameter, public :: DEVMEM_ERR_EXITING = 16
  integer(c_int), parameter, public :: DEVMEM_ERR_PENDING = 17
  integer(c_int), parameter, public :: DEVMEM_ERR_CANCELLED = 18
  integer(c_int), parameter, public :: DEVMEM_ERR_PEER = 19

  ! Directions, which are OpenMP's map types.
  integer(c_int), parameter, public :: DEVMEM_TO = 1
  integer(c_int), parameter, public :: DEVMEM_FROM = 2
  integer(c_int), parameter, public :: DEVMEM_TOFROM = 3
  integer(c_int), parameter, public :: DEVMEM_ALLOC = 4
  integer(c_int), parameter, public :: DEVMEM_RELEASE = 5
  integer(c_int), parameter, public :: DEVMEM_DELETE = 6

  ! Flags, which may be added together.
  integer(c_int), parameter, public :: DEVMEM_UNINITIALIZED = 1
  integer(c_int), parameter, public :: DEVMEM_PINNED = 2
  integer(c_int), parameter, public :: DEVMEM_MANAGED = 4
  integer(c_int), parameter, public :: DEVMEM_TRACKED = 8

  ! The modes of an access. DEVMEM_WRITE fetches nothing, so you must write every element.
  integer(c_int), parameter, public :: DEVMEM_READ = 1
  integer(c_int), parameter, public :: DEVMEM_WRITE = 2
  integer(c_int), parameter, public :: DEVMEM_READ_WRITE = 3

  ! The place that stands for the host. It is the most negative integer, which Fortran cannot write
  ! as a literal.
  integer(c_int), parameter, public :: DEVMEM_PLACE_HOST = ibset(0_c_int, 31)

  ! The value that stands for no limit.
  integer(c_int64_t), parameter, public :: DEVMEM_NO_LIMIT = huge(0_c_int64_t)

  ! An access: one use of a tracked array at a place, from devmem_access_begin to devmem_access_end.
  type, bind(c), public :: devmem_access
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! A queue: an ordered list of copies for one device, which run in the background.
  type, bind(c), public :: devmem_queue
    private
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int) :: device = 0
  end type

  ! An event, which marks a point in a queue's work.
  type, bind(c), public :: devmem_event
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! The counters of a device's pool, and those of pinned memory. <devmem/pool.h> describes the
  ! fields of both types. Sizes are in bytes.
  type, bind(c), public :: devmem_pool_stats
    integer(c_int64_t), private :: struct_size = 184
    integer(c_int64_t) :: in_use = 0
    integer(c_int64_t) :: peak_in_use = 0
    integer(c_int64_t) :: reserved = 0
    integer(c_int64_t) :: peak_reserved = 0
    integer(c_int64_t) :: largest_free_block = 0
    integer(c_int64_t) :: limit = 0
    integer(c_int64_t) :: idle_limit = 0
    integer(c_int64_t) :: headroom = 0
    integer(c_int64_t) :: mappings = 0
    integer(c_int64_t) :: device_allocations = 0
    integer(c_int64_t) :: device_frees = 0
    integer(c_int64_t) :: bytes_to_device = 0
    integer(c_int64_t) :: bytes_from_device = 0
    integer(c_int64_t) :: copies_to_device = 0
    integer(c_int64_t) :: copies_from_device = 0
    integer(c_int64_t) :: bytes_within_device = 0
    integer(c_int64_t) :: copies_within_device = 0
    integer(c_int64_t) :: evictions = 0
    integer(c_int64_t) :: program_in_use = 0
    integer(c_int64_t) :: program_reserved = 0
    integer(c_int64_t) :: program_requests = 0
    integer(c_int64_t) :: program_device_allocations = 0
  end type

  type, bind(c), public :: devmem_pinned_stats
    integer(c_int64_t), private :: struct_size = 48
    integer(c_int64_t) :: in_use = 0
    integer(c_int64_t) :: reserved = 0
    integer(c_int64_t) :: limit = 0
    integer(c_int64_t) :: registrations = 0
    integer(c_int64_t) :: refusals = 0
  end type

  ! ---- Mapping -----------------------------------------------------------------------------------

  interface
    ! Maps a contiguous array, as `target enter data` does. The direction is DEVMEM_TO,
    ! DEVMEM_TOFROM or DEVMEM_ALLOC. It uses the same reference counts as the directives, so only
    ! the first map copies. `array` has no intent, so that you can pass an `intent(in)` array. Pass
    ! a variable, not an expression.
    subroutine devmem_map(array, direction, device, stat, errmsg) bind(c, name="devmem_fortran_map")
      import
      type(*), dimension(..), target, asynchronous :: array
      integer(c_int), value :: direction
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Unmaps a contiguous array, as `target exit data` does. The direction is DEVMEM_FROM,
    ! DEVMEM_TOFROM, DEVMEM_RELEASE or DEVMEM_DELETE. Only the last unmap copies.
    subroutine devmem_unmap(array, direction, device, stat, errmsg) &
        bind(c, name="devmem_fortran_unmap")
      import
      type(*), dimension(..), target, asynchronous :: array
      integer(c_int), value :: direction
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Makes the device's copy of `parent` refer to the device's copy of one of its allocatable or
    ! pointer components. Map both first. Other components that point to the same first element are
    ! attached too. An empty component is left as it is.
    subroutine devmem_attach(parent, component, device, stat, errmsg) &
        bind(c, name="devmem_fortran_attach")
      import
      type(*), dimension(..), target, asynchronous :: parent
      type(*), dimension(..), target, asynchronous :: component
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Undoes devmem_attach. Call it before the parent or the component is unmapped, and before the
    ! component is reallocated or pointed elsewhere.
    subroutine devmem_detach(parent, component, device, stat, errmsg) &
        bind(c, name="devmem_fortran_detach")
      import
      type(*), dimension(..), target, asynchronous :: parent
      type(*), dimension(..), target, asynchronous :: component
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! ---- Pinned and managed arrays -----------------------------------------------------------------

  ! Allocates zeroed memory, and points `array` at it. `upper` and `lower` give the bounds, as one
  ! 4-byte or 8-byte integer for each dimension. The lower bounds default to 1. `flags` is a sum of
  ! flags such as DEVMEM_PINNED. A managed array is shared with `device`, whose kernels use it with
  ! no mapping. After a failure the pointer is not associated.
  interface devmem_allocate
    subroutine allocate_real32(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_real32")
      import
      real(c_float), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine allocate_real64(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_real64")
      import
      real(c_double), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine allocate_complex32(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_complex32")
      import
      complex(c_float_complex), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine allocate_complex64(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_complex64")
      import
      complex(c_double_complex), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine allocate_int32(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_int32")
      import
      integer(c_int32_t), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine allocate_int64(array, upper, flags, lower, device, stat, errmsg) &
        bind(c, name="devmem_fortran_allocate_int64")
      import
      integer(c_int64_t), dimension(..), pointer, intent(out) :: array
      type(*), dimension(..), intent(in) :: upper
      integer(c_int), value :: flags
      type(*), dimension(..), intent(in), optional :: lower
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! Frees an array that devmem_allocate allocated, and nullifies the pointer. Pass the whole array,
  ! and unmap it first.
  interface devmem_deallocate
    subroutine deallocate_real32(array, stat, errmsg) &
        bind(c, name="devmem_fortran_deallocate_real32")
      import
      real(c_float), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine deallocate_real64(array, stat, errmsg) &
        bind(c, name="devmem_fortran_deallocate_real64")
      import
      real(c_double), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine deallocate_complex32(array, stat, errmsg) &
        bind(c, name="devmem_fortran_deallocate_complex32")
      import
      complex(c_float_complex), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine deallocate_complex64(array, stat, errmsg) &
        bind(c, name="devmem_fortran_deallocate_complex64")
      import
      complex(c_double_complex), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine deallocate_int32(array, stat, errmsg) bind(c, name="devmem_fortran_deallocate_int32")
      import
      integer(c_int32_t), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    subroutine deallocate_int64(array, stat, errmsg) bind(c, name="devmem_fortran_deallocate_int64")
      import
      integer(c_int64_t), dimension(..), pointer, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  interface
    ! Pins (page-locks) a contiguous array in place. If the memory cannot be pinned, it stays
    ! pageable and the call still succeeds. Unpin the array before it is deallocated or goes out of
    ! scope.
    subroutine devmem_pin(array, stat, errmsg) bind(c, name="devmem_fortran_pin")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Unpins an array. Pass the same elements that were passed to devmem_pin.
    subroutine devmem_unpin(array, stat, errmsg) bind(c, name="devmem_fortran_unpin")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! ---- Tracked arrays ----------------------------------------------------------------------------

  interface
    ! Starts tracking a contiguous array, so that devmem knows where each part of it is current.
    ! Until devmem_untrack, the array must stay allocated, and must be used only inside an access.
    ! `flags` may be DEVMEM_PINNED.
    subroutine devmem_track(array, flags, stat, errmsg) bind(c, name="devmem_fortran_track")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(in), optional :: flags
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Brings the whole array up to date on the host, and stops tracking it.
    subroutine devmem_untrack(array, stat, errmsg) bind(c, name="devmem_fortran_untrack")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Ends the access, if it is open.
    subroutine devmem_access_end(access, stat, errmsg) bind(c, name="devmem_fortran_access_end")
      import
      type(devmem_access), intent(inout) :: access
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! ---- Queues and events -------------------------------------------------------------------------

  interface
    ! Creates a queue for a device. The variable `queue` must not already hold a queue.
    subroutine devmem_queue_create(queue, device, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_create")
      import
      type(devmem_queue), intent(inout) :: queue
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the queue's work, and destroys the queue. It does nothing if `queue` holds none.
    subroutine devmem_queue_destroy(queue, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_destroy")
      import
      type(devmem_queue), intent(inout) :: queue
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Queues the copy of a contiguous array to or from the device. It works like devmem_sync, but
    ! returns before the copy is done. Kernels and host code do not wait for the copy, so wait for
    ! the queue before they use the array. Declare the array `asynchronous`.
    subroutine devmem_queue_sync(queue, array, direction, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_sync")
      import
      type(devmem_queue), intent(in) :: queue
      type(*), dimension(..), target, asynchronous :: array
      integer(c_int), value :: direction
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the work submitted so far, and reports its first failure. If `seconds` runs out
    ! first, the call fails with DEVMEM_ERR_PENDING. A `seconds` of 0 polls the queue.
    subroutine devmem_queue_wait(queue, seconds, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_wait")
      import
      type(devmem_queue), intent(in) :: queue
      real(c_double), intent(in), optional :: seconds
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Records an event that completes when the work submitted so far has finished. If `event`
    ! already holds an event, that one is destroyed.
    subroutine devmem_queue_record(queue, event, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_record")
      import
      type(devmem_queue), intent(in) :: queue
      type(devmem_event), intent(inout) :: event
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Makes the queue's later work wait until the event completes.
    subroutine devmem_queue_wait_event(queue, event, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_wait_event")
      import
      type(devmem_queue), intent(in) :: queue
      type(devmem_event), intent(in) :: event
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the work before the event, as devmem_queue_wait does for a whole queue.
    subroutine devmem_event_wait(event, seconds, stat, errmsg) &
        bind(c, name="devmem_fortran_event_wait")
      import
      type(devmem_event), intent(in) :: event
      real(c_double), intent(in), optional :: seconds
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Destroys the event, without waiting for it. It does nothing if `event` holds none.
    subroutine devmem_event_destroy(event, stat, errmsg) &
        bind(c, name="devmem_fortran_event_destroy")
      import
      type(devmem_event), intent(inout) :: event
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! ---- Devices and statistics --------------------------------------------------------------------

  interface
    ! Returns the number of usable devices. With no offload device it returns 1, for the host.
    pure function devmem_device_count() bind(c, name="devmem_fortran_device_count")
      import
      integer(c_int) :: devmem_device_count
    end function

    ! Returns whether the device keeps its mappings in memory that is separate from the host's.
    pure function devmem_device_has_own_memory(device) &
        bind(c, name="devmem_fortran_device_has_own_memory")
      import
      integer(c_int), intent(in), optional :: device
      logical(c_bool) :: devmem_device_has_own_memory
    end function

    ! Gets the counters of the device's pool. `stats` is `intent(inout)` because it holds its own
    ! size, which the call reads.
    subroutine devmem_pool_get_stats(stats, device, stat, errmsg) &
        bind(c, name="devmem_fortran_pool_get_stats")
      import
      type(devmem_pool_stats), intent(inout) :: stats
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Gets the counters of pinned memory, which all devices share.
    subroutine devmem_pinned_get_stats(stats, stat, errmsg) &
        bind(c, name="devmem_fortran_pinned_get_stats")
      import
      type(devmem_pinned_stats), intent(inout) :: stats
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Limits the memory that devmem reserves on the device. DEVMEM_NO_LIMIT removes the limit.
    subroutine devmem_pool_set_limit(bytes, device, stat, errmsg) &
        bind(c, name="devmem_fortran_pool_set_limit")
      import
      integer(c_int64_t), value :: bytes
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Frees the pool's idle device memory until at most `keep_bytes` remain. The default is 0.
    subroutine devmem_pool_trim(keep_bytes, device, stat, errmsg) &
        bind(c, name="devmem_fortran_pool_trim")
      import
      integer(c_int64_t), intent(in), optional :: keep_bytes
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  integer, parameter :: message_length = 1024

contains

  ! gfortran 12 crashes on passing an optional string on to C, so C writes to a local one.
  subroutine deliver(message, stat, errmsg)
    character(kind=c_char, len=*), intent(in) :: message
    integer(c_int), intent(in), optional :: stat
    character(kind=c_char, len=*), intent(inout), optional :: errmsg

    if (present(stat) .and. present(errmsg)) then
      if (stat /= DEVMEM_OK) errmsg = message
    end if
  end subroutine

  ! ---- The procedures that take sections with gaps -----------------------------------------------
  !
  ! These pass through Fortran on their way to C. If gfortran gave C a component section such as
  ! p%x itself, it would move the caller's allocatable p. A Fortran procedure gets a copy instead,
  ! which is neither mapped nor tracked, and so is refused.

  ! Copies an array to or from the device, as `target update` does. The direction is DEVMEM_TO or
  ! DEVMEM_FROM. A section with gaps is copied as a rectangle, and no byte in its gaps changes. The
  ! whole array must be in one mapping.
  subroutine devmem_sync(array, direction, device, stat, errmsg)
    type(*), dimension(..), target, asynchronous :: array
    integer(c_int), value :: direction
    integer(c_int), intent(in), optional :: device
    integer(c_int), intent(out), optional :: stat
    character(kind=c_char, len=*), intent(inout), optional :: errmsg
    interface
      subroutine sync_in_c(array, direction, device, stat, errmsg) &
          bind(c, name="devmem_fortran_sync")
        import
        type(*), dimension(..), target, asynchronous :: array
        integer(c_int), value :: direction
        integer(c_int), intent(in), optional :: device
        integer(c_int), intent(out), optional :: stat
        character(kind=c_char, len=*), intent(inout), optional :: errmsg
      end subroutine
    end interface
    character(kind=c_char, len=message_length) :: message

    call sync_in_c(array, direction, device, stat, message)
    call deliver(message, stat, errmsg)
  end subroutine

  ! Returns whether the array's first and last bytes are both mapped. It returns false for an array
  ! that is empty, unallocated or assumed-size.
  pure function devmem_is_present(array, device)
    type(*), dimension(..), target, intent(in) :: array
    integer(c_int), intent(in), optional :: device
    logical(c_bool) :: devmem_is_present
    interface
      pure function is_present_in_c(array, device) bind(c, name="devmem_fortran_is_present")
        import
        type(*), dimension(..), target, intent(in) :: array
        integer(c_int), intent(in), optional :: device
        logical(c_bool) :: is_present_in_c
      end function
    end interface

    devmem_is_present = is_present_in_c(array, device)
  end function

  ! Returns whether devmem has pinned (page-locked) the array.
  pure function devmem_is_pinned(array)
    type(*), dimension(..), target, intent(in) :: array
    logical(c_bool) :: devmem_is_pinned
    interface
      pure function is_pinned_in_c(array) bind(c, name="devmem_fortran_is_pinned")
        import
        type(*), dimension(..), target, intent(in) :: array
        logical(c_bool) :: is_pinned_in_c
      end function
    end interface

    devmem_is_pinned = is_pinned_in_c(array)
  end function

  ! Begins an access to a tracked array, or to a section of one, and fetches the elements that are
  ! stale at `place`. An access to a section with gaps covers the gaps too, and preserves their
  ! contents. `access` must not already be open.
  subroutine devmem_access_begin(array, mode, access, place, stat, errmsg)
    type(*), dimension(..), target, asynchronous :: array
    integer(c_int), value :: mode
    type(devmem_access), intent(inout) :: access
    integer(c_int), intent(in), optional :: place
    integer(c_int), intent(out), optional :: stat
    character(kind=c_char, len=*), intent(inout), optional :: errmsg
    interface
      subroutine access_begin_in_c(array, mode, access, place, stat, errmsg) &
          bind(c, name="devmem_fortran_access_begin")
        import
        type(*), dimension(..), target, asynchronous :: array
        integer(c_int), value :: mode
        type(devmem_access), intent(inout) :: access
        integer(c_int), intent(in), optional :: place
        integer(c_int), intent(out), optional :: stat
        character(kind=c_char, len=*), intent(inout), optional :: errmsg
      end subroutine
    end interface
    character(kind=c_char, len=message_length) :: message

    call access_begin_in_c(array, mode, access, place, stat, message)
    call deliver(message, stat, errmsg)
  end subroutine

  ! Evicts the whole of a tracked array from the device now. Its contents are preserved.
  subroutine devmem_evict(array, device, stat, errmsg)
    type(*), dimension(..), target, asynchronous :: array
    integer(c_int), intent(in), optional :: device
    integer(c_int), intent(out), optional :: stat
    character(kind=c_char, len=*), intent(inout), optional :: errmsg
    interface
      subroutine evict_in_c(array, device, stat, errmsg) bind(c, name="devmem_fortran_evict")
        import
        type(*), dimension(..), target, asynchronous :: array
        integer(c_int), intent(in), optional :: device
        integer(c_int), intent(out), optional :: stat
        character(kind=c_char, len=*), intent(inout), optional :: errmsg
      end subroutine
    end interface
    character(kind=c_char, len=message_length) :: message

    call evict_in_c(array, device, stat, message)
    call deliver(message, stat, errmsg)
  end subroutine

  ! Queues the move of a tracked or managed array to `place`, ahead of its use there. Here `place`
  ! defaults to the queue's device.
  subroutine devmem_queue_prefetch(queue, array, place, stat, errmsg)
    type(devmem_queue), intent(in) :: queue
    type(*), dimension(..), target, asynchronous :: array
    integer(c_int), intent(in), optional :: place
    integer(c_int), intent(out), optional :: stat
    character(kind=c_char, len=*), intent(inout), optional :: errmsg
    interface
      subroutine queue_prefetch_in_c(queue, array, place, stat, errmsg) &
          bind(c, name="devmem_fortran_queue_prefetch")
        import
        type(devmem_queue), intent(in) :: queue
        type(*), dimension(..), target, asynchronous :: array
        integer(c_int), intent(in), optional :: place
        integer(c_int), intent(out), optional :: stat
        character(kind=c_char, len=*), intent(inout), optional :: errmsg
      end subroutine
    end interface
    character(kind=c_char, len=message_length) :: message

    call queue_prefetch_in_c(queue, array, place, stat, message)
    call deliver(message, stat, errmsg)
  end subroutine
end module devmem
