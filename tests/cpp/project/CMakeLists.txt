# A user's project. Its kernel is in a shared library with hidden symbols, and the program itself is
# compiled without OpenMP.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(devmem REQUIRED)

add_library(kernel SHARED kernel.cpp)
target_link_libraries(kernel PUBLIC devmem::devmem)
devmem_enable_offload(kernel)

add_executable(app main.cpp)
target_link_libraries(app PRIVATE kernel)
