# shellcheck shell=sh
# Shared by the test scripts. Each is run as `SCRIPT CASE`, and calls its function test_CASE in an
# empty folder. CMakeLists.txt sets the environment.
set -eu

: "${SOURCE_DIR:?}" "${SCRATCH_DIR:?}" "${CC:?}" "${CMAKE:?}"
project=$SOURCE_DIR/tests/consumers/project
# Where the case package.install leaves devmem. The space is part of the test.
prefix="$SCRATCH_DIR/moved prefix"

unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS DESTDIR CMAKE_BUILD_TYPE OMP_TARGET_OFFLOAD
LC_ALL=C
export LC_ALL

fail() {
    printf 'FAILED: %s\n' "$*" >&2
    exit 1
}

skip() {
    printf 'skipped: %s\n' "$*"
    exit 77
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not on PATH"
}

need_fortran() {
    FC=$(dirname "$CC")/$(basename "$CC" | sed -e 's/gcc/gfortran/' -e 's/^cc$/gfortran/')
    export FC
    need "$FC"
}

need_cxx() {
    CXX=$(dirname "$CC")/$(basename "$CC" | sed -e 's/clang/clang++/;t' -e 's/gcc/g++/' -e 's/^cc$/c++/')
    export CXX
    need "$CXX"
}

has_offload_compiler() {
    [ -x "$("$CC" -print-prog-name=accel/nvptx-none/mkoffload)" ]
}

need_offload_compiler() {
    has_offload_compiler || skip "$CC has no nvptx-none offload compiler"
}

# succeeds COMMAND... and refuses COMMAND... leave the output in the file "log".
succeeds() {
    "$@" >log 2>&1 || { cat log && fail "$*"; }
}

refuses() {
    if "$@" >log 2>&1; then
        cat log && fail "this should have failed: $*"
    fi
}

# exits STATUS COMMAND... leaves the output in the file "log".
exits() {
    expected=$1 status=0
    shift
    "$@" >log 2>&1 || status=$?
    [ "$status" = "$expected" ] || { cat log && fail "status $status, not $expected: $*"; }
}

# Whether the log matches an extended pattern, however CMake has wrapped its lines.
log_matches() {
    tr -s ' \n' '  ' <log | grep -Eq -e "$1"
}

log_has() {
    log_matches "$1" || { cat log && fail "the output lacks '$1'"; }
}

log_lacks() {
    ! log_matches "$1" || { cat log && fail "the output has '$1'"; }
}

# Configures the consumer project, in the folder "build".
try_configure() {
    "$CMAKE" -S "$project" -B build -Ddevmem_DIR="$prefix/$LIBDIR/cmake/devmem" "$@"
}

configure() {
    succeeds try_configure --no-warn-unused-cli "$@"
}

build() {
    succeeds "$CMAKE" --build build --parallel 2 --target "$1"
}

runs_emulated() {
    for program; do
        succeeds env DEVMEM_EMULATE=1 "$program"
    done
}

runs_on_two_ranks() {
    succeeds env DEVMEM_EMULATE=1 sh "$SOURCE_DIR/tests/api/mpi/launch.sh" 2 "$1"
    log_has 'rank 1 received 42'
}

# compiles_alone HEADER FLAG...: twice over, in each language. It needs need_cxx.
compiles_alone() {
    printf '#include <%s>\n' "$1" "$1" >alone.c
    shift
    set -- "$@" -fsyntax-only -Wall -Wextra -pedantic -Werror
    succeeds "$CC" -std=c99 "$@" alone.c
    succeeds "$CC" -std=c11 "$@" alone.c
    succeeds "$CXX" -std=c++17 "$@" -x c++ alone.c
}

# The newest architecture in a file's device image, such as sm_30; empty if there is no image.
image_arch() {
    [ -f "$1" ] || fail "$1 is missing"
    strings -a "$1" | sed -n 's/^\.target sm_\([0-9]*\).*/\1/p' | sort -n | sed -n '$s/^/sm_/p'
}

has_image() {
    for file; do
        found=$(image_arch "$file")
        [ -n "$found" ] || fail "$file has no device image"
    done
}

has_no_image() {
    for file; do
        found=$(image_arch "$file")
        [ -z "$found" ] || fail "$file has a device image"
    done
}

has_no_text_relocation() {
    for file; do
        succeeds readelf -d "$file"
        log_lacks TEXTREL
    done
}

# The linker lets a shared library have them, and the program that loads it then fails.
has_no_undefined_symbol() {
    for file; do
        succeeds ldd -r "$file"
        log_lacks 'undefined symbol|not found'
    done
}

run_case() {
    folder=$SCRATCH_DIR/$(basename "$0" .sh).$1
    rm -rf "$folder"
    mkdir -p "$folder"
    cd "$folder"
    "test_$1"
}
