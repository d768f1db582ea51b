#!/bin/sh
# usage: checker.sh DEVMEM PROGRAM EXACT_PROGRAM [ARG...]
# Runs a program unchecked, under --check, and as built for the exact mode, in turn, and compares the
# best run of each. It takes five rounds, or up to fifteen while a figure is over its target.
set -eu
devmem=$1 program=$2 exact_program=$3
shift 3

# least BEST COMMAND...: the command's milliseconds, or BEST if that is given and lower.
least() {
    best=$1
    shift
    start=$(date +%s%N)
    "$@" >/dev/null || exit
    took=$((($(date +%s%N) - start) / 1000000))
    echo $((${best:-$took} < took ? ${best:-$took} : took))
}

meets_targets() {
    [ "$checked" -le $((4 * plain)) ] && [ "$exact" -le $((20 * plain)) ]
}

plain='' checked='' exact=''
for round in $(seq 15); do
    plain=$(least "$plain" "$devmem" run --devices 2 -- "$program" "$@")
    checked=$(least "$checked" "$devmem" run --devices 2 --check -- "$program" "$@")
    exact=$(least "$exact" "$devmem" run --devices 2 --check -- "$exact_program" "$@")
    if [ "$round" -ge 5 ] && meets_targets; then
        break
    fi
done
echo "The checker on ${program##*/}: $plain ms unchecked, $checked ms with --check (at most 4 times)," \
    "$exact ms in the exact mode (at most 20 times)"
meets_targets
