# What every benchmark shares with the programs that must not link devmem.
add_library(bench_common STATIC driver.c timing.c)
_devmem_own_code(bench_common)
target_link_libraries(bench_common PUBLIC ${CMAKE_DL_LIBS})
if(TARGET test_cuda_header)
    target_compile_definitions(bench_common PRIVATE HAS_CUDA_HEADER)
    target_include_directories(bench_common SYSTEM PRIVATE ${DEVMEM_CUDA_HEADER_DIR})
endif()

# The benchmarks, which `./dev bench` and the kit find by their names.
function(add_benchmark name)
    add_executable(bench_${name} ${ARGN} harness.c)
    _devmem_own_code(bench_${name})
    _devmem_own_directives(bench_${name})
    target_include_directories(bench_${name} PRIVATE ../support)
    target_link_libraries(bench_${name} PRIVATE bench_common devmem::devmem OpenMP::OpenMP_C
                                                Threads::Threads m)
    set_target_properties(bench_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_benchmark(core core.c)
add_benchmark(arrays arrays.c)

# It needs a launcher, so its name keeps it apart from the others.
if(TARGET devmem_mpi)
    add_benchmark(exchange exchange.c)
    target_link_libraries(bench_exchange PRIVATE devmem::mpi)
    set_target_properties(bench_exchange PROPERTIES OUTPUT_NAME mpi_bench_exchange)
endif()

add_benchmark(tracking tracking.c)
target_sources(bench_tracking PRIVATE ../support/access_model.c)

add_benchmark(scale scale.c)
target_sources(bench_scale PRIVATE ../stress/scale/crowds.c)
target_link_libraries(bench_scale PRIVATE test_support)

add_benchmark(pipelines pipelines.c spin.c)
devmem_enable_offload(bench_pipelines)

add_benchmark(queues queues/main.c queues/emulated.c queues/gpu.c queues/work.c spin.c)
devmem_enable_offload(bench_queues)

if(NOT _devmem_runtime STREQUAL "libgomp")
    return()
endif()

# It only counts, so it is a test too.
add_benchmark(queues_standin queues/standin.c queues/work.c)
target_compile_definitions(bench_queues_standin PRIVATE STANDIN_CUDA="$<TARGET_FILE:standin_cuda>")
add_dependencies(bench_queues_standin standin_cuda)
add_test(NAME bench.queues_standin
         COMMAND ${CMAKE_COMMAND} -E env ${user_settings} $<TARGET_FILE:bench_queues_standin>)
set_tests_properties(bench.queues_standin PROPERTIES LABELS bench)

# Two examples, built for the checker's exact mode.
if(DEVMEM_BUILD_EXAMPLES AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
    set(examples ${PROJECT_SOURCE_DIR}/examples)
    add_executable(exact_heat ${examples}/heat.c)
    add_executable(exact_cg ${examples}/cg/main.c ${examples}/cg/market.c ${examples}/cg/matrix.c
                   ${examples}/cg/solver.c)
    foreach(program exact_heat exact_cg)
        _devmem_own_code(${program})
        target_link_libraries(${program} PRIVATE devmem::devmem m)
        devmem_enable_offload(${program} CHECK)
        set_target_properties(${program} PROPERTIES
            EXPORT_COMPILE_COMMANDS OFF
            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    endforeach()
endif()

# The rest launch kernels through NVIDIA's driver, or its stand-in.
get_target_property(image bench_queues DEVMEM_OFFLOAD_TARGET)
if(NOT image MATCHES "nvptx|custom")
    message(STATUS "devmem: no benchmarks of whole programs: kernels have no image for NVIDIA GPUs")
    return()
endif()
add_subdirectory(programs)

add_test(NAME bench.counts
         COMMAND ${CMAKE_COMMAND} -E env ${user_settings} $<TARGET_FILE:bench_counts>)
set_tests_properties(bench.counts PROPERTIES LABELS bench)

# A GPU node is no place to debug the benchmarks, so what they do there is tested on the stand-in.
foreach(case IN ITEMS refusals programs failing_way others)
    add_test(NAME bench.standin.${case}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings}
                     sh ${CMAKE_CURRENT_SOURCE_DIR}/on_standin.sh ${PROJECT_BINARY_DIR}/tests
                     $<TARGET_FILE_DIR:standin_cuda> ${case})
    set_tests_properties(bench.standin.${case} PROPERTIES LABELS bench)
endforeach()
set_property(TEST bench.standin.programs bench.standin.failing_way bench.standin.others
             APPEND PROPERTY LABELS slow)
