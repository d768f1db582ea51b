set(programs $<TARGET_FILE_DIR:example_devices>)

# libomptarget has no emulator, and needs none for its CPU devices.
set(devices "")
if(_devmem_runtime STREQUAL "libgomp")
    set(devices DEVMEM_EMULATE=2)
endif()

function(_devmem_emulated_example_test name)
    add_test(NAME example.${name} COMMAND ${ARGN})
    # Threads that spin after each kernel would starve the tests that run beside this one.
    set_tests_properties(example.${name} PROPERTIES
        LABELS example ENVIRONMENT "OMP_WAIT_POLICY=passive;${devices}")
endfunction()

function(_devmem_gpu_example_test name)
    add_test(NAME example.${name}.gpu
             COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/on_gpu.sh ${programs} ${ARGN})
    set_tests_properties(example.${name}.gpu PROPERTIES
        LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
endfunction()

include(${PROJECT_SOURCE_DIR}/tests/toolchains/newer_libgomps.cmake)
get_target_property(image example_histogram DEVMEM_OFFLOAD_TARGET)

# Under libgomp's real nvptx plugin, on the stand-in CUDA driver.
function(_devmem_standin_example_test name)
    if(NOT _devmem_runtime STREQUAL "libgomp")
        return()
    endif()
    set(environment LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda> OMP_WAIT_POLICY=passive)
    set(command sh ${CMAKE_CURRENT_SOURCE_DIR}/on_gpu.sh ${programs} ${ARGN})
    add_test(NAME example.${name}.standin_h100 COMMAND ${command})
    set_tests_properties(example.${name}.standin_h100 PROPERTIES
        LABELS example ENVIRONMENT "${environment}")
    if(image MATCHES "nvptx")
        run_on_newer_libgomps(example.${name}.standin_h100 ${environment} ${command})
    else()
        set_tests_properties(example.${name}.standin_h100 PROPERTIES DISABLED TRUE)
    endif()
endfunction()

# On emulated devices, on the stand-in driver, and on a real GPU.
function(_devmem_example_test name)
    _devmem_standin_example_test(${name} ${ARGN})
    _devmem_emulated_example_test(${name} ${ARGN})
    _devmem_gpu_example_test(${name} ${ARGN})
endfunction()

foreach(example IN LISTS self_checking ITEMS devices)
    _devmem_example_test(${example} $<TARGET_FILE:example_${example}>)
endforeach()

if(TARGET example_cuda_interop)
    _devmem_gpu_example_test(cuda_interop $<TARGET_FILE:example_cuda_interop>)
endif()

set(histogram sh ${CMAKE_CURRENT_SOURCE_DIR}/histogram.sh ${programs})
foreach(case IN ITEMS counts streams summary small_device)
    _devmem_example_test(histogram.${case} ${histogram} ${case})
endforeach()
if(_devmem_runtime STREQUAL "libgomp")
    set_property(TEST example.histogram.counts.standin_h100 example.histogram.streams.standin_h100
                 APPEND PROPERTY LABELS slow)
endif()
_devmem_emulated_example_test(histogram.above_4_gib ${histogram} above_4_gib)
set_property(TEST example.histogram.above_4_gib APPEND PROPERTY LABELS slow)
_devmem_gpu_example_test(histogram.above_4_gib ${histogram} above_4_gib)
_devmem_emulated_example_test(histogram.errors ${histogram} errors)
_devmem_emulated_example_test(histogram.progress ${histogram} progress)
set_tests_properties(example.histogram.progress PROPERTIES SKIP_RETURN_CODE 77)

set(cg sh ${CMAKE_CURRENT_SOURCE_DIR}/cg.sh ${programs})
_devmem_example_test(cg.poisson ${cg} poisson)
_devmem_example_test(cg.files ${cg} files)
_devmem_emulated_example_test(cg.bad_files ${cg} bad_files)
_devmem_emulated_example_test(cg.errors ${cg} errors)

if(NOT _devmem_runtime STREQUAL "libgomp")
    return()
endif()
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize") # which `devmem run` cannot start
    _devmem_emulated_example_test(cg.checked ${cg} checked $<TARGET_FILE:devmem_cli>)
endif()
find_library(DEVMEM_NVPTX_PLUGIN libgomp-plugin-nvptx.so.1)
mark_as_advanced(DEVMEM_NVPTX_PLUGIN)
_devmem_emulated_example_test(detection sh ${CMAKE_CURRENT_SOURCE_DIR}/detection.sh
    ${programs} $<TARGET_FILE_DIR:standin_cuda> ${DEVMEM_NVPTX_PLUGIN} ${image})
set_tests_properties(example.detection PROPERTIES SKIP_RETURN_CODE 77)
