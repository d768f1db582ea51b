#!/bin/sh
# What is installed, and the three ways to use it.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

# The fixture: installs, then moves the tree, so that any absolute path in it is wrong. Naming the
# component keeps the install_manifest.txt of a real installation intact.
test_install() {
    succeeds env DESTDIR="$PWD" "$CMAKE" --install "$BINARY_DIR" --config "$CONFIG" \
        --component devmem --prefix /first
    rm -rf "$prefix"
    mv first "$prefix"
}

test_files() {
    {
        (cd "$SOURCE_DIR/include" && find . -name '*.h' ! -name mpi.h -o -name '*.hpp') |
            sed "s|^\.|$INCLUDEDIR|"
        (cd "$SOURCE_DIR/src/flags" && find offload-flags.d -type f) | sed "s|^|$LIBDIR/devmem/|"
        echo "$DATAROOTDIR/doc/devmem/LICENSE"
        echo "$BINDIR/devmem"
        echo "$MANDIR/man1/devmem.1"
        sed "s|^|$LIBDIR/|" <<EOF
cmake/devmem/DevmemOffload.cmake
cmake/devmem/devmem-config-version.cmake
cmake/devmem/devmem-config.cmake
cmake/devmem/devmem-targets-CONFIG.cmake
cmake/devmem/devmem-targets.cmake
devmem/emulator.so
devmem/exact.specs
devmem/gpu_preload.so
devmem/libdevmem_exact.a
devmem/offload-flags
devmem/source-lines
libdevmem.so
libdevmem.so.0
libdevmem.so.$VERSION
pkgconfig/devmem.pc
EOF
    } | sort >expected
    # The reference is there only if it was built; reference.sh and release.sh check it.
    (cd "$prefix" && find . ! -type d ! -path '*/man3/*' ! -path '*/html/*') |
        sed -e 's|^\./||' -e 's|targets-[a-z]*\.cmake|targets-CONFIG.cmake|' | sort >installed
    diff expected installed || fail "the installed files differ (<: missing, >: unexpected)"

    succeeds "$prefix/$LIBDIR/devmem/offload-flags" --help
    succeeds cmp "$prefix/$LIBDIR/devmem/offload-flags" "$BINARY_DIR/lib/devmem/offload-flags"
    # Only whole paths count, since the source may be in a folder such as /devmem.
    paths="\Q$SOURCE_DIR\E|\Q$BINARY_DIR\E|/first"
    if grep -rIlP "(^|[^\w}.]|-[BIL])($paths)(?![\w.-])" "$prefix"; then
        fail "these files name the source, the build or the first prefix"
    fi
}

test_library() {
    library=$prefix/$LIBDIR/libdevmem.so
    succeeds readelf -d "$library"
    log_has 'soname: \[libdevmem\.so\.0\]'
    log_has NODELETE
    log_lacks 'RPATH|RUNPATH'
    log_has 'library: \[libgomp\.so\.1\]'
    # glibc before 2.34 keeps threads and dlopen in libraries of their own.
    if grep NEEDED log | grep -Ev '\[(libc|libgomp|libpthread|libdl|ld[-0-9][^.]*)\.so\.[0-9]+\]'; then
        fail "libdevmem.so needs more than libc and libgomp"
    fi
    has_no_text_relocation "$library"
    has_no_image "$library"
    has_no_undefined_symbol "$library" "$prefix/$LIBDIR"/devmem/*.so
}

test_exports() {
    # The compiler lists the declarations, so one that lacks DEVMEM_API counts too.
    find "$prefix/$INCLUDEDIR" -name '*.h' | sed 's/.*/#include "&"/' >headers.c
    succeeds "$CC" -I "$prefix/$INCLUDEDIR" -fsyntax-only -aux-info declarations headers.c
    sed -n 's/.*\*\/ extern [^(]*[ *]\(devmem_[a-z0-9_]*\) (.*/\1/p' declarations | sort -u >declared
    grep -qx devmem_enter declared || fail "cannot read the headers' declarations"

    # Type A is a version node itself.
    succeeds nm -D --defined-only --with-symbol-versions "$prefix/$LIBDIR/libdevmem.so"
    awk '$2 != "A" { print $3 }' log >symbols
    if grep -Ev '^devmem_[a-z0-9_]+@@?DEVMEM_[0-9.]+$' symbols; then
        fail "these exports lack the prefix or a version node"
    fi
    sed 's/@.*//' symbols | sort -u >exported
    diff declared exported || fail "headers and exports differ (<: only declared, >: only exported)"
}

