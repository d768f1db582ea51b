# Brings the staged files in line with Debian's policy. Each component has a folder of its own.

file(GLOB components RELATIVE "${CPACK_TEMPORARY_DIRECTORY}" "${CPACK_TEMPORARY_DIRECTORY}/*")
foreach(component IN LISTS components)
    set(share "${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share")
    string(REPLACE "_" "-" package ${component})

    file(RENAME "${share}/doc/${package}/LICENSE" "${share}/doc/${package}/copyright")

    file(GLOB_RECURSE pages "${share}/man/*")
    if(pages)
        execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
    endif()
endforeach()
