include(compiler.cmake)
if(NOT CMAKE_CXX_COMPILER_LOADED)
    return()
endif()

_devmem_add_example(tunnelling devmem::devmem tunnelling.cpp)
_devmem_own_code(example_tunnelling)

# It checks its own answer, so examples/tests runs it on each kind of device.
set(self_checking ${self_checking} tunnelling PARENT_SCOPE)
