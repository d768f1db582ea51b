! Mapping each kind of variable, and kernels that then use it.
module mapping_cases
  use, intrinsic :: iso_fortran_env, only: real64
  use omp_lib, only: omp_get_initial_device, omp_set_default_device
  use checks
  use devmem
  use kernels
  implicit none
  private
  public :: run_mapping_cases

  type :: mesh
    integer :: count = 0
    integer, allocatable :: cells(:)
    integer, pointer :: weights(:) => null()
  end type

  integer, allocatable :: module_array(:), declared_array(:)
  !$omp declare target(declared_array)

contains

  subroutine run_mapping_cases()
    call kernels_use_the_mapping()
    call declared_module_variable()
    call counts_are_shared()
    call scalars_and_characters()
    call components()
    call nothing_to_map()
    call arguments()
  end subroutine

  ! Had a kernel made a mapping of its own, it would have copied its results back to the host.
  subroutine kernels_use_the_mapping()
    integer, allocatable :: odd(:, :), dummy(:)
    integer, pointer :: pointed(:)
    integer :: input(3)

    allocate (odd(-3:2, 0:1), pointed(7:9), dummy(3), module_array(0:2), source=1)
    input = [10, 20, 30]
    call devmem_map(odd, DEVMEM_TO)
    call devmem_map(pointed, DEVMEM_TO)
    call devmem_map(dummy, DEVMEM_TO)
    call devmem_map(module_array, DEVMEM_TO)
    !$omp target
    odd(-3, 0) = odd(2, 1) + 1
    pointed(9) = pointed(7) + 2
    module_array(0) = module_array(2) + 3
    !$omp end target
    call add_assumed_shape(dummy, input)
    call check(all(odd == 1) .and. all(pointed == 1) .and. all(dummy == 1) .and. &
               all(module_array == 1), 'kernels copy nothing back')
    call devmem_unmap(odd, DEVMEM_FROM)
    call devmem_unmap(pointed, DEVMEM_FROM)
    call devmem_unmap(dummy, DEVMEM_FROM)
    call devmem_unmap(module_array, DEVMEM_FROM)
    call check(odd(-3, 0) == 2 .and. sum(odd) == 13, 'an allocatable with odd bounds')
    call check(all(pointed == [1, 1, 3]), 'a pointer')
    call check(all(dummy == [11, 21, 31]), 'assumed-shape arguments')
    call check(all(module_array == [4, 1, 1]), 'a module variable')
    call check(.not. (is_mapped(odd) .or. is_mapped(input)), 'an unmap ends the mapping')
    deallocate (pointed, module_array)
  end subroutine

  subroutine add_assumed_shape(total, input)
    integer, intent(inout) :: total(:)
    integer, intent(in) :: input(:)
    integer :: i

    call devmem_map(input, DEVMEM_TO)
    call check(is_mapped(input), 'an intent(in) argument is mapped')
    !$omp target
    do i = 1, size(total)
      total(i) = total(i) + input(i)
    end do
    !$omp end target
    call devmem_unmap(input, DEVMEM_RELEASE)
  end subroutine

  ! Only a directive can bring the device's own descriptor of such an array up to date.
  subroutine declared_module_variable()
    allocate (declared_array(-1:1), source=5)
    call devmem_map(declared_array, DEVMEM_TO)
    !$omp target data map(alloc: declared_array)
    !$omp target
    call double_declared_array()
    !$omp end target
    !$omp end target data
    call check(all(declared_array == 5), 'the directive copies no element')
    call devmem_unmap(declared_array, DEVMEM_FROM)
    call check(all(declared_array == [10, 5, 5]), 'a declare target allocatable')
    deallocate (declared_array)
  end subroutine

  subroutine double_declared_array()
    !$omp declare target
    declared_array(-1) = 2*declared_array(-1)
  end subroutine

  subroutine counts_are_shared()
    integer :: a(4)

    a = 1
    !$omp target enter data map(to: a)
    call devmem_map(a, DEVMEM_TO)
    call add_on_device(a, 4, 1)
    call devmem_unmap(a, DEVMEM_FROM)
    call check(all(a == 1) .and. is_mapped(a), 'only the last unmap copies')
    call devmem_unmap(a, DEVMEM_FROM)
    call check(all(a == 2) .and. .not. is_mapped(a), "an unmap ends a directive's mapping")
  end subroutine

  subroutine scalars_and_characters()
    complex(real64) :: z
    character(len=5) :: word
    character(len=:), allocatable :: words(:)

    z = (1, 2)
    word = 'hello'
    allocate (character(len=3) :: words(2))
    words(:) = ['abc', 'def']
    call devmem_map(z, DEVMEM_TO)
    call devmem_map(word, DEVMEM_TO)
    call devmem_map(words, DEVMEM_TO)
    z = 0
    word = ''
    words(:) = '...'
    call devmem_sync(words, DEVMEM_FROM)
    call check(all(words == ['abc', 'def']), 'an array of strings')
    words(:) = '...'
    call devmem_unmap(z, DEVMEM_FROM)
    call devmem_unmap(word, DEVMEM_FROM)
    call devmem_unmap(words, DEVMEM_FROM)
    call check(nint(z%re) == 1 .and. nint(z%im) == 2, 'a complex scalar')
    call check(word == 'hello' .and. all(words == ['abc', 'def']), 'characters')
  end subroutine

  subroutine components()
    type(mesh) :: grid
    integer :: other(2)

    allocate (grid%cells(0:2), grid%weights(3), source=2)
    grid%count = 3
    other = 0
    call devmem_map(grid, DEVMEM_TO)
    call check(.not. is_mapped(grid%cells), 'a derived type is mapped without its components')
    call devmem_attach(grid, grid%cells, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'devmem_attach: ', 'an unmapped component')
    call devmem_attach(grid, other, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'no allocatable or pointer component', 'a stranger')
    call devmem_map(grid%cells, DEVMEM_TO)
    call devmem_map(grid%weights, DEVMEM_TO)
    call devmem_attach(grid, grid%cells)
    call devmem_attach(grid, grid%weights)
    !$omp target
    grid%cells(0) = grid%count*grid%weights(3)
    grid%count = 4
    !$omp end target
    call devmem_sync(grid, DEVMEM_FROM)
    call check(grid%count == 4 .and. all(grid%cells == 2), "a sync keeps the host's descriptors")
    call devmem_detach(grid, grid%cells)
    call devmem_detach(grid, grid%weights)
    call devmem_unmap(grid%cells, DEVMEM_FROM)
    call devmem_unmap(grid%weights, DEVMEM_RELEASE)

    deallocate (grid%weights)
    allocate (grid%weights, source=[5, 6, 7, 8, 9])
    call devmem_map(grid%weights, DEVMEM_TO)
    call devmem_attach(grid, grid%weights)
    !$omp target
    grid%count = size(grid%weights)*grid%weights(5)
    !$omp end target
    call devmem_detach(grid, grid%weights)
    call devmem_unmap(grid%weights, DEVMEM_RELEASE)
    call devmem_unmap(grid, DEVMEM_FROM)
    call check(grid%count == 45 .and. size(grid%weights) == 5, 'an attach sends the new bounds')
    call check(all(grid%cells == [6, 2, 2]), 'a kernel follows attached components')
    deallocate (grid%weights)
  end subroutine

  subroutine nothing_to_map()
    integer, allocatable :: a(:, :), scalar
    integer, pointer :: p(:)
    character(len=0) :: blank(2)

    nullify (p)
    call devmem_map(p, DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not associated', 'a disassociated pointer')
    call devmem_map(scalar, DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not allocated', 'an unallocated scalar')
    allocate (a(2, 2))
    deallocate (a)
    call devmem_sync(a, DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'devmem_sync: the array is not allocated', 'freed')

    allocate (a(0, 3))
    call devmem_map(a, DEVMEM_TO)
    call devmem_sync(a, DEVMEM_FROM)
    call devmem_map(blank, DEVMEM_TO)
    call check(.not. is_mapped(a), 'an empty array is not mapped')
    call devmem_unmap(a, DEVMEM_FROM)
  end subroutine

  subroutine arguments()
    integer :: a(4)
    character(len=10) :: short

    a = 0
    errmsg = 'untouched'
    call devmem_map(a, DEVMEM_TO, device=1, stat=stat, errmsg=errmsg)
    call check(stat == DEVMEM_OK .and. errmsg == 'untouched', 'a success leaves errmsg alone')
    call check(devmem_is_present(a, 1) .and. .not. is_mapped(a), 'device= is followed')
    call omp_set_default_device(1)
    call devmem_unmap(a, DEVMEM_RELEASE)
    call omp_set_default_device(0)
    call check(.not. is_mapped(a) .and. devmem_device_count() == 2, "OpenMP's default device")

    call devmem_sync(a(::2), DEVMEM_TO, device=omp_get_initial_device(), stat=stat)
    call check(stat == DEVMEM_OK, "a rectangle on OpenMP's initial device does nothing")
    call devmem_map(a, DEVMEM_TO, device=99, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NO_DEVICE, '99', 'no such device')
    call devmem_map(a, DEVMEM_FROM, stat=stat, errmsg=short)
    call check(stat == DEVMEM_ERR_DIRECTION .and. short == 'devmem_map', 'errmsg is cut to fit')
  end subroutine
end module mapping_cases
