#!/bin/sh
# usage: checker.sh DEVMEM PROGRAM. Compares the best of three runs with and without the checker.
set -eu

best() {
    least=
    for _ in 1 2 3; do
        start=$(date +%s%N)
        "$@" >/dev/null || exit
        took=$((($(date +%s%N) - start) / 1000000))
        [ "${least:-$took}" -lt "$took" ] || least=$took
    done
    echo "$least"
}

plain=$(best "$1" run --devices 2 -- "$2")
checked=$(best "$1" run --devices 2 --check -- "$2")
echo "The checker on ${2##*/}: $checked ms against $plain ms; the target is at most 3 times"
[ "$checked" -le $((3 * plain)) ]
