#!/bin/sh
# The checker and the emulator under limits, settings and options, and with no command.
# usage: surroundings.sh DEVMEM KINDS SURROUNDINGS LIBDEVMEM COMPILER
devmem=$1 kinds=$2 program=$3 library=$4 compiler=$5
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1
export OMP_WAIT_POLICY=passive
failed=0

# expect STATUS PATTERN COMMAND...: the pattern is for all that the command prints.
expect() {
    status=$1 pattern=$2
    shift 2
    said=$("$@" 2>&1)
    got=$?
    # shellcheck disable=SC2254 # it is a pattern
    case $got:$said in
    $status:$pattern) ;;
    *) echo "FAILED: $*: status $got: $said" && failed=1 ;;
    esac
}

# shellcheck disable=SC2317 # expect calls these
{
    check() { "$devmem" run --check -- "$@"; }
    # shellcheck disable=SC3045 # dash has these limits
    limited() { (ulimit "$1" "$2" && shift 2 && "$@"); }
    linked() { env "LD_PRELOAD=$library" DEVMEM_EMULATE=1 DEVMEM_CHECK=1 "$@"; }
}

# ---- What the findings say ----

expect 0 '*one of 3 made there, with 12000 bytes*one of 3 made there, with 6000 bytes*' \
    check "$program" leaks
expect 0 '*In total, 9 mappings of 18048 bytes are left on device 0*0 errors and 4 warnings' \
    check "$program" leaks
expect 1 '*host-access: host code at *surroundings.c:*reads byte*1 error*' check "$program" libc
expect 7 'giving up' check "$program" exit
expect 1 '*error: out-of-bounds: ?rank 3? *' env PMI_RANK=3 "$devmem" run --check "$kinds" out-of-bounds
expect 2 '*8 bytes to NULL is refused*8 bytes from NULL is refused' "$devmem" run "$program" null
expect 2 '*bad-copy: *destination is NULL*bad-copy: *source is NULL*' check "$program" null

# ---- Places, with no debugging information ----

strip -o stripped "$kinds"
expect 1 'devmem: error: out-of-bounds: *stripped+0x*' check ./stripped out-of-bounds

# ---- Suppressions and SARIF, with the checker's own records ----

echo 'missing-update kinds.c' >by-file
echo 'missing-update main' >by-function
echo 'missing-update other.c' >elsewhere
for rules in by-file by-function; do
    expect 0 'devmem: 0 errors and 0 warnings; 1 suppressed' \
        "$devmem" run --fail-on-warnings --suppressions $rules "$kinds" missing-update
done
expect 1 '*missing-update*0 errors and 1 warning' \
    "$devmem" run --fail-on-warnings --suppressions elsewhere --sarif out "$kinds" missing-update
expect 0 '*"uri": *tests/checker/kinds.c"*"startLine"*' cat out

# ---- Limits ----

expect 0 '' limited -n 64 check "$program"
expect 0 '' check "$program" closed-output
expect 0 '*not-checked: *cannot be given a process of its own*1 warning' check "$program" no-descriptors
# Eight gigabytes of addresses are enough to check with, and half of one is enough only to run.
expect 1 'devmem: error: out-of-bounds: *' limited -v 8000000 check "$kinds" out-of-bounds
expect 0 "*not-checked: *refuses the checker's shared memory*" limited -v 500000 check "$program"
# shellcheck disable=SC3045
if [ "$(ulimit -H -s)" = unlimited ]; then
    expect 0 '' limited -s unlimited "$devmem" run "$program"
else
    echo "skipped: the run with no limit on the stack"
fi

# ---- Other threads, which are paused while a kernel has the device's variables ----

expect 0 '' "$devmem" run "$program" threads
expect 0 'devmem: warning: a kernel stood still*' "$devmem" run "$program" critical

# ---- Settings ----

expect 255 '' "$devmem" run "$program" fresh
expect 0 '' env DEVMEM_EMULATE_POISON=off "$devmem" run "$program" fresh
expect 0 '' env DEVMEM_EMULATE_POISON=off "$devmem" run --check "$program" fresh

# ---- With libdevmem and no command, kernels run in the program's own process ----

expect 0 '' linked "$program"
expect 0 '' linked "$program" threads
expect 2 '*bad-copy: *destination is NULL*' linked "$program" null
expect 0 'devmem: error: host-access: *surroundings.c:*' linked "$program" libc
expect 0 '' linked "$kinds" unmapped-pointer fixed
expect 139 'devmem: error: unmapped-pointer: *surroundings.c:*' limited -c 0 linked "$program" fault
expect 0 'devmem: error: host-access: *kinds.c:*' linked "$kinds" host-access

# ---- Without --check, a run that emulated nothing says so ----

expect 0 'devmem: warning: no kernel ran on the emulated device' "$devmem" run "$program" no-kernel
cat >acc.c <<'END'
int main(int argc, char **argv)
{
    int sum = 0;
#pragma acc parallel copy(sum)
    sum = 1;
    if (argc > 1) {
#pragma omp target map(sum)
        sum *= 1;
    }
    return sum != 1;
}
END
"$compiler" -fopenacc -fopenmp -foffload=disable acc.c -o acc || exit 1
expect 0 'devmem: warning: no kernel ran on the emulated device: OpenACC code runs on the host*' \
    "$devmem" run ./acc
expect 0 'devmem: warning: OpenACC code runs on the host*' "$devmem" run ./acc with-openmp
expect 0 '*not-checked: *OpenACC is not checked*' check ./acc with-openmp
exit $failed
