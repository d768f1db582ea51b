# The modules devmem and devmem_mpi, each with a library on the public API.
if(NOT _devmem_has_fortran)
    return()
endif()

# The language level and warnings of every Fortran target in this tree. They are its lint too.
function(_devmem_own_fortran target)
    set(flags -std=f2018 -pedantic -fimplicit-none -Wimplicit-interface -Wimplicit-procedure)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:Fortran>:${flags}>")
    _devmem_own_code(${target})
    # Running the preprocessor apart, as Ninja would, makes line markers that -pedantic refuses.
    set_target_properties(${target} PROPERTIES Fortran_PREPROCESS OFF)
endfunction()

# The build tree has the installed layout, so that `devmem flags` works in both.
set(module_dir ${PROJECT_BINARY_DIR}/lib/devmem/fortran)
file(MAKE_DIRECTORY ${module_dir})

# The descriptors are gfortran's. Its header is copied, since the rest of that folder suits neither
# another version of GCC nor the linter.
execute_process(COMMAND ${CMAKE_Fortran_COMPILER} -print-file-name=include/ISO_Fortran_binding.h
                OUTPUT_VARIABLE binding_header OUTPUT_STRIP_TRAILING_WHITESPACE)
configure_file(${binding_header} include/ISO_Fortran_binding.h COPYONLY)

# Both libraries have their own hidden copy of these, which keep no state.
add_library(devmem_fortran_common OBJECT handle.c outcome.c section.c stop.f90)
target_link_libraries(devmem_fortran_common PRIVATE devmem::devmem)
set_target_properties(devmem_fortran_common PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(_devmem_fortran_library name)
    add_library(devmem_${name} SHARED ${ARGN} $<TARGET_OBJECTS:devmem_fortran_common>)
    add_library(devmem::${name} ALIAS devmem_${name})
    target_include_directories(devmem_${name} INTERFACE $<BUILD_INTERFACE:${module_dir}>)
    target_link_libraries(devmem_${name} PRIVATE OpenMP::OpenMP_C)
    set_target_properties(devmem_${name} PROPERTIES
        EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION}
        SOVERSION 0
        INSTALL_RPATH "$ORIGIN"
        Fortran_MODULE_DIRECTORY ${module_dir}
        LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>
        LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    # A queue can call back into the library after its last call, so it must stay loaded.
    target_link_options(devmem_${name} PRIVATE
        LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endfunction()

_devmem_fortran_library(fortran devmem.f90 allocation.c arrays.c components.c mapping.c pool.c
                        queues.c tracking.c wrapping.c)
target_link_libraries(devmem_fortran PUBLIC devmem::devmem)
set(targets devmem_fortran_common devmem_fortran)

if(TARGET devmem_mpi)
    find_package(MPI 3.0 COMPONENTS C Fortran)
    if(MPI_Fortran_FOUND AND MPI_Fortran_HAVE_F08_MODULE)
        _devmem_fortran_library(fortran_mpi devmem_mpi.f90 mpi.c)
        # The installed target must not name devmem::mpi, which a Fortran project cannot import.
        target_link_libraries(devmem_fortran_mpi PUBLIC devmem::fortran MPI::MPI_Fortran
                              PRIVATE $<BUILD_INTERFACE:devmem::mpi>)
        list(APPEND targets devmem_fortran_mpi)
    endif()
endif()

foreach(target IN LISTS targets)
    _devmem_own_fortran(${target})
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
endforeach()
