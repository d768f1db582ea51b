# A device module in a library of its own. This folder builds alone, against an installed devmem.
cmake_minimum_required(VERSION 3.21)
project(threaded_module LANGUAGES C)
if(NOT TARGET devmem::devmem)
    find_package(devmem REQUIRED)
endif()
find_package(Threads REQUIRED)

add_library(threaded_module SHARED directives.c module.c streams.c)
target_link_libraries(threaded_module PRIVATE devmem::devmem Threads::Threads)
devmem_enable_offload(threaded_module)
# devmem keeps pointers to the module's functions, so a dlclose must not unload them.
target_link_options(threaded_module PRIVATE LINKER:-z,nodelete)
