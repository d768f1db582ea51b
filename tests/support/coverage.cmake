# With DEVMEM_COVERAGE, gcov counts the branches of devmem's own C code. The tests and the examples
# are built as usual, so their kernels can have an image for the stand-in driver.
option(DEVMEM_COVERAGE "Build devmem's own code for gcov" OFF)
mark_as_advanced(DEVMEM_COVERAGE)

# Builds the targets for gcov, if this is a coverage build.
function(count_branches)
    foreach(target IN LISTS ARGN)
        if(DEVMEM_COVERAGE AND TARGET ${target})
            target_compile_options(${target} PRIVATE --coverage -fprofile-update=atomic -DNDEBUG)
            target_link_options(${target} PRIVATE --coverage)
        endif()
    endforeach()
endfunction()

# For test programs whose children end by _exit, and would otherwise lose the library's counts.
function(keep_counts_at_exit)
    foreach(target IN LISTS ARGN)
        target_compile_definitions(${target} PRIVATE $<$<BOOL:${DEVMEM_COVERAGE}>:_exit=quick_exit>)
    endforeach()
endfunction()

if(NOT DEVMEM_COVERAGE)
    return()
endif()

add_compile_definitions(WITH_GCOV)
count_branches(devmem devmem_mpi devmem_emulator devmem_exact devmem_preload devmem_cli)
foreach(target IN ITEMS devmem devmem_emulator devmem_cli)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/coverage.c)
    target_link_options(${target} PRIVATE LINKER:--wrap=_exit,--wrap=execvp,--wrap=raise)
endforeach()

# A program that is built for the exact mode now needs libgcov, which itself calls wrapped functions.
target_link_options(devmem_exact INTERFACE --coverage)
file(APPEND ${PROJECT_BINARY_DIR}/lib/devmem/exact.specs "*lib:\n+ -lgcov -ldevmem_exact -lc\n\n")
