# A user's project that has data directives but no kernel.
#   LANGUAGE        C or CXX; the other is not enabled
#   ENABLE_OFFLOAD  take the flags from devmem_enable_offload, rather than from CMake's OpenMP target

cmake_minimum_required(VERSION 3.21)
set(LANGUAGE C CACHE STRING "C or CXX")
project(directives LANGUAGES ${LANGUAGE})
find_package(devmem REQUIRED)
find_package(OpenMP REQUIRED)
set_source_files_properties(main.c round_trip.c PROPERTIES LANGUAGE ${LANGUAGE})

add_executable(direct main.c round_trip.c)
add_library(shared SHARED round_trip.c)
add_library(static STATIC round_trip.c)
foreach(target IN ITEMS direct shared static)
    target_link_libraries(${target} PRIVATE devmem::devmem)
    if(ENABLE_OFFLOAD)
        devmem_enable_offload(${target})
    else()
        target_link_libraries(${target} PRIVATE OpenMP::OpenMP_${LANGUAGE})
    endif()
endforeach()

foreach(kind IN ITEMS shared static)
    add_executable(via_${kind} main.c)
    target_link_libraries(via_${kind} PRIVATE ${kind})
endforeach()
