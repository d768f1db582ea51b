! Device memory for OpenMP offload programs. docs/fortran.md is the manual, and the C headers have
! the full contract of the functions that have the same names.
!
! These rules hold for every procedure:
!
! - `array` is a scalar, an array or a section, of any type, rank and bounds. An empty one moves
!   nothing. One that is unallocated, disassociated or assumed-size is DEVMEM_ERR_ARGUMENT.
! - `device` and `place` are OpenMP's default device unless they are given. A place may also be
!   DEVMEM_PLACE_HOST.
! - `stat` becomes DEVMEM_OK or an error, and only an error changes `errmsg`. Without `stat`, an
!   error prints its message and stops the program.
!
! Most procedures are interfaces to C, with no Fortran in between. That is deliberate: gfortran
! passes a(:)%x to a Fortran procedure as a temporary, which a map could not tell from an array.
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

  ! The modes of an access. DEVMEM_WRITE fetches nothing, so write every element.
  integer(c_int), parameter, public :: DEVMEM_READ = 1
  integer(c_int), parameter, public :: DEVMEM_WRITE = 2
  integer(c_int), parameter, public :: DEVMEM_READ_WRITE = 3

  ! The host as a place. It is the most negative integer, which Fortran cannot write as a number.
  integer(c_int), parameter, public :: DEVMEM_PLACE_HOST = ibset(0_c_int, 31)

  ! A limit that never applies.
  integer(c_int64_t), parameter, public :: DEVMEM_NO_LIMIT = huge(0_c_int64_t)

  ! The use of a tracked array at a place, from a begin to its end.
  type, bind(c), public :: devmem_access
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! An ordered list of copies for one device.
  type, bind(c), public :: devmem_queue
    private
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int) :: device = 0
  end type

  ! A point in a queue.
  type, bind(c), public :: devmem_event
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! <devmem/pool.h> describes the fields of these two. Sizes are in bytes.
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
    ! `target enter data`, for DEVMEM_TO, DEVMEM_TOFROM or DEVMEM_ALLOC. It shares its reference
    ! counts with the directives, so only the first map copies. The array must be contiguous.
    ! It has no intent, so that it may be an `intent(in)` array. Give a variable, not an expression.
    subroutine devmem_map(array, direction, device, stat, errmsg) bind(c, name="devmem_fortran_map")
      import
      type(*), dimension(..), target, asynchronous :: array
      integer(c_int), value :: direction
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! `target exit data`, for DEVMEM_FROM, DEVMEM_TOFROM, DEVMEM_RELEASE or DEVMEM_DELETE. Only the
    ! last unmap copies. The array must be contiguous.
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

    ! Undoes devmem_attach. Call it before either is unmapped, and before the component changes.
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

  ! Points `array` at new, zeroed memory. `upper` and `lower` have an integer of 4 or 8 bytes for
  ! each dimension, and the lower bounds are 1 by default. `flags` is a sum of the flags above. A
  ! managed array is shared with `device`, whose kernels use it with no mapping. After a failure the
  ! pointer is not associated.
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

  ! Frees all of an array from devmem_allocate, and nullifies the pointer. Unmap it first.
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
    ! Page-locks a contiguous array where it is. Memory that cannot be pinned stays pageable, which
    ! is no error. Unpin it before it is deallocated or goes out of scope.
    subroutine devmem_pin(array, stat, errmsg) bind(c, name="devmem_fortran_pin")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Undoes devmem_pin, for the same elements.
    subroutine devmem_unpin(array, stat, errmsg) bind(c, name="devmem_fortran_unpin")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface

  ! ---- Tracked arrays ----------------------------------------------------------------------------

  interface
    ! Has devmem track where each part of a contiguous array is current. Until devmem_untrack, every
    ! use of it must lie in an access, and it must stay allocated. `flags` may be DEVMEM_PINNED.
    subroutine devmem_track(array, flags, stat, errmsg) bind(c, name="devmem_fortran_track")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), intent(in), optional :: flags
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Brings all of the array up to date on the host, and ends its tracking.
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
    ! Creates a queue for a device. `queue` must not hold one already.
    subroutine devmem_queue_create(queue, device, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_create")
      import
      type(devmem_queue), intent(inout) :: queue
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the work of the queue, if it exists, and destroys it.
    subroutine devmem_queue_destroy(queue, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_destroy")
      import
      type(devmem_queue), intent(inout) :: queue
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Like devmem_sync for a contiguous array, but it returns before the copy is done. Kernels and
    ! host code are not ordered with it, so wait first. Declare the array `asynchronous`.
    subroutine devmem_queue_sync(queue, array, direction, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_sync")
      import
      type(devmem_queue), intent(in) :: queue
      type(*), dimension(..), target, asynchronous :: array
      integer(c_int), value :: direction
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the work so far, and reports its first failure. If `seconds` runs out first, that is
    ! DEVMEM_ERR_PENDING; 0 polls.
    subroutine devmem_queue_wait(queue, seconds, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_wait")
      import
      type(devmem_queue), intent(in) :: queue
      real(c_double), intent(in), optional :: seconds
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Makes `event` stand for the work so far. An event that the variable held is destroyed.
    subroutine devmem_queue_record(queue, event, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_record")
      import
      type(devmem_queue), intent(in) :: queue
      type(devmem_event), intent(inout) :: event
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Holds the queue's later work back until the event is done.
    subroutine devmem_queue_wait_event(queue, event, stat, errmsg) &
        bind(c, name="devmem_fortran_queue_wait_event")
      import
      type(devmem_queue), intent(in) :: queue
      type(devmem_event), intent(in) :: event
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Like devmem_queue_wait, for the work before the event.
    subroutine devmem_event_wait(event, seconds, stat, errmsg) &
        bind(c, name="devmem_fortran_event_wait")
      import
      type(devmem_event), intent(in) :: event
      real(c_double), intent(in), optional :: seconds
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Destroys the event, if it exists, without waiting.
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
    ! The number of device numbers that work. With no offload device it is 1, for the host.
    pure function devmem_device_count() bind(c, name="devmem_fortran_device_count")
      import
      integer(c_int) :: devmem_device_count
    end function

    ! Whether mappings on the device are apart from the host's memory.
    pure function devmem_device_has_own_memory(device) &
        bind(c, name="devmem_fortran_device_has_own_memory")
      import
      integer(c_int), intent(in), optional :: device
      logical(c_bool) :: devmem_device_has_own_memory
    end function

    ! The counters of the device's pool. `stats` is `intent(inout)` because it states its own size.
    subroutine devmem_pool_get_stats(stats, device, stat, errmsg) &
        bind(c, name="devmem_fortran_pool_get_stats")
      import
      type(devmem_pool_stats), intent(inout) :: stats
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! The counters of pinned memory, which all devices share.
    subroutine devmem_pinned_get_stats(stats, stat, errmsg) &
        bind(c, name="devmem_fortran_pinned_get_stats")
      import
      type(devmem_pinned_stats), intent(inout) :: stats
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Caps the memory that devmem reserves on the device. DEVMEM_NO_LIMIT lifts the cap.
    subroutine devmem_pool_set_limit(bytes, device, stat, errmsg) &
        bind(c, name="devmem_fortran_pool_set_limit")
      import
      integer(c_int64_t), value :: bytes
      integer(c_int), intent(in), optional :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Gives idle memory back to the device, but for `keep_bytes`, which is 0 by default.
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

  ! `target update`, for DEVMEM_TO or DEVMEM_FROM. A section with gaps moves as a rectangle, and
  ! no byte of its gaps changes. All of it must be in one mapping.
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

  ! Whether the first and the last byte are mapped. It is false for an array that is empty,
  ! unallocated or assumed-size.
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

  ! Whether devmem has page-locked the array.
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

  ! Fetches what is stale at `place` of a tracked array or of a section of one. An access to a
  ! section with gaps covers the gaps too, and keeps their contents. `access` must not be open.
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

  ! Takes all of a tracked array off the device now, and keeps its contents.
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

  ! Moves a tracked or managed array to `place` ahead of its use. The default is the queue's
  ! device.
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
