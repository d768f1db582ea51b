# The library and the emulator both write traces.
set(trace_sources base/trace_file.c base/trace_format.c base/trace_measures.c base/trace_sites.c
    plugin/imports.c plugin/trace_clauses.c plugin/trace_events.c plugin/trace_hooks.c)

add_library(devmem SHARED
    base/call.c base/error.c base/fence.c base/handles.c base/intervals.c base/lock.c base/log.c
    base/object_file.c base/output.c base/parse.c base/ranges.c base/settings.c base/text.c
    base/threads.c base/trace.c base/version.c base/watch.c
    devices/attachment_records.c devices/attachments.c devices/link_variables.c
    devices/counted.c devices/counted_attached.c
    devices/counted_libgomp.c devices/counted_libomptarget.c
    devices/builtin.c devices/detection.c devices/diagnosis.c devices/directives.c
    devices/emulated.c devices/emulation.c devices/fast_path.c devices/host.c devices/host_cpus.c
    devices/loss.c devices/modules.c devices/plugin_link.c devices/queries.c
    devices/registration.c devices/registry.c devices/runtime.c devices/task_events.c
    devices/trial.c
    devices/amd/hsa.c devices/amd/module.c devices/amd/streams.c
    devices/nvidia/context.c devices/nvidia/copies.c devices/nvidia/driver.c
    devices/nvidia/memory.c devices/nvidia/module.c devices/nvidia/primary.c
    devices/nvidia/startup.c devices/nvidia/streams.c
    memory/device_provider.c memory/heap.c memory/host_bytes.c memory/loans.c
    memory/pinned.c memory/pool.c
    memory/pool_control.c memory/program_blocks.c memory/room.c memory/slabs.c memory/victims.c
    buffer/borrowing.c buffer/creation.c buffer/index.c buffer/lifetime.c buffer/mapping.c buffer/matrix.c
    buffer/names.c buffer/overlaps.c buffer/pending.c buffer/properties.c buffer/trace.c
    buffer/whereabouts.c buffer/windows.c
    transfer/callbacks.c transfer/copy.c transfer/copy_calls.c transfer/endpoint.c transfer/fill.c
    transfer/job_list.c transfer/jobs.c transfer/new_buffers.c transfer/queue.c transfer/resize.c
    transfer/rows.c transfer/shape.c transfer/staging.c transfer/staging_choice.c
    transfer/by_address.c transfer/notifications.c transfer/pointers.c transfer/structs.c
    transfer/members.c transfer/spans.c transfer/unmapping.c
    transfer/updates.c transfer/waits.c
    tracking/access.c tracking/claims.c tracking/eviction.c tracking/prefetch.c tracking/tracker.c
    tracking/validity.c
    pipeline/callbacks.c pipeline/chunks.c pipeline/memory.c pipeline/pipeline.c pipeline/pull.c
    pipeline/run.c
    interop/dlpack_devices.c interop/dlpack_export.c interop/dlpack_import.c interop/dlpack_layout.c
    ${trace_sources}
    plugin/gpu/copies.c plugin/gpu/devices.c plugin/gpu/launches.c
    plugin/gpu/loading.c plugin/gpu/memory.c plugin/gpu/rectangles.c
    plugin/gpu/traced_memory.c)
add_library(devmem::devmem ALIAS devmem)
target_include_directories(devmem PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(devmem PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libdevmem.map)
target_link_options(devmem PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libdevmem.map)

# The hot paths cross several small files.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto LANGUAGES C)
if(has_lto AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set_target_properties(devmem PROPERTIES
        INTERPROCEDURAL_OPTIMIZATION_RELEASE ON
        INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO ON)
endif()

# libgomp asks the loader for this SONAME. The file's name and folder keep the linker and ldconfig
# from ever offering it in place of the real plugin.
add_library(devmem_emulator MODULE
    base/intervals.c base/mpi_rank.c base/object_file.c base/output.c base/parse.c
    base/watch.c ${trace_sources}
    plugin/emulator/identity.c plugin/emulator/launch.c plugin/emulator/link.c
    plugin/emulator/memory.c plugin/emulator/notices.c plugin/emulator/objects.c
    plugin/emulator/pause.c plugin/emulator/plugin.c plugin/emulator/settings.c
    plugin/emulator/swap.c plugin/emulator/trace.c plugin/emulator/variables.c
    plugin/checker/arena.c plugin/checker/blocks.c plugin/checker/clauses.c plugin/checker/copies.c
    plugin/checker/directives.c plugin/checker/findings.c plugin/checker/host_heap.c
    plugin/checker/instructions.c plugin/checker/isolation.c plugin/checker/kernel_faults.c
    plugin/checker/launches.c plugin/checker/leaks.c plugin/checker/mirror.c
    plugin/checker/phrases.c plugin/checker/places.c plugin/checker/process.c
    plugin/checker/server.c plugin/checker/signals.c plugin/checker/slots.c
    plugin/checker/suppressions.c plugin/checker/tasks.c plugin/checker/verdicts.c
    plugin/checker/exact/accesses.c plugin/checker/exact/device_bytes.c
    plugin/checker/exact/host_bytes.c plugin/checker/exact/lost_depend.c
    plugin/checker/exact/ordering.c plugin/checker/exact/races.c)
_devmem_own_directives(devmem_emulator)
target_include_directories(devmem_emulator PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(devmem_emulator PROPERTIES
    PREFIX ""
    OUTPUT_NAME emulator
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/devmem>
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/plugin/emulator/exports.map)
target_link_options(devmem_emulator PRIVATE
    -static-libgcc LINKER:-soname,libgomp-plugin-nvptx.so.1
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/emulator/exports.map)
add_dependencies(devmem devmem_emulator)

# What `devmem flags --check` links into a program. It must not be instrumented itself.
set(exact_dir plugin/checker/exact/program)
add_library(devmem_exact STATIC ${exact_dir}/atomics.c ${exact_dir}/fortran.c ${exact_dir}/hooks.c
            ${exact_dir}/libc.c ${exact_dir}/mpi.c ${exact_dir}/wide_atomics.c)
_devmem_own_code(devmem_exact)
target_include_directories(devmem_exact PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(devmem_exact PRIVATE -O2 -fno-lto -fno-sanitize=all
                       $<$<C_COMPILER_ID:Clang>:-Wno-atomic-alignment>)
set_target_properties(devmem_exact PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/devmem>)
configure_file(${exact_dir}/exact.specs ${PROJECT_BINARY_DIR}/lib/devmem/exact.specs COPYONLY)
add_dependencies(devmem devmem_exact)

# What `devmem run --gpu` preloads. It links only libc, so it leaves other programs as they are.
add_library(devmem_preload MODULE plugin/gpu/preload.c base/output.c)
target_include_directories(devmem_preload PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(base/output.c PROPERTIES COMPILE_OPTIONS -fvisibility=hidden)
_devmem_own_code(devmem_preload)
target_link_libraries(devmem_preload PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(devmem_preload PROPERTIES
    PREFIX ""
    OUTPUT_NAME gpu_preload
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/devmem>)
add_dependencies(devmem devmem_preload)

foreach(target devmem devmem_emulator)
    _devmem_own_code(${target})
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})
    target_compile_options(${target} PRIVATE -Wmissing-prototypes -fno-plt)
    # Handlers and libgomp's threads outlive a dlclose, so the code must stay loaded.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
endforeach()
_devmem_own_directives(devmem)

if(DEVMEM_BUILD_COMMAND)
    add_subdirectory(cli)
endif()
add_subdirectory(interop)
