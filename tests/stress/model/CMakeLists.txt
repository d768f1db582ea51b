if(NOT DEVMEM_DLPACK_INCLUDE_DIR)
    add_test(NAME model COMMAND sh -c "echo skipped: this needs dlpack/dlpack.h && exit 77")
    set_tests_properties(model PROPERTIES LABELS "api;proof" SKIP_RETURN_CODE 77)
    return()
endif()

add_library(model_parts OBJECT accesses.c buffers.c by_address.c bytes.c copies.c draw.c matrix.c
            pipelines.c pools.c queries.c queues.c races.c rules.c state.c tensors.c verdict.c watchdog.c)
_devmem_own_code(model_parts)
_devmem_own_directives(model_parts)
target_include_directories(model_parts SYSTEM PRIVATE ${DEVMEM_DLPACK_INCLUDE_DIR})
target_link_libraries(model_parts PRIVATE test_support)

function(add_model name threads label)
    add_test_program(${name} main.c)
    target_link_libraries(${name} PRIVATE model_parts)
    target_compile_definitions(${name} PRIVATE THREADS=${threads})
    run_on_devices(${name} ${label} emulated standin_cuda SLOW emulated_unpooled host)
endfunction()

add_model(model 1 api)
add_model(model_threads 8 stress)

set(parts accesses buffers callbacks calls cells copies faults forks holds main manual queues)
list(TRANSFORM parts REPLACE ".+" "contention/\\0.c")
add_test_program(model_contention ${parts} watchdog.c ../faults/imports.c)
target_include_directories(model_contention SYSTEM PRIVATE ${DEVMEM_DLPACK_INCLUDE_DIR})
run_on_devices(model_contention stress emulated standin_cuda
               SLOW emulated_unpooled standin_cuda_no_plugin host)

get_property(runs DIRECTORY PROPERTY TESTS)
set_property(TEST ${runs} APPEND PROPERTY LABELS proof)

# A trace, the log, the checker and bound threads must change no result.
set(on_emulated_checked ${on_emulated} DEVMEM_CHECK=1)
foreach(device IN ITEMS emulated emulated_checked standin_cuda)
    add_test(NAME model.observed.${device}
             COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}} DEVMEM_LOG=info
                     DEVMEM_TRACE=${device}.json OMP_PLACES=cores $<TARGET_FILE:model>)
    set_tests_properties(model.observed.${device} PROPERTIES LABELS "tools;slow")
endforeach()
