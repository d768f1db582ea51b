# Copies the project's own files for the source tarball. It needs no git, so that an unpacked
# tarball can make the same one again.

set(root "${CPACK_DEVMEM_SOURCE_DIR}")
set(files .clang-format .clang-tidy .gitignore CMakeLists.txt CMakePresets.json LICENSE README.md dev)
foreach(folder IN ITEMS .ci cmake docs examples include src tests)
    file(GLOB_RECURSE found RELATIVE "${root}" "${root}/${folder}/*")
    list(APPEND files ${found})
endforeach()

# What builds and editors leave among the sources.
list(FILTER files EXCLUDE REGEX "/(build|__pycache__|_Inline)/|/\\.|(~|\\.(o|so|orig|rej))$")
list(FILTER files EXCLUDE REGEX "^src/perl/(blib/|Devmem-|Makefile(\\.old)?$|MYMETA|pm_to_blib)")
list(APPEND files src/perl/.perlcriticrc tests/.clang-tidy tests/cpp/.clang-tidy)

# CMAKE_CURRENT_BINARY_DIR is the folder that CPack packs.
foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    file(COPY "${root}/${file}" DESTINATION "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
endforeach()
