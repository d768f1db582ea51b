#!/bin/sh
# Checks the file, the line and the function that a finding names, for code in a header and for
# inlined code.
# usage: places.sh DEVMEM COMPILER c|cpp|f90
devmem=$1 compiler=$2 language=$3
prefix=$(cd "$(dirname "$devmem")/.." && pwd)
# shellcheck source=/dev/null
. "$(dirname "$0")/../../examples/tests/common.sh"

# finds PATTERN FLAG...
finds() {
    pattern=$1
    shift
    exits 0 "$compiler" "main.$language" -o program -g -fopenmp -foffload=disable "$@"
    "$devmem" run --check -- ./program >out 2>err || true
    has err "$pattern"
}

# The header has the program's first code, which makes it file 1 of the line table.
cat >kernel.h <<'END'
static void scale(double *x, int n)
{
#pragma omp target map(tofrom: x[0:n - 1])
    for (int i = 0; i < n; i++) x[i] *= 2;
}
END
case $language in
c)
    printf '%s\n' '#include "kernel.h"' 'double x[512];' 'int main(void) { scale(x, 512); }' >main.c
    finds 'out-of-bounds: .*kernel\.h:4 \(scale\)' -O0
    finds 'out-of-bounds: .*kernel\.h:4 \(scale\)' -O2
    mv main.c live.c
    { echo 'volatile int v; void discarded(void) {' && seq -f 'v = %g;' 3000 && echo '}'; } >main.c
    finds 'out-of-bounds: .*kernel\.h:4 \(scale\)' -O2 live.c -ffunction-sections -Wl,--gc-sections
    ;;
cpp)
    cat >main.cpp <<'END'
namespace grid {
#include "kernel.h"
namespace {
struct Field {
    double x[512];
    void send() {
#pragma omp target enter data map(to: x[0:511])
    }
};
}
}
grid::Field field;
int main() { field.send(); grid::scale(field.x, 512); }
END
    for level in -O0 -O2; do
        finds 'error: .*kernel\.h:4 \(grid::scale\)' $level
        has err 'main\.cpp:7 \(grid::\(anonymous namespace\)::Field::send\)'
    done
    ;;
f90)
    cat >main.f90 <<'END'
program stale
  integer :: a(4)
  a = 0
  !$omp target data map(to: a)
  !$omp target
  a(1) = 1
  !$omp end target
  call show(a)
  !$omp end target data
contains
  subroutine show(b)
    integer :: b(4)
    print *, b(1) + 1
  end subroutine
end program
END
    finds 'main\.f90:13 \(show\)' -O1 "-specs=$prefix/lib/devmem/exact.specs" "-L$prefix/lib/devmem"
    has err 'made at main\.f90:4 \(MAIN__\)'
    ;;
esac
