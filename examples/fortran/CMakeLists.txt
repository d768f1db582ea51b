if(NOT TARGET devmem::fortran)
    return()
endif()

_devmem_add_example(membrane devmem::fortran membrane.f90)
_devmem_own_fortran(example_membrane)
