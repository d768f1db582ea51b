# One program in three builds, and the two benchmarks that run them.

function(add_way name)
    add_executable(program_${name} program.c workloads.c ${name}.c ${ARGN})
    _devmem_own_code(program_${name})
    target_include_directories(program_${name} PRIVATE ../../support)
    target_link_libraries(program_${name} PRIVATE bench_common)
endfunction()

# It must not link libdevmem, which would give it the GPU plugin.
add_way(directives kernels.c host_memory.c)
devmem_enable_offload(program_directives)

add_way(api kernels.c)
target_link_libraries(program_api PRIVATE devmem::devmem)
devmem_enable_offload(program_api)

add_way(cuda_loop host_kernels.c host_memory.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.ptx)
file(READ kernels.ptx ptx HEX)
string(REGEX REPLACE ".." "0x\\0," ptx "${ptx}")
file(CONFIGURE OUTPUT kernels_ptx.h CONTENT "static const char kernels_ptx[] = {${ptx}0};\n")
target_include_directories(program_cuda_loop PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

find_program(DEVMEM_PTXAS ptxas)
mark_as_advanced(DEVMEM_PTXAS)
add_test(NAME bench.ptx COMMAND ${DEVMEM_PTXAS} --gpu-name sm_80 --warning-as-error
                                --output-file kernels.cubin ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx)
set_tests_properties(bench.ptx PROPERTIES LABELS bench)
if(NOT DEVMEM_PTXAS)
    set_tests_properties(bench.ptx PROPERTIES DISABLED ON)
endif()

function(add_program_benchmark name source)
    add_executable(bench_${name} ${source} runner.c)
    _devmem_own_code(bench_${name})
    target_link_libraries(bench_${name} PRIVATE bench_common m)
    target_compile_definitions(bench_${name} PRIVATE
        DEVMEM_COMMAND="$<TARGET_FILE:devmem_cli>"
        PROGRAM_DIRECTIVES="$<TARGET_FILE:program_directives>"
        PROGRAM_API="$<TARGET_FILE:program_api>"
        PROGRAM_CUDA_LOOP="$<TARGET_FILE:program_cuda_loop>"
        STANDIN_CUDA_FOLDER="$<TARGET_FILE_DIR:standin_cuda>")
    add_dependencies(bench_${name} devmem_cli program_directives program_api program_cuda_loop
                     standin_cuda)
    set_target_properties(bench_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_program_benchmark(programs times.c)
add_program_benchmark(counts counts.c)
