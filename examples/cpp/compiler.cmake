# Enables C++ in the folder that includes this, with the compiler that goes with the C one, since
# they must share an OpenMP runtime. So CXX is not read. CMAKE_CXX_COMPILER names another, and
# -DCMAKE_CXX_COMPILER=NOTFOUND leaves C++ out.

# The presets instrument only C, and run no C++ program.
if(CMAKE_C_FLAGS MATCHES "-fsanitize" OR DEVMEM_COVERAGE)
    return()
endif()

if(NOT DEFINED CMAKE_CXX_COMPILER)
    get_filename_component(folder "${CMAKE_C_COMPILER}" DIRECTORY)
    get_filename_component(c_name "${CMAKE_C_COMPILER}" NAME)
    string(REGEX REPLACE "clang" "clang++" name "${c_name}")
    string(REGEX REPLACE "gcc" "g++" name "${name}")
    string(REGEX REPLACE "^cc$" "c++" name "${name}")
    string(REGEX REPLACE "^icx$" "icpx" name "${name}")
    set(candidates "")
    if(NOT name STREQUAL c_name)
        list(APPEND candidates "${folder}/${name}")
    endif()
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND c_name MATCHES "^g?cc$")
        string(REGEX MATCH "^[0-9]+" major "${CMAKE_C_COMPILER_VERSION}")
        list(APPEND candidates "${folder}/g++-${major}")
    endif()
    foreach(candidate IN LISTS candidates)
        # With this the build notices a compiler that is installed later, as `./dev test` does.
        file(GLOB found CONFIGURE_DEPENDS "${candidate}")
        if(found)
            # A driver can be installed without its standard library.
            execute_process(COMMAND "${found}" -std=c++17 -E -include version -x c++ /dev/null
                            RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
            if(status EQUAL 0)
                set(CMAKE_CXX_COMPILER "${found}" CACHE FILEPATH "CXX compiler")
                break()
            endif()
        endif()
    endforeach()
endif()

if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_STANDARD_REQUIRED ON)
    set(CMAKE_CXX_EXTENSIONS OFF)
else()
    file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
    message(STATUS "devmem: ${folder} is not built: no C++ compiler goes with ${CMAKE_C_COMPILER}")
endif()
