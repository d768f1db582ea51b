#!/bin/sh
# refused.sh COMPILER FLAG...: checks that refused.cc gives exactly the errors that it lists.
set -eu
export LC_ALL=C
source=$(dirname "$0")/refused.cc
log=$(mktemp)
trap 'rm -f "$log"' EXIT

fail() {
    cat "$log"
    echo "FAILED: $*" >&2
    exit 1
}

if "$@" -fsyntax-only "$source" >"$log" 2>&1; then
    fail "it compiled"
fi

wanted=$(grep -n '; *// ' "$source" | cut -d: -f1)
named=$(sed -n 's/.*refused\.cc:\([0-9]*\):.*\(required from here\|requested here\).*/\1/p' "$log" |
    sort -nu)
[ "$named" = "$wanted" ] || fail "the errors come from the lines $named, and not from $wanted"
[ "$(grep -c ': error: ' "$log")" = "$(echo "$wanted" | wc -l)" ] || fail "there are other errors"

sed -n 's|.*; *// ||p' "$source" | sort | uniq -c | while read -r count text; do
    [ "$(grep -c ": error: .*devmem: .*$text" "$log")" = "$count" ] ||
        fail "'$text' is not in $count errors"
done

if echo '#include <devmem.hpp>' | "$@" -std=c++14 -fsyntax-only -x c++ - >"$log" 2>&1; then
    fail "it compiled as C++14"
fi
grep -q 'needs C++17' "$log" || fail "C++14 is not refused in words"
