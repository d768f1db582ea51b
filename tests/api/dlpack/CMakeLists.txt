find_path(DEVMEM_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
mark_as_advanced(DEVMEM_DLPACK_INCLUDE_DIR)
if(DEVMEM_DLPACK_INCLUDE_DIR)
    include_directories(SYSTEM ${DEVMEM_DLPACK_INCLUDE_DIR})
    add_test_program(dlpack suite.c export.c import.c lifetime.c)
    run_on_devices(dlpack api emulated emulated_unpooled host standin_cuda standin_cuda_portable
                   generic shared_memory standin_hsa gpu gpu_portable)

    add_test_program(dlpack_private private.c ${PROJECT_SOURCE_DIR}/src/interop/dlpack_devices.c)
    target_include_directories(dlpack_private PRIVATE ${PROJECT_SOURCE_DIR}/src)
    add_test(NAME dlpack.private COMMAND dlpack_private)
    set_tests_properties(dlpack.private PROPERTIES LABELS unit)
else()
    add_test(NAME dlpack COMMAND sh -c "echo skipped: this needs dlpack/dlpack.h && exit 77")
    set_tests_properties(dlpack PROPERTIES LABELS api SKIP_RETURN_CODE 77)
endif()

if(_devmem_runtime STREQUAL "libomptarget")
    return() # the rest needs the emulator
endif()

# The interpreter is chosen when the test runs, so that the kit can use its node's.
function(add_array_test package device label)
    set(name dlpack.${package}.${device})
    add_test(NAME ${name}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}}
                     sh ${CMAKE_CURRENT_SOURCE_DIR}/python.sh ${CMAKE_CURRENT_SOURCE_DIR}/arrays.py
                     ${package} ${PROJECT_SOURCE_DIR}/examples/dlpack/devmem_dlpack.py
                     $<TARGET_FILE:devmem>)
    set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)
    if(label STREQUAL "gpu")
        set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
    endif()
    if(CMAKE_C_FLAGS MATCHES "-fsanitize") # whose runtime has to be loaded first
        set_tests_properties(${name} PROPERTIES DISABLED ON)
    endif()
endfunction()

add_array_test(numpy emulated api)
add_array_test(numpy host api)
add_array_test(torch emulated api)
add_array_test(cupy gpu gpu)
add_array_test(torch gpu gpu)
