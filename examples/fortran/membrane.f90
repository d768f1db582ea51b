! The wave equation on a square membrane with fixed edges, solved by leapfrog steps.
!
! The field stays on the device. After each step only one line of sensors comes back, which is a
! section with gaps. The program finds the membrane's frequency from the sensors, and compares that
! and the final field with the exact solution.
!
!     gfortran -O2 membrane.f90 -o membrane $(devmem flags gfortran)
!     ./membrane [CELLS]
program membrane
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use devmem
  implicit none

  real(real64), parameter :: pi = acos(-1.0_real64), duration = 2, courant = 0.5_real64
  ! The angular frequency of the mode sin(pi x) sin(2 pi y).
  real(real64), parameter :: omega = pi*sqrt(5.0_real64)
  ! The field has two time levels, which take turns at being the newer one.
  real(real64), allocatable :: u(:, :, :), mode(:, :), signal(:)
  real(real64) :: dt, measured, field_error
  integer :: n, steps, step, now, i, j, stat
  character(len=300) :: errmsg
  type(devmem_pool_stats) :: stats

  n = cells_from_arguments()
  dt = courant/n
  steps = nint(duration/dt)
  allocate (u(0:n, 0:n, 0:1), mode(0:n, 0:n), signal(0:steps))
  do j = 0, n
    do i = 0, n
      mode(i, j) = sin(pi*i/n)*sin(2*pi*j/n)
    end do
  end do
  u(:, :, 0) = mode
  u(:, :, 1) = mode*cos(omega*dt)
  signal(0) = sensors(0)

  ! A full device is an error that the program can handle. The other calls stop at any error.
  call devmem_map(u, DEVMEM_TO, stat=stat, errmsg=errmsg)
  if (stat /= DEVMEM_OK) then
    write (error_unit, '(a)') trim(errmsg)
    if (stat == DEVMEM_ERR_DEVICE_MEMORY) write (error_unit, '(a)') 'Try fewer cells.'
    stop 1, quiet=.true.
  end if
  do step = 1, steps
    now = modulo(step, 2)
    call advance(u, n, now)
    call devmem_sync(u(n/2, :, now), DEVMEM_FROM)
    signal(step) = sensors(now)
  end do
  call devmem_unmap(u, DEVMEM_FROM)

  measured = angular_frequency(signal, dt)
  field_error = maxval(abs(u(:, :, modulo(steps, 2)) - mode*cos(omega*steps*dt)))
  call devmem_pool_get_stats(stats)
  print '(i0, a, i0, a, i0, a)', steps, ' steps on ', n, ' by ', n, ' cells'
  print '(a, f8.5, a, f8.5)', 'angular frequency', measured, ', exact', omega
  print '(a, es8.2)', 'largest error in the field ', field_error
  print '(i0, a, i0, a)', stats%bytes_to_device, ' bytes up, ', stats%bytes_from_device, ' down'
  ! The scheme is of second order. The test is written so that a NaN fails it.
  if (.not. (abs(measured - omega) < 10.0_real64/n**2 .and. field_error < 20.0_real64/n**2)) then
    error stop 'the result is too far from the exact solution'
  end if

contains

  integer function cells_from_arguments() result(cells)
    character(len=20) :: text
    integer :: iostat

    cells = 48
    if (command_argument_count() == 0) return
    call get_command_argument(1, text)
    read (text, '(i20)', iostat=iostat) cells
    if (iostat /= 0 .or. cells < 8 .or. cells > 100000 .or. command_argument_count() > 1) then
      write (error_unit, '(a)') 'usage: membrane [CELLS], with from 8 to 100000 cells along an edge'
      stop 2, quiet=.true.
    end if
  end function

  ! Replaces the older time level, which is `new`, with the next one.
  subroutine advance(field, cells, new)
    integer, value :: cells, new
    real(real64), intent(inout) :: field(0:cells, 0:cells, 0:1)
    integer :: x, y, old

    old = 1 - new
    !$omp target teams distribute parallel do simd collapse(2) private(x, y)
    do y = 1, cells - 1
      do x = 1, cells - 1
        field(x, y, new) = 2*field(x, y, old) - field(x, y, new) + courant**2* &
                           (field(x - 1, y, old) + field(x + 1, y, old) + field(x, y - 1, old) + &
                            field(x, y + 1, old) - 4*field(x, y, old))
      end do
    end do
  end subroutine

  ! How much of the mode the line of sensors sees.
  real(real64) function sensors(level)
    integer, intent(in) :: level

    sensors = dot_product(u(n/2, :, level), mode(n/2, :))
  end function

  ! Samples of a cosine have s(k - 1) + s(k + 1) = 2 cos(omega dt) s(k). This fits that factor.
  real(real64) function angular_frequency(s, interval)
    real(real64), intent(in) :: s(:), interval
    integer :: last

    last = size(s)
    angular_frequency = acos(dot_product(s(2:last - 1), s(1:last - 2) + s(3:last))/ &
                             (2*sum(s(2:last - 1)**2)))/interval
  end function
end program membrane
