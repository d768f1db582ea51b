# The stand-in driver under libgomp's real nvptx plugin, in programs that do not link devmem.

foreach(type IN ITEMS SHARED MODULE)
    string(TOLOWER standin_${type}_kernels library)
    add_library(${library} ${type} library.c)
    _devmem_own_code(${library})
    devmem_enable_offload(${library})
endforeach()

foreach(program IN ITEMS openmp openacc)
    add_executable(standin_${program} ${program}.c ../test_fixture.c)
    _devmem_own_code(standin_${program})
    target_link_libraries(standin_${program} PRIVATE standin_cuda PkgConfig::CMOCKA)
    devmem_enable_offload(standin_${program})
    run_on_devices(standin_${program} unit standin_h100)
endforeach()

target_link_libraries(standin_openmp PRIVATE standin_shared_kernels ${CMAKE_DL_LIBS})
target_compile_definitions(standin_openmp PRIVATE MODULE="$<TARGET_FILE:standin_module_kernels>")
add_dependencies(standin_openmp standin_module_kernels)

get_test_property(standin_openmp.standin_h100 DISABLED disabled)
if(NOT disabled)
    add_test(NAME standin_openmp.exit
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} $<TARGET_FILE:standin_openmp> exit)
    set_tests_properties(standin_openmp.exit PROPERTIES
        LABELS unit PASS_REGULAR_EXPRESSION "a kernel has exited" TIMEOUT 60)
endif()

# An image is for one of the two.
target_compile_options(standin_openacc PRIVATE -fno-openmp -fopenacc)
target_link_options(standin_openacc PRIVATE -fno-openmp -fopenacc)
# clang-tidy does not know these flags, and takes those of a neighbouring file instead.
set_target_properties(standin_openacc PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
