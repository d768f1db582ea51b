find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

include(support/coverage.cmake)
add_subdirectory(support/standin)

add_library(test_support STATIC support/child.c support/fixture.c support/places.c
            support/access_model.c support/driver.c support/stall.c)
_devmem_own_code(test_support)
_devmem_own_directives(test_support)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC devmem::devmem PkgConfig::CMOCKA OpenMP::OpenMP_C
                                          Threads::Threads ${CMAKE_DL_LIBS})

function(add_test_program name)
    add_executable(${name} ${ARGN})
    _devmem_own_code(${name})
    _devmem_own_directives(${name})
    target_link_libraries(${name} PRIVATE test_support)
endfunction()

# ---- The devices that the tests run on, each as its environment ----

set(on_emulated DEVMEM_TEST_MODULE=EMULATED DEVMEM_EMULATE=2 DEVMEM_EMULATE_MEMORY=256M
    "DEVMEM_TEST_NAME=devmem emulated device 0" DEVMEM_TEST_TOTAL_MIB=256)
set(on_emulated_unpooled ${on_emulated} DEVMEM_POOL=off)
set(on_emulated_cancellable ${on_emulated} OMP_CANCELLATION=true)
set(on_emulated_cancellable_unpooled ${on_emulated_cancellable} DEVMEM_POOL=off)
set(on_host DEVMEM_TEST_MODULE=HOST OMP_TARGET_OFFLOAD=disabled)
set(on_standin_h100 DEVMEM_TEST_MODULE=NVIDIA_GPU LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>
    "DEVMEM_TEST_NAME=Stand-in GPU 0" OMP_WAIT_POLICY=passive)
set(on_standin_cuda ${on_standin_h100} STANDIN_CUDA_MEMORY=268435456 STANDIN_CUDA_MULTIPROCESSORS=2
    DEVMEM_TEST_TOTAL_MIB=256)
set(on_standin_cuda_no_plugin ${on_standin_cuda} DEVMEM_PLUGIN=off)
set(on_standin_cuda_pages ${on_standin_cuda} STANDIN_CUDA_PIN_PAGES=1)
set(on_standin_cuda_unpooled ${on_standin_cuda} DEVMEM_POOL=off)
set(on_standin_cuda_portable ${on_standin_cuda} DEVMEM_FAST_PATH=off)
set(standin_plugin LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_plugin>)
set(on_generic DEVMEM_TEST_MODULE=GENERIC ${standin_plugin})
set(on_generic_unpooled ${on_generic} DEVMEM_POOL=off)
set(on_shared_memory ${on_generic} STANDIN_PLUGIN_SHARED=1)
set(on_standin_hsa DEVMEM_TEST_MODULE=AMD_GPU ${standin_plugin} STANDIN_PLUGIN_MEMORY=1073741824
    DEVMEM_TEST_LOAD=$<TARGET_FILE:standin_hsa> "DEVMEM_TEST_NAME=Stand-in AMD GPU"
    DEVMEM_TEST_TOTAL_MIB=1024)
set(on_standin_gcn DEVMEM_TEST_MODULE=AMD_GPU LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_hsa>
    "DEVMEM_TEST_NAME=Stand-in AMD GPU" DEVMEM_TEST_TOTAL_MIB=1024 DEVMEM_TEST_DEVICES=2)
set(on_standin_gcn_unpooled ${on_standin_gcn} DEVMEM_POOL=off)
set(on_standin_gcn_portable ${on_standin_gcn} DEVMEM_FAST_PATH=off)
set(on_standin_gcn_no_plugin ${on_standin_gcn} DEVMEM_PLUGIN=off)
set(on_gpu DEVMEM_TEST_MODULE=GPU)
set(on_gpu_portable ${on_gpu} DEVMEM_FAST_PATH=off)
set(on_gpu_no_plugin ${on_gpu} DEVMEM_PLUGIN=off)
set(on_gpu_unpooled ${on_gpu} DEVMEM_POOL=off)
set(on_llvm_cpu DEVMEM_TEST_MODULE=GENERIC DEVMEM_TEST_DEVICES=4 DEVMEM_TEST_UNBOUNDED=1)
set(on_llvm_cpu_unpooled ${on_llvm_cpu} DEVMEM_POOL=off)
set(on_llvm_cpu_cancellable ${on_llvm_cpu} OMP_CANCELLATION=true)
set(on_llvm_cpu_cancellable_unpooled ${on_llvm_cpu_cancellable} DEVMEM_POOL=off)
set(on_llvm_cpu_large ${on_llvm_cpu})

