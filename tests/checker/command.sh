#!/bin/sh
# usage: command.sh DEVMEM MISTAKES [CORRECT_PROGRAM...]
devmem=$1 mistakes=$2
shift 2
failed=0

# expect STATUS PATTERN ARG...: the pattern is for what `devmem run` prints on standard error.
expect() {
    status=$1 pattern=$2
    shift 2
    said=$("$devmem" run "$@" 2>&1 >/dev/null)
    got=$?
    # shellcheck disable=SC2254 # it is a pattern
    case $got:$said in
    $status:$pattern) ;;
    *) echo "FAILED: $*: status $got: $said" && failed=1 ;;
    esac
}

for kind in out-of-bounds out-of-bounds.write unmapped-pointer uninitialised-read host-access map-overrun; do
    expect 1 "devmem: error: ${kind%.*}: *kinds.c:*" --check -- "$mistakes" $kind
    expect 0 '' --check -- "$mistakes" $kind fixed
done
for kind in missing-update results-dropped host-overwritten left-mapped; do
    expect 0 "devmem: warning: $kind: *4000 bytes*kinds.c:*" --check -- "$mistakes" $kind
    expect 0 '' --check -- "$mistakes" $kind fixed
done
expect 0 '' --devices 2 -- "$mistakes" identity fixed
# Valgrind cannot start a program whose loader, from another release, has no symbols.
if command -v valgrind >/dev/null && ! valgrind -q "$mistakes" 2>&1 | grep -q 'error at startup'; then
    expect 0 '' --devices 2 -- valgrind -q "$mistakes" identity fixed
else
    echo "skipped: the run under Valgrind"
fi
expect 7 '*no kernel ran*' --check -- sh -c 'exit 7'
expect 143 '*' --check -- sh -c 'kill $$'
expect 2 '*--devices takes*' --devices 0 -- true
expect 127 '*cannot run*' -- "$mistakes.absent"
for program; do
    expect 0 '*' --check --devices 2 -- "$program"
done
exit $failed
