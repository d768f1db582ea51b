! This module exchanges arrays and sections between MPI ranks, whether their elements are on the
! host or on a device. The rules at the top of devmem.f90 hold here too, and <devmem/mpi.h> gives
! the full contract.
module devmem_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08, only: MPI_Comm
  implicit none
  private

  public :: devmem_mpi_pick_device, devmem_mpi_attach, devmem_mpi_exchange, &
    devmem_mpi_plan_create, devmem_mpi_plan_begin, devmem_mpi_plan_test, devmem_mpi_plan_finish, &
    devmem_mpi_plan_destroy

  ! One send or receive. Create it with the function of the same name.
  type, bind(c), public :: devmem_mpi_message
    private
    integer(c_int64_t) :: contents(21) = 0
  end type

  ! A plan: an exchange that is set up once and then repeated. Each repetition is a round.
  type, bind(c), public :: devmem_mpi_plan
    private
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr) :: lists = c_null_ptr
  end type

  ! Returns a message, which describes the elements to send to a rank or receive from it, and the
  ! place where they are. The array must be mapped or tracked, unless `place` is DEVMEM_PLACE_HOST.
  ! A message for MPI_PROC_NULL is ignored. A mistake in the arguments is reported later, by the
  ! call that is given the message.
  interface devmem_mpi_message
    function new_message(array, rank, tag, place) bind(c, name="devmem_fortran_mpi_message")
      import
      type(*), dimension(..), target, intent(inout) :: array
      integer(c_int), value :: rank
      integer(c_int), value :: tag
      integer(c_int), intent(in), optional :: place
      type(devmem_mpi_message) :: new_message
    end function
  end interface

  interface
    ! Chooses a device for this rank: the rank's index on its node, modulo the number of devices.
    ! Every rank must call it.
    subroutine devmem_mpi_pick_device(comm, device, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_pick_device")
      import
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), intent(out) :: device
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Prepares a communicator for exchanges and plans. Every rank must call it.
    subroutine devmem_mpi_attach(comm, stat, errmsg) bind(c, name="devmem_fortran_mpi_attach")
      import
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Performs all the sends and receives at once. Each message must be contiguous. Either list may
    ! be omitted.
    subroutine devmem_mpi_exchange(sends, receives, comm, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_exchange")
      import
      type(devmem_mpi_message), intent(in), optional :: sends(:)
      type(devmem_mpi_message), intent(in), optional :: receives(:)
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Creates a plan for an exchange that repeats. Its sections may have gaps. Every rank must call
    ! it, and it fails on all ranks or on none. The arrays must stay allocated until the plan is
    ! destroyed.
    subroutine devmem_mpi_plan_create(sends, receives, comm, plan, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_create")
      import
      type(devmem_mpi_message), intent(in), optional :: sends(:)
      type(devmem_mpi_message), intent(in), optional :: receives(:)
      type(MPI_Comm), intent(in) :: comm
      type(devmem_mpi_plan), intent(inout) :: plan
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Begins a round, and reads all the elements that are to be sent.
    subroutine devmem_mpi_plan_begin(plan, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_begin")
      import
      type(devmem_mpi_plan), intent(in) :: plan
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Tests whether the round can be finished without waiting for any rank, and lets MPI make
    ! progress on it.
    subroutine devmem_mpi_plan_test(plan, is_done, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_test")
      import
      type(devmem_mpi_plan), intent(in) :: plan
      logical(c_bool), intent(out) :: is_done
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the round's messages, and writes the received elements into their arrays.
    subroutine devmem_mpi_plan_finish(plan, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_finish")
      import
      type(devmem_mpi_plan), intent(in) :: plan
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Destroys the plan, if it exists. Call it before MPI_Finalize.
    subroutine devmem_mpi_plan_destroy(plan, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_destroy")
      import
      type(devmem_mpi_plan), intent(inout) :: plan
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine
  end interface
end module devmem_mpi
