# Failing each of the shipped library's requests in turn.
add_library(fault_sweep STATIC driver_calls.c imports.c injection.c leaks.c state.c steps.c sweep.c)
_devmem_own_code(fault_sweep)
target_include_directories(fault_sweep PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fault_sweep PUBLIC test_support)

# The program fails unless its steps call each function that `map` exports.
function(add_fault_program name map)
    add_test_program(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE fault_sweep)
    set(map ${PROJECT_SOURCE_DIR}/src/${map})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${map})
    file(READ ${map} text)
    string(REGEX MATCHALL "devmem_[a-z0-9_]+" functions "${text}")
    list(JOIN functions " " functions)
    list(GET ARGN 0 main)
    set_source_files_properties(${main} PROPERTIES
        COMPILE_DEFINITIONS "PUBLIC_FUNCTIONS=\"${functions}\"")
endfunction()

add_fault_program(faults libdevmem.map main.c buffers.c by_address.c first_use.c pipelines.c
                  queues.c tracked.c)
# With cancellation on, the matrix copies with a call that can fail, in place of a directive.
run_on_devices(faults "api;proof" emulated standin_cuda
               SLOW emulated_unpooled emulated_cancellable standin_cuda_unpooled standin_cuda_no_plugin)

if(TARGET devmem_mpi)
    add_fault_program(mpi_faults interop/mpi/exports.map mpi.c)
    target_link_libraries(mpi_faults PRIVATE devmem::mpi)
    # With no launcher and no network.
    set(alone OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_osc=^ucx)
    foreach(device emulated standin_cuda)
        # Open MPI's jobs can fail to start if they share a folder.
        set(folder ${CMAKE_CURRENT_BINARY_DIR}/mpi_on_${device})
        file(MAKE_DIRECTORY ${folder})
        add_test(NAME mpi.faults.${device}
                 COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}} ${alone}
                         TMPDIR=${folder} $<TARGET_FILE:mpi_faults>)
        set_tests_properties(mpi.faults.${device} PROPERTIES LABELS "mpi;proof")
    endforeach()
    set_property(TEST mpi.faults.emulated APPEND PROPERTY LABELS slow)
endif()
