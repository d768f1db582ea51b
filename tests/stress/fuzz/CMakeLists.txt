# run.sh builds the targets, with Clang. This only holds their sources to the usual warnings.
add_library(fuzz_targets OBJECT program.c settings.c trace.c)
_devmem_own_code(fuzz_targets)
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(fuzz_targets SYSTEM PRIVATE ${DEVMEM_ELF_INCLUDE_DIR})

foreach(name IN ITEMS program settings trace)
    add_test(NAME fuzz.${name}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh ${CMAKE_CURRENT_SOURCE_DIR}/run.sh
                     ${name} ${PROJECT_BINARY_DIR} -runs=10000)
    set_tests_properties(fuzz.${name} PROPERTIES LABELS "slow;fuzz" SKIP_RETURN_CODE 77)
endforeach()
