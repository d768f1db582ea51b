# Decides whether the Fortran modules are built, and if so enables Fortran and sets
# _devmem_has_fortran.

# devmem's own sanitizer and coverage builds run no Fortran program.
set(wanted ON)
if(PROJECT_IS_TOP_LEVEL AND (CMAKE_C_FLAGS MATCHES "-fsanitize" OR DEVMEM_COVERAGE))
    set(wanted OFF)
endif()
option(DEVMEM_FORTRAN "Build the Fortran modules if gfortran is found" ${wanted})

set(_devmem_has_fortran FALSE)
if(NOT DEVMEM_FORTRAN OR NOT _devmem_runtime STREQUAL "libgomp")
    return()
endif()

# A parent project that uses the modules has enabled Fortran itself.
if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_Fortran_COMPILER AND "$ENV{FC}" STREQUAL "")
        # The version of the C compiler comes first, as that one has the offload compiler.
        string(REGEX MATCH "^[0-9]+" major "${CMAKE_C_COMPILER_VERSION}")
        cmake_path(GET CMAKE_C_COMPILER PARENT_PATH folder)
        find_program(CMAKE_Fortran_COMPILER NAMES gfortran-${major} gfortran HINTS "${folder}")
    else()
        include(CheckLanguage)
        check_language(Fortran)
    endif()
    if(CMAKE_Fortran_COMPILER)
        enable_language(Fortran)
    endif()
endif()

# Before version 12, gfortran passes wrong descriptors to C.
if(CMAKE_Fortran_COMPILER_LOADED AND CMAKE_Fortran_COMPILER_ID STREQUAL "GNU"
   AND CMAKE_Fortran_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(_devmem_has_fortran TRUE)
elseif(PROJECT_IS_TOP_LEVEL)
    message(STATUS "devmem: the Fortran modules are left out, as they need gfortran 12 or newer")
endif()
