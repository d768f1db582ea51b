if(NOT DEVMEM_DLPACK_INCLUDE_DIR)
    add_test(NAME core COMMAND sh -c "echo skipped: this needs dlpack/dlpack.h && exit 77")
    set_tests_properties(core PROPERTIES LABELS api SKIP_RETURN_CODE 77)
    return()
endif()

add_test_program(core main.c attached.c callbacks.c cancellation.c destruction.c eviction.c
                 failed_copies.c find.c objects.c room.c threads.c timed_waits.c)
target_include_directories(core SYSTEM PRIVATE ${DEVMEM_DLPACK_INCLUDE_DIR})

add_library(early_openmp MODULE early_openmp.c)
_devmem_own_code(early_openmp)
target_link_libraries(early_openmp PRIVATE OpenMP::OpenMP_C)
add_dependencies(core early_openmp)
set(on_standin_cuda_loaded_late ${on_standin_cuda} DEVMEM_TEST_CASES=*pointer*
    ASAN_OPTIONS=verify_asan_link_order=0
    LD_PRELOAD=$<TARGET_FILE:devmem>:$<TARGET_FILE:early_openmp>)
set(on_standin_cuda_no_plugin ${on_standin_cuda_no_plugin} DEVMEM_TEST_CASES=*pointer*)
set(on_emulated_cancellable ${on_emulated_cancellable} DEVMEM_TEST_CASES=*pointer*)

run_on_devices(core api emulated emulated_cancellable standin_cuda_no_plugin
               SLOW emulated_unpooled standin_cuda standin_cuda_loaded_late)
