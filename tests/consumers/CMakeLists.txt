# devmem as its users meet it: installed, moved, and built into another project.

include(GNUInstallDirs)

set(environment
    "SOURCE_DIR=${PROJECT_SOURCE_DIR}" "BINARY_DIR=${PROJECT_BINARY_DIR}"
    "SCRATCH_DIR=${CMAKE_CURRENT_BINARY_DIR}/scratch" "CONFIG=$<CONFIG>"
    "VERSION=${PROJECT_VERSION}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}"
    "INCLUDEDIR=${CMAKE_INSTALL_INCLUDEDIR}" "DATAROOTDIR=${CMAKE_INSTALL_DATAROOTDIR}"
    "BINDIR=${CMAKE_INSTALL_BINDIR}" "MANDIR=${CMAKE_INSTALL_MANDIR}"
    "STANDIN_CUDA=$<TARGET_FILE_DIR:standin_cuda>"
    "STANDIN_PLUGIN=$<TARGET_FILE_DIR:standin_plugin>" "API_SUITE=$<TARGET_FILE:api>"
    "CC=${CMAKE_C_COMPILER}" "CMAKE=${CMAKE_COMMAND}" "CTEST=${CMAKE_CTEST_COMMAND}"
    "CPACK=${CMAKE_CPACK_COMMAND}" "HAS_MPI=$<TARGET_EXISTS:devmem_mpi>"
    "GFORTRAN=${CMAKE_Fortran_COMPILER}" "HAS_FORTRAN=$<TARGET_EXISTS:devmem_fortran>"
    "MPIFORT=${MPI_Fortran_COMPILER}" "HAS_FORTRAN_MPI=$<TARGET_EXISTS:devmem_fortran_mpi>"
    "MPICC=${MPI_C_COMPILER}" "MPIEXEC=${MPIEXEC_EXECUTABLE}")
# The cases expect one configuration, with its programs at the top of the build folder.
if(CMAKE_GENERATOR MATCHES "^Ninja")
    list(APPEND environment CMAKE_GENERATOR=Ninja)
else()
    list(APPEND environment "CMAKE_GENERATOR=Unix Makefiles")
endif()

# They need install rules that can move, and a library that plain programs can load.
set(disabled FALSE)
if(NOT DEVMEM_INSTALL OR CMAKE_C_FLAGS MATCHES "-fsanitize"
   OR IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}" OR IS_ABSOLUTE "${CMAKE_INSTALL_INCLUDEDIR}"
   OR IS_ABSOLUTE "${CMAKE_INSTALL_BINDIR}")
    set(disabled TRUE)
endif()

set(scripts package command offload directives module perl reference mpi docs released
    options check_run check_build cpp fortran variables)
if(PROJECT_IS_TOP_LEVEL)
    list(APPEND scripts release dev)
endif()

# Each function test_CASE in a script is the test consumer.SCRIPT.CASE.
foreach(script IN LISTS scripts)
    set(path "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(STRINGS "${path}" cases REGEX "^test_[a-z_]+\\(\\)")
    list(TRANSFORM cases REPLACE "^test_([a-z_]+).*" "\\1")
    foreach(case IN LISTS cases)
        set(name consumer.${script}.${case})
        set(fixture FIXTURES_REQUIRED)
        if(name STREQUAL "consumer.package.install")
            set(fixture FIXTURES_SETUP)
        endif()
        add_test(NAME ${name} COMMAND sh "${path}" ${case})
        set_tests_properties(${name} PROPERTIES
            LABELS consumer ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77
            DISABLED ${disabled} ${fixture} devmem_installed)
        # These test the command itself, so `./dev coverage` runs them.
        if(name MATCHES "\\.(command|options|check_run|variables)\\.|\\.check_build\\.(flags|openacc)")
            set_property(TEST ${name} APPEND PROPERTY LABELS command)
        endif()
    endforeach()
endforeach()

set_tests_properties(consumer.perl.tarball PROPERTIES FIXTURES_SETUP perl_tarball)
foreach(case IN ITEMS same_prefix pkg_config bundled choice missing_tools)
    set_property(TEST consumer.perl.${case} APPEND PROPERTY FIXTURES_REQUIRED perl_tarball)
endforeach()
set_property(TEST consumer.perl.bundled APPEND PROPERTY LABELS slow)

if(PROJECT_IS_TOP_LEVEL)
    set_tests_properties(consumer.release.tarball PROPERTIES FIXTURES_SETUP devmem_tarball)
    set_tests_properties(consumer.release.from_tarball PROPERTIES FIXTURES_SETUP devmem_rebuilt)
    set_tests_properties(consumer.release.from_tarball consumer.release.fetch_content
                         PROPERTIES FIXTURES_REQUIRED devmem_tarball)
    set_tests_properties(consumer.release.deb PROPERTIES FIXTURES_REQUIRED devmem_rebuilt)
endif()

# Each of these builds the library once more.
set_property(TEST consumer.offload.hardening consumer.offload.no_offload_compiler
             APPEND PROPERTY LABELS slow)
if(PROJECT_IS_TOP_LEVEL)
    set_property(TEST consumer.release.fetch_content APPEND PROPERTY LABELS slow)
endif()

# These are variants of cases that run by default.
foreach(case IN ITEMS offload.concurrent_runs offload.cxx_flags offload.instrumentation
        offload.mixed_languages package.cxx_only mpi.cxx_only check_build.cmake_fortran_only)
    set_property(TEST consumer.${case} APPEND PROPERTY LABELS slow)
endforeach()

# The cases build it themselves. This tells the linter where MPI's header is.
if(TARGET devmem_mpi)
    add_library(consumer_ranks OBJECT EXCLUDE_FROM_ALL project/ranks.c)
    target_link_libraries(consumer_ranks PRIVATE devmem::mpi)
endif()
