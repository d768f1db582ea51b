# The MPI layer, on several ranks of this machine.
if(NOT TARGET devmem_mpi OR NOT MPIEXEC_EXECUTABLE)
    add_test(NAME mpi COMMAND sh -c "echo 'skipped: no MPI was found'; exit 77")
    set_tests_properties(mpi PROPERTIES LABELS mpi SKIP_RETURN_CODE 77)
    return()
endif()

add_test_program(mpi main.c borrowing.c failures.c messages.c plan_failures.c plans.c ring.c)
target_link_libraries(mpi PRIVATE devmem::mpi)

function(add_mpi_test name device label script)
    add_test(NAME mpi.${name}.${device}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}}
                     MPIEXEC=${MPIEXEC_EXECUTABLE} sh ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(mpi.${name}.${device} PROPERTIES
        LABELS "mpi;${label}" PROCESSORS 2 SKIP_RETURN_CODE 77)
endfunction()

foreach(device emulated host standin_cuda)
    add_mpi_test(pair ${device} api launch.sh 2 $<TARGET_FILE:mpi>)
endforeach()
add_mpi_test(pair gpu gpu launch.sh 2 $<TARGET_FILE:mpi>)
add_mpi_test(ring_of_1 emulated api launch.sh 1 $<TARGET_FILE:mpi> ring)
add_mpi_test(ring_of_4 emulated api launch.sh 4 $<TARGET_FILE:mpi> ring)
add_mpi_test(large emulated_large "large;slow" launch.sh 2 $<TARGET_FILE:mpi> large)
set_tests_properties(mpi.large.emulated_large PROPERTIES RESOURCE_LOCK much_memory)
if(TARGET example_heat_mpi)
    add_mpi_test(heat emulated example heat.sh $<TARGET_FILE:example_heat_mpi>)
endif()

# The rest run or link this build's files with no sanitizer's runtime.
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    return()
endif()

if(TARGET example_heat_mpi)
    add_executable(exact_heat_mpi ${PROJECT_SOURCE_DIR}/examples/heat_mpi.c)
    _devmem_own_code(exact_heat_mpi)
    target_link_libraries(exact_heat_mpi PRIVATE devmem::mpi m)
    devmem_enable_offload(exact_heat_mpi CHECK)
    set_target_properties(exact_heat_mpi PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    set(checked 4 $<TARGET_FILE:devmem_cli> run --fail-on-warnings)
    add_mpi_test(heat_checked emulated checker launch.sh ${checked} $<TARGET_FILE:example_heat_mpi>)
    add_mpi_test(heat_exact emulated checker launch.sh ${checked} $<TARGET_FILE:exact_heat_mpi>)
endif()

add_mpi_test(mpich emulated "slow;toolchain" mpich.sh ${CMAKE_C_COMPILER} $<TARGET_FILE_DIR:devmem>
             $<TARGET_FILE:test_support>)
