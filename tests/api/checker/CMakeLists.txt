# A sanitizer's runtime has to be loaded first, so its builds cannot preload the emulator.
add_executable(checker_mistakes mistakes.c)
_devmem_own_code(checker_mistakes)
target_link_libraries(checker_mistakes PRIVATE OpenMP::OpenMP_C)
target_compile_options(checker_mistakes PRIVATE $<$<C_COMPILER_ID:GNU>:-foffload=disable>)
target_link_options(checker_mistakes PRIVATE $<$<C_COMPILER_ID:GNU>:-foffload=disable>)

set(correct "")
if(DEVMEM_BUILD_EXAMPLES)
    foreach(example map_compute_update alloc_only partial_update two_devices double_buffering)
        list(APPEND correct $<TARGET_FILE:example_${example}>)
    endforeach()
endif()
add_test(NAME checker
         COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh ${CMAKE_CURRENT_SOURCE_DIR}/test.sh
                 $<TARGET_FILE:devmem_cli> $<TARGET_FILE:checker_mistakes> ${correct})
set_tests_properties(checker PROPERTIES LABELS consumer)
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    set_tests_properties(checker PROPERTIES DISABLED ON)
endif()
