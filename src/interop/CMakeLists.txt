# libdevmem_mpi, on the public API. DLPack is part of libdevmem itself.
option(DEVMEM_MPI "Build libdevmem_mpi if MPI is found" ON)
if(DEVMEM_MPI)
    find_package(MPI 3.0 COMPONENTS C)
endif()
if(NOT DEVMEM_MPI OR NOT MPI_C_FOUND)
    return()
endif()

add_library(devmem_mpi SHARED mpi/communicator.c mpi/exchange.c mpi/failure.c mpi/lists.c
            mpi/plan_agreement.c mpi/plan_calls.c mpi/plan_handles.c mpi/plan_layout.c
            mpi/plan_round.c mpi/range.c mpi/rect.c mpi/side.c mpi/workspace.c)
add_library(devmem::mpi ALIAS devmem_mpi)
_devmem_own_code(devmem_mpi)
target_include_directories(devmem_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(devmem_mpi PRIVATE -Wmissing-prototypes)
target_link_libraries(devmem_mpi PUBLIC devmem::devmem MPI::MPI_C PRIVATE Threads::Threads)
set_target_properties(devmem_mpi PROPERTIES
    EXPORT_NAME mpi
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    C_VISIBILITY_PRESET hidden
    INSTALL_RPATH "$ORIGIN"
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/mpi/exports.map)
# MPI_Finalize calls back into the library, so it must stay loaded.
target_link_options(devmem_mpi PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/mpi/exports.map)
