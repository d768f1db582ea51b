# devmem_enable_offload(<target> [CHECK]): flags with which the target's OpenMP kernels link.
# With CHECK, or with DEVMEM_CHECK on, they are those of the checker's exact mode.
#
# The flags come from the offload-flags script, which is in src/flags in the source tree;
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
    set(_devmem_flags_dir "${PROJECT_SOURCE_DIR}/src/flags")
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_SCRIPT "${_devmem_flags_dir}/offload-flags")
    # An installed script asks the library beside it, which here is yet to be built.
    set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_RUNTIME "${_devmem_runtime}")
    set_property(GLOBAL PROPERTY _DEVMEM_CHECK_DIR "${PROJECT_BINARY_DIR}/lib/devmem")
    # The build tree has the installed layout, so the script is found from the library in both.
    file(GLOB_RECURSE _devmem_parts RELATIVE "${_devmem_flags_dir}" "${_devmem_flags_dir}/*")
    foreach(_devmem_part IN LISTS _devmem_parts)
        configure_file("${_devmem_flags_dir}/${_devmem_part}"
                       "${PROJECT_BINARY_DIR}/lib/devmem/${_devmem_part}" COPYONLY)
    endforeach()
endif()

# The values of one key in the script's output, as a list.
function(_devmem_offload_values out report key)
    string(REPLACE ";" "\\;" report "\n${report}")
    string(REGEX MATCHALL "\n${key} [^\n]*" values "${report}")
    string(REPLACE "\n${key} " "" values "${values}")
    set(${out} "${values}" PARENT_SCOPE)
endfunction()

# The target's sources in one language. Those inside a generator expression count too.
function(_devmem_offload_sources out target language)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    set(found "")
    foreach(source IN LISTS sources)
        string(REGEX REPLACE "^.*\\$<.*:|>+$" "" source "${source}")
        get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
        # CMake fails when it is asked for the language of some files that are yet to be made.
        set(its_language "")
        if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
            get_source_file_property(its_language "${path}" TARGET_DIRECTORY ${target} LANGUAGE)
        endif()
        if(NOT its_language AND source MATCHES "\\.([^./]+)$")
            if(CMAKE_MATCH_1 IN_LIST CMAKE_${language}_SOURCE_FILE_EXTENSIONS)
                set(its_language ${language})
            endif()
        endif()
        if(its_language STREQUAL language)
            list(APPEND found "${path}")
        endif()
    endforeach()
    set(${out} "${found}" PARENT_SCOPE)
endfunction()

# The languages of the target's sources, of those in which kernels can be written.
function(_devmem_offload_languages out target)
    set(languages "")
    foreach(language IN ITEMS C CXX Fortran)
        if(CMAKE_${language}_COMPILER_LOADED)
            _devmem_offload_sources(sources ${target} ${language})
            if(NOT sources STREQUAL "")
                list(APPEND languages ${language})
            endif()
        endif()
    endforeach()
    set(${out} "${languages}" PARENT_SCOPE)
endfunction()

# The compiler and flags that will build the target, as far as they are known at configure time.
function(_devmem_offload_command out target language)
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
    get_property(link_options TARGET ${target} PROPERTY LINK_OPTIONS)
    list(FILTER link_options INCLUDE REGEX "^(-fuse-ld=|(-Wl,|LINKER:)--gc-sections$)")
    list(TRANSFORM link_options REPLACE "^LINKER:" "-Wl,")
    list(APPEND options ${link_options})
    set(${out} "${CMAKE_${language}_COMPILER}" ${flags} ${options} PARENT_SCOPE)
endfunction()

