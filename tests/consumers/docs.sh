#!/bin/sh
# The manual: its code runs, its links resolve, and its names exist. docs/manual.pl describes the
# frames that surround its blocks.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

frames=$SOURCE_DIR/tests/consumers/docs
warnings='-Wall -Wextra -Wconversion -Wshadow -Werror'

manual() {
    perl "$frames/manual.pl" "$@"
}

# each_frame KIND FILE COMMAND...: runs the command in a folder for each frame, filled in as FILE.
# The user is one who has followed the manual, with devmem in ~/.local, under a scratch home.
each_frame() {
    kind=$1 file=$2
    shift 2
    home=$(mktemp -d)
    trap 'rm -rf "$home"' EXIT
    local=$home/.local
    cp -R "$prefix" "$local"
    for name in $(env | sed -n 's/^\(DEVMEM_[A-Z_]*\)=.*/\1/p'); do
        unset "$name"
    done
    unset XDG_CACHE_HOME PERL_MM_OPT
    export HOME="$home" PATH="$local/$BINDIR:$PATH" LD_LIBRARY_PATH="$local/$LIBDIR"
    export DEVMEM_EMULATE=2 OMP_WAIT_POLICY=passive
    for frame in "$frames"/*."$kind".in; do
        mkdir "${frame##*/}"
        (
            cd "${frame##*/}"
            cp "$frames/main.c.txt" main.c
            manual fill "$frame" >"$file"
            "$@"
        )
    done
}

# compile COMPILER ARGUMENT...: with no device image, which is slow to link and is not what runs.
compile() {
    # shellcheck disable=SC2086 # the flags are meant to split
    succeeds "$@" -std=c11 -O1 $warnings -fopenmp -foffload=disable -include "$frames/frame.h" \
        -I "$local/$INCLUDEDIR" -L "$local/$LIBDIR" -ldevmem -o frame
}

run_c() {
    compile "$CC" frame.c
    succeeds ./frame
}

run_cpp() {
    # shellcheck disable=SC2086 # the flags are meant to split
    succeeds "$CXX" frame.cpp -std=c++17 $warnings -fopenmp -foffload=disable \
        -I "$local/$INCLUDEDIR" -L "$local/$LIBDIR" -ldevmem -o frame
    succeeds ./frame
}

run_mpi() {
    succeeds env DESTDIR="$HOME" "$CMAKE" --install "$BINARY_DIR" --config "$CONFIG" \
        --component devmem_mpi --prefix /.local
    compile "$MPICC" frame.c -ldevmem_mpi
    succeeds sh "$SOURCE_DIR/tests/api/mpi/launch.sh" 2 ./frame
}

compile_cuda() {
    succeeds nvcc -Werror all-warnings -Xcompiler -Wall,-Werror -I "$local/$INCLUDEDIR" -c frame.cu
}

run_python() {
    PYTHONPATH=$SOURCE_DIR/examples/dlpack sh "$SOURCE_DIR/tests/api/dlpack/python.sh" frame.py \
        numpy '' "$local/$LIBDIR/libdevmem.so.0"
}

run_cmake() {
    succeeds "$CMAKE" -S . -B build
    build check
}

run_shell() {
    sh -eux frame.sh
}

test_every_block() {
    manual blocks
}

test_links() {
    manual links
}

test_names() {
    manual names
}

test_c() {
    each_frame c frame.c run_c
}

test_cpp() {
    need_cxx
    each_frame cpp frame.cpp run_cpp
}

test_mpi() {
    [ "$HAS_MPI" = 1 ] || skip "devmem was built without MPI"
    each_frame mpi frame.c run_mpi
}

test_cuda_compiles() {
    need nvcc
    each_frame cu frame.cu compile_cuda
}

test_perl() {
    perl -e 'use FFI::Platypus 2; use FFI::CheckLib; use PDL; require Inline::C' ||
        skip "it needs FFI::Platypus, PDL and Inline::C"
    each_frame pl frame.pl succeeds perl -I "$SOURCE_DIR/src/perl/lib" frame.pl
}

test_python() {
    each_frame py frame.py run_python
}

test_cmake() {
    each_frame cmake CMakeLists.txt run_cmake
}

test_shell() {
    need gcc
    need make
    each_frame sh frame.sh run_shell
}

test_tutorial() {
    need gcc
    mkdir build home
    [ -z "$(HOME=$PWD/home "$BINARY_DIR/bin/devmem" flags 2>&1 >/dev/null)" ] ||
        skip "devmem flags has a warning for this machine, which the tutorial does not show"
    ln -s "$BINARY_DIR" build/dev
    ln -s "$SOURCE_DIR/examples" examples
    succeeds env -i HOME="$PWD/home" PATH="$PATH" perl "$frames/tutorial.pl"
}

run_case "$1"
