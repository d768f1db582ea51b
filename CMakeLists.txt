cmake_minimum_required(VERSION 3.21)

# The version stands once, in the public header.
file(STRINGS include/devmem.h version_lines REGEX "^#define DEVMEM_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version_lines REPLACE "^.* " "")
list(JOIN version_lines "." version)

project(devmem VERSION ${version} LANGUAGES C
        DESCRIPTION "Device memory for OpenMP offload programs")

# AUTO leaves a part out if the command's libraries are missing, where ON makes that an error.
set(DEVMEM_BUILD_COMMAND AUTO CACHE STRING "Build the devmem command: ON, OFF or AUTO")
set(tests_default OFF)
if(PROJECT_IS_TOP_LEVEL)
    set(tests_default AUTO)
endif()
set(DEVMEM_BUILD_TESTS ${tests_default} CACHE STRING "Build the tests and benchmarks: ON, OFF or AUTO")
option(DEVMEM_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(DEVMEM_INSTALL "Add devmem's install rules" ${PROJECT_IS_TOP_LEVEL})
option(DEVMEM_WERROR "Treat warnings in devmem's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

# The language level and warnings of every target in this tree.
function(_devmem_own_code target)
    set_target_properties(${target} PROPERTIES
        C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
    # A parent project that names no build type has not asked for assertions.
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE $<$<CONFIG:>:NDEBUG>)
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wconversion "$<$<COMPILE_LANGUAGE:C,CXX>:-Wshadow;-Wformat=2>"
        $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>
        $<$<BOOL:${DEVMEM_WERROR}>:-Werror>)
    # In C an enumeration constant is an int, and `omp simd` is only a hint.
    if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU")
        target_compile_options(${target} PRIVATE -Wno-enum-float-conversion -Wno-pass-failed)
    endif()
    if(CMAKE_C_COMPILER_ID STREQUAL "IntelLLVM") # which would rather have -qopenmp
        target_compile_options(${target} PRIVATE -Wno-recommended-option)
    endif()
endfunction()

# One build serves one OpenMP runtime.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(_devmem_runtime libgomp)
elseif(CMAKE_C_COMPILER_ID MATCHES "^(Clang|IntelLLVM)$")
    set(_devmem_runtime libomptarget)
else()
    message(FATAL_ERROR "devmem needs GCC or Clang, not ${CMAKE_C_COMPILER_ID}.")
endif()
include(cmake/DevmemFortran.cmake)
include(cmake/DevmemOffload.cmake)

# For a target that has data directives, and may have no kernel. Clang drops them unless it builds an
# image. GCC 13 and later build an empty image for them, which is left out here unless
# devmem_enable_offload is called on the target too.
function(_devmem_own_directives target)
    if(_devmem_runtime STREQUAL "libomptarget")
        devmem_enable_offload(${target})
        target_compile_definitions(${target} PRIVATE DM_LIBOMPTARGET=1)
    else()
        target_link_options(${target} PRIVATE
            "$<$<STREQUAL:$<TARGET_PROPERTY:DEVMEM_OFFLOAD_TARGET>,>:SHELL:-fopenmp -foffload=disable>")
    endif()
endfunction()

add_subdirectory(src)
set_property(TARGET devmem PROPERTY DEVMEM_RUNTIME ${_devmem_runtime})
set_property(TARGET devmem APPEND PROPERTY EXPORT_PROPERTIES DEVMEM_RUNTIME)
_devmem_link_data_directives(devmem)

add_subdirectory(src/fortran)

if(DEVMEM_BUILD_TESTS STREQUAL "AUTO" AND NOT TARGET devmem_cli)
    message(STATUS "devmem: the tests are left out, since they run the devmem command")
    set(DEVMEM_BUILD_TESTS OFF)
elseif(DEVMEM_BUILD_TESTS AND NOT TARGET devmem_cli)
    message(FATAL_ERROR "The tests run the devmem command. "
                        "Turn DEVMEM_BUILD_COMMAND on, or DEVMEM_BUILD_TESTS off.")
endif()

if(DEVMEM_INSTALL)
    include(cmake/DevmemInstall.cmake)
endif()
if(DEVMEM_BUILD_TESTS)
    enable_testing()
endif()
if(DEVMEM_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(DEVMEM_BUILD_TESTS)
    add_subdirectory(tests)

    # Where ./dev has unpacked libgomp's gcn plugin, the tests find it beside the stand-in HSA runtime.
    file(GLOB unpacked_plugin build/gcn-plugin/*/usr/lib/*/libgomp-plugin-gcn.so.1)
    if(unpacked_plugin)
        get_target_property(standin_folder standin_hsa LIBRARY_OUTPUT_DIRECTORY)
        file(REAL_PATH "${unpacked_plugin}" unpacked_plugin)
        configure_file("${unpacked_plugin}" "${standin_folder}/libgomp-plugin-gcn.so.1" COPYONLY)
    endif()
endif()
