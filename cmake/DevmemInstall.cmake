# Install rules. Every installed file finds the others by a relative path, so the prefix can move.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(private_dir "${CMAKE_INSTALL_LIBDIR}/devmem")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/devmem")
set(generated_dir "${PROJECT_BINARY_DIR}/package")
# Not CMAKE_INSTALL_DOCDIR, which is named after the parent project under add_subdirectory.
set(doc_dir "${CMAKE_INSTALL_DATAROOTDIR}/doc/devmem")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME devmem)

install(TARGETS devmem EXPORT devmem
        LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}"
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}"
        FILES_MATCHING PATTERN "*.h" PATTERN "*.hpp" PATTERN mpi.h EXCLUDE)
if(TARGET devmem_cli)
    install(TARGETS devmem_cli RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
    install(FILES "${PROJECT_SOURCE_DIR}/docs/devmem.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${doc_dir}")

# The emulator carries the SONAME of libgomp's NVIDIA plugin, so it stays where neither the linker
# nor ldconfig looks.
if(_devmem_runtime STREQUAL "libgomp")
    install(TARGETS devmem_emulator devmem_preload devmem_exact
            LIBRARY DESTINATION "${private_dir}" ARCHIVE DESTINATION "${private_dir}")
    install(FILES "${PROJECT_BINARY_DIR}/lib/devmem/exact.specs" DESTINATION "${private_dir}")
endif()
if(TARGET devmem_source_lines)
    install(TARGETS devmem_source_lines RUNTIME DESTINATION "${private_dir}")
endif()
install(PROGRAMS "${PROJECT_SOURCE_DIR}/src/flags/offload-flags" DESTINATION "${private_dir}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/src/flags/offload-flags.d" DESTINATION "${private_dir}")

install(EXPORT devmem NAMESPACE devmem:: FILE devmem-targets.cmake DESTINATION "${package_dir}")
# Each release works with programs written for the earlier ones.
write_basic_package_version_file("${generated_dir}/devmem-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_LIST_DIR}/devmem-config.cmake"
              "${CMAKE_CURRENT_LIST_DIR}/DevmemOffload.cmake"
              "${generated_dir}/devmem-config-version.cmake"
        DESTINATION "${package_dir}")

# pkg-config: a directory given as an absolute path stays one; the others follow the file.
if(IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
    set(pc_prefix "${CMAKE_INSTALL_PREFIX}")
else()
    set(root "/")
    cmake_path(RELATIVE_PATH root BASE_DIRECTORY "/${CMAKE_INSTALL_LIBDIR}/pkgconfig"
               OUTPUT_VARIABLE pc_prefix)
    string(REGEX REPLACE "/\\.?$" "" pc_prefix "\${pcfiledir}/${pc_prefix}")
endif()
cmake_path(APPEND pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/devmem.pc.in" "${generated_dir}/devmem.pc" @ONLY)
install(FILES "${generated_dir}/devmem.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# The MPI layer is a component of its own, so that nothing above depends on MPI.
if(TARGET devmem_mpi)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME devmem_mpi)
    install(TARGETS devmem_mpi EXPORT devmem_mpi LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
    install(EXPORT devmem_mpi NAMESPACE devmem:: FILE devmem-mpi-targets.cmake
            DESTINATION "${package_dir}")
    install(FILES "${PROJECT_SOURCE_DIR}/include/devmem/mpi.h"
            DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/devmem")
    install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${doc_dir}-mpi")
    configure_file("${CMAKE_CURRENT_LIST_DIR}/devmem-mpi.pc.in" "${generated_dir}/devmem-mpi.pc" @ONLY)
    install(FILES "${generated_dir}/devmem-mpi.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME devmem)
endif()

# Each Fortran module is a component too, so that nothing above depends on Fortran's runtime. Its
# folder is not the headers', which pkg-config leaves out under /usr and gfortran does not search.
function(_devmem_install_fortran library module)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${library})
    string(REPLACE "_" "-" package ${library})
    install(TARGETS ${library} EXPORT ${library} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}"
            INCLUDES DESTINATION "${private_dir}/fortran")
    install(EXPORT ${library} NAMESPACE devmem:: FILE ${package}-targets.cmake
            DESTINATION "${package_dir}")
    install(FILES "${PROJECT_BINARY_DIR}/lib/devmem/fortran/${module}.mod"
                  "${PROJECT_SOURCE_DIR}/src/fortran/${module}.f90"
            DESTINATION "${private_dir}/fortran")
    install(FILES "${PROJECT_SOURCE_DIR}/LICENSE"
            DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/${package}")
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${package}.pc.in"
                   "${generated_dir}/${package}.pc" @ONLY)
    install(FILES "${generated_dir}/${package}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
if(TARGET devmem_fortran)
    _devmem_install_fortran(devmem_fortran devmem)
endif()
if(TARGET devmem_fortran_mpi)
    _devmem_install_fortran(devmem_fortran_mpi devmem_mpi)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/DevmemReference.cmake")
if(PROJECT_IS_TOP_LEVEL)
    include("${CMAKE_CURRENT_LIST_DIR}/DevmemPackage.cmake")
endif()
