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
endif()
