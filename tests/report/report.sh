#!/bin/sh
# report.sh CASE DEVMEM [ARG...]
# Runs one of the test_ functions below. STANDIN is the folder of the stand-in CUDA driver.
case=$1 devmem=$2
shift 2
# shellcheck source-path=SCRIPTDIR source=../../examples/tests/common.sh
. "$(dirname "$0")/../../examples/tests/common.sh"

# expected SOURCE [FACTOR]: "LINE KIND COUNT" for each piece of advice that its comments expect.
expected() {
    awk -v factor="${2:-1}" '/ expect: / {
        sub(/.* expect: /, ""); gsub(/[,*\/]/, "")
        for (word = 1; word < NF; word += 2) print NR + 1, $word, $(word + 1) * factor
    }' "$1" | sort
}

# advised SOURCE: the same for the report in the file out. Advice with no line in it gets line 0.
advised() {
    awk -v name="$(basename "$1"):" '
        /^The same bytes/ { kind = "twice" }       /^Round trips/ { kind = "trips" }
        /^Uploads never/ { kind = "unread" }       /^Repeated mapping/ { kind = "remapping" }
        /^Many small/ { kind = "small" }           /^Equal uploads/ { kind = "equal" }
        /^Unused alloc/ { kind = "unallocated" }
        /^  - / {
            at = index($0, name)
            match($0, /[0-9]+ of its/)
            print at ? substr($0, at + length(name)) + 0 : 0, kind, substr($0, RSTART) + 0
        }' out | sort
}

# advises SOURCE [FACTOR]: the report in the file out has that advice, and no other.
advises() {
    expected "$@" >wanted
    [ -s wanted ] || fail "$1 expects nothing"
    advised "$1" | diff wanted - >&2 || fail "that is not the advice that $1 expects"
}

line_of() {
    grep -n -- "$2" "$1" | cut -d: -f1
}

on_standin() {
    env LD_LIBRARY_PATH="$STANDIN" "$@"
}

# uploaded FILE: the bytes of all the uploads in a trace.
uploaded() {
    sed -n 's/^{"name":"upload".*"bytes":\([0-9]*\).*/\1/p' "$1" | awk '{ sum += $1 } END { print sum }'
}

test_lines() {
    source=$1 program=$2
    exits 0 on_standin "$program"
    mv out answer
    for mode in --devices=1 --gpu --check; do
        if [ "$mode" = --gpu ]; then
            exits 0 on_standin "$devmem" run --gpu --trace "trace$mode.json" -- "$program"
        else
            exits 0 "$devmem" run "$mode" --trace "trace$mode.json" -- "$program"
        fi
        cmp out answer || fail "with $mode, the traced program gives another answer"
        exits 0 "$devmem" report "trace$mode.json"
        advises "$source"
        has out "^ +0 +4 +4 .* $(basename "$source"):$(line_of "$source" 'four arrays') .4 arrays of"
        if grep -E 'host 0x|32 KiB each|No source lines' out; then
            fail "with $mode, a copy has no line"
        fi
    done
}

# The program is not run by `devmem run`, and starts the trace itself.
test_linked() {
    source=$1 program=$2
    for setting in DEVMEM_EMULATE=1 LD_LIBRARY_PATH="$STANDIN"; do
        exits 0 env "$setting" "$program" trace.json
        has out '^15$'
        exits 0 "$devmem" report trace.json --html page.html
        advises "$source"
        has out "  <b>flags .linked.c:$(line_of "$source" devmem_enter).$"
        has page.html '&#60;b&#62;flags'
    done
}

# On the emulator such a library is found at its first copy, so its first directive is not split.
test_loaded_late() {
    source=$1
    shift
    exits 0 on_standin "$devmem" run --gpu --trace gpu.json -- "$@" 0
    exits 0 "$devmem" report gpu.json
    advises "$source"
    exits 0 "$devmem" run --trace emulated.json -- "$@" 0
    exits 0 "$devmem" report emulated.json
    expected "$source" | sed 's/twice 4/twice 3/' >wanted
    advised "$source" | diff wanted - >&2 || fail "that is not the advice that $source expects"
    # Splitting an upload must neither lose bytes nor add any.
    [ "$(uploaded gpu.json)" = "$(uploaded emulated.json)" ] || fail "the totals differ"
}

