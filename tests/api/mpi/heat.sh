#!/bin/sh
# The heat example gives the same bits on 1, 2, 4 and 9 ranks. Usage: heat.sh PROGRAM
set -eu

# With 9, one block has a neighbour on every side.
first=
for ranks in 1 2 4 9; do
    output=$(sh "$(dirname "$0")/launch.sh" $ranks "$1")
    echo "$output"
    echo "$output" | grep -q "^$ranks ranks* "
    digest=$(echo "$output" | grep '^Digest')
    [ "$digest" = "${first:=$digest}" ] || {
        echo "The result on $ranks ranks differs from that on one." >&2
        exit 1
    }
done
