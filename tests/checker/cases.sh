#!/bin/sh
# Builds one program of mistakes/ or correct/, and holds each of its cases to its comment.
# usage: cases.sh DEVMEM COMPILER SOURCE plain|exact FLAG...
# The comment is "case NAME: KINDS plain|exact|unseen", or "case NAME: correct [unchecked|warned]".
# A finding must name a line that is marked "here: NAME".
set -u
devmem=$1 compiler=$2 source=$3 mode=$4
shift 4
prefix=$(cd "$(dirname "$devmem")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1
export OMP_WAIT_POLICY=passive GLOBALS_LIBRARY="$work/libglobals.so"

# These are what `devmem flags` gives, without the time that it takes to try them.
set -- "$@" -g -fopenmp -foffload=disable
[ "$mode" = plain ] || set -- "$@" "-specs=$prefix/lib/devmem/exact.specs" "-L$prefix/lib/devmem"
case $source in
*/globals_linked.c | */globals_loaded.c)
    "$compiler" "${source%/*}/globals_library.c" -shared -fPIC -o libglobals.so "$@" || exit 1
    ;;
esac
case $source in
*/globals_linked.c) set -- "$@" "$GLOBALS_LIBRARY" ;;
*/api*.c) set -- "$@" "-I$prefix/include" "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -ldevmem ;;
esac
"$compiler" "$source" -o program "$@" -lm || exit 1

failed=0 count=0

# run OPTION CASE [fixed]: sets `status`, and leaves what devmem said in a file.
run() {
    option=$1
    shift
    timeout 60 "$devmem" run --devices 2 "$option" ./program "$@" >output 2>said </dev/null
    status=$?
}

fail() {
    echo "FAILED: $name: $1 (status $status)"
    cat said
    failed=$((failed + 1))
}

must_be_right() {
    run "$@"
    if [ $status -ne 0 ]; then
        fail "$* must succeed"
    elif [ "$1" = --check ] &&
        grep -vE "^devmem: (warning: $allowed|[0-9])" said | grep -q '^devmem:'; then
        fail "$* must draw no finding"
    fi
}

# The emulator as libdevmem loads it, where the program's calls do not pass through it.
must_be_right_with_library() {
    LD_PRELOAD=$prefix/lib/libdevmem.so.0 DEVMEM_EMULATE=2 ./program "$name" >output 2>said
    status=$?
    [ $status -eq 0 ] || fail "it must succeed with DEVMEM_EMULATE"
}

# Tracing changes no answer, and its file can be read.
must_be_right_when_traced() {
    must_be_right --trace=trace.json "$name"
    "$devmem" report trace.json >output 2>said || fail "its trace must give a report"
}

must_be_named() {
    run --check "$name"
    lines=$(grep -n "here: $name\\>" "$source" | cut -d: -f1 | paste -sd'|')
    if ! grep -qE "^devmem: (error|warning): ($kinds): " said; then
        fail "it must be named $kinds"
    elif ! grep -E "^devmem: (error|warning): ($kinds): " said | grep -qE "${source##*/}:($lines)\\>"; then
        fail "the finding must name line $lines"
    elif grep -q '^devmem: error' said && [ $status -ne 1 ]; then
        fail "an error must give status 1"
    fi
}

sed -n 's/^ *[/*!]* case \([a-z0-9_]*\): \([a-z|-]*\) *\([a-z]*\).*/\1 \2 \3/p' "$source" >cases
while read -r name kinds needs; do
    count=$((count + 1))
    allowed='not-checked: no kernel ran' # some cases only copy
    [ "$needs" != warned ] || allowed=.
    if [ "$kinds" = correct ]; then
        [ "$mode" = exact ] || must_be_right -- "$name"
        case $mode,$source in
        plain,*globals*) must_be_right_with_library ;;
        plain,*idioms* | plain,*shapes* | plain,*ordering*) must_be_right_when_traced ;;
        esac
        [ "$needs" = unchecked ] || must_be_right --check "$name"
    else
        [ "$mode" = exact ] || must_be_right -- "$name" fixed
        must_be_right --check "$name" fixed
        if [ "$needs" = unseen ]; then
            echo "SKIPPED: $name: the checker is known not to name it"
        elif [ "$mode,$needs" != plain,exact ]; then
            must_be_named
        fi
    fi
done <cases
echo "${source##*/}: $count cases, $failed failures"
[ $count -gt 0 ] && [ $failed -eq 0 ]