test_ranks() {
    source=$1
    shift
    for rank in 10 2 0; do
        exits 0 on_standin OMPI_COMM_WORLD_RANK=$rank "$devmem" run --gpu --trace 'rank-%p.json' -- "$@" 0
    done
    exits 0 "$devmem" report rank-*.json --html page.html
    advises "$source" 3
    has out '^3 traces: '
    [ "$(sed -n 's/.* events in .*, rank //p' out | xargs)" = '0 2 10' ] || fail "the ranks are not in order"
    [ "$(grep -c '^  - .*, in 3 processes' out)" = "$(wc -l <wanted)" ] || fail "some advice is not of all"
    [ "$(grep -o '<svg' page.html | wc -l)" = 3 ] || fail "the page lacks a plot for each rank"

    set -- rank-*.json
    exits 2 "$devmem" report "$1" "$2" "./$1"
    has err 'named twice'
    exits 2 "$devmem" report "$1" "$2" --html "$2"
    exits 1 "$devmem" report "$1" absent.json
    has err 'absent.json: No such file'
    head -c 5000 "$2" >cut.json
    exits 1 "$devmem" report "$1" cut.json
    has err 'cut.json: the file is truncated'
    has out '^2 traces: '
}

# With no lines to give, the report says why, and gives addresses that addr2line would take.
test_no_lines() {
    program='<i>"app'
    cp "$1" "$program"
    exits 0 env DEVMEM_EMULATE=1 "./$program" trace.json
    lacks_lines() {
        has out "^No source lines for /.*/$program: $1"
        has out "^  - $program\\+0x[0-9a-f]+ .* in 2 of its uploads"
    }
    # The lines need no other program, and may be in a separate debug file.
    exits 0 env PATH=/absent "$devmem" report trace.json
    has out '^  - linked\.c:[0-9]+ '
    mv out with_lines
    objcopy --only-keep-debug "$program" app.debug
    objcopy --strip-debug --add-gnu-debuglink=app.debug "$program"
    exits 0 "$devmem" report trace.json
    cmp out with_lines || fail "a separate debug file gives another report"
    rm app.debug
    exits 0 "$devmem" report trace.json --html page.html
    lacks_lines '.* build it with -g'
    if grep '<i>' page.html; then
        fail "a file's name has become markup"
    fi
    cp "$devmem" "$program"
    exits 0 "$devmem" report trace.json
    lacks_lines 'it has been rebuilt'
    rm "$program"
    exits 0 "$devmem" report trace.json
    lacks_lines 'No such file'
}

# The advice goes by time, even where the bytes would give another order.
test_ranking() {
    # copy NAME BUFFER BYTES MICROSECONDS
    copy() {
        printf ',\n{"name":"%s","ts":1,"dur":%s,"args":{"device":0,"buffer":%s,"label":"b%s","hash":%s,"bytes":%s}}' \
            "$1" "$4" "$2" "$2" "$2" "$3"
    }
    {
        printf '{"devmem_trace_version":1,"traceEvents":[{}'
        copy upload 1 9000 1 && copy upload 1 9000 100
        copy upload 2 5000 1 && copy upload 2 5000 200
        copy upload 3 4096 1 && copy download 3 4096 400
        echo ']}'
    } >made.json
    exits 0 "$devmem" report made.json
    [ "$(sed -n 's/^  - \(b[0-9]\).*, \([0-9.]*\) ms$/\1 \2/p' out | xargs)" = 'b3 0.40 b2 0.20 b1 0.10' ] ||
        fail "the advice is not ranked by time"
    has out '^The same bytes uploaded twice: would save 14000 bytes .* and 0.30 ms$'
}

"test_$case" "$@"
