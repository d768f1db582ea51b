# Each example is one file, or one folder, that can be copied out of this tree.
set(self_checking map_compute_update alloc_only partial_update two_devices double_buffering heat
    tasks)
if(TARGET devmem::mpi)
    set(with_mpi heat_mpi)
endif()

# Makes the target example_NAME, a program with kernels, in the build's folder of examples.
function(_devmem_add_example name library)
    add_executable(example_${name} ${ARGN})
    target_link_libraries(example_${name} PRIVATE ${library})
    devmem_enable_offload(example_${name})
    set_target_properties(example_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

foreach(example IN LISTS self_checking with_mpi ITEMS devices histogram)
    _devmem_add_example(${example} devmem::devmem ${example}.c)
    _devmem_own_code(example_${example})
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

_devmem_add_example(cg devmem::devmem cg/main.c cg/market.c cg/matrix.c cg/solver.c)
_devmem_own_code(example_cg)
target_link_libraries(example_cg PRIVATE m)

# The tutorial has its reader link these. Here they are only compiled, for the warnings.
add_library(example_tutorial OBJECT
    tutorial/directives.c tutorial/mapped.c tutorial/plate.c tutorial/tracked.c)
_devmem_own_code(example_tutorial)
target_link_libraries(example_tutorial PRIVATE devmem::devmem)
devmem_enable_offload(example_tutorial)

add_subdirectory(cpp)
add_subdirectory(fortran)
add_subdirectory(cuda_interop)
add_subdirectory(module)
_devmem_own_code(threaded_module)

if(DEVMEM_BUILD_TESTS)
    add_subdirectory(tests)
endif()
