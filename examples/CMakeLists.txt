# Each example is one file that can be copied out of this tree.
set(self_checking map_compute_update alloc_only partial_update two_devices)

foreach(example IN LISTS self_checking ITEMS devices histogram)
    add_executable(example_${example} ${example}.c)
    _devmem_own_code(example_${example})
    target_link_libraries(example_${example} PRIVATE devmem::devmem)
    devmem_enable_offload(example_${example})
    set_target_properties(example_${example} PROPERTIES
        OUTPUT_NAME ${example}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
target_link_libraries(example_histogram PRIVATE m)

if(DEVMEM_BUILD_TESTS)
    add_subdirectory(tests)
endif()
