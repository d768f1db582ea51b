# CPack runs this first, for each package format.

# CPack sets this only for a source package, which it would make of the whole folder.
if(CPACK_INSTALLED_DIRECTORIES)
    set(CPACK_INSTALLED_DIRECTORIES "")
    set(CPACK_INSTALL_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/sources.cmake")
elseif(CPACK_GENERATOR STREQUAL "DEB")
    if(NOT CPACK_DEVMEM_LIBDIR STREQUAL CPACK_DEVMEM_DEBIAN_LIBDIR)
        message(FATAL_ERROR "A Debian package has its libraries in ${CPACK_DEVMEM_DEBIAN_LIBDIR}, "
                "not ${CPACK_DEVMEM_LIBDIR}. Configure a new build with -DCMAKE_INSTALL_PREFIX=/usr.")
    endif()
    if(NOT EXISTS "${CPACK_DEVMEM_REFERENCE_DIR}/man3")
        message(FATAL_ERROR "The package includes the API reference. Build devmem_docs first.")
    endif()
    set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/debian.cmake")
    set(CPACK_POST_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/repack.cmake")

    # Only a gfortran that writes the same format can read a compiled module. The first line of the
    # module names the format, and Debian's compilers provide a package that is named after it.
    if(CPACK_DEVMEM_GFORTRAN)
        execute_process(COMMAND gzip -dc "${CPACK_DEVMEM_FORTRAN_MODULE}" OUTPUT_VARIABLE module
                        COMMAND_ERROR_IS_FATAL ANY)
        string(REGEX MATCH "^GFORTRAN module version '([0-9]+)'" module "${module}")
        foreach(component IN ITEMS DEVMEM_FORTRAN DEVMEM_FORTRAN_MPI)
            string(APPEND CPACK_DEBIAN_${component}_PACKAGE_DEPENDS
                   ", ${CPACK_DEVMEM_GFORTRAN} | gfortran-mod-${CMAKE_MATCH_1}")
        endforeach()
    endif()
endif()
