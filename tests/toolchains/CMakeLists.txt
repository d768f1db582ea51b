# Other compilers, and newer libgomps. All are labelled `slow`: `./dev test --all` runs them.

# ---- Each function test_CASE in a script is the test toolchain.SCRIPT.CASE ----

get_directory_property(environment DIRECTORY ../consumers DEFINITION environment)
get_directory_property(disabled DIRECTORY ../consumers DEFINITION disabled)
foreach(script IN ITEMS amdgcn clang)
    set(path "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(STRINGS "${path}" cases REGEX "^test_[a-z_]+\\(\\)")
    list(TRANSFORM cases REPLACE "^test_([a-z_]+).*" "\\1")
    foreach(case IN LISTS cases)
        add_test(NAME toolchain.${script}.${case} COMMAND sh "${path}" ${case})
        set_tests_properties(toolchain.${script}.${case} PROPERTIES
            LABELS "slow;toolchain" ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 1200
            DISABLED ${disabled} FIXTURES_REQUIRED "devmem_installed;${script}_built")
    endforeach()
endforeach()
set_tests_properties(toolchain.clang.build PROPERTIES
    FIXTURES_SETUP clang_built FIXTURES_REQUIRED "")
set_tests_properties(toolchain.clang.build toolchain.clang.suite PROPERTIES PROCESSORS 2)
set_tests_properties(toolchain.clang.suite PROPERTIES RESOURCE_LOCK much_memory)

# ---- This build's programs on newer libgomps ----

find_program(DEVMEM_PATCHELF patchelf)
set(script sh ${CMAKE_CURRENT_SOURCE_DIR}/libgomp.sh)

function(add_libgomp_test name)
    add_test(NAME libgomp${major}.${name}
             COMMAND ${script} run ${arguments} ${PROJECT_BINARY_DIR}
                     ${CMAKE_COMMAND} -E env ${user_settings} ${ARGN})
    set_tests_properties(libgomp${major}.${name} PROPERTIES
        LABELS "slow;toolchain" SKIP_RETURN_CODE 77 FIXTURES_REQUIRED libgomp${major})
endfunction()

function(add_libgomp major suite)
    set(arguments ${CMAKE_CURRENT_BINARY_DIR}/libgomp${major} ${major} ${DEVMEM_PATCHELF})
    add_test(NAME libgomp${major}.fetch COMMAND ${script} fetch ${arguments} ${suite})
    set_tests_properties(libgomp${major}.fetch PROPERTIES
        LABELS "slow;toolchain" SKIP_RETURN_CODE 77 FIXTURES_SETUP libgomp${major})

    # What run_on_devices and other callers of run_on_newer_libgomps have added.
    get_property(runs GLOBAL PROPERTY DEVMEM_LIBGOMP_RUNS)
    # Of the long tests, `./dev fresh 13` runs the default ones under libgomp 14, and 16 gets the
    # plain devices.
    if(major EQUAL 14)
        list(FILTER runs EXCLUDE REGEX "^(core|faults|model)")
    else()
        list(FILTER runs EXCLUDE REGEX "^(core|faults|model).*_(unpooled|cancellable|no_plugin)$")
    endif()
    foreach(run IN LISTS runs)
        get_property(command GLOBAL PROPERTY DEVMEM_LIBGOMP_RUN_${run})
        add_libgomp_test(${run} ${command})
    endforeach()

    set(api ${PROJECT_SOURCE_DIR}/tests/api)
    set(checker ${PROJECT_SOURCE_DIR}/tests/checker)
    get_directory_property(correct DIRECTORY ${checker} DEFINITION correct)
    add_libgomp_test(checker sh ${checker}/command.sh $<TARGET_FILE:devmem_cli>
                     $<TARGET_FILE:checker_mistakes> ${correct})
    add_libgomp_test(traces sh ${api}/traces.sh $<TARGET_FILE:devmem_cli> $<TARGET_FILE:traced>)
endfunction()

add_libgomp(14 trixie)
add_libgomp(16 sid)
