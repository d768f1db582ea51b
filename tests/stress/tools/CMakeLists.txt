function(add_tool_test name labels device)
    add_test(NAME ${name}.${device}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}} ${ARGN})
    set_tests_properties(${name}.${device} PROPERTIES LABELS "${labels}")
endfunction()

# ---- The test programs under TSan, for `./dev sanitize` ----

# TSan cannot see libgomp's barriers, so each kernel gets one thread. devmem's own threads all run.
function(add_races program)
    add_dependencies(threaded_tests ${program})
    foreach(device IN LISTS ARGN)
        add_tool_test(races.${program} races ${device} OMP_THREAD_LIMIT=1 OMP_NUM_THREADS=1
                      $<TARGET_FILE:${program}>)
    endforeach()
endfunction()

if(CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
    add_races(api emulated standin_cuda)
    add_races(pipelines emulated)
    add_races(pipeline_streams standin_cuda)
    if(TARGET dlpack)
        add_races(dlpack emulated standin_cuda)
    endif()
endif()
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    return()
endif()

# ---- A user's mistakes, under ASan and Valgrind with the ordinary library ----

function(add_mistakes tool)
    add_test_program(mistakes_${tool} mistakes.c)
    target_compile_options(mistakes_${tool} PRIVATE -foffload=disable)
    target_link_options(mistakes_${tool} PRIVATE -foffload=disable)
    foreach(device IN ITEMS emulated host standin_cuda)
        add_tool_test(mistakes.${tool} tools ${device} ${ARGN} $<TARGET_FILE:mistakes_${tool}>)
    endforeach()
endfunction()

add_mistakes(asan ASAN_OPTIONS=halt_on_error=0:suppress_equal_pcs=0:symbolize=0:print_legend=0)
target_compile_options(mistakes_asan PRIVATE -fsanitize=address -fsanitize-recover=address)
target_link_options(mistakes_asan PRIVATE -fsanitize=address)

find_program(DEVMEM_VALGRIND valgrind)
find_file(DEVMEM_MEMCHECK_HEADER valgrind/memcheck.h)
mark_as_advanced(DEVMEM_VALGRIND DEVMEM_MEMCHECK_HEADER)
if(NOT DEVMEM_VALGRIND OR NOT DEVMEM_MEMCHECK_HEADER)
    foreach(label IN ITEMS tools memcheck)
        add_test(NAME ${label}.valgrind
                 COMMAND sh -c "echo skipped: this needs Valgrind and its headers && exit 77")
        set_tests_properties(${label}.valgrind PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)
    endforeach()
    return()
endif()
add_mistakes(valgrind ${DEVMEM_VALGRIND} --quiet)

# ---- The test programs under memcheck, for `./dev sanitize` ----

# Without glibc's cache of stacks, a thread's memory is put down to whoever started that thread.
function(add_memcheck program leaks)
    foreach(device IN LISTS ARGN)
        add_tool_test(memcheck.${program} "slow;memcheck" ${device}
            DEVMEM_TEST_VALGRIND=1 OMP_WAIT_POLICY=passive
            GLIBC_TUNABLES=glibc.pthread.stack_cache_size=0
            ${DEVMEM_VALGRIND} --quiet --error-exitcode=99 --leak-check=full --trace-children=yes
            --errors-for-leak-kinds=${leaks} --show-leak-kinds=${leaks}
            --fair-sched=yes --suppressions=${CMAKE_CURRENT_SOURCE_DIR}/libgomp.supp
            $<TARGET_FILE:${program}>)
    endforeach()
endfunction()

set(lost definite,indirect,possible)
add_memcheck(api ${lost} emulated standin_cuda)
add_memcheck(kernels ${lost} emulated emulated_unpooled)
add_memcheck(pipelines ${lost} emulated)
add_memcheck(pipeline_streams ${lost} standin_cuda)
# It exits while threads run, and glibc's memory for a running thread is "possibly lost".
add_memcheck(fork_and_exit definite,indirect standin_cuda)
add_memcheck(threads ${lost} emulated)
if(TARGET dlpack)
    add_memcheck(dlpack ${lost} emulated standin_cuda)
endif()
