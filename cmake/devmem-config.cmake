# find_package(devmem): the target devmem::devmem and the function devmem_enable_offload.
# The library's own dependencies are private, so this works whichever languages are enabled.

if(CMAKE_VERSION VERSION_LESS 3.21)
    set(devmem_FOUND FALSE)
    set(devmem_NOT_FOUND_MESSAGE "devmem's package needs CMake 3.21 or newer; or use pkg-config.")
    return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/devmem-targets.cmake")

# This file is in <libdir>/cmake/devmem.
get_filename_component(_devmem_offload_script
                       "${CMAKE_CURRENT_LIST_DIR}/../../devmem/offload-flags" ABSOLUTE)
include("${CMAKE_CURRENT_LIST_DIR}/DevmemOffload.cmake")
unset(_devmem_offload_script)
