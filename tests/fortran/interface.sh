#!/bin/sh
# Compares the modules with interface.txt, the record of what they have offered, and their constants
# with the record of the C headers.
# Usage: interface.sh [--record]. That adds to the record, but refuses a removal or a change.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
record=$here/interface.txt
export LC_ALL=C
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    printf 'FAILED: %s\n' "$*"
    exit 1
}

describe() {
    awk -f "$here/interface.awk" | sort
}

sources() {
    cat "$here/../../src/fortran/devmem.f90" "$here/../../src/fortran/devmem_mpi.f90"
}

# Prints the recorded lines that the description on standard input lacks.
lost() {
    comm -23 "$record" -
}

sources | describe >"$scratch/now"
if lost <"$scratch/now" | grep .; then
    fail "these have changed or gone, which would break programs"
fi
if [ "${1:-}" = --record ]; then
    cp "$scratch/now" "$record"
elif comm -13 "$record" "$scratch/now" | grep .; then
    fail "these are new; record them with: sh tests/fortran/interface.sh --record"
fi

sed -n 's/.* :: \(DEVMEM_[A-Z_]*\) = \([0-9]*\)$/\1 \2/p' "$scratch/now" >"$scratch/constants"
grep -qx 'DEVMEM_TO 1' "$scratch/constants" || fail "cannot read the constants"
if grep -vxFf "$here/../consumers/released/constants.txt" "$scratch/constants"; then
    fail "these constants differ from those of C"
fi

# The comparison itself notices each kind of break.
for edit in 's/errmsg/message/' 's/, optional :: device/ :: device/' 's/DEVMEM_FROM = 2/&0/' \
    '/:: peak_in_use/d' 's/devmem_evict,//' 's/devmem_fortran_unmap/devmem_fortran_exit/'; do
    sources | sed "$edit" | describe | lost | grep -q . || fail "the edit $edit goes unnoticed"
done
