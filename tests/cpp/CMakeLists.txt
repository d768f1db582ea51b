# The C++ layer. This build is C++20; consumers/cpp.sh builds the same cases as C++17.

add_test(NAME cpp.interface
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/interface.sh ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(cpp.interface PROPERTIES LABELS cpp)

include(${PROJECT_SOURCE_DIR}/examples/cpp/compiler.cmake)
if(NOT CMAKE_CXX_COMPILER_LOADED)
    return()
endif()
set(CMAKE_CXX_STANDARD 20)

add_executable(cpp suite/all.cpp)
_devmem_own_code(cpp)
# Optimising the cases would only lengthen the build.
target_compile_options(cpp PRIVATE -O0 -g0)
target_link_libraries(cpp PRIVATE devmem::devmem ${CMAKE_DL_LIBS})
devmem_enable_offload(cpp)
run_on_devices(cpp cpp emulated standin_cuda gpu)

add_test(NAME cpp.refused COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/refused.sh ${CMAKE_CXX_COMPILER}
                                  -std=c++17 -I${PROJECT_SOURCE_DIR}/include)
set_tests_properties(cpp.refused PROPERTIES LABELS cpp)

add_executable(bench_cpp bench.cpp ../bench/harness.c)
_devmem_own_code(bench_cpp)
_devmem_own_directives(bench_cpp)
target_link_libraries(bench_cpp PRIVATE bench_common devmem::devmem OpenMP::OpenMP_C
                                        Threads::Threads m)
set_target_properties(bench_cpp PROPERTIES
    CXX_STANDARD 17 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
