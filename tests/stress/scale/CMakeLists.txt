# Ten times the usual size. Each program caps its own memory and processor time.
set(on_many ${on_emulated_large} DEVMEM_EMULATE_MEMORY=1G)
set(on_huge ${on_emulated_large})
set(on_devices DEVMEM_TEST_MODULE=EMULATED OMP_NUM_THREADS=2)

function(add_scale_test name label)
    add_test_program(scale_${name} ${name}.c ${ARGN})
    add_test(NAME scale.${name} COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${name}}
                                        $<TARGET_FILE:scale_${name}>)
    set_tests_properties(scale.${name} PROPERTIES
        LABELS "${label}" TIMEOUT 280 SKIP_RETURN_CODE 77)
endfunction()

add_scale_test(many "large;slow" crowds.c)

add_scale_test(devices large)
devmem_enable_offload(scale_devices)

add_scale_test(huge slow)
set_tests_properties(scale.huge PROPERTIES RUN_SERIAL ON)

# Only the functions that it calls are linked, so it needs no more of the library.
add_scale_test(handle_table large ${PROJECT_SOURCE_DIR}/src/base/handles.c
               ${PROJECT_SOURCE_DIR}/src/base/lock.c)
target_include_directories(scale_handle_table PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(scale_handle_table PRIVATE -ffunction-sections)
target_link_options(scale_handle_table PRIVATE LINKER:--gc-sections)