# The script's output for the target. It is kept in the build tree under a hash of all that it
# depends on, so targets share a probe and any change brings a new one.
# It is for C, unless LANGUAGE names another. A true value after CHECK asks for the exact mode.
function(_devmem_offload_probe out target)
    cmake_parse_arguments(PARSE_ARGV 2 probe "" "LANGUAGE;CHECK" "")
    if(NOT probe_LANGUAGE)
        set(probe_LANGUAGE C)
    endif()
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
    if(probe_CHECK)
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
    _devmem_offload_command(command ${target} ${probe_LANGUAGE})
    set(arguments --work-dir "${work_dir}" ${choice} "--runtime=${runtime}"
                  -- ${command} ${custom})

    # Installing an offload compiler, another ptxas or another devmem changes the answer too.
    list(GET command 0 compiler)
    get_filename_component(library "${script}/../../libdevmem.so" ABSOLUTE)
    file(GLOB parts "${script}.d/*")
    set(tools "${script}" ${parts} "${compiler}" "${library}")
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

# Prints each distinct line of a choice once in a configure run.
function(_devmem_offload_announce report)
    foreach(key IN ITEMS summary note warning)
        _devmem_offload_values(lines "${report}" ${key})
        foreach(line IN LISTS lines)
            string(SHA1 hash "${line}")
            get_property(announced GLOBAL PROPERTY _DEVMEM_OFFLOAD_ANNOUNCED_${hash})
            set_property(GLOBAL PROPERTY _DEVMEM_OFFLOAD_ANNOUNCED_${hash} TRUE)
            if(announced)
                continue()
            elseif(key STREQUAL "summary")
                message(STATUS "devmem: offload target: ${line}")
            elseif(key STREQUAL "note")
                message(STATUS "devmem: ${line}")
            else()
                message(WARNING "devmem: ${line} (DEVMEM_OFFLOAD_ARCH names a GPU, and "
                                "DEVMEM_OFFLOAD=none asks for kernels that need none.)")
            endif()
        endforeach()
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
    # The specs name the library, so CMake does not see that the link needs it.
    get_property(check_dir GLOBAL PROPERTY _DEVMEM_CHECK_DIR)
    if(check_dir)
        add_dependencies(${target} devmem_exact)
        set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "$<TARGET_FILE:devmem_exact>")
    endif()
endfunction()

# Only gfortran's kernels can be built, and only beside GCC's. Fortran that has no directive may
# still be part of the target, and is then compiled as it would be without devmem.
function(_devmem_refuse_fortran_directives target check)
    string(CONCAT cause "Fortran with OpenMP needs gfortran, and GCC for devmem and for the "
                        "target's other languages. The Fortran compiler is ${CMAKE_Fortran_COMPILER}.")
    if(check)
        message(FATAL_ERROR "devmem_enable_offload(${target}): the exact mode needs gfortran. ${cause}")
    endif()
    _devmem_offload_sources(sources ${target} Fortran)
    foreach(source IN LISTS sources)
        set(directives "")
        if(EXISTS "${source}")
            file(STRINGS "${source}" directives REGEX "^[ \t]*[!cC*]\\$[oO][mM][pP][ \t].*[tT][aA][rR][gG][eE][tT]")
        endif()
        if(NOT directives STREQUAL "")
            message(FATAL_ERROR
                "devmem_enable_offload(${target}): ${source} has a target directive. ${cause}")
        endif()
    endforeach()
    message(WARNING "devmem_enable_offload(${target}): its Fortran sources get no OpenMP flags. "
                    "${cause} If they need none, put them in a library of their own.")
endfunction()

# The flags as one SHELL: group. Otherwise CMake would drop a flag that the target has had before,
# and with it our place at the end of the line.
function(_devmem_offload_group out flags)
    list(TRANSFORM flags REPLACE "([\\\\\"' ])" "\\\\\\1")
    list(JOIN flags " " flags)
    set(${out} "SHELL:${flags}" PARENT_SCOPE)
endfunction()

