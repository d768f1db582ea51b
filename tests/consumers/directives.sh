#!/bin/sh
# Programs and libraries that have data directives but no kernel. GCC 13 and later give them an empty
# device image, which has to link.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

project=$SOURCE_DIR/tests/consumers/directives

# Ubuntu's GCC has this flag by default, and the offload compilers refuse it.
hardening=-fstack-protector-strong
case $("$CC" -dumpmachine) in x86_64*) hardening="$hardening -fcf-protection" ;; esac

builds_with_cmake() {
    configure "$@"
    build all
    has_no_undefined_symbol build/libshared.so
    has_no_text_relocation build/libshared.so build/direct
    runs_emulated build/direct build/via_shared build/via_static
}

# builds_by_hand FLAG...: a program, and a shared library with a program that calls it.
builds_by_hand() {
    succeeds "$CC" -O2 -o direct "$project/main.c" "$project/round_trip.c" "$@"
    succeeds "$CC" -O2 -o libshared.so -shared -fPIC "$project/round_trip.c" "$@"
    has_no_undefined_symbol ./libshared.so
    has_no_text_relocation libshared.so direct
    succeeds "$CC" -o via_shared "$project/main.c" ./libshared.so
    runs_emulated ./direct ./via_shared
}

test_openmp_target() {
    builds_with_cmake -DCMAKE_C_FLAGS="$hardening"
}

test_openmp_target_in_cxx() {
    need_cxx
    builds_with_cmake -DLANGUAGE=CXX
}

test_enable_offload() {
    builds_with_cmake -DENABLE_OFFLOAD=ON -DCMAKE_C_FLAGS="$hardening"
}

test_flags() {
    "$prefix/$BINDIR/devmem" flags --work-dir work "$CC" -O2 >flags.txt
    builds_by_hand @flags.txt
}

test_pkg_config() {
    need pkg-config
    # pkg-config escapes the space in the prefix for the shell.
    eval "set -- $(PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig pkg-config --cflags --libs devmem)"
    builds_by_hand -fopenmp -foffload=disable "$@" "-Wl,-rpath,$prefix/$LIBDIR"
}

run_case "$1"
