# CPack gives each package that has a library two scripts that run ldconfig, and has no switch against
# that. Debian's policy asks for a trigger instead, which the packages have. This removes the scripts,
# undoes the effect of the user's umask on permissions, and compresses the packages.

set(tree "${CPACK_TEMPORARY_DIRECTORY}/repacked")
foreach(package IN LISTS CPACK_PACKAGE_FILES)
    execute_process(COMMAND dpkg-deb --raw-extract "${package}" "${tree}" COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE "${tree}/DEBIAN/postinst" "${tree}/DEBIAN/postrm")
    execute_process(COMMAND chmod -R u+w,go=u-w "${tree}" COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND dpkg-deb --root-owner-group -Zxz --build "${tree}" "${package}"
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE_RECURSE "${tree}")
endforeach()
