! Sections with gaps. Fortran's own assignment to each section gives the expected result.
module section_cases
  use, intrinsic :: iso_fortran_env, only: int64
  use checks
  use devmem
  implicit none
  private
  public :: run_section_cases

  type :: particle
    integer :: id, position(3)
  end type

contains

  subroutine run_section_cases()
    call every_triplet()
    call component_sections()
    call many_dimensions()
    call refusals()
  end subroutine

  ! Each dimension is whole, one element, a part, strided or reversed, in every combination.
  subroutine every_triplet()
    integer, parameter :: first(6) = [-1, 2, 0, -1, 3, 3], last(6) = [3, 2, 2, 3, -1, 0]
    integer, parameter :: step(6) = [1, 1, 1, 2, -1, -3]
    integer, dimension(-1:3, -1:3, -1:3) :: a, numbers, expected
    integer :: i, j, k, wrong
    integer(int64) :: before

    numbers = reshape([(i, i=1, size(a))], shape(a))
    a = 0
    wrong = 0
    call devmem_map(a, DEVMEM_TO)
    do k = 1, 6
      do j = 1, 6
        do i = 1, 6
          associate (part => a(first(i):last(i):step(i), first(j):last(j):step(j), &
                               first(k):last(k):step(k)))
            a = 0
            call devmem_sync(a, DEVMEM_TO)
            part = 1
            expected = a*numbers

            a = numbers
            before = bytes_moved()
            call devmem_sync(part, DEVMEM_TO)
            if (bytes_moved() - before /= 4*size(part)) wrong = wrong + 1
            call devmem_sync(a, DEVMEM_FROM)
            if (any(a /= expected)) wrong = wrong + 1

            a = -1
            call devmem_sync(part, DEVMEM_FROM)
            if (any(a /= merge(expected, -1, expected > 0))) wrong = wrong + 1
          end associate
        end do
      end do
    end do
    call devmem_unmap(a, DEVMEM_FROM)
    call check(wrong == 0, 'a section moves its own elements, and no others')
  end subroutine

  ! gfortran has no way to pass these that is both in place and harmless.
  subroutine component_sections()
    type(particle), allocatable, target :: p(:)
    integer, pointer :: seconds(:)
    integer :: i

    p = [(particle(i, 10*i), i=1, 4)]
    call devmem_map(p, DEVMEM_TO)
    p%id = 0
    call devmem_sync(p%position(2), DEVMEM_FROM, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'component section', 'syncing components')
    seconds => p%position(2)
    call devmem_sync(seconds(2:3), DEVMEM_FROM, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'component section', 'a pointer to components')
    call check(.not. logical(devmem_is_present(p%position(2))), 'their copy is not mapped')
    call check(all(p%id == 0) .and. all(p%position(1) == [10, 20, 30, 40]), 'the array is intact')
    call devmem_map(p(:)%id, DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'runs of 4 bytes that begin 16', 'mapping components')
    call devmem_unmap(p, DEVMEM_FROM)
    call check(all(p%id == [1, 2, 3, 4]), 'the whole array comes back')
    deallocate (p)
  end subroutine

  subroutine many_dimensions()
    integer, allocatable :: a(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)

    allocate (a(3, 3, 3, 3, 3, 3, 3, 3, 1, 1, 1, 1, 1, 1, 2), source=1)
    call devmem_map(a, DEVMEM_TO)
    a = 0
    call devmem_sync(a(::2, ::2, ::2, ::2, ::2, ::2, ::2, 1, :, :, :, :, :, :, 2), DEVMEM_FROM)
    call check(sum(a) == 2**7, 'gaps in seven dimensions of fifteen')
    call devmem_sync(a(::2, ::2, ::2, ::2, ::2, ::2, ::2, ::2, :, :, :, :, :, :, :), DEVMEM_FROM, &
                     stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_UNSUPPORTED, 'more than 7 dimensions', 'too many gaps')
    call devmem_unmap(a, DEVMEM_FROM)
  end subroutine

  subroutine refusals()
    integer :: a(4, 4)

    a = 1
    call devmem_map(a(1, :), DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not contiguous', 'mapping a row')
    call devmem_sync(a(1, :), DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'devmem_sync: the 52 bytes', 'an unmapped row')

    call devmem_map(a(4:1:-1, 1:2), DEVMEM_TO)
    call check(is_mapped(a(:, 1:2)) .and. .not. is_mapped(a), 'reversed columns are contiguous')
    call devmem_sync(a(1, :), DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_RANGE, 'one mapping', 'a row that leaves the mapping')
    call devmem_sync(a(1, 1:2), DEVMEM_ALLOC, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_DIRECTION, 'devmem_sync: ', 'a rectangle with a bad direction')
    call devmem_sync(2*a(:, 1), DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_NOT_MAPPED, 'not mapped', 'an expression')
    call devmem_unmap(a(1, 1:2), DEVMEM_FROM, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'not contiguous', 'unmapping a row')
    call assumed_size(a)
    call devmem_sync(a(3:1, :), DEVMEM_TO, stat=stat)
    call check(stat == DEVMEM_OK, 'a section with a negative extent is empty')
    call devmem_unmap(a(:, 1:2), DEVMEM_RELEASE)
  end subroutine

  subroutine assumed_size(a)
    integer, intent(inout) :: a(4, *)

    call devmem_map(a, DEVMEM_TO, stat=stat, errmsg=errmsg)
    call check_refusal(DEVMEM_ERR_ARGUMENT, 'assumed-size', 'an assumed-size array')
    call devmem_sync(a(2, 1:2), DEVMEM_TO, stat=stat)
    call check(stat == DEVMEM_OK, 'a section of an assumed-size array')
  end subroutine
end module section_cases
