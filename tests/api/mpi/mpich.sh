#!/bin/sh
# Builds the MPI layer, its tests and its example against MPICH, and runs them. It calls MPICH's
# tools by their full names, so it does not matter which MPI is the system's default.
# Usage: mpich.sh COMPILER FOLDER_OF_LIBDEVMEM TEST_SUPPORT_LIBRARY
set -eu

here=$(cd "$(dirname "$0")" && pwd)
root=$here/../../..
export MPICH_CC="$1" MPIEXEC=mpiexec.mpich
libraries=$2 support=$3
if ! command -v mpicc.mpich >/dev/null || ! command -v $MPIEXEC >/dev/null; then
    echo "skipped: MPICH is not installed" && exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The build's own libdevmem_mpi is beside libdevmem, so the one that is made here has another name.
compile() {
    mpicc.mpich -std=c11 -D_GNU_SOURCE -O1 -Wall -Wextra -Wconversion -Werror -fno-lto -pthread \
        -I "$root/include" "$@" -L "$libraries" -ldevmem "-Wl,-rpath,$work:$libraries"
}

compile -shared -fPIC -I "$root/src" "$root"/src/interop/mpi/*.c -o libdevmem_mpich.so \
    "-Wl,--version-script=$root/src/interop/mpi/exports.map"
compile -fopenmp -foffload=disable -I "$root/tests/support" -I "$root/tests/support/standin" \
    "$here"/*.c "$support" -o mpi -L . -ldevmem_mpich -lcmocka -ldl
compile -fopenmp -foffload=disable "$root/examples/heat_mpi.c" -o heat -L . -ldevmem_mpich -lm

ldd mpi >loaded
grep 'libmpich\.so' loaded
if grep 'libmpi\.so' loaded; then
    echo "Another MPI is loaded too." >&2 && exit 1
fi

sh "$here/launch.sh" 2 ./mpi
sh "$here/launch.sh" 3 ./mpi ring
sh "$here/launch.sh" 4 ./heat
