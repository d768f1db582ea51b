# The target devmem_docs makes the API reference from the headers, as HTML and as man pages. It is
# not part of "all", and they are installed only if it has been built.

set(reference_dir "${PROJECT_BINARY_DIR}/reference")

add_custom_target(devmem_docs
    COMMAND perl "${CMAKE_CURRENT_LIST_DIR}/reference/make-reference.pl" ${PROJECT_VERSION}
            "${PROJECT_SOURCE_DIR}/include" "${reference_dir}"
    COMMENT "Making the API reference" VERBATIM)

install(DIRECTORY "${reference_dir}/html" DESTINATION "${doc_dir}" OPTIONAL)
install(DIRECTORY "${reference_dir}/man3" DESTINATION "${CMAKE_INSTALL_MANDIR}" OPTIONAL)
