# A sanitizer's runtime has to be loaded first, so its builds cannot preload the emulator.
add_executable(checker_mistakes kinds.c)
_devmem_own_code(checker_mistakes)
target_link_libraries(checker_mistakes PRIVATE OpenMP::OpenMP_C)
target_compile_options(checker_mistakes PRIVATE $<$<C_COMPILER_ID:GNU>:-foffload=disable>)
target_link_options(checker_mistakes PRIVATE $<$<C_COMPILER_ID:GNU>:-foffload=disable>)

set(correct "")
if(DEVMEM_BUILD_EXAMPLES)
    foreach(example map_compute_update alloc_only partial_update two_devices double_buffering tasks)
        list(APPEND correct $<TARGET_FILE:example_${example}>)
    endforeach()
endif()
add_test(NAME checker
         COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh ${CMAKE_CURRENT_SOURCE_DIR}/command.sh
                 $<TARGET_FILE:devmem_cli> $<TARGET_FILE:checker_mistakes> ${correct})
set_tests_properties(checker PROPERTIES LABELS "consumer;command")

add_executable(checker_surroundings surroundings.c)
_devmem_own_code(checker_surroundings)
target_link_libraries(checker_surroundings PRIVATE OpenMP::OpenMP_C Threads::Threads)
target_compile_options(checker_surroundings PRIVATE -g -foffload=disable)
target_link_options(checker_surroundings PRIVATE -foffload=disable)
add_test(NAME checker.surroundings
         COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh
                 ${CMAKE_CURRENT_SOURCE_DIR}/surroundings.sh $<TARGET_FILE:devmem_cli>
                 $<TARGET_FILE:checker_mistakes> $<TARGET_FILE:checker_surroundings>
                 $<TARGET_FILE:devmem> ${CMAKE_C_COMPILER})
set_tests_properties(checker.surroundings PROPERTIES LABELS checker)
set(tests checker checker.surroundings)

# Each program of mistakes and of correct cases, in both modes. Two of the six builds in C, and one
# in the other languages, are enough to show most faults. The others are among the slow tests.
string(REGEX MATCH "^[0-9]+" major ${CMAKE_C_COMPILER_VERSION})
set(compiler.c ${CMAKE_C_COMPILER})
find_program(DEVMEM_TEST_COMPILER_cxx NAMES g++-${major})
find_program(DEVMEM_TEST_COMPILER_fortran NAMES gfortran-${major})
set(compiler.cpp ${DEVMEM_TEST_COMPILER_cxx})
set(compiler.f90 ${DEVMEM_TEST_COMPILER_fortran})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} mistakes/* correct/*)
list(FILTER sources EXCLUDE REGEX "_library")
foreach(source IN LISTS sources)
    get_filename_component(language ${source} LAST_EXT)
    string(REPLACE / . name ${source})
    foreach(build plain-O1 exact-O2 plain-O0 plain-O2 exact-O0 exact-O1)
        string(REPLACE "-" ";-" arguments ${build})
        set(test checker.${name}.${build})
        add_test(NAME ${test}
                 COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh
                         ${CMAKE_CURRENT_SOURCE_DIR}/cases.sh $<TARGET_FILE:devmem_cli>
                         ${compiler${language}} ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${arguments})
        if(test MATCHES "(correct.*|\\.c\\.)plain-O1|(mistakes.*|\\.c\\.)exact-O2")
            set_tests_properties(${test} PROPERTIES LABELS checker)
        else()
            set_tests_properties(${test} PROPERTIES LABELS "checker;slow")
        endif()
        if(NOT compiler${language})
            set_tests_properties(${test} PROPERTIES DISABLED ON)
        endif()
        list(APPEND tests ${test})
    endforeach()
endforeach()

foreach(language c cpp f90)
    set(test checker.places.${language})
    add_test(NAME ${test}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh ${CMAKE_CURRENT_SOURCE_DIR}/places.sh
                     $<TARGET_FILE:devmem_cli> ${compiler.${language}} ${language})
    set_tests_properties(${test} PROPERTIES LABELS checker)
    if(NOT compiler.${language})
        set_tests_properties(${test} PROPERTIES DISABLED ON)
    endif()
    list(APPEND tests ${test})
endforeach()

if(TARGET devmem_mpi)
    # The script builds it. This gives the compiler's warnings and the linter their look at it.
    add_library(checker_halo OBJECT halo.c)
    _devmem_own_code(checker_halo)
    target_link_libraries(checker_halo PRIVATE devmem::mpi OpenMP::OpenMP_C)
    add_test(NAME checker.halo
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh ${CMAKE_CURRENT_SOURCE_DIR}/halo.sh
                     $<TARGET_FILE:devmem_cli>)
    set_tests_properties(checker.halo PROPERTIES LABELS checker SKIP_RETURN_CODE 77)
    list(APPEND tests checker.halo)
endif()

set_tests_properties(checker.correct.limits.c.plain-O1 checker.correct.limits.c.exact-O2
                     PROPERTIES LABELS "checker;proof")

# Entering a `declare target` variable works under libgomp's real plugin too.
add_executable(api_globals correct/api_globals.c)
_devmem_own_code(api_globals)
target_link_libraries(api_globals PRIVATE devmem::devmem)
devmem_enable_offload(api_globals)
get_target_property(image api_globals DEVMEM_OFFLOAD_TARGET)
foreach(case entered entered_link not_brought_back queued by_address)
    foreach(device emulated standin_cuda standin_cuda_unpooled)
        if(device STREQUAL "emulated" OR image MATCHES "nvptx")
            add_test(NAME api_globals.${case}.${device}
                     COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}}
                             $<TARGET_FILE:api_globals> ${case})
            set_tests_properties(api_globals.${case}.${device} PROPERTIES LABELS api)
        endif()
    endforeach()
endforeach()

if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    set_tests_properties(${tests} PROPERTIES DISABLED ON)
endif()
