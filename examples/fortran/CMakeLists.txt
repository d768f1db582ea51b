if(NOT TARGET devmem::fortran)
    return()
endif()

add_executable(example_membrane membrane.f90)
_devmem_own_fortran(example_membrane)
target_link_libraries(example_membrane PRIVATE devmem::fortran)
devmem_enable_offload(example_membrane)
set_target_properties(example_membrane PROPERTIES
    OUTPUT_NAME membrane
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
