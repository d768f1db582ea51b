# libdevmem_mpi, on the public API.
