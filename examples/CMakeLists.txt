# Each example is one file, or one folder, that can be copied out of this tree.
set(self_checking map_compute_update alloc_only partial_update two_devices double_buffering heat
    tasks)
if(TARGET devmem::mpi)
    set(with_mpi heat_mpi)
endif()

foreach(example IN LISTS self_checking with_mpi ITEMS devices histogram)
    add_executable(example_${example} ${example}.c)
    _devmem_own_code(example_${example})
    target_link_libraries(example_${example} PRIVATE devmem::devmem)
    devmem_enable_offload(example_${example})
    set_target_properties(example_${example} PROPERTIES
        OUTPUT_NAME ${example}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
target_link_libraries(example_heat PRIVATE m)
target_link_libraries(example_histogram PRIVATE m)
if(with_mpi)
    target_link_libraries(example_heat_mpi PRIVATE devmem::mpi m)
endif()

# The kernel is in a library, and the program that calls it is compiled without OpenMP.
add_library(example_add_kernel SHARED add/add.c)
_devmem_own_code(example_add_kernel)
target_link_libraries(example_add_kernel PUBLIC devmem::devmem)
devmem_enable_offload(example_add_kernel)
add_executable(example_add add/main.c)
_devmem_own_code(example_add)
target_link_libraries(example_add PRIVATE example_add_kernel)
set_target_properties(example_add PROPERTIES
    OUTPUT_NAME add
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
list(APPEND self_checking add)

add_executable(example_cg cg/main.c cg/market.c cg/matrix.c cg/solver.c)
_devmem_own_code(example_cg)
target_link_libraries(example_cg PRIVATE devmem::devmem m)
devmem_enable_offload(example_cg)
set_target_properties(example_cg PROPERTIES
    OUTPUT_NAME cg
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

add_subdirectory(cpp)
add_subdirectory(fortran)
add_subdirectory(cuda_interop)
add_subdirectory(module)
_devmem_own_code(threaded_module)

if(DEVMEM_BUILD_TESTS)
    add_subdirectory(tests)
endif()
