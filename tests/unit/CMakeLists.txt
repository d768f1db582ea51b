# Each unit test is compiled with the sources that it tests, and always with assertions.
function(add_unit_test name)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    add_test_program(unit_${name} ${name}.c ${ARGN})
    target_include_directories(unit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(unit_${name} PRIVATE -UNDEBUG)
    add_test(NAME unit.${name} COMMAND unit_${name})
    set_tests_properties(unit.${name} PROPERTIES LABELS unit)
endfunction()

add_unit_test(gpu_entries plugin/gpu/launches.c plugin/gpu/rectangles.c base/lock.c)
add_unit_test(heap memory/heap.c)
add_unit_test(intervals base/intervals.c)
target_compile_options(unit_intervals PRIVATE -finstrument-functions) # to count a search's steps
add_unit_test(lock base/lock.c)
add_unit_test(parse base/parse.c base/text.c)
add_unit_test(ranges base/ranges.c base/intervals.c)
add_unit_test(slabs memory/slabs.c memory/heap.c base/intervals.c base/lock.c)
add_unit_test(suppressions plugin/checker/suppressions.c)
add_unit_test(victims memory/victims.c memory/slabs.c memory/heap.c base/intervals.c base/lock.c)

# These tests need no assertions, so in a coverage build they count together with the library's copy.
count_branches(unit_gpu_entries unit_intervals unit_parse unit_ranges unit_slabs unit_victims
               unit_suppressions)

# What the exact mode links into a program, with an emulator and without. A sanitizer has functions of
# the same names.
if(_devmem_runtime STREQUAL "libgomp" AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
    add_library(unit_exact_cases OBJECT exact/accesses.c exact/atomics.c exact/wrappers.c)
    _devmem_own_code(unit_exact_cases)
    target_include_directories(unit_exact_cases PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(unit_exact_cases PUBLIC test_support devmem_exact atomic)
    foreach(name IN ITEMS exact exact_alone)
        add_test_program(unit_${name} exact/main.c)
        target_link_libraries(unit_${name} PRIVATE unit_exact_cases)
        add_test(NAME unit.${name} COMMAND unit_${name})
        set_tests_properties(unit.${name} PROPERTIES LABELS unit)
    endforeach()
    target_compile_definitions(unit_exact_alone PRIVATE WITHOUT_EMULATOR)
endif()
