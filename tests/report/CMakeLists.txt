# `devmem report` on programs whose waste is known line by line, on the emulator and on the
# stand-in CUDA driver.

set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)

add_executable(report_linked programs/linked.c)
target_link_libraries(report_linked PRIVATE devmem::devmem)
add_library(report_library MODULE programs/waste.c)
target_compile_definitions(report_library PRIVATE main=run_steps)
foreach(target IN ITEMS report_linked report_library)
    _devmem_own_code(${target})
    devmem_enable_offload(${target})
    target_compile_options(${target} PRIVATE -g)
endforeach()

get_target_property(image report_linked DEVMEM_OFFLOAD_TARGET)
_devmem_offload_probe(probe report_linked)
_devmem_offload_values(kernel_flags "${probe}" link)
string(REGEX MATCH "^[0-9]+" major ${CMAKE_C_COMPILER_VERSION})

# Runs test_CASE of report.sh. It is disabled where there are no kernels for the stand-in.
function(add_report_test name case)
    set(command OMP_WAIT_POLICY=passive STANDIN=$<TARGET_FILE_DIR:standin_cuda>
        sh ${CMAKE_CURRENT_SOURCE_DIR}/report.sh ${case} $<TARGET_FILE:devmem_cli> ${ARGN})
    add_test(NAME report.${name} COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${command})
    set_tests_properties(report.${name} PROPERTIES LABELS report)
    if(NOT image MATCHES "nvptx")
        set_tests_properties(report.${name} PROPERTIES DISABLED TRUE)
    elseif(name MATCHES "^(c_O2|fortran_O2|linked)$")
        run_on_newer_libgomps(report.${name} ${command})
    endif()
endfunction()

# Builds the source as a user would, with the options after it, and tests the advice on its lines.
function(add_lines_test name compiler_name source)
    find_program(DEVMEM_TEST_COMPILER_${compiler_name} NAMES ${compiler_name}-${major})
    mark_as_advanced(DEVMEM_TEST_COMPILER_${compiler_name})
    set(program ${CMAKE_CURRENT_BINARY_DIR}/waste_${name})
    add_report_test(${name} lines ${programs}/${source} ${program})
    if(NOT DEVMEM_TEST_COMPILER_${compiler_name} OR NOT image MATCHES "nvptx")
        set_tests_properties(report.${name} PROPERTIES DISABLED TRUE)
        return()
    endif()
    add_custom_command(OUTPUT ${program} DEPENDS ${programs}/${source} VERBATIM
        COMMAND ${DEVMEM_TEST_COMPILER_${compiler_name}} -g ${ARGN} -Wall -Wextra -Wconversion
                $<IF:$<BOOL:${DEVMEM_WERROR}>,-Werror,-Wno-error> ${programs}/${source}
                -o ${program} ${kernel_flags})
    add_custom_target(build_waste_${name} ALL DEPENDS ${program})
endfunction()

add_lines_test(c_O0 gcc waste.c -O0)
add_lines_test(c_O1 gcc waste.c -O1 -no-pie -Wl,-z,now)
add_lines_test(c_O2 gcc waste.c -O2)
add_lines_test(fortran_O0 gfortran waste.f90 -O0 -Wno-maybe-uninitialized)
add_lines_test(fortran_O2 gfortran waste.f90 -O2 -Wno-maybe-uninitialized)
add_lines_test(cxx_O2 g++ waste.cpp -O2)

add_report_test(linked linked ${programs}/linked.c $<TARGET_FILE:report_linked>)
add_report_test(loaded_late loaded_late ${programs}/waste.c $<TARGET_FILE:unchanged_loader>
                $<TARGET_FILE:report_library>)
add_report_test(ranks ranks ${programs}/waste.c $<TARGET_FILE:unchanged_loader>
                $<TARGET_FILE:report_library>)
add_report_test(no_lines no_lines $<TARGET_FILE:report_linked>)
add_report_test(ranking ranking)

foreach(case IN ITEMS arguments damaged_events old_directives routines verdicts limits)
    add_test(NAME report.written.${case}
             COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/written.sh ${case} $<TARGET_FILE:devmem_cli>)
    set_tests_properties(report.written.${case} PROPERTIES LABELS report)
endforeach()
