#!/bin/sh
# Usage: region_failure.sh PROGRAM COMPILER INCLUDE_FOLDER
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=/dev/null
. "$here/../../../examples/tests/common.sh"

exits 1 "$1"
has err 'region_failure.c:13: devmem_map_struct: member 0: .* cannot grow'
is_empty out

exits 0 "$2" -fsyntax-only -I"$3" "$here/region_failure.c"
exits 1 env LC_ALL=C "$2" -fsyntax-only -I"$3" -DWITH_ARRAY_AS_POINTER "$here/region_failure.c"
has err 'negative'
