# Brings the staged files in line with Debian's policy. Each component has a folder of its own.

file(GLOB components RELATIVE "${CPACK_TEMPORARY_DIRECTORY}" "${CPACK_TEMPORARY_DIRECTORY}/*")
foreach(component IN LISTS components)
    set(share "${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share")
    string(REPLACE "_" "-" package ${component})
    set(doc "${share}/doc/${package}")

    file(RENAME "${doc}/LICENSE" "${doc}/copyright")
    execute_process(COMMAND perl "${CMAKE_CURRENT_LIST_DIR}/changelog.pl" ${package}
                            ${CPACK_PACKAGE_VERSION} "${CPACK_DEBIAN_PACKAGE_MAINTAINER}"
                    OUTPUT_FILE "${doc}/changelog" COMMAND_ERROR_IS_FATAL ANY)
    configure_file("${CMAKE_CURRENT_LIST_DIR}/lintian-overrides" "${share}/lintian/overrides/${package}"
                   COPYONLY)

    file(GLOB_RECURSE pages "${share}/man/*")
    execute_process(COMMAND gzip -9n "${doc}/changelog" ${pages} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
