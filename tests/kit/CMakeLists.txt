# The kit: a relocatable folder that tests devmem on a GPU node. See docs/gpu-node.md.
if(NOT DEVMEM_BUILD_EXAMPLES)
    return()
endif()

find_program(DEVMEM_PATCHELF patchelf)
find_library(DEVMEM_GCN_PLUGIN libgomp-plugin-gcn.so.1)
mark_as_advanced(DEVMEM_PATCHELF DEVMEM_GCN_PLUGIN)
get_target_property(image example_devices DEVMEM_OFFLOAD_TARGET)

set(obstacle "")
if(NOT DEVMEM_PATCHELF)
    set(obstacle "patchelf is not installed")
elseif(NOT DEVMEM_NVPTX_PLUGIN)
    set(obstacle "libgomp's nvptx plugin is not installed")
elseif(image STREQUAL "none")
    set(obstacle "this build's kernels have no image for a GPU")
endif()

# Every program and shared library that is defined in the directory or below it. Those that use MPI
# stay behind, since they must be built with the node's own. So do those for ASan and Valgrind, whose
# tests the kit leaves out.
function(_devmem_kit_binaries out directory)
    set(files "")
    get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        get_target_property(libraries ${target} LINK_LIBRARIES)
        if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$"
           AND NOT libraries MATCHES "devmem::(fortran_)?mpi|MPI::"
           AND NOT target MATCHES "^mistakes_(asan|valgrind)$")
            list(APPEND files $<TARGET_FILE:${target}>)
        endif()
    endforeach()
    get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
    foreach(child IN LISTS children)
        _devmem_kit_binaries(below ${child})
        list(APPEND files ${below})
    endforeach()
    set(${out} ${files} PARENT_SCOPE)
endfunction()

# Writes what pack.cmake needs to know of this build, once every target exists.
function(_devmem_kit_describe obstacle)
    _devmem_kit_binaries(binaries ${PROJECT_SOURCE_DIR})
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/kit-$<CONFIG>.cmake CONTENT "\
set(obstacle [[${obstacle}]])
set(source [[${PROJECT_SOURCE_DIR}]])
set(build [[${PROJECT_BINARY_DIR}]])
set(binaries [[${binaries}]])
set(library [[$<TARGET_SONAME_FILE:devmem>]])
set(commands [[$<TARGET_FILE:devmem_cli>;$<TARGET_FILE:devmem_source_lines>]])
set(plugin [[${DEVMEM_NVPTX_PLUGIN}]])
set(gcn_plugin [[${DEVMEM_GCN_PLUGIN}]])
set(standin_hsa [[$<TARGET_FILE_DIR:standin_hsa>]])
set(standin_plugin [[$<TARGET_FILE_DIR:standin_plugin>]])
set(patchelf [[${DEVMEM_PATCHELF}]])
set(strip [[${CMAKE_STRIP}]])
set(version [[${PROJECT_VERSION}]])
set(compiler [[${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}]])
set(CTEST_CONFIGURATION_TYPE [[$<CONFIG>]])
include([[${PROJECT_SOURCE_DIR}/tests/kit/pack.cmake]])
")
endfunction()
cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]]
                                         CALL _devmem_kit_describe [[${obstacle}]])")

set(command sh ${CMAKE_CURRENT_SOURCE_DIR}/test.sh ${CMAKE_COMMAND}
    ${PROJECT_BINARY_DIR}/kit-$<CONFIG>.cmake)
add_test(NAME kit COMMAND ${command})
add_test(NAME kit.all COMMAND ${command} all)
# The cost starts it early, so that the run does not end with one core idle.
set_tests_properties(kit PROPERTIES LABELS kit COST 10)
set_tests_properties(kit.all PROPERTIES LABELS "kit;slow")
if(obstacle)
    message(STATUS "devmem: no kit for a GPU node: ${obstacle}")
    set_tests_properties(kit kit.all PROPERTIES DISABLED ON)
endif()
