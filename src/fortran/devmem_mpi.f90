! Exchanging arrays and sections between MPI ranks, wherever their elements are. The rules at the
! top of devmem.f90 hold here too, and <devmem/mpi.h> has the full contract.
module devmem_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08, only: MPI_Comm
  implicit none
  private

  public :: devmem_mpi_pick_device, devmem_mpi_attach, devmem_mpi_exchange, &
    devmem_mpi_plan_create, devmem_mpi_plan_begin, devmem_mpi_plan_test, devmem_mpi_plan_finish, &
    devmem_mpi_plan_destroy

  ! One send or receive. Make it with the function of the same name.
  type, bind(c), public :: devmem_mpi_message
    private
    integer(c_int64_t) :: contents(21) = 0
  end type

  ! An exchange that is set up once, and made in rounds.
  type, bind(c), public :: devmem_mpi_plan
    private
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr) :: lists = c_null_ptr
  end type

  ! Names the elements that go to a rank or come from it, and where they are. The array is mapped or
  ! tracked, or `place` is DEVMEM_PLACE_HOST. A message for MPI_PROC_NULL is ignored. The call that
  ! takes the message reports its faults.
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
    ! This rank's device: its rank on the node, modulo the devices. Every rank must call it.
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

    ! Makes all of the sends and receives at once. Each is contiguous. Either list may be left out.
    subroutine devmem_mpi_exchange(sends, receives, comm, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_exchange")
      import
      type(devmem_mpi_message), intent(in), optional :: sends(:)
      type(devmem_mpi_message), intent(in), optional :: receives(:)
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Sets up an exchange that repeats, and whose sections may have gaps. Every rank must call it,
    ! and it fails on all of them or on none. The arrays must stay allocated until the destroy.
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

    ! Begins a round, and reads all that is sent.
    subroutine devmem_mpi_plan_begin(plan, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_begin")
      import
      type(devmem_mpi_plan), intent(in) :: plan
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Lets MPI work on the round, and tells whether its finish would wait for no rank.
    subroutine devmem_mpi_plan_test(plan, is_done, stat, errmsg) &
        bind(c, name="devmem_fortran_mpi_plan_test")
      import
      type(devmem_mpi_plan), intent(in) :: plan
      logical(c_bool), intent(out) :: is_done
      integer(c_int), intent(out), optional :: stat
      character(kind=c_char, len=*), intent(inout), optional :: errmsg
    end subroutine

    ! Waits for the round, and writes all that is received.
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
