# devmem_enable_offload(<target> [CHECK]): flags with which the target's OpenMP kernels link.
# With CHECK, or with DEVMEM_CHECK on, they are those of the checker's exact mode.
#
# The flags come from the offload-flags script, which lies beside this file in the source tree;
# the installed package names its place in _devmem_offload_script. Afterwards the target's
# property DEVMEM_OFFLOAD_TARGET is none, custom (DEVMEM_OFFLOAD_FLAGS), or the GPU targets.

cmake_policy(VERSION 3.21)

set(DEVMEM_OFFLOAD auto CACHE STRING
    "Device image for kernels: auto, none, nvptx-none, amdgcn-amdhsa, or the last two with a comma")
set(DEVMEM_OFFLOAD_ARCH "" CACHE STRING
    "GPU that kernels must run on: such as sm_80, gfx906, or both (empty: the compiler's default)")
set(DEVMEM_OFFLOAD_FLAGS "" CACHE STRING
    "Compile and link flags for kernels, used after -fopenmp in place of the probed ones")
option(DEVMEM_CHECK "Build every target of devmem_enable_offload for the checker's exact mode" OFF)

# A global property, since the function is called from directories that do not see our variables.
if(DEFINED _devmem_offload_script)
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_SCRIPT "${_devmem_offload_script}")
else()
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_SCRIPT "${CMAKE_CURRENT_LIST_DIR}/offload-flags")
    # An installed script asks the library beside it, which here is yet to be built.
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_RUNTIME "${_devmem_runtime}")
    set_property(GLOBAL PROPERTY _DEVMEM_CHECK_DIR "${PROJECT_BINARY_DIR}/lib/devmem")
    # The build tree has the installed layout, so the script is found from the library in both.
    configure_file("${CMAKE_CURRENT_LIST_DIR}/offload-flags"
                   "${PROJECT_BINARY_DIR}/lib/devmem/offload-flags" COPYONLY)
endif()

# The values of one key in the script's output, as a list.
function(_devmem_offload_values out report key)
    string(REPLACE ";" "\\;" report "\n${report}")
    string(REGEX MATCHALL "\n${key} [^\n]*" values "${report}")
    string(REPLACE "\n${key} " "" values "${values}")
    set(${out} "${values}" PARENT_SCOPE)
endfunction()

