#!/bin/sh
# histogram.sh PROGRAM_DIR CASE
# Runs one of the test_ functions below. The path is absolute.
histogram=$1/histogram
# shellcheck source=/dev/null
. "$(dirname "$0")/common.sh"

# repeat VALUE COUNT: writes a byte COUNT times.
repeat() {
    head -c "$2" /dev/zero | tr '\0' "\\$(printf %o "$1")"
}

# Reads lines of "VALUE COUNT", and writes all 256 to the file expected.
expect() {
    awk '{ count[$1] = $2 } END { for (v = 0; v < 256; v++) print v, (v in count) ? count[v] : 0 }' \
        >expected
}

expect_bytes_of() {
    od -An -v -tu1 "$1" |
        awk '{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (v in n) print v, n[v] }' | expect
}

# Makes the file ramp, of about a megabyte, in which every byte has a different count.
make_ramp() {
    for value in $(seq 0 255); do
        repeat "$value" $((31 * value + 1)) >>ramp
        echo "$value $((31 * value + 1))"
    done | expect
}

counts_match() {
    exits 0 "$histogram" --all "$@"
    diff expected out >&2 || fail "wrong counts for: $*"
}

test_counts() {
    make_ramp
    counts_match ramp
    has err '^Device +0: '

    expect_bytes_of "$histogram"
    counts_match "$histogram"

    # Empty, and either side of an even split into stripes and of the end of a batch.
    for size in 0 1 8191 8192 8193 33554431 33554432 33554433; do
        repeat 255 "$size" >./-file
        echo "255 $size" | expect
        counts_match -- -file
    done
}

test_streams() {
    make_ramp
    counts_match - <ramp
    # The pause gives the reader a short read, which is not the end.
    { head -c 1000 ramp && sleep 1 && tail -c +1001 ramp; } | counts_match -
    tail -c +1 ramp | counts_match /dev/stdin

    # Its size reads as 0.
    expect_bytes_of /proc/version
    counts_match /proc/version
}

test_summary() {
    printf 'aaaabb\n\0' >sample
    exits 0 "$histogram" sample
    has out '^Device   0: .+ \((EMULATED|GENERIC|NVIDIA_GPU|AMD_GPU)\)$'
    grep -v '^Device' out >actual
    diff - actual >&2 <<'END' || fail "wrong summary"
File     sample
Size     8 bytes, 4 of 256 values
Entropy  1.750 bits per byte
Check    the host's counts agree

Commonest bytes
  0x61 'a'  4   50.0%  ########################################
  0x62 'b'  2   25.0%  ####################
  0x00 NUL  1   12.5%  ##########
  0x0a \n   1   12.5%  ##########
END

    exits 0 "$histogram" /dev/null
    has out '^Size +0 bytes'
    has out '^Entropy +0\.000 '
}

test_small_device() {
    make_ramp
    (
        export DEVMEM_EMULATE_MEMORY=64K
        counts_match ramp
    )
    export DEVMEM_POOL_LIMIT=100K
    counts_match ramp
    export DEVMEM_POOL_LIMIT=4K
    exits 1 "$histogram" ramp
    has err '^histogram: .*enter'
}

test_above_4_gib() {
    truncate -s 4294967299 sparse
    printf z >>sparse
    printf '0 4294967299\n122 1\n' | expect
    counts_match sparse
}

# on_terminal COMMAND: leaves what the terminal got in the file drawn, a line for each redraw.
on_terminal() {
    exits 0 env DEVMEM_EMULATE_MEMORY=4M SHELL=/bin/sh HISTOGRAM="$histogram" \
        script -qec "$1" /dev/null </dev/null
    tr '\r' '\n' <out >drawn
}

# shellcheck disable=SC2016 # The terminal's shell expands $HISTOGRAM.
test_progress() {
    if ! script --version 2>/dev/null | grep -q util-linux; then
        echo "Skipped: util-linux's script is not installed."
        exit 77
    fi
    repeat 255 41943040 >large
    echo "255 41943040" | expect

    on_terminal '"$HISTOGRAM" --all large >counts'
    diff expected counts >&2 || fail "wrong counts on a terminal"
    has drawn '^\[#{4,9} +\]  [2-4][0-9]% of 40\.0 MiB$'
    has drawn '^\[#{20}\] 100% of 40\.0 MiB$'
    grep -B 1 '^Device' drawn >erased
    has erased '^ {39}$'

    # A pipe's size is unknown.
    on_terminal 'cat large | "$HISTOGRAM" - >summary'
    has drawn '^40\.0 MiB$'
    ! grep -q % drawn || fail "a percentage of a pipe"

    on_terminal '"$HISTOGRAM" large 2>errors'
    has drawn '^Size +41943040 '
    is_empty errors
}

# refuses STATUS PATTERN ARGUMENT...
refuses() {
    code=$1
    pattern=$2
    shift 2
    exits "$code" "$histogram" "$@"
    has err "$pattern"
    is_empty out
}

to_full_disk() {
    "$histogram" "$@" >/dev/full
}

test_errors() {
    echo text >file
    refuses 1 'missing: No such file' missing
    refuses 1 '\.: Is a directory' .
    # This opens and then fails to read, even for root.
    refuses 1 'Input/output error' /proc/self/mem
    refuses 1 '^histogram: .*7' --device 7 file
    refuses 2 'name one file'
    refuses 2 'name one file' file file
    refuses 2 'no-such-option' --no-such-option file
    refuses 2 "not '1.5'" --device 1.5 file

    exits 1 to_full_disk file
    has err 'cannot write the output: No space'
    exits 1 to_full_disk --help

    exits 0 "$histogram" --help
    has out '^Usage: histogram'
    exits 0 "$histogram" --device 1 file
    has out '^Device +1: '
}

"test_$2"
