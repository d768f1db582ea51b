#!/bin/sh
# cg.sh PROGRAM_DIR CASE [DEVMEM_COMMAND]
# Runs one of the test_ functions below. The paths are absolute.
cg=$1/cg
devmem=${3:-}
# shellcheck source=/dev/null
. "$(dirname "$0")/common.sh"

# solves UNKNOWNS ENTRIES ARGUMENT...: the matrix and b go up once, and x comes down once.
solves() {
    unknowns=$1 entries=$2
    shift 2
    exits 0 "$cg" "$@"
    has out "^$unknowns unknowns, $entries entries: "
    has out "^devmem moved $((16 * unknowns + 8 + 12 * entries)) bytes up and $((8 * unknowns)) down"
    has out 'largest error ([0-9.]+e-(0[6-9]|1.)|0\.0e\+00): passed$'
}

test_poisson() {
    solves 32768 223232
    solves 2500 12300 --2d 50
    solves 1 1 --3d 1
    solves 125 725 --3d 5 --tolerance 1e-13
    has out 'residual [0-9.]+e-1[3-9],'
}

kind='coordinate real'

# matrix SYMMETRY LINE...: writes the file a.mtx.
matrix() {
    symmetry=$1
    shift
    printf '%s\n' "%%MatrixMarket matrix $kind $symmetry" "$@" >a.mtx
}

test_files() {
    matrix symmetric '% größe' '3 3 5' '1 1 4' '2 1 -1.5' '2 2 1.2D+03' '3 2 .5' '3 3 3e0'
    solves 3 7 a.mtx
    { printf '\357\273\277' && sed 's/ /\t /g; s/$/ \r\n/; s/real/REAL/' a.mtx; } >windows.mtx
    solves 3 7 windows.mtx
    matrix general '2 2 4' '2 2 3' '1 2 1' '1 1 2' '2 1 1'
    solves 2 4 a.mtx

    # The preconditioner is this matrix's inverse.
    matrix general '3 3 3' '1 1 1' '2 2 10' '3 3 100'
    solves 3 3 a.mtx
    has out ': 1 iterations'

    other_formats_match
}

# matches_reference: a.mtx is solved with the very figures in the file reference.
matches_reference() {
    exits 0 "$cg" --tolerance 0.05 a.mtx
    grep -v '^the file has no values' out | cmp - reference || fail "$(cat a.mtx out)"
}

# The same matrix in each format. The loose tolerance leaves a residual that depends on every value.
other_formats_match() {
    matrix symmetric '5 5 9' '1 1 3' '2 1 -1' '4 1 -1' '2 2 4' '3 2 -1' '4 2 -1' '3 3 2' '4 4 3' '5 5 1'
    exits 0 "$cg" --tolerance 0.05 a.mtx
    has out 'residual [0-9.]+e-0[23],'
    mv out reference

    kind='array integer'
    matrix symmetric '5 5' 3 -1 0 -1 0 4 -1 -1 0 2 0 0 3 0 1
    matches_reference
    kind='array real'
    matrix general '5 5' 3 -1 0 -1 0 -1 4. -1 -1 0 0 -1 2e0 0 0 -1 -1 -0.0 3 0 0 0 0 0 1
    matches_reference
    kind='coordinate pattern'
    matrix symmetric '5 5 5' '2 1' '4 1' '2 2' '3 2' '4 2'
    matches_reference
    has out "^the file has no values, so the matrix is its graph's Laplacian plus the identity"
    matrix general '5 5 6' '1 2' '2 1' '1 4' '3 2' '2 4' '2 4'
    matches_reference

    # Rounding may leave a dense matrix not quite symmetric.
    kind='array real'
    matrix general '2 2' 2 1e-17 -3e-17 1
    solves 2 4 a.mtx
}

# refuses STATUS PATTERN ARGUMENT...
refuses() {
    code=$1 pattern=$2
    shift 2
    exits "$code" "$cg" "$@"
    has err "^cg: $pattern"
}

# bad PATTERN SYMMETRY LINE...
bad() {
    pattern=$1
    shift
    matrix "$@"
    refuses 1 "a.mtx:$pattern" a.mtx
}

