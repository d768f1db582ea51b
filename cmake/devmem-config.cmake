# find_package(devmem): the target devmem::devmem and the function devmem_enable_offload.
# The library's own dependencies are private, so this works whichever languages are enabled.
# It has devmem::fortran too if that is installed, which the component fortran requires. The
# components mpi and fortran_mpi add devmem::mpi and devmem::fortran_mpi, and only they look for MPI.

if(CMAKE_VERSION VERSION_LESS 3.21)
    set(devmem_FOUND FALSE)
    set(devmem_NOT_FOUND_MESSAGE "devmem's package needs CMake 3.21 or newer; or use pkg-config.")
    return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/devmem-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/devmem-fortran-targets.cmake" OPTIONAL)

# This file is in <libdir>/cmake/devmem.
get_filename_component(_devmem_offload_script
                       "${CMAKE_CURRENT_LIST_DIR}/../../devmem/offload-flags" ABSOLUTE)
include("${CMAKE_CURRENT_LIST_DIR}/DevmemOffload.cmake")
unset(_devmem_offload_script)
_devmem_link_data_directives(devmem::devmem)

# Defines devmem::mpi, or else sets _devmem_fault. It links the MPI library of each enabled language,
# because mpi.h brings in more as C++.
macro(_devmem_find_mpi)
    get_property(_devmem_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER _devmem_languages INCLUDE REGEX "^(C|CXX)$")
    if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/devmem-mpi-targets.cmake")
        set(_devmem_fault "This devmem was installed without its MPI layer.")
    elseif(NOT _devmem_languages)
        set(_devmem_fault "devmem's component mpi needs the language C or CXX.")
    else()
        find_package(MPI QUIET COMPONENTS ${_devmem_languages})
        if(NOT MPI_FOUND)
            set(_devmem_fault "devmem's component mpi needs MPI, which was not found.")
        elseif(NOT TARGET devmem::mpi)
            include("${CMAKE_CURRENT_LIST_DIR}/devmem-mpi-targets.cmake")
            list(TRANSFORM _devmem_languages PREPEND MPI::MPI_)
            set_property(TARGET devmem::mpi
                         PROPERTY INTERFACE_LINK_LIBRARIES devmem::devmem ${_devmem_languages})
        endif()
    endif()
    unset(_devmem_languages)
endmacro()

# Sets _devmem_fault unless this project can use the Fortran module.
macro(_devmem_check_fortran)
    if(NOT TARGET devmem::fortran)
        set(_devmem_fault "This devmem was installed without its Fortran module.")
    elseif(NOT CMAKE_Fortran_COMPILER_LOADED OR NOT CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
        set(_devmem_fault "devmem's Fortran modules need the language Fortran, with gfortran.")
    endif()
endmacro()

# Defines devmem::fortran_mpi, or else sets _devmem_fault. It needs no other language than Fortran.
macro(_devmem_find_fortran_mpi)
    _devmem_check_fortran()
    if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/devmem-fortran-mpi-targets.cmake")
        set(_devmem_fault "This devmem was installed without its Fortran module for MPI.")
    elseif(NOT DEFINED _devmem_fault)
        find_package(MPI QUIET COMPONENTS Fortran)
        if(MPI_Fortran_FOUND AND MPI_Fortran_HAVE_F08_MODULE)
            include("${CMAKE_CURRENT_LIST_DIR}/devmem-fortran-mpi-targets.cmake")
        else()
            set(_devmem_fault "devmem's component fortran_mpi needs mpi_f08, which was not found.")
        endif()
    endif()
endmacro()

foreach(_devmem_component IN LISTS devmem_FIND_COMPONENTS)
    if(_devmem_component STREQUAL "mpi")
        _devmem_find_mpi()
    elseif(_devmem_component STREQUAL "fortran")
        _devmem_check_fortran()
    elseif(_devmem_component STREQUAL "fortran_mpi")
        _devmem_find_fortran_mpi()
    else()
        set(_devmem_fault
            "devmem has no component ${_devmem_component}; it has mpi, fortran and fortran_mpi.")
    endif()
    set(devmem_${_devmem_component}_FOUND TRUE)
    if(DEFINED _devmem_fault)
        set(devmem_${_devmem_component}_FOUND FALSE)
        if(devmem_FIND_REQUIRED_${_devmem_component})
            set(devmem_FOUND FALSE)
            set(devmem_NOT_FOUND_MESSAGE "${_devmem_fault}")
        endif()
        unset(_devmem_fault)
    endif()
endforeach()
