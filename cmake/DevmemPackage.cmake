# CPack: the target "package" makes Debian packages, and "package_source" the source tarball.
# "package_perl" and "package_perl_source" do the same for the Perl distribution.

set(scripts "${CMAKE_CURRENT_LIST_DIR}/package")

set(CPACK_PACKAGE_VENDOR "The devmem developers")
set(CPACK_PACKAGE_CONTACT "" CACHE STRING
    "The Maintainer of the Debian packages, as Name <address> (empty: DEBFULLNAME and DEBEMAIL)")
set(CPACK_VERBATIM_VARIABLES ON)

# Debian requires a name and an address. The default address is in a domain that is reserved never to
# exist. Each setting may hold a name, an address or both, and a later one overrides an earlier one.
set(maintainer_name "${CPACK_PACKAGE_VENDOR}")
set(maintainer_address no-mailbox@devmem.invalid)
set(contacts "$ENV{DEBEMAIL}" "$ENV{DEBFULLNAME}")
if(CPACK_PACKAGE_CONTACT)
    set(contacts "${CPACK_PACKAGE_CONTACT}")
endif()
foreach(contact IN LISTS contacts)
    if(contact MATCHES "<?([^<> ]+@[^<> ]+)>?")
        set(maintainer_address "${CMAKE_MATCH_1}")
        string(REPLACE "${CMAKE_MATCH_0}" "" contact "${contact}")
    endif()
    if(contact MATCHES "[^ ]")
        string(STRIP "${contact}" maintainer_name)
    endif()
endforeach()
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${maintainer_name} <${maintainer_address}>")

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME devmem-${PROJECT_VERSION})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE none) # repack.cmake compresses them
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# Makes a package of the install component that is named after its library.
function(_devmem_debian_package library description)
    string(REPLACE "_" "-" package ${library})
    string(TOUPPER CPACK_DEBIAN_${library} prefix)

    # CPack's own shlibs file would list the emulator, as the provider of libgomp's NVIDIA plugin.
    set(control "${generated_dir}/${package}")
    get_target_property(soversion ${library} SOVERSION)
    file(WRITE "${control}/shlibs" "lib${library} ${soversion} ${package} (>= ${PROJECT_VERSION})\n")
    file(WRITE "${control}/triggers" "activate-noawait ldconfig\n")

    set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${library} PARENT_SCOPE)
    set(${prefix}_PACKAGE_NAME ${package} PARENT_SCOPE)
    set(${prefix}_DESCRIPTION "${description}" PARENT_SCOPE)
    set(${prefix}_PACKAGE_CONTROL_EXTRA "${control}/shlibs" "${control}/triggers" PARENT_SCOPE)
endfunction()

_devmem_debian_package(devmem
"devmem manages the device memory of OpenMP offload programs. This package has
the library, its headers and manual pages, an emulated device for machines
with no GPU, and the devmem command.")
set(CPACK_DEBIAN_DEVMEM_PACKAGE_SUGGESTS "gcc-offload-nvptx, libgomp-plugin-nvptx1, man-db")
# These build a program with devmem.
set(CPACK_DEBIAN_DEVMEM_PACKAGE_RECOMMENDS "binutils, gcc, libc6-dev, pkgconf")

if(TARGET devmem_mpi)
    _devmem_debian_package(devmem_mpi
"This package adds devmem's MPI layer, which sends and receives ranges of
buffers wherever their bytes are.")
    set(CPACK_DEBIAN_DEVMEM_MPI_PACKAGE_DEPENDS "devmem (= ${PROJECT_VERSION})")
endif()
if(TARGET devmem_fortran)
    _devmem_debian_package(devmem_fortran
"This package adds the Fortran module devmem, with its source and its library.
The module maps, moves and tracks arrays of any type and rank.")
    set(CPACK_DEBIAN_DEVMEM_FORTRAN_PACKAGE_DEPENDS "devmem (= ${PROJECT_VERSION})")
    set(CPACK_DEBIAN_DEVMEM_FORTRAN_PACKAGE_RECOMMENDS gfortran)
    string(REGEX MATCH "^[0-9]+" major "${CMAKE_Fortran_COMPILER_VERSION}")
    set(CPACK_DEVMEM_GFORTRAN gfortran-${major})
    set(CPACK_DEVMEM_FORTRAN_MODULE "${PROJECT_BINARY_DIR}/lib/devmem/fortran/devmem.mod")
endif()
if(TARGET devmem_fortran_mpi)
    _devmem_debian_package(devmem_fortran_mpi
"This package adds the Fortran module devmem_mpi, which exchanges arrays and
sections between MPI ranks.")
    set(CPACK_DEBIAN_DEVMEM_FORTRAN_MPI_PACKAGE_DEPENDS
        "devmem-fortran (= ${PROJECT_VERSION}), devmem-mpi (= ${PROJECT_VERSION})")
endif()
# Where dpkg-shlibdeps finds libdevmem, which is not installed yet.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/lib")

# For the scripts, which CPack runs.
set(CPACK_DEVMEM_SOURCE_DIR "${PROJECT_SOURCE_DIR}")
set(CPACK_DEVMEM_REFERENCE_DIR "${reference_dir}")
set(CPACK_DEVMEM_LIBDIR "${CMAKE_INSTALL_FULL_LIBDIR}")
set(CPACK_DEVMEM_DEBIAN_LIBDIR "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
set(CPACK_PROJECT_CONFIG_FILE "${scripts}/begin.cmake")

include(CPack)

add_custom_target(package_perl VERBATIM
    COMMAND sh "${scripts}/perl.sh" deb "${PROJECT_BINARY_DIR}" ${PROJECT_VERSION}
            "${CPACK_DEBIAN_PACKAGE_MAINTAINER}")
add_custom_target(package_perl_source VERBATIM
    COMMAND sh "${scripts}/perl.sh" tarball "${PROJECT_BINARY_DIR}" ${PROJECT_VERSION})
