# The benchmarks, which `./dev bench` and the kit find by their names.
function(add_benchmark name)
    add_executable(bench_${name} ${name}.c harness.c)
    _devmem_own_code(bench_${name})
    target_include_directories(bench_${name} PRIVATE ../support)
    target_link_libraries(bench_${name} PRIVATE devmem::devmem OpenMP::OpenMP_C Threads::Threads m)
    set_target_properties(bench_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_benchmark(core)
add_benchmark(arrays)
