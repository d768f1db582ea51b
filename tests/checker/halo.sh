#!/bin/sh
# A halo that MPI sends before it is brought back is named, with its rank, in C and in Fortran.
# usage: halo.sh DEVMEM
set -eu
devmem=$1
here=$(cd "$(dirname "$0")" && pwd)
command -v mpicc >/dev/null && command -v mpif90 >/dev/null || exit 77
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export DEVMEM_CACHE="$work"

# check COMPILER SOURCE [FLAG]
check() {
    "$devmem" flags --check --no-devmem "$1" >options
    "$1" -O2 "$here/$2" ${3:+"$3"} -o halo @options
    sh "$here/../api/mpi/launch.sh" 2 "$devmem" run --fail-on-warnings ./halo fixed
    if "$devmem" run --check sh "$here/../api/mpi/launch.sh" 2 ./halo 2>said; then
        echo "FAILED: $*: the mistake passed" && exit 1
    fi
    cat said
    grep -q "^devmem: error: stale-host-read: .rank 0. host code at $2:" said
    grep -q "^devmem: error: stale-host-read: .rank 1. host code at $2:" said
}

check mpicc halo.c
check mpif90 halo.F90 -DMPI_MODULE=mpi
check mpif90 halo.F90 -DMPI_MODULE=mpi_f08
