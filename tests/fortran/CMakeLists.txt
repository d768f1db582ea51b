# The Fortran modules. An image is slow to link, so one program has all the cases that need one.
if(NOT TARGET devmem_fortran)
    return()
endif()

add_library(fortran_checks STATIC checks.f90)
add_executable(fortran main.f90 kernels.f90 mapping.f90 memory.f90 queues.f90 sections.f90)
target_link_libraries(fortran_checks PUBLIC devmem::fortran)
# The cases pass unallocated arrays on purpose, and gfortran reads their bounds to describe them.
target_compile_options(fortran_checks PUBLIC -Wno-uninitialized -Wno-maybe-uninitialized)
target_link_libraries(fortran PRIVATE fortran_checks)
_devmem_own_fortran(fortran_checks)
_devmem_own_fortran(fortran)
devmem_enable_offload(fortran)
run_on_devices(fortran fortran emulated standin_cuda)

set(run ${CMAKE_COMMAND} -E env ${user_settings})
add_test(NAME fortran.checked COMMAND ${run} ${on_emulated} $<TARGET_FILE:devmem_cli> run --check
                                      -- $<TARGET_FILE:fortran>)
add_test(NAME fortran.slow_link COMMAND ${run} ${on_emulated} DEVMEM_EMULATE_LATENCY_US=900000
                                        $<TARGET_FILE:fortran> slow_link)
add_test(NAME fortran.stop COMMAND ${run} ${on_emulated} sh ${CMAKE_CURRENT_SOURCE_DIR}/stop.sh
                                   $<TARGET_FILE:fortran>)
add_test(NAME fortran.temporaries
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/temporaries.sh ${CMAKE_Fortran_COMPILER}
                 ${PROJECT_BINARY_DIR}/lib/devmem/fortran)
add_test(NAME fortran.interface COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/interface.sh)
set_tests_properties(fortran.checked fortran.slow_link fortran.stop fortran.temporaries
                     fortran.interface PROPERTIES LABELS fortran)
# The cases draw warnings on purpose, which must name the program's lines and not the library's.
set_tests_properties(fortran.checked PROPERTIES FAIL_REGULAR_EXPRESSION "mapping\\.c:")

if(TARGET example_membrane)
    # Threads that spin after each kernel would starve the tests that run beside this one.
    list(APPEND on_emulated OMP_WAIT_POLICY=passive)
    run_on_devices(example_membrane "example;fortran" emulated standin_h100)
endif()

if(TARGET devmem_fortran_mpi AND MPIEXEC_EXECUTABLE)
    add_executable(fortran_ranks ranks.f90)
    _devmem_own_fortran(fortran_ranks)
    target_link_libraries(fortran_ranks PRIVATE fortran_checks devmem::fortran_mpi)
    foreach(device emulated standin_cuda)
        add_test(NAME fortran.ranks.${device}
                 COMMAND ${run} ${on_${device}} MPIEXEC=${MPIEXEC_EXECUTABLE}
                         sh ${PROJECT_SOURCE_DIR}/tests/api/mpi/launch.sh 2
                         $<TARGET_FILE:fortran_ranks>)
        set_tests_properties(fortran.ranks.${device} PROPERTIES LABELS "fortran;mpi" PROCESSORS 2)
    endforeach()
endif()
