if(NOT DEVMEM_DLPACK_INCLUDE_DIR)
    add_test(NAME core COMMAND sh -c "echo skipped: this needs dlpack/dlpack.h && exit 77")
    set_tests_properties(core PROPERTIES LABELS api SKIP_RETURN_CODE 77)
    return()
endif()

add_test_program(core main.c attached.c callbacks.c cancellation.c destruction.c eviction.c
                 failed_copies.c find.c objects.c room.c threads.c timed_waits.c)
target_include_directories(core SYSTEM PRIVATE ${DEVMEM_DLPACK_INCLUDE_DIR})
run_on_devices(core api emulated emulated_unpooled emulated_cancellable standin_cuda
               standin_cuda_unpooled standin_cuda_no_plugin)
