# Built only where nvcc works with this C compiler. -DCMAKE_CUDA_COMPILER=NOTFOUND leaves it out.
include(CheckLanguage)
if(CMAKE_C_FLAGS MATCHES "-fsanitize" OR DEVMEM_COVERAGE)
    return() # nvcc's link would lack a sanitizer's libraries, and no coverage test runs it
endif()
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
    return()
endif()
enable_language(CUDA)

# The toolkit's stub of the driver lets the program link on a machine with no GPU.
find_library(DEVMEM_CUDA_DRIVER cuda HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
mark_as_advanced(DEVMEM_CUDA_DRIVER)
if(NOT DEVMEM_CUDA_DRIVER)
    return()
endif()

add_library(example_cuda_square OBJECT square.cu)
add_executable(example_cuda_interop main.c)
_devmem_own_code(example_cuda_interop)
target_link_libraries(example_cuda_interop PRIVATE example_cuda_square devmem::devmem cuda)
# Static, like the CUDA runtime, so that the program runs on systems with an older one.
target_link_options(example_cuda_interop PRIVATE -static-libstdc++)
set_target_properties(example_cuda_interop PROPERTIES OUTPUT_NAME cuda_interop)
