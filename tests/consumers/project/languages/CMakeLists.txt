# A user's project in C++, in Fortran, or in C and Fortran.
#   LANGUAGES   CXX, Fortran, or C;Fortran
#   FORTRAN_ID  pretend that the Fortran compiler is of this kind

cmake_minimum_required(VERSION 3.21)
project(languages LANGUAGES ${LANGUAGES})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(devmem REQUIRED)
if(FORTRAN_ID)
    set(CMAKE_Fortran_COMPILER_ID ${FORTRAN_ID})
endif()

if(LANGUAGES STREQUAL "CXX")
    add_executable(app objects.cpp)
elseif(LANGUAGES STREQUAL "Fortran")
    add_executable(app main.f90 kernel.f90)
else()
    add_executable(app main.c)
endif()
target_link_libraries(app PRIVATE devmem::devmem)
devmem_enable_offload(app)

if(LANGUAGES STREQUAL "C;Fortran")
    target_sources(app PRIVATE $<$<BOOL:ON>:kernel.f90>)
endif()
