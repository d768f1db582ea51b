# Each unit test is compiled with the sources that it tests, and always with assertions.
function(add_unit_test name)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    add_test_program(unit_${name} ${name}.c ${ARGN})
    target_include_directories(unit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(unit_${name} PRIVATE -UNDEBUG)
    add_test(NAME unit.${name} COMMAND unit_${name})
    set_tests_properties(unit.${name} PROPERTIES LABELS unit)
endfunction()

add_unit_test(heap memory/heap.c)
add_unit_test(intervals base/intervals.c)
target_compile_options(unit_intervals PRIVATE -finstrument-functions) # to count a search's steps
add_unit_test(lock base/lock.c)
add_unit_test(parse base/parse.c base/text.c)
add_unit_test(ranges base/ranges.c base/intervals.c)
add_unit_test(slabs memory/slabs.c memory/heap.c base/intervals.c base/lock.c)
add_unit_test(suppressions plugin/checker/suppressions.c)
add_unit_test(victims memory/victims.c memory/slabs.c memory/heap.c base/intervals.c base/lock.c)
