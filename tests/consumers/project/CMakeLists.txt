# A user's project, with one kernel in each kind of target.
#   LANGUAGE       C or CXX; the other is not enabled
#   DEVMEM_SOURCE  add devmem from this folder, rather than find it
#   DEVMEM_GIT     or fetch it from this repository
#   COMPONENTS     those to find; mpi adds the program "ranks"
#   EXTRA_OPTIONS  compile and link options for every target

cmake_minimum_required(VERSION 3.21)
set(LANGUAGE C CACHE STRING "C or CXX")
project(consumer LANGUAGES ${LANGUAGE})
enable_testing()

if(DEVMEM_SOURCE)
    add_subdirectory("${DEVMEM_SOURCE}" devmem)
elseif(DEVMEM_GIT)
    include(FetchContent)
    FetchContent_Declare(devmem GIT_REPOSITORY "${DEVMEM_GIT}" GIT_TAG release)
    FetchContent_MakeAvailable(devmem)
else()
    find_package(devmem ${WANTED_VERSION} REQUIRED ${COMPONENTS})
endif()

set(main main.c)
set(kernel kernel.c)
if(LANGUAGE STREQUAL "CXX")
    set_source_files_properties(${main} ${kernel} ranks.c PROPERTIES LANGUAGE CXX)
endif()
add_compile_options(${EXTRA_OPTIONS})
add_link_options(${EXTRA_OPTIONS})

add_executable(direct ${main} ${kernel})
target_link_libraries(direct devmem::devmem)
target_compile_options(direct PRIVATE -fPIE)
target_link_options(direct PRIVATE -pie)
devmem_enable_offload(direct)

add_library(kernel_module MODULE ${kernel})
devmem_enable_offload(kernel_module)

foreach(kind IN ITEMS shared static)
    string(TOUPPER ${kind} type)
    add_library(kernel_${kind} ${type} ${kernel})
    devmem_enable_offload(kernel_${kind})
    add_executable(via_${kind} ${main})
    target_link_libraries(via_${kind} PRIVATE kernel_${kind} devmem::devmem)
endforeach()

if(devmem_mpi_FOUND)
    add_executable(ranks ranks.c)
    target_link_libraries(ranks devmem::mpi)
endif()