# The compiler and flags that will build the target, as far as they are known at configure time.
function(_devmem_offload_command out target)
    get_target_property(sources ${target} SOURCES)
    set(is_gfortran FALSE)
    if(CMAKE_Fortran_COMPILER_LOADED AND CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
        set(is_gfortran TRUE)
    endif()
    if(CMAKE_CXX_COMPILER_LOADED AND sources MATCHES "\\.(cc|cpp|cxx|c\\+\\+|C)(;|$)")
        set(language CXX)
    elseif(is_gfortran AND sources MATCHES "\\.[fF]([0-9]+|or|pp|tn)?(;|$)"
           AND NOT sources MATCHES "\\.c(;|$)")
        set(language Fortran)
    elseif(CMAKE_C_COMPILER_LOADED)
        set(language C)
    elseif(CMAKE_CXX_COMPILER_LOADED)
        set(language CXX)
    elseif(is_gfortran)
        set(language Fortran)
    else()
        message(FATAL_ERROR
            "devmem_enable_offload(${target}) needs the language C or CXX, or Fortran with GCC.")
    endif()

    string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
    separate_arguments(flags UNIX_COMMAND "${CMAKE_${language}_COMPILER_ARG1} \
        ${CMAKE_${language}_FLAGS} ${CMAKE_${language}_FLAGS_${config}} ${CMAKE_EXE_LINKER_FLAGS}")
    if(CMAKE_SYSROOT)
        list(APPEND flags "--sysroot=${CMAKE_SYSROOT}")
    endif()

    # Of the target's own options, take those that change the code. The others may name files that
    # do not exist yet, and generator expressions have no value yet.
    get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
    string(GENEX_STRIP "${options}" options)
    list(FILTER options INCLUDE REGEX "^(-f|--coverage$|-pg$)")
    list(FILTER options EXCLUDE REGEX "^-f(PIC|pic|PIE|pie)$") # The probe chooses this itself.
    set(${out} "${CMAKE_${language}_COMPILER}" ${flags} ${options} PARENT_SCOPE)
endfunction()

# The script's output for the target. It is kept in the build tree under a hash of all that it
# depends on, so targets share a probe and any change brings a new one.
# A third argument that is true asks for the exact mode.
function(_devmem_offload_probe out target)
    string(STRIP "${DEVMEM_OFFLOAD}" wanted)
    string(TOLOWER "${wanted}" wanted)
    set(gpu "(nvptx-none|amdgcn-amdhsa)")
    if(NOT wanted MATCHES "^(auto|none|${gpu}(,${gpu})?)$")
        message(FATAL_ERROR "DEVMEM_OFFLOAD is '${DEVMEM_OFFLOAD}', but must be auto, none or "
            "nvptx-none (NVIDIA); or amdgcn-amdhsa (AMD), or those two with a comma.")
    endif()

    set(custom "")
    set(settings "DEVMEM_OFFLOAD, DEVMEM_OFFLOAD_ARCH and DEVMEM_OFFLOAD_FLAGS")
    get_property(check_dir GLOBAL PROPERTY _DEVMEM_CHECK_DIR)
    if(ARGN)
        set(settings "the argument CHECK, and DEVMEM_CHECK")
        set(choice --check)
        if(check_dir)
            set(choice "--check-dir=${check_dir}")
        endif()
    else()
        if(NOT DEVMEM_OFFLOAD_FLAGS STREQUAL "" AND NOT wanted STREQUAL "none")
            separate_arguments(custom UNIX_COMMAND "-fopenmp ${DEVMEM_OFFLOAD_FLAGS}")
            set(wanted custom)
        endif()
        set(choice --target ${wanted} "--arch=${DEVMEM_OFFLOAD_ARCH}")
    endif()

    get_property(runtime GLOBAL PROPERTY _DEVMEM_OFFLOAD_RUNTIME)
    get_property(script GLOBAL PROPERTY _DEVMEM_OFFLOAD_SCRIPT)
    set(work_dir "${CMAKE_BINARY_DIR}/CMakeFiles/devmem-offload")
    _devmem_offload_command(command ${target})
    set(arguments --work-dir "${work_dir}" ${choice} "--runtime=${runtime}"
                  -- ${command} ${custom})

    # Installing an offload compiler, another ptxas or another devmem changes the answer too.
    list(GET command 0 compiler)
    get_filename_component(library "${script}/../../libdevmem.so" ABSOLUTE)
    set(tools "${script}" "${compiler}" "${library}")
    foreach(accelerator IN ITEMS nvptx-none amdgcn-amdhsa)
        execute_process(COMMAND ${command} -print-prog-name=accel/${accelerator}/mkoffload
                        OUTPUT_VARIABLE mkoffload OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
        list(APPEND tools "${mkoffload}")
    endforeach()
    execute_process(COMMAND ptxas --version OUTPUT_VARIABLE inputs ERROR_QUIET)
    foreach(tool IN LISTS tools)
        file(TIMESTAMP "${tool}" time UTC)
        string(APPEND inputs "${tool} ${time}\n")
    endforeach()
    string(SHA1 hash "${arguments}\n${inputs}")
    set(saved "${work_dir}/${hash}.txt")

    set(report "")
    if(EXISTS "${saved}")
        file(READ "${saved}" report)
        _devmem_offload_values(files "${report}" file)
        foreach(file IN LISTS files)
            if(NOT EXISTS "${file}")
                set(report "")
            endif()
        endforeach()
    endif()
    if(report STREQUAL "")
        message(STATUS "devmem: probing kernel flags")
        execute_process(COMMAND sh "${script}" ${arguments}
                        RESULT_VARIABLE status OUTPUT_VARIABLE report ERROR_VARIABLE errors)
        if(NOT status EQUAL 0)
            message(FATAL_ERROR "devmem_enable_offload(${target}): ${errors}"
                "The settings are ${settings}.")
        endif()
        file(WRITE "${saved}" "${report}")
    endif()
    if(custom)
        set(report "target custom\nsummary DEVMEM_OFFLOAD_FLAGS: ${DEVMEM_OFFLOAD_FLAGS}\n")
        foreach(flag IN LISTS custom)
            string(APPEND report "compile ${flag}\nlink ${flag}\n")
        endforeach()
        string(APPEND report "library -lm\n")
    endif()
    set(${out} "${report}" PARENT_SCOPE)
endfunction()

# Prints each distinct choice once in a configure run.
function(_devmem_offload_announce report)
    string(SHA1 hash "${report}")
    get_property(announced GLOBAL PROPERTY _DEVMEM_OFFLOAD_ANNOUNCED_${hash})
    if(announced)
        return()
    endif()
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_ANNOUNCED_${hash} TRUE)

    _devmem_offload_values(summary "${report}" summary)
    _devmem_offload_values(warnings "${report}" warning)
    foreach(line IN LISTS summary)
        message(STATUS "devmem: offload target: ${line}")
    endforeach()
    _devmem_offload_values(notes "${report}" note)
    foreach(line IN LISTS notes)
        message(STATUS "devmem: ${line}")
    endforeach()
    foreach(line IN LISTS warnings)
        message(WARNING "devmem: ${line} (DEVMEM_OFFLOAD_ARCH names a GPU, and "
                        "DEVMEM_OFFLOAD=none asks for kernels that need none.)")
    endforeach()
endfunction()

# Lets whatever links the library have data directives without calling devmem_enable_offload.
#
# GCC 13 and later build an empty device image for a file that has such a directive. Its symbols
# __offload_* stay undefined unless the link has -fopenmp, which CMake's OpenMP targets leave out.
# The image cannot be turned off, since the target may have kernels and flags of its own. So the
# other two flags keep the host's hardening and a newer ptxas from refusing it.
function(_devmem_link_data_directives library)
    get_target_property(runtime ${library} DEVMEM_RUNTIME)
    if(NOT runtime STREQUAL "libgomp")
        return() # -fopenmp would bring in a second runtime
    endif()
    foreach(language IN ITEMS C CXX Fortran)
        set(flags "-fopenmp -foffload-options=-fcf-protection=none")
        if(CMAKE_${language}_COMPILER_ID STREQUAL "GNU")
            execute_process(
                COMMAND "${CMAKE_${language}_COMPILER}" -print-prog-name=accel/nvptx-none/mkoffload
                OUTPUT_VARIABLE mkoffload OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
            if(IS_ABSOLUTE "${mkoffload}")
                string(APPEND flags " -foffload-options=nvptx-none=-Wa$<COMMA>--no-verify")
            endif()
        endif()
        set(is_gcc "$<LINK_LANG_AND_ID:${language},GNU>")
        set(is_new "$<VERSION_GREATER_EQUAL:$<${language}_COMPILER_VERSION>,13>")
        set(has_no_flags "$<STREQUAL:$<TARGET_PROPERTY:DEVMEM_OFFLOAD_TARGET>,>")
        set_property(TARGET ${library} APPEND PROPERTY INTERFACE_LINK_OPTIONS
            "$<BUILD_INTERFACE:$<$<AND:${is_gcc},${is_new},${has_no_flags}>:SHELL:${flags}>>")
    endforeach()
endfunction()

# What a target needs for the exact mode, apart from its flags.
function(_devmem_prepare_check target)
    get_target_property(sources ${target} SOURCES)
    if(CMAKE_Fortran_COMPILER_LOADED AND NOT CMAKE_Fortran_COMPILER_ID STREQUAL "GNU"
       AND sources MATCHES "\\.[fF]([0-9]+|or|pp|tn)?(;|$)")
        message(FATAL_ERROR "devmem_enable_offload(${target}): the exact mode needs gfortran, "
                            "which ${CMAKE_Fortran_COMPILER} is not.")
    endif()
    # The specs name the library, so CMake does not see that the link needs it.
    get_property(check_dir GLOBAL PROPERTY _DEVMEM_CHECK_DIR)
    if(check_dir)
        add_dependencies(${target} devmem_exact)
        set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "$<TARGET_FILE:devmem_exact>")
    endif()
endfunction()

function(devmem_enable_offload target)
    if(NOT "${ARGN}" MATCHES "^(CHECK)?$" OR NOT TARGET "${target}")
        message(FATAL_ERROR "devmem_enable_offload takes one existing target, not '${ARGV}'. "
                            "Only CHECK may follow it.")
    endif()
    get_target_property(type ${target} TYPE)
    get_target_property(imported ${target} IMPORTED)
    if(imported OR NOT type MATCHES "^(EXECUTABLE|(SHARED|MODULE|STATIC|OBJECT)_LIBRARY)$")
        message(FATAL_ERROR "devmem_enable_offload(${target}): this target compiles nothing. "
                            "Name the executable or library that holds the kernels.")
    endif()

    set(check FALSE)
    if(ARGN OR DEVMEM_CHECK)
        set(check TRUE)
        _devmem_prepare_check(${target})
    endif()

    _devmem_offload_probe(report ${target} ${check})
    _devmem_offload_announce("${report}")
    _devmem_offload_values(chosen "${report}" target)
    _devmem_offload_values(compile "${report}" compile)
    _devmem_offload_values(link "${report}" link)
    _devmem_offload_values(libraries "${report}" library)
    set_property(TARGET ${target} PROPERTY DEVMEM_OFFLOAD_TARGET "${chosen}")

    # One SHELL: group each, or CMake would drop a flag that the target has had before, and with it
    # our place at the end of the line.
    foreach(step IN ITEMS compile link)
        list(TRANSFORM ${step} REPLACE "([\\\\\"' ])" "\\\\\\1")
        list(JOIN ${step} " " ${step})
    endforeach()
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:${compile}>")
    if(compile MATCHES "(^| )-foffload=") # which are GCC's flags
        target_compile_options(${target} PRIVATE
                               "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:SHELL:${compile}>")
    endif()

    # Properties rather than target_link_libraries, whose two signatures cannot be mixed.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
        # The image is made by the final link. These flags are for this machine and build tree, so
        # they stay out of an installed export.
        target_link_options(${target} INTERFACE "$<BUILD_INTERFACE:SHELL:${link}>")
        set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
    else()
        target_link_options(${target} PRIVATE "SHELL:${link}")
    endif()
endfunction()
