add_executable(devmem_cli
    main.c
)
_devmem_own_code(devmem_cli)
target_compile_options(devmem_cli PRIVATE -Wmissing-prototypes)
target_link_libraries(devmem_cli PRIVATE devmem::devmem ${CMAKE_DL_LIBS})
set_target_properties(devmem_cli PROPERTIES
    OUTPUT_NAME devmem
    RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)
