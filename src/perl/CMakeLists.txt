# The distribution has its own Makefile.PL. This only has ctest run its tests on the built library.
find_program(DEVMEM_PROVE prove)
find_program(DEVMEM_PERL perl)
execute_process(COMMAND ${DEVMEM_PERL} -e "use FFI::Platypus 2; use FFI::CheckLib; use Test2::V0 ()"
                RESULT_VARIABLE modules_missing OUTPUT_QUIET ERROR_QUIET)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} t/*.t)
foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME perl.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} DEVMEM_LIBRARY=$<TARGET_FILE:devmem>
                     DEVMEM_TEST_STANDIN_CUDA=$<TARGET_FILE_DIR:standin_cuda>
                     ${DEVMEM_PROVE} --lib --directives ${script})
    set_tests_properties(perl.${name} PROPERTIES LABELS perl SKIP_REGULAR_EXPRESSION "Result: NOTESTS")
    if(modules_missing OR NOT DEVMEM_PROVE)
        set_tests_properties(perl.${name} PROPERTIES DISABLED ON)
    endif()
endforeach()