# The user's own settings must not reach a test.
set(user_settings DEVMEM_EMULATE DEVMEM_EMULATE_MEMORY DEVMEM_EMULATE_POISON DEVMEM_POOL
    DEVMEM_CHECK DEVMEM_POOL_LIMIT DEVMEM_LOG OMP_TARGET_OFFLOAD OMP_CANCELLATION OMP_NUM_THREADS
    OMP_THREAD_LIMIT OMP_DEFAULT_DEVICE DEVMEM_FAST_PATH DEVMEM_PINNED_LIMIT
    DEVMEM_EMULATE_BANDWIDTH DEVMEM_EMULATE_LATENCY_US DEVMEM_TRACE DEVMEM_PLUGIN DEVMEM_STAGING
    DEVMEM_POOL_IDLE_LIMIT)
list(TRANSFORM user_settings PREPEND --unset=)

# run_on_newer_libgomps(), which runs any other command under libgomp 14 and 16.
include(toolchains/newer_libgomps.cmake)

# What the tests labelled stress or races need. The tsan preset runs no others, and builds only this.
add_custom_target(threaded_tests)
add_dependencies(threaded_tests standin_cuda standin_hsa standin_plugin)

# Adds the test <program>.<device> for each device that is named. Those after SLOW are labelled slow.
function(run_on_devices program label)
    cmake_parse_arguments(PARSE_ARGV 2 run "" "" SLOW)
    set(devices ${run_UNPARSED_ARGUMENTS} ${run_SLOW})
    if(label MATCHES "stress|races")
        add_dependencies(threaded_tests ${program})
    endif()
    if(_devmem_runtime STREQUAL "libomptarget")
        # It loads none of libgomp's plugins. Built for no GPU, it has CPU devices instead.
        get_target_property(image devmem DEVMEM_OFFLOAD_TARGET)
        if(image STREQUAL "none")
            list(TRANSFORM devices REPLACE "^emulated" llvm_cpu)
        endif()
        list(FILTER devices INCLUDE REGEX "^(llvm_cpu|host|gpu)")
    endif()
    # With no image for the stand-in, a program's kernels would run on the host's memory.
    get_target_property(image ${program} DEVMEM_OFFLOAD_TARGET)
    set(no_image FALSE)
    if(image AND NOT image MATCHES "nvptx")
        set(no_image TRUE)
    endif()
    foreach(device IN LISTS devices)
        add_test(NAME ${program}.${device}
                 COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_${device}}
                         $<TARGET_FILE:${program}>)
        set_tests_properties(${program}.${device} PROPERTIES LABELS "${label}")
        if(device IN_LIST run_SLOW)
            set_property(TEST ${program}.${device} APPEND PROPERTY LABELS slow)
        endif()
        if(no_image AND device MATCHES "^standin_(cuda|h100)")
            set_tests_properties(${program}.${device} PROPERTIES DISABLED TRUE)
        elseif(NOT device MATCHES "^gpu|_large$")
            run_on_newer_libgomps(${program}.${device} ${on_${device}} $<TARGET_FILE:${program}>)
        endif()
        if(device MATCHES "_large$")
            set_tests_properties(${program}.${device} PROPERTIES RESOURCE_LOCK much_memory)
        elseif(device MATCHES "^gpu")
            set_tests_properties(${program}.${device} PROPERTIES
                LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
        endif()
    endforeach()
endfunction()

add_subdirectory(unit)

# ---- Tests of the public API ----

add_test_program(api api/suite.c api/buffers.c api/devices.c api/log.c api/matrix.c api/overlap.c
                 api/pool.c api/copies.c api/device_only.c api/rectangles.c api/slices.c
                 api/fast_path.c api/queues.c api/access.c api/access_model.c api/amd_copies.c
                 api/map/borrowing.c api/map/members.c api/map/ranges.c api/map/structs.c
                 api/map/threads.c)
target_compile_definitions(api PRIVATE PROJECT_VERSION="${PROJECT_VERSION}")
run_on_devices(api api emulated emulated_cancellable_unpooled host standin_cuda generic shared_memory
               standin_hsa standin_cuda_portable standin_cuda_no_plugin gpu gpu_unpooled gpu_portable
               gpu_no_plugin standin_gcn
               SLOW emulated_unpooled emulated_cancellable standin_cuda_unpooled standin_cuda_pages
               generic_unpooled standin_gcn_unpooled standin_gcn_no_plugin standin_gcn_portable)

add_test_program(kernels api/kernels.c)
devmem_enable_offload(kernels)
run_on_devices(kernels api emulated emulated_unpooled standin_h100 standin_cuda
               standin_cuda_unpooled standin_cuda_no_plugin gpu gpu_unpooled gpu_no_plugin)

add_test_program(tasks api/tasks.c)
devmem_enable_offload(tasks)
run_on_devices(tasks api emulated standin_cuda gpu)

add_test_program(pipelines api/pipelines/main.c api/pipelines/job.c api/pipelines/overlap.c
                 api/pipelines/results.c api/pipelines/stopping.c)
devmem_enable_offload(pipelines)
run_on_devices(pipelines api emulated emulated_unpooled host standin_h100 standin_cuda_portable
               gpu gpu_portable)

add_test_program(pipeline_streams api/pipeline_streams.c)
run_on_devices(pipeline_streams api standin_cuda standin_gcn)

add_test_program(startup api/startup.c)
target_compile_definitions(startup PRIVATE STANDIN_CUDA_DIR="$<TARGET_FILE_DIR:standin_cuda>"
                           STANDIN_PLUGIN_DIR="$<TARGET_FILE_DIR:standin_plugin>")
run_on_devices(startup api any)

add_test_program(fork_and_exit api/fork_and_exit.c)
run_on_devices(fork_and_exit api emulated emulated_unpooled host standin_cuda standin_gcn gpu)

add_test_program(threads stress/threads.c)
run_on_devices(threads stress emulated emulated_unpooled host standin_cuda standin_gcn gpu)

set(on_emulated_large DEVMEM_TEST_MODULE=EMULATED DEVMEM_EMULATE=1)
add_test_program(large stress/large.c)
run_on_devices(large "large;slow" emulated_large gpu)

if(NOT DEVMEM_COVERAGE)
    add_subdirectory(bench)
endif()

if(_devmem_runtime STREQUAL "libomptarget")
    add_test_program(libomptarget api/libomptarget.c)
    run_on_devices(libomptarget api emulated)
    return()
endif()

# ---- These need the emulator, or GCC ----

add_test_program(queue_streams api/queue_streams.c stress/faults/imports.c)
run_on_devices(queue_streams api standin_cuda standin_cuda_unpooled standin_cuda_no_plugin)

add_test_program(modules api/modules.c)
run_on_devices(modules api emulated standin_gcn)

add_test_program(lost_device api/lost_device.c)
run_on_devices(lost_device api standin_cuda)

add_test_program(trace_files api/trace_files.c)
run_on_devices(trace_files api emulated)

keep_counts_at_exit(api fork_and_exit lost_device modules queue_streams startup trace_files)

add_test_program(traced api/traced.c)
devmem_enable_offload(traced)
add_test(NAME traces COMMAND ${CMAKE_COMMAND} -E env ${user_settings} sh
         ${CMAKE_CURRENT_SOURCE_DIR}/api/traces.sh $<TARGET_FILE:devmem_cli> $<TARGET_FILE:traced>)
set_tests_properties(traces PROPERTIES LABELS api)

if(NOT _devmem_runtime STREQUAL "libomptarget")
    add_executable(region_failure api/map/region_failure.c)
    _devmem_own_code(region_failure)
    target_link_libraries(region_failure PRIVATE devmem::devmem)
    add_test(NAME region_failure COMMAND ${CMAKE_COMMAND} -E env ${user_settings} ${on_emulated} sh
             ${CMAKE_CURRENT_SOURCE_DIR}/api/map/region_failure.sh $<TARGET_FILE:region_failure>
             ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR}/include)
    set_tests_properties(region_failure PROPERTIES LABELS api)
endif()

add_subdirectory(support/standin/programs standin_programs)
add_subdirectory(plugin)
add_subdirectory(report)
add_subdirectory(checker)
add_subdirectory(api/dlpack dlpack)
add_subdirectory(api/core core)
add_subdirectory(api/mpi mpi)
add_subdirectory(stress/model model)
add_subdirectory(stress/scale scale)
add_subdirectory(stress/faults faults)
add_subdirectory(stress/fuzz fuzz)
add_subdirectory(stress/tools tools)
add_subdirectory(cpp)
add_subdirectory(fortran)
add_subdirectory(consumers)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/perl perl)
add_subdirectory(kit)
add_subdirectory(toolchains)
