# Makes the kit from a finished build: cmake -D kit=FOLDER -P BUILD/kit-CONFIG.cmake
#
# The kit has the build tree's layout, plus runtime/ for the system's libraries, command/ for those
# that only the devmem command and source-lines load, and scripts/ for the scripts that tests run.
cmake_policy(VERSION 3.21)

set(limit_mib 40)
set(ENV{LC_ALL} C)

function(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(output "${output}" PARENT_SCOPE)
endfunction()

function(copy from to)
    get_filename_component(folder "${to}" DIRECTORY)
    file(MAKE_DIRECTORY "${folder}")
    file(COPY_FILE "${from}" "${to}")
endfunction()

# ---- Programs and libraries ----

# Copies the libraries that the binary loads, other than the build's, glibc's and the driver. An
# old C++ runtime stays behind too, since it would stop the node's own ctest. For the same reason
# the command's libraries, such as libz, stay out of runtime/, which ./run puts in LD_LIBRARY_PATH.
function(carry_dependencies binary)
    run(ldd "${binary}")
    string(REGEX MATCHALL "[^\t\n ]+ => /[^\n]+ \\(" found "${output}")
    list(FILTER found EXCLUDE REGEX "^lib(c|m|dl|rt|pthread|cuda|stdc\\+\\+|gcc_s)\\.so")
    foreach(line IN LISTS found)
        string(REGEX MATCH "^([^ ]+) => (.+) \\($" line "${line}")
        cmake_path(IS_PREFIX build "${CMAKE_MATCH_2}" is_ours)
        if(is_ours)
            continue()
        elseif(binary IN_LIST commands AND NOT CMAKE_MATCH_1 STREQUAL "libgomp.so.1")
            copy("${CMAKE_MATCH_2}" "${kit}/command/${CMAKE_MATCH_1}")
            run("${patchelf}" --set-rpath "$ORIGIN" "${kit}/command/${CMAKE_MATCH_1}")
        else()
            copy("${CMAKE_MATCH_2}" "${kit}/runtime/${CMAKE_MATCH_1}")
        endif()
    endforeach()
endfunction()

function(carry_binary binary)
    file(RELATIVE_PATH name "${build}" "${binary}")
    set(packed "${kit}/${name}")
    copy("${binary}" "${packed}")
    run("${strip}" --strip-debug "${packed}")

    run("${patchelf}" --print-rpath "${binary}")
    string(REPLACE ":" ";" folders "${output}")
    if(binary IN_LIST commands)
        list(APPEND folders "${build}/command")
    endif()
    get_filename_component(origin "${binary}" DIRECTORY)
    set(runpath "")
    foreach(folder IN LISTS folders ITEMS "${build}/runtime")
        cmake_path(IS_PREFIX build "${folder}" is_ours)
        if(is_ours)
            file(RELATIVE_PATH folder "${origin}" "${folder}")
            list(APPEND runpath "$ORIGIN/${folder}")
        endif()
    endforeach()
    list(JOIN runpath ":" runpath)
    run("${patchelf}" --set-rpath "${runpath}" "${packed}")

    # Some tests have a stand-in's folder compiled in. Everything runs in the kit's top folder, so
    # the build's path becomes ".///", padded to the same length.
    string(LENGTH "${build}" length)
    string(REPEAT "/" ${length} padding)
    string(REGEX REPLACE "[].*^$|\\[]" "\\\\\\0" pattern "${build}")
    run(sed -i "s|${pattern}/|.${padding}|g" "${packed}")
endfunction()

# libgomp asks the loader for its plugin by name. Through a RUNPATH the real one comes last: after
# the emulator, which is loaded already, and after a stand-in in LD_LIBRARY_PATH.
function(carry_plugin)
    copy("${plugin}" "${kit}/runtime/libgomp-plugin-nvptx.so.1")
    run("${patchelf}" --set-rpath "$ORIGIN" "${kit}/runtime/libgomp.so.1")
endfunction()

function(carry_licences folder)
    foreach(package IN LISTS ARGN)
        if(EXISTS /usr/share/doc/${package}/copyright)
            copy(/usr/share/doc/${package}/copyright "${kit}/${folder}/${package}.copyright")
        endif()
    endforeach()
endfunction()

# A node need not have libgomp's gcn plugin, so it goes where the tests of the stand-in HSA runtime
# look. The empty files that hide each real plugin from the other's tests come along too.
function(carry_gcn_plugin)
    set(name libgomp-plugin-gcn.so.1)
    file(RELATIVE_PATH folder "${build}" "${standin_plugin}")
    copy("${standin_plugin}/${name}" "${kit}/${folder}/${name}")
    file(RELATIVE_PATH folder "${build}" "${standin_hsa}")
    copy("${standin_hsa}/libgomp-plugin-nvptx.so.1" "${kit}/${folder}/libgomp-plugin-nvptx.so.1")
    if(gcn_plugin)
        copy("${gcn_plugin}" "${kit}/${folder}/${name}")
    endif()
endfunction()

# ---- Tests: the build's CTestTestfile.cmake files are run with these three commands ----

function(subdirs folder)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${directory}" OUTPUT_VARIABLE directory)
    include("${directory}/CTestTestfile.cmake" OPTIONAL)
endfunction()

function(add_test name)
    set_property(GLOBAL APPEND PROPERTY tests ${name})
    cmake_parse_arguments(PARSE_ARGV 1 call "" "" "")
    record(add_test ${name})
endfunction()

function(set_tests_properties name)
    cmake_parse_arguments(PARSE_ARGV 1 call "" "" "")
    record(set_tests_properties ${name})
endfunction()

# Adds the call that was just parsed to the test's text.
function(record command name)
    set(text "${command}([[${name}]]")
    set(previous "")
    foreach(argument IN LISTS call_UNPARSED_ARGUMENTS)
        relocate(${name} "${previous}" "${argument}" relocated)
        string(APPEND text " \"${relocated}\"")
        set(previous "${argument}")
    endforeach()
    set_property(GLOBAL APPEND_STRING PROPERTY text_${name} "${text})\n")
endfunction()

# Rewrites one argument of a test for the kit, or marks the test as one that cannot travel.
function(relocate name previous text out)
    set(obstacle "")
    if(previous STREQUAL "_BACKTRACE_TRIPLES")
        set(text "")
    elseif(previous STREQUAL "LABELS"
           AND text MATCHES "(^|;)(consumer|perl|kit|bench|slow|fuzz|tools|memcheck|mpi|report)(;|$)")
        set(obstacle "is labelled ${CMAKE_MATCH_2}")
    elseif(text STREQUAL CMAKE_COMMAND)
        set(text cmake)
    elseif(text STREQUAL plugin)
        set(text "<kit>/runtime/libgomp-plugin-nvptx.so.1")
    else()
        # A program that a custom command builds is no target, so only its test tells of it.
        cmake_path(IS_PREFIX build "${text}" in_build)
        if(in_build AND EXISTS "${text}" AND NOT IS_DIRECTORY "${text}")
            file(READ "${text}" magic LIMIT 4 HEX)
            if(magic STREQUAL "7f454c46") # ELF
                set_property(GLOBAL APPEND PROPERTY programs_${name} "${text}")
            endif()
        endif()
        string(REPLACE "${build}" "<kit>" text "${text}")
        cmake_path(IS_PREFIX source "${text}" in_source)
        if(in_source AND text MATCHES "\\.(sh|py)$")
            file(RELATIVE_PATH script "${source}" "${text}")
            get_filename_component(folder "${script}" DIRECTORY)
            set_property(GLOBAL APPEND PROPERTY scripts_${name} "${folder}")
            set(text "<kit>/scripts/${script}")
        elseif(text MATCHES "(^|[=:;]|^-[IL])(/[^:;]+)")
            set(obstacle "needs ${CMAKE_MATCH_2}")
            string(REPLACE "${source}" "the source tree's ." obstacle "${obstacle}")
        endif()
    endif()
    if(obstacle)
        set_property(GLOBAL PROPERTY obstacle_${name} "${obstacle}")
    endif()
    string(REGEX REPLACE "[\\\"$]" "\\\\\\0" text "${text}")
    string(REPLACE "<kit>" "\${kit}" text "${text}")
    set(${out} "${text}" PARENT_SCOPE)
endfunction()

# ctest starts tests in this order, as far as it has room. Those that need the GPU run one at a time,
# so they take longest, and they tell most. Of them the suites come first, then their variants and
# the examples, and last those that move gigabytes or allocate in every step.
function(order_tests out)
    get_property(tests GLOBAL PROPERTY tests)
    foreach(name IN LISTS tests)
        if(NOT name MATCHES "\\.gpu(_[a-z_]+)?$")
            list(APPEND without_gpu ${name})
        elseif(name MATCHES "^large\\.|above_4_gib|_unpooled$")
            list(APPEND long ${name})
        elseif(name MATCHES "^example\\.|\\.gpu_")
            list(APPEND variants ${name})
        else()
            list(APPEND suites ${name})
        endif()
    endforeach()
    set(${out} ${suites} ${variants} ${long} ${without_gpu} PARENT_SCOPE)
endfunction()

# It also adds the programs that the tests name to `binaries`.
function(carry_tests)
    subdirs("${build}")
    file(WRITE "${kit}/CTestTestfile.cmake" "set(kit \"\$ENV{DEVMEM_KIT}\")\n"
         "if(NOT kit)\n    message(FATAL_ERROR \"Start the tests with ./run\")\nendif()\n")
    file(WRITE "${kit}/left-out.txt" "")
    order_tests(tests)
    foreach(name IN LISTS tests)
        get_property(obstacle GLOBAL PROPERTY obstacle_${name})
        if(name MATCHES "\\.standin_gcn" AND NOT gcn_plugin)
            set(obstacle "needs libgomp's gcn plugin")
        endif()
        if(obstacle)
            file(APPEND "${kit}/left-out.txt" "${name} ${obstacle}\n")
            continue()
        endif()
        get_property(text GLOBAL PROPERTY text_${name})
        file(APPEND "${kit}/CTestTestfile.cmake" "${text}"
             "set_tests_properties([[${name}]] PROPERTIES WORKING_DIRECTORY \"\${kit}\")\n")
        get_property(programs GLOBAL PROPERTY programs_${name})
        list(APPEND binaries ${programs})
        get_property(folders GLOBAL PROPERTY scripts_${name})
        foreach(folder IN LISTS folders)
            file(GLOB scripts "${source}/${folder}/*.sh" "${source}/${folder}/*.py")
            file(COPY ${scripts} DESTINATION "${kit}/scripts/${folder}")
        endforeach()
    endforeach()
    list(REMOVE_DUPLICATES binaries)
    set(binaries ${binaries} PARENT_SCOPE)
endfunction()

# ---- The whole ----

function(describe)
    file(GLOB_RECURSE files "${kit}/*")
    set(glibc "")
    set(bytes 0)
    foreach(file IN LISTS files)
        file(STRINGS "${file}" versions REGEX "^GLIBC_[0-9.]+$")
        list(APPEND glibc ${versions})
        file(SIZE "${file}" size)
        math(EXPR bytes "${bytes} + ${size}")
    endforeach()
    list(SORT glibc COMPARE NATURAL)
    list(GET glibc -1 glibc)
    string(REPLACE "GLIBC_" "" glibc "${glibc}")
    math(EXPR mib "${bytes} >> 20")
    if(mib GREATER_EQUAL limit_mib)
        message(FATAL_ERROR "The kit has ${mib} MiB, and must stay under ${limit_mib}.")
    endif()

    execute_process(COMMAND git describe --always --dirty WORKING_DIRECTORY "${source}"
                    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(commit)
        string(APPEND version ", commit ${commit}")
    endif()
    file(WRITE "${kit}/about.txt" "devmem    ${version}\n"
         "Compiler  ${compiler}, ${CTEST_CONFIGURATION_TYPE}\n"
         "Needs     glibc ${glibc} or newer\n")
    message(STATUS "${kit}: ${mib} MiB, for glibc ${glibc} or newer")
endfunction()

if(obstacle)
    message(FATAL_ERROR "This build cannot make a kit: ${obstacle}.")
endif()
if(NOT kit)
    message(FATAL_ERROR "Name the kit's folder with -D kit=FOLDER.")
endif()
cmake_path(ABSOLUTE_PATH kit NORMALIZE)
if(EXISTS "${kit}" AND NOT EXISTS "${kit}/left-out.txt")
    message(FATAL_ERROR "${kit} exists and is not a kit, so it will not be replaced.")
endif()
file(REMOVE_RECURSE "${kit}")
# Where the gcn plugin is not installed, ./dev has unpacked it beside the stand-in HSA runtime.
if(EXISTS "${standin_hsa}/libgomp-plugin-gcn.so.1")
    set(gcn_plugin "${standin_hsa}/libgomp-plugin-gcn.so.1")
endif()

carry_tests()
foreach(binary IN LISTS binaries)
    carry_binary("${binary}")
    carry_dependencies("${binary}")
endforeach()
file(COPY "${library}" DESTINATION "${kit}/lib") # the link with the SONAME
carry_plugin()
carry_gcn_plugin()
carry_licences(runtime libgomp1 libcmocka0)
carry_licences(command libelf1 libelf1t64 libdw1 libdw1t64 libyajl2 zlib1g liblzma5 libbz2-1.0 libzstd1)
file(COPY "${CMAKE_CURRENT_LIST_DIR}/run" "${source}/LICENSE" DESTINATION "${kit}")
describe()
