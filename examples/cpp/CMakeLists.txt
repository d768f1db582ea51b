include(compiler.cmake)
if(NOT CMAKE_CXX_COMPILER_LOADED)
    return()
endif()

add_executable(example_tunnelling tunnelling.cpp)
_devmem_own_code(example_tunnelling)
target_link_libraries(example_tunnelling PRIVATE devmem::devmem)
devmem_enable_offload(example_tunnelling)
set_target_properties(example_tunnelling PROPERTIES
    OUTPUT_NAME tunnelling
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

# It checks its own answer, so examples/tests runs it on each kind of device.
set(self_checking ${self_checking} tunnelling PARENT_SCOPE)
