! Runs every case, or with an argument one that needs a process of its own.
program fortran_api
  use checks
  use devmem
  use mapping_cases
  use memory_cases
  use queue_cases
  use section_cases
  implicit none
  character(len=20) :: name
  integer :: unmapped(3)

  call require_separate_memory()
  call get_command_argument(1, name)
  select case (name)
  case ('stop')
    print '(a)', 'before the failure'
    call devmem_sync(unmapped, DEVMEM_FROM, errmsg=errmsg)
    print '(a)', 'after the failure'
  case ('slow_link')
    call copy_over_slow_link()
  case default
    call run_mapping_cases()
    call run_section_cases()
    call run_queue_cases()
    call run_memory_cases()
  end select
  call report()
end program fortran_api
