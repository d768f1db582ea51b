# The GPU plugin, in front of libgomp's real plugins, on the stand-in drivers and on a GPU.

# This one has no kernel, so it also runs under the sanitizers.
add_test_program(plugin_memory memory_main.c pooling.c errors.c staging.c contexts.c cuda.c)
run_on_devices(plugin_memory "api;races" standin_cuda standin_gcn gpu)

add_test_program(plugin_launches launches.c cuda.c)
devmem_enable_offload(plugin_launches)
keep_counts_at_exit(plugin_memory plugin_launches)
run_on_devices(plugin_launches api standin_h100 gpu)

# ---- Programs that know nothing of devmem, under `devmem run --gpu` ----

add_executable(unchanged_c programs/steps.c)
add_library(unchanged_library MODULE programs/steps.c)
target_compile_definitions(unchanged_library PRIVATE main=run_steps)
add_executable(unchanged_loader programs/loader.c)
target_link_libraries(unchanged_loader PRIVATE ${CMAKE_DL_LIBS})
foreach(target IN ITEMS unchanged_c unchanged_library unchanged_loader)
    _devmem_own_code(${target})
endforeach()
devmem_enable_offload(unchanged_c)
devmem_enable_offload(unchanged_library)

add_executable(unchanged_without_image programs/steps.c)
_devmem_own_code(unchanged_without_image)
target_compile_options(unchanged_without_image PRIVATE -fopenmp -foffload=disable)
target_link_options(unchanged_without_image PRIVATE -fopenmp -foffload=disable)

get_target_property(image unchanged_c DEVMEM_OFFLOAD_TARGET)
_devmem_offload_probe(report unchanged_c)
_devmem_offload_values(kernel_flags "${report}" link)

# Builds a program with a compiler or a model that the project itself has no use for. `out` gets
# its path, or stays empty if it cannot be built here.
function(add_foreign_program out source compiler_name model)
    string(REGEX MATCH "^[0-9]+" major ${CMAKE_C_COMPILER_VERSION})
    find_program(DEVMEM_TEST_COMPILER_${out} NAMES ${compiler_name}-${major})
    mark_as_advanced(DEVMEM_TEST_COMPILER_${out})
    if(NOT DEVMEM_TEST_COMPILER_${out} OR NOT image MATCHES "nvptx")
        return()
    endif()
    list(TRANSFORM kernel_flags REPLACE "^-fopenmp$" ${model})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
    set(program ${CMAKE_CURRENT_BINARY_DIR}/unchanged_${out})
    add_custom_command(OUTPUT ${program} DEPENDS ${source} VERBATIM
        COMMAND ${DEVMEM_TEST_COMPILER_${out}} -O2 -Wall -Wextra -Wconversion
                $<IF:$<BOOL:${DEVMEM_WERROR}>,-Werror,-Wno-error> ${source} -o ${program}
                ${kernel_flags})
    add_custom_target(build_unchanged_${out} ALL DEPENDS ${program})
    set(${out} ${program} PARENT_SCOPE)
endfunction()

add_foreign_program(cxx steps.cpp g++ -fopenmp)
add_foreign_program(fortran steps.f90 gfortran -fopenmp)
add_foreign_program(openacc openacc.c gcc -fopenacc)

# Runs test_CASE of run_gpu.sh on the programs. It is disabled if one of them cannot be built.
function(add_run_test name case)
    set(command ${on_standin_h100} sh ${CMAKE_CURRENT_SOURCE_DIR}/run_gpu.sh ${case}
        $<TARGET_FILE:devmem_cli> ${ARGN})
    add_test(NAME run_gpu.${name} COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${command})
    set_tests_properties(run_gpu.${name} PROPERTIES LABELS plugin SKIP_RETURN_CODE 77)
    if(ARGN AND image MATCHES "nvptx")
        run_on_newer_libgomps(run_gpu.${name} ${command})
    else()
        set_tests_properties(run_gpu.${name} PROPERTIES DISABLED TRUE)
    endif()
endfunction()

add_run_test(c steps $<TARGET_FILE:unchanged_c>)
add_run_test(cxx steps ${cxx})
add_run_test(fortran steps ${fortran})
add_run_test(loaded_late steps $<TARGET_FILE:unchanged_loader> $<TARGET_FILE:unchanged_library>)
add_run_test(openacc openacc ${openacc})
add_run_test(trace trace $<TARGET_FILE:unchanged_c>)
add_run_test(warnings warnings $<TARGET_FILE:unchanged_c> $<TARGET_FILE:unchanged_without_image>)
add_run_test(processes processes $<TARGET_FILE:unchanged_c>)
if(TARGET example_histogram)
    add_run_test(demo demo $<TARGET_FILE:example_histogram>)
endif()
