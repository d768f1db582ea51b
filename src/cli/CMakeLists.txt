# Only the command uses these libraries, so a build without them still makes libdevmem.
set(missing "")
function(_devmem_command_library name header)
    string(TOUPPER DEVMEM_${name} prefix)
    find_library(${prefix}_LIBRARY ${name})
    find_path(${prefix}_INCLUDE_DIR ${header})
    mark_as_advanced(${prefix}_LIBRARY ${prefix}_INCLUDE_DIR)
    if(NOT ${prefix}_LIBRARY OR NOT ${prefix}_INCLUDE_DIR)
        set(missing "${missing} lib${name}-dev" PARENT_SCOPE)
    endif()
endfunction()
_devmem_command_library(elf gelf.h)
_devmem_command_library(dw elfutils/libdwfl.h)
_devmem_command_library(yajl yajl/yajl_parse.h)
if(missing AND DEVMEM_BUILD_COMMAND STREQUAL "AUTO")
    message(STATUS "devmem: the devmem command is left out. To build it, install these Debian "
                   "packages or their equivalents:${missing}")
    return()
elseif(missing)
    message(FATAL_ERROR "The devmem command needs these Debian packages or their equivalents:"
                        "${missing}. Install them, or set DEVMEM_BUILD_COMMAND to AUTO or OFF.")
endif()

add_executable(devmem_cli
    run.c run_gpu.c run_process.c
    run_check.c run_findings.c run_kinds.c ../base/mpi_rank.c run_sarif.c run_sarif_file.c
    run_suppressions.c ../base/parse.c ../plugin/checker/suppressions.c variables.c
    main.c elf_file.c installation.c json.c openmp_runtime.c info.c flags.c flags_probe.c
    doctor.c doctor_libraries.c doctor_machine.c doctor_program.c doctor_tables.c
    doctor_toolchain.c
    report.c report_advice.c report_arrays.c report_lines.c report_memory.c report_merge.c
    report_plot.c report_print.c report_read.c report_tally.c report_words.c source_lines.c
)
_devmem_own_code(devmem_cli)
target_include_directories(devmem_cli PRIVATE ..) # for the headers that .ci/layers names
target_compile_options(devmem_cli PRIVATE -Wmissing-prototypes)
target_compile_definitions(devmem_cli PRIVATE
    FOR_LIBOMPTARGET=$<STREQUAL:${_devmem_runtime},libomptarget>)
target_include_directories(devmem_cli SYSTEM PRIVATE
    ${DEVMEM_ELF_INCLUDE_DIR} ${DEVMEM_DW_INCLUDE_DIR} ${DEVMEM_YAJL_INCLUDE_DIR})
target_link_libraries(devmem_cli PRIVATE devmem::devmem ${CMAKE_DL_LIBS}
    ${DEVMEM_DW_LIBRARY} ${DEVMEM_ELF_LIBRARY} ${DEVMEM_YAJL_LIBRARY})
set_target_properties(devmem_cli PROPERTIES
    OUTPUT_NAME devmem
    RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)

# The checker runs this program, which is beside the emulator, for the source lines of its findings.
# libstdc++ demangles the names. It is linked by its SONAME, so no C++ compiler is needed.
if(_devmem_runtime STREQUAL "libgomp")
    add_executable(devmem_source_lines source_lines.c source_lines/main.c)
    _devmem_own_code(devmem_source_lines)
    target_include_directories(devmem_source_lines PRIVATE ..)
    target_include_directories(devmem_source_lines SYSTEM PRIVATE
        ${DEVMEM_ELF_INCLUDE_DIR} ${DEVMEM_DW_INCLUDE_DIR})
    target_link_libraries(devmem_source_lines PRIVATE ${DEVMEM_DW_LIBRARY} -l:libstdc++.so.6)
    set_target_properties(devmem_source_lines PROPERTIES
        OUTPUT_NAME source-lines
        RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/devmem>)
    set_property(SOURCE ../plugin/checker/places.c TARGET_DIRECTORY devmem_emulator
                 APPEND PROPERTY COMPILE_DEFINITIONS DM_SOURCE_LINES="source-lines")
    add_dependencies(devmem_emulator devmem_source_lines)
endif()

# The command finds the library, and from there the headers, by relative paths, so the prefix can
# move. A folder that is given as an absolute path stays one.
include(GNUInstallDirs)
function(_devmem_path_between out from to)
    if(IS_ABSOLUTE "${CMAKE_INSTALL_${from}}" OR IS_ABSOLUTE "${CMAKE_INSTALL_${to}}")
        set(path "${CMAKE_INSTALL_FULL_${to}}")
    else()
        file(RELATIVE_PATH path "/${CMAKE_INSTALL_${from}}" "/${CMAKE_INSTALL_${to}}")
    endif()
    set(${out} "${path}" PARENT_SCOPE)
endfunction()
_devmem_path_between(library_folder BINDIR LIBDIR)
if(NOT IS_ABSOLUTE "${library_folder}")
    string(PREPEND library_folder "$ORIGIN/")
endif()
set_property(TARGET devmem_cli APPEND PROPERTY INSTALL_RPATH "${library_folder}")
_devmem_path_between(include_folder LIBDIR INCLUDEDIR)
set_source_files_properties(installation.c PROPERTIES
    COMPILE_DEFINITIONS "INCLUDE_FROM_LIBRARY=\"${include_folder}\"")

# So that `devmem flags` works in the build tree too.
if(NOT EXISTS ${PROJECT_BINARY_DIR}/include)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()
