#!/bin/sh
# usage: checker.sh DEVMEM PROGRAM. Runs it with and without the checker in turn, and compares the
# best run of each. It takes five rounds, or up to fifteen while the figure is over its target.
set -eu

# least BEST COMMAND...: the command's milliseconds, or BEST if that is given and lower.
least() {
    best=$1
    shift
    start=$(date +%s%N)
    "$@" >/dev/null || exit
    took=$((($(date +%s%N) - start) / 1000000))
    echo $((${best:-$took} < took ? ${best:-$took} : took))
}

plain='' checked=''
for round in $(seq 15); do
    plain=$(least "$plain" "$1" run --devices 2 -- "$2")
    checked=$(least "$checked" "$1" run --devices 2 --check -- "$2")
    [ "$round" -lt 5 ] || [ "$checked" -gt $((3 * plain)) ] || break
done
echo "The checker on ${2##*/}: $checked ms against $plain ms; the target is at most 3 times"
[ "$checked" -le $((3 * plain)) ]