test_bad_files() {
    bad '1: the matrix is "hermitian"' hermitian
    bad '1: expected the numbers of rows' general
    bad '2: the matrix is 2 by 3' general '2 3 1'
    bad '2: the number of rows is "-2"' general '-2 -2 1'
    bad '3: the file ends after 1 of its 99999999999 ' general '2 2 99999999999' '1 1 1'
    bad '4: there are more entries than the 1 ' general '1 1 1' '1 1 1' '1 1 1'
    bad '3: the row is "0", .* from 1 to 2' general '2 2 1' '0 1 1'
    bad '3: the column is "3"' general '2 2 1' '1 3 1'
    bad '3: expected a row, a column and a value' general '1 1 1' '1,1,1'
    for value in 1,5 nan 1e999 0x1d; do
        bad '3: the value is "' general '1 1 1' "1 1 $value"
    done
    bad '3: byte 2 is 0xC2' general '1 1 1' "$(printf '1\302\2401 1')"
    bad '2: lines end in a carriage return' general "$(printf '1 1 1\r1 1 1')"
    bad '5: this repeats the entry on line 4; a symm' symmetric '2 2 3' '1 1 2' '2 1 1' '1 2 1'
    bad '4: .* not symmetric: \(2, 1\) is 1 but \(1, 2\) is 0' general '2 2 3' '1 1 2' '2 1 1' '2 2 2'
    bad '3: .* not positive definite: \(1, 1\) is -150$' general '1 1 1' '1 1 -1.5d2'
    bad ' .* not positive definite: \(2, 2\) is 0' general '4000000000 4000000000 1' '1 1 1'

    matrix symmetric '2 2 3' '1 1 1' '2 1 -2' '2 2 1'
    refuses 1 'the matrix is not positive definite' a.mtx
    kind='dense real'
    bad '1: the format is "matrix dense"' general
    kind='array complex'
    bad '1: the values are "complex"' general
    kind='array pattern'
    bad '1: an array lists values' general
    kind='array real'
    bad '2: expected the numbers of rows and columns' general '1 1 1' 1
    bad '2: the matrix is 2 by 1' general '2 1' 1 1
    bad '3: expected one value on each line' general '2 2' '2 1' '1 2'
    bad '6: there are more entries than the 3 promised; a symm' symmetric '2 2' 2 1 1 2
    bad '3: the file ends after 1 of its 16000000000000000000 ' general '4000000000 4000000000' 1
    bad '5: .* not symmetric: \(1, 2\) is 1 but \(2, 1\) is 0' general '2 2' 2 0 1 2
    bad '5: .* not positive definite: \(2, 2\) is 0' symmetric '2 2' 2 0 0
    kind='coordinate pattern'
    bad "3: expected a pattern's row and column" general '1 1 1' '1 1 5'
    bad '3: the column is "3"' general '2 2 1' '1 3'
    bad " more than 1000000 of the pattern's 4000000000 rows" general '4000000000 4000000000 1' '1 2'
    refuses 1 '/dev/null: expected a line such as' /dev/null
    refuses 1 'missing: No such file' missing
    refuses 1 '\.: Is a directory' .
}

test_errors() {
    refuses 2 'there is no option --4d' --4d 3
    refuses 2 '--2d takes a whole number' --2d 1.5
    refuses 2 '--tolerance takes a number' --tolerance
    refuses 2 'give one grid or file' --2d 3 a.mtx
    refuses 1 'that grid has more than' --3d 2000
    refuses 1 'it has not converged' --iterations 3
    refuses 1 '.*no device 7' --device 7
    export DEVMEM_POOL_LIMIT=2M
    refuses 1 'devmem_enter: buffer "values"'
    export DEVMEM_POOL_LIMIT=3600K
    refuses 1 'devmem_buffer_create_on: .* pool limit'
}

# The checker has nothing to say, and the program's own directives bring back three scalars an
# iteration, and two at the start.
test_checked() {
    exits 0 "$devmem" run --check --trace trace.json -- "$cg" --2d 20
    is_empty err
    iterations=$(sed -n 's/.*: \([0-9]*\) iterations.*/\1/p' out)
    exits 0 "$devmem" report trace.json
    has out "launches: $((3 * iterations + 1))$"
    scalars=$(awk '/ solver\.c:[0-9]+ .*8 B\)$/ { sum += $6 } END { print sum }' out)
    [ "$scalars" = $((3 * iterations + 2)) ] || fail "the directives brought back $scalars scalars"
    has out '^No advice'
}

"test_$2"
