#!/bin/sh
# The compiler refuses a section that it could pass only as a temporary, and makes no temporary for
# any other.
# Usage: temporaries.sh COMPILER MODULE_FOLDER
set -eu
compiler=$1 modules=$2
export LC_ALL=C

compile() {
    "$compiler" -I "$modules" -Werror=array-temporaries -S -o /dev/null -ffree-form -x f95 - 2>&1 <<END
subroutine case(a, p, input)
  use devmem
  type point
    sequence
    real :: x, y
  end type
  real :: a(4, 4)
  type(point) :: p(4)
  real, intent(in) :: input(:)
  $1
end subroutine
END
}

refused() {
    if output=$(compile "$1") || ! printf '%s\n' "$output" | grep -q "$2"; then
        printf "%s\nFAILED: '%s' was not refused for '%s'\n" "$output" "$1" "$2"
        exit 1
    fi
}

compile 'call devmem_sync(a(2, 4:1:-2), DEVMEM_TO); call devmem_map(p%y, DEVMEM_TO)
         call devmem_map(input, DEVMEM_TO); call devmem_unmap(input, DEVMEM_RELEASE)'
refused 'call devmem_track(transpose(a))' 'Non-variable expression'
refused 'call devmem_pin([1.0, 2.0])' 'Non-variable expression'
refused 'call devmem_map(a([1, 3], 1), DEVMEM_TO)' 'vector subscripts'
refused 'call devmem_sync(a([1, 3], 1), DEVMEM_FROM)' 'vector subscripts'