# Only a build with assertions may abort, and none may exit.
test_imports() {
    ending='exit|_exit|_Exit|quick_exit'
    [ "$CONFIG" = Debug ] || ending="$ending|abort|__assert_fail"
    for library in "$prefix/$LIBDIR"/libdevmem*.so; do
        succeeds nm -D --undefined-only "$library"
        log_has ' free@'
        if grep -E " ($ending)(@|\$)" log; then
            fail "$library can end the program"
        fi
    done
}

test_find_package() {
    refuses try_configure -DWANTED_VERSION=999
    log_has "devmem-config.cmake, version: $VERSION"
    rm -rf build

    # A program written for an earlier release accepts this one.
    configure -DWANTED_VERSION=0.0.1
    configure -DWANTED_VERSION="${VERSION%.*}"
    build all
    runs_emulated build/direct build/via_shared build/via_static

    # The consumer does tell separate memory from the host's.
    refuses env -u DEVMEM_EMULATE OMP_TARGET_OFFLOAD=disabled build/direct
    log_has "the kernel wrote the host's memory"
}

test_headers() {
    need_cxx
    for header in $(cd "$prefix/$INCLUDEDIR" && find . -name '*.h'); do
        compiles_alone "$header" -I "$prefix/$INCLUDEDIR"
    done
}

test_cxx_only() {
    need_cxx
    configure -DLANGUAGE=CXX
    build all
    runs_emulated build/direct build/via_shared build/via_static
    if has_offload_compiler; then
        has_image build/direct
    fi
}

test_pkg_config() {
    need pkg-config
    PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig
    export PKG_CONFIG_PATH
    succeeds pkg-config --exact-version="$VERSION" devmem

    # pkg-config escapes the space in the prefix for the shell.
    eval "set -- $(pkg-config --variable=offload_flags devmem)"
    "$*" --work-dir offload "$CC" -O2 >flags
    eval "set -- $(pkg-config --cflags --libs devmem)"
    while read -r key value; do
        case $key in compile | link | library) set -- "$@" "$value" ;; esac
    done <flags
    succeeds "$CC" -O2 -o direct "$project/main.c" "$project/kernel.c" "$@" \
        "-Wl,-rpath,$prefix/$LIBDIR"
    runs_emulated ./direct
    if has_offload_compiler; then
        has_image direct
    fi
}

test_subdirectory() {
    configure -DDEVMEM_SOURCE="$SOURCE_DIR" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    # The case offload.no_offload_compiler builds all the rest as a subdirectory.
    for program in direct via_shared via_static; do
        build $program
        runs_emulated build/$program
    done

    grep -qx 'CMAKE_BUILD_TYPE:STRING=' build/CMakeCache.txt || fail "a build type was set"
    cp build/compile_commands.json log
    log_lacks -Werror
    if grep '"file"' log | grep -Fv -e "$SOURCE_DIR/src/" -e "$project/"; then
        fail "more than the library is built"
    fi
    if grep '"command"' log | grep -F "$project/" | grep -E ' -(W|std=|D_GNU_SOURCE|fvisibility)'; then
        fail "devmem's own compile options reach the parent"
    fi
    succeeds "$CTEST" --test-dir build --show-only
    log_has 'Total Tests: 0'
    succeeds env DESTDIR="$PWD/installed" "$CMAKE" --install build
    [ ! -e installed ] || fail "the parent installs devmem's files"
}

run_case "$1"
