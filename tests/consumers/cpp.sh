#!/bin/sh
# The C++ layer, from an installed copy, as C++17. No program here has a device image, which is slow
# to link and is not what runs; the build's own cpp.* tests have one.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

project=$SOURCE_DIR/tests/cpp/project

test_flags() {
    need_cxx
    "$prefix/$BINDIR/devmem" flags --work-dir work --target none "$CXX" >flags.txt
    succeeds "$CXX" -std=c++17 -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror \
        "$SOURCE_DIR/tests/cpp/suite/all.cpp" -o cases @flags.txt -ldl
    succeeds env DEVMEM_TEST_MODULE=EMULATED DEVMEM_EMULATE=2 ./cases
    log_has 'C\+\+17: 0 of'
}

test_cmake() {
    need_cxx
    configure -DDEVMEM_OFFLOAD=none
    build all
    succeeds env DEVMEM_EMULATE=2 OMP_DEFAULT_DEVICE=1 build/app
    log_has 'device 1 gave 2, and the handler heard DEVMEM_ERR_NOT_MAPPED and the program caught DEVMEM_ERR_RANGE'
}

run_case "$1"
