#!/bin/sh
# Without stat=, a failure prints its message and stops, and earlier output is not lost.
# Usage: stop.sh PROGRAM
set -u

output=$("$1" stop 2>&1)
status=$?
printf '%s\n' "$output"
[ $status = 1 ] || { echo "FAILED: the status is $status, not 1" && exit 1; }
for wanted in 'before the failure' 'ERROR STOP devmem_sync: the 12 bytes at .* are not mapped'; do
    printf '%s\n' "$output" | grep -q "$wanted" || { echo "FAILED: no '$wanted'" && exit 1; }
done
case $output in *'after the failure'*) echo "FAILED: the program went on" && exit 1 ;; esac