# Gives the target those link flags of a report that another language has not given it already.
function(_devmem_offload_link target report)
    _devmem_offload_values(link "${report}" link)
    _devmem_offload_values(libraries "${report}" library)
    get_property(earlier TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_LINK)
    list(REMOVE_ITEM link ${earlier} "")
    list(REMOVE_ITEM libraries ${earlier} "")
    set_property(TARGET ${target} APPEND PROPERTY _DEVMEM_OFFLOAD_LINK ${link} ${libraries})
    _devmem_offload_group(link "${link}")

    # Properties rather than target_link_libraries, whose two signatures cannot be mixed.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
        # The image is made by the final link. These flags are for this machine and build tree, so
        # they stay out of an installed export.
        target_link_options(${target} INTERFACE "$<BUILD_INTERFACE:${link}>")
        set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
    else()
        target_link_options(${target} PRIVATE "${link}")
    endif()
endfunction()

# Probes one language's compiler with its own flags, and gives the target the result.
function(_devmem_offload_add_language target language check)
    get_property(done TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_LANGUAGES)
    if(language IN_LIST done)
        return()
    endif()
    set_property(TARGET ${target} APPEND PROPERTY _DEVMEM_OFFLOAD_LANGUAGES ${language})
    get_property(first_id TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_COMPILER_ID)
    if(language STREQUAL "Fortran" AND done
       AND NOT "${first_id},${CMAKE_Fortran_COMPILER_ID}" STREQUAL "GNU,GNU")
        _devmem_refuse_fortran_directives(${target} ${check})
        return()
    endif()

    _devmem_offload_probe(report ${target} LANGUAGE ${language} CHECK ${check})
    _devmem_offload_announce("${report}")
    _devmem_offload_link(${target} "${report}")
    _devmem_offload_values(compile "${report}" compile)
    _devmem_offload_group(compile "${compile}")
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:${language}>:${compile}>")

    # One link makes the whole image, so a language that can have none decides for all.
    _devmem_offload_values(chosen "${report}" target)
    if(NOT done OR chosen STREQUAL "none")
        set_property(TARGET ${target} PROPERTY DEVMEM_OFFLOAD_TARGET "${chosen}")
    endif()
    if(NOT done)
        set_target_properties(${target} PROPERTIES _DEVMEM_OFFLOAD_COMPILE "${compile}"
                              _DEVMEM_OFFLOAD_COMPILER_ID "${CMAKE_${language}_COMPILER_ID}")
    endif()
endfunction()

# Runs at the end of the directory, for the sources that were added after the call. Any that come
# later still, in a new language of the same compiler, are compiled with the first language's flags.
function(_devmem_offload_finish target check)
    _devmem_offload_languages(languages ${target})
    foreach(language IN LISTS languages)
        _devmem_offload_add_language(${target} ${language} ${check})
    endforeach()

    get_property(done TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_LANGUAGES)
    get_property(id TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_COMPILER_ID)
    get_property(compile TARGET ${target} PROPERTY _DEVMEM_OFFLOAD_COMPILE)
    foreach(language IN ITEMS C CXX Fortran)
        if(NOT language IN_LIST done)
            target_compile_options(${target} PRIVATE
                                   "$<$<COMPILE_LANG_AND_ID:${language},${id}>:${compile}>")
        endif()
    endforeach()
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

    # A target that has no sources yet is taken to be in the project's first language.
    _devmem_offload_languages(languages ${target})
    foreach(language IN ITEMS C CXX Fortran)
        if(NOT languages AND CMAKE_${language}_COMPILER_LOADED)
            set(languages ${language})
        endif()
    endforeach()
    if(NOT languages OR (languages STREQUAL "Fortran" AND NOT CMAKE_Fortran_COMPILER_ID STREQUAL "GNU"))
        message(FATAL_ERROR
            "devmem_enable_offload(${target}) needs the language C or CXX, or Fortran with GCC.")
    endif()

    set_target_properties(${target} PROPERTIES _DEVMEM_OFFLOAD_LANGUAGES "" _DEVMEM_OFFLOAD_LINK "")
    foreach(language IN LISTS languages)
        _devmem_offload_add_language(${target} ${language} ${check})
    endforeach()
    # The arguments of a deferred call are otherwise read only when it runs.
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _devmem_offload_finish [[${target}]] ${check})")
endfunction()
