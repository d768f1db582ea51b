# Stand-ins for GPU drivers, so that the code that talks to them runs with no GPU. Never installed.

# Each has a real library's name, so each is alone in its directory: a test that names the
# directory in LD_LIBRARY_PATH gets that one stand-in, and no other program finds any.
function(_devmem_standin target name)
    add_library(${target} SHARED ${ARGN})
    _devmem_own_code(${target})
    target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name}
        SUFFIX .so.1
        C_VISIBILITY_PRESET hidden
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
endfunction()

_devmem_standin(standin_cuda cuda
    cuda/allocations.c
    cuda/calls.c
    cuda/context.c
    cuda/copy.c
    cuda/device.c
    cuda/driver.c
    cuda/errors.c
    cuda/event.c
    cuda/fill.c
    cuda/handles.c
    cuda/host.c
    cuda/identity.c
    cuda/launch.c
    cuda/managed.c
    cuda/mappings.c
    cuda/memory.c
    cuda/module.c
    cuda/object.c
    cuda/operand.c
    cuda/pinned.c
    cuda/primary.c
    cuda/ptx.c
    cuda/storage.c
    cuda/stream.c
    cuda/unimplemented.c
    cuda/variables.c
    cuda/work.c
    setting.c)
target_link_libraries(standin_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Programs keep pointers to its functions once it has loaded their images.
target_link_options(standin_cuda PRIVATE LINKER:-z,nodelete)

_devmem_standin(standin_plugin gomp-plugin-nvptx plugin.c setting.c)
# This hides the real gcn plugin, which would add the stand-in HSA runtime's GPUs as devices.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/standin_plugin/libgomp-plugin-gcn.so.1 "")
_devmem_standin(standin_hsa hsa-runtime64 hsa/agents.c hsa/deferred.c hsa/kernels.c hsa/memory.c
                setting.c)
target_link_libraries(standin_hsa PRIVATE Threads::Threads)
# This hides the real nvptx plugin, whose GPUs would come before the stand-in's.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/standin_hsa/libgomp-plugin-nvptx.so.1 "")

# Other tests trust the stand-in driver to refuse what a real one refuses, so that is tested too.
add_executable(test_standin_cuda test_standin_cuda.c test_controls.c test_fixture.c
               test_kernels.c test_ordering.c test_primary.c test_rules.c)
_devmem_own_code(test_standin_cuda)
target_link_libraries(test_standin_cuda PRIVATE standin_cuda PkgConfig::CMOCKA Threads::Threads)
add_test(NAME standin_cuda COMMAND test_standin_cuda)
set_tests_properties(standin_cuda PROPERTIES
    LABELS unit
    ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>")
add_test(NAME standin_cuda.faults COMMAND test_standin_cuda faults)
set(faults STANDIN_CUDA_FAIL=cuMemAllocManaged:2 STANDIN_CUDA_CORRUPT=1 STANDIN_CUDA_IGNORE_WAITS=1)
set_tests_properties(standin_cuda.faults PROPERTIES
    LABELS unit
    ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>;${faults}")
add_test(NAME standin_cuda.report COMMAND test_standin_cuda report)
string(JOIN "\n" report "cuCtxCreate_v2 1" "cuInit 1" "cuMemAlloc_v2 2" "cuMemFree_v2 2" "calls 6"
       "bytes_allocated_total 1001" "violations 1")
set_tests_properties(standin_cuda.report PROPERTIES
    LABELS unit PASS_REGULAR_EXPRESSION "\n${report}\n$"
    ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>;STANDIN_CUDA_REPORT=/dev/stdout")

# devmem declares the driver's API itself. Where cuda.h is present, a difference fails the build.
find_path(DEVMEM_CUDA_HEADER_DIR cuda.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda /opt/cuda
    PATH_SUFFIXES include
    DOC "The directory of NVIDIA's cuda.h, for a test")
set(cuda_version 0)
if(EXISTS ${DEVMEM_CUDA_HEADER_DIR}/cuda.h)
    file(STRINGS ${DEVMEM_CUDA_HEADER_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
# Before CUDA 12.2, the header lacks some of what devmem declares.
if(cuda_version GREATER_EQUAL 12020)
    add_executable(test_cuda_header test_cuda_header.c cuda_header_types.c)
    _devmem_own_code(test_cuda_header)
    target_include_directories(test_cuda_header PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(test_cuda_header SYSTEM PRIVATE ${DEVMEM_CUDA_HEADER_DIR})
    add_test(NAME unit.cuda_header COMMAND test_cuda_header)
else()
    add_test(NAME unit.cuda_header COMMAND ${CMAKE_COMMAND} -E false)
    set_tests_properties(unit.cuda_header PROPERTIES DISABLED TRUE)
endif()
set_tests_properties(unit.cuda_header PROPERTIES LABELS unit)

# The same for HSA, whose headers ./dev unpacks in the source tree's build folder.
file(GLOB unpacked_hsa ${PROJECT_SOURCE_DIR}/build/hsa-headers/*/usr/include)
find_path(hsa_header_dir hsa/hsa_ext_amd.h HINTS ${unpacked_hsa} PATHS /opt/rocm/include NO_CACHE)
if(hsa_header_dir)
    add_executable(test_hsa_header test_hsa_header.c)
    _devmem_own_code(test_hsa_header)
    target_include_directories(test_hsa_header PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(test_hsa_header SYSTEM PRIVATE ${hsa_header_dir})
    file(STRINGS ${hsa_header_dir}/hsa/hsa_ext_amd.h has_memory_avail REGEX "INFO_MEMORY_AVAIL =")
    if(has_memory_avail)
        target_compile_definitions(test_hsa_header PRIVATE HAS_MEMORY_AVAIL)
    endif()
    add_test(NAME unit.hsa_header COMMAND test_hsa_header)
else()
    add_test(NAME unit.hsa_header COMMAND ${CMAKE_COMMAND} -E false)
    set_tests_properties(unit.hsa_header PROPERTIES DISABLED TRUE)
endif()
set_tests_properties(unit.hsa_header PROPERTIES LABELS unit)
