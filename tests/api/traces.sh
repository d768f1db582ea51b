#!/bin/sh
# Usage: traces.sh DEVMEM TRACED
set -eu
devmem=$1
traced=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# exits STATUS COMMAND...
exits() {
    wanted=$1
    shift
    status=0
    "$@" >out 2>&1 || status=$?
    [ "$status" = "$wanted" ] || { cat out; echo "$* exited $status, not $wanted"; exit 1; }
}
says() {
    for text; do
        grep -qF -- "$text" out || { cat out; echo "missing: $text"; exit 1; }
    done
}
lacks() {
    ! grep -F -- "$1" out || { echo "unexpected: $1"; exit 1; }
}

for pool in on off; do
    for program in waste thrift bare by_address borrowed; do
        exits 0 env DEVMEM_EMULATE=1 DEVMEM_POOL=$pool DEVMEM_TRACE=$program.json "$traced" $program
    done
    exits 0 env DEVMEM_TRACE=waste.json "$devmem" report waste.json
    says '11.0 MiB up, 4.0 MiB down, at most 2.0 MiB in use' 'kernel launches: 5' \
        'twice: would save 4194304 ' 'trips: would save 4194304 ' \
        'never used: would save 1048576 ' 'mapping: would save 4194304 ' 'they carry 6400 '
    exits 0 "$devmem" report waste.json thrift.json bare.json by_address.json borrowed.json
    lacks 'does not know'
    exits 0 "$devmem" report thrift.json --html page.html
    says '5.0 MiB up, 4.0 MiB down' 'No advice' '<script>"\?'
    exits 1 grep '<script' page.html
    exits 0 "$devmem" report borrowed.json
    says '1        4    1.0 MiB         1    1.0 MiB' 'No advice'
    for program in bare by_address; do
        exits 0 "$devmem" report $program.json
        says '3.0 MiB up, 3.0 MiB down' 'trips: would save 2097152 ' 'in 3 of its mappings' \
            'at most 1.0 MiB in use'
    done
done

exits 137 env DEVMEM_EMULATE=1 "$traced" crash crash.json
exits 0 "$devmem" report crash.json
says '16.0 MiB up' 'has no end'

exits 0 env DEVMEM_EMULATE=1 DEVMEM_TRACE=absent/trace.json "$traced" waste
says 'tracing has stopped' 'absent/trace.json'

# `run` preloads the emulator, which ASan would otherwise refuse in a sanitized build.
export ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0"

# limited BLOCKS COMMAND...: runs it under a file-size limit. Its output goes through a pipe.
# In a coverage build gcov's own files would meet the limit, so they are not written.
limited() {
    status=0
    text=$( (ulimit -f "$1" && shift && GCOV_PREFIX=/dev/null GCOV_ERROR_FILE=/dev/null "$@") 2>&1) || status=$?
    echo "$text"
    return $status
}
exits 0 limited 2 "$devmem" run --trace limited.json -- "$traced" bare
says 'tracing has stopped' 'File too large'
[ "$(tail -n 1 limited.json)" = ']}' ] || { echo "limited.json is cut short"; exit 1; }
exits 0 "$devmem" report limited.json
says 'has no end'
exits 0 limited 0 "$devmem" run --trace limited.json -- "$traced" bare
says 'tracing has stopped' 'File too large'
exits 0 limited 0 "$devmem" run --gpu --trace limited.json -- true
says 'file-size limit'
# Here the message cannot be written either. Nor can gcov's, which does not survive that.
if ! grep -q __gcov_exit "$devmem"; then
    exits 0 sh -c 'ulimit -f 0 && exec "$@"' sh "$devmem" run --trace limited.json -- "$traced" bare
fi

head -c 3000 waste.json >cut.json
exits 1 "$devmem" report cut.json
says truncated coefficients
exits 1 "$devmem" report page.html
says 'not a devmem trace'
sed '1s/:1,/:2,/' waste.json >newer.json
exits 1 "$devmem" report newer.json
says 'version 2'
sed '5s/:/;/' waste.json >damaged.json
exits 1 "$devmem" report damaged.json
says 'damaged at line 5: it is not valid JSON'
exits 2 "$devmem" report waste.json --html ./waste.json

# upload ARGUMENTS...: writes made.json, with one upload for each.
upload() {
    printf '{"devmem_trace_version":1,"traceEvents":[{}' >made.json
    printf ',\n{"name":"upload","ts":1,"args":{"device":0,"buffer":7,%s}}' "$@" >>made.json
    echo ']}' >>made.json
}
upload "$(printf '"label":"a\177\302\233\377\\u0000\303\251"')"
exits 0 "$devmem" report made.json
says "$(printf ' a?????\303\251')"
upload "\"label\":\"$(printf '%0158d\303\251z' 0)\""
exits 0 "$devmem" report made.json
says '000?'
upload '"label":"\ud83d\ude00\u20ac\u00e9","bytes":2048.0'
exits 0 "$devmem" report made.json
says '2.0 KiB up' "$(printf ' \360\237\230\200\342\202\254\303\251')"
for bytes in 1.5 18446744073709551616 '""' '" -1"' 18446744073709551615; do
    upload '"bytes":1' "\"bytes\":$bytes"
    exits 1 "$devmem" report made.json
    says 'damaged at line 3: a value is of the wrong type or out of range'
done

# What was allocated before the trace began is not taken off its peak.
printf '{"devmem_trace_version":1,"traceEvents":[{}' >late.json
printf ',{"name":"%s","ts":1,"args":{"device":0,"buffer":7,"bytes":1024}}' map free map >>late.json
echo ']}' >>late.json
exits 0 "$devmem" report late.json
says 'at most 2.0 KiB in use'

# Events with unknown names are counted and named, whatever their members hold, and add to no total.
{
    echo '{"devmem_trace_version":1,"traceEvents":[{"name":"upload","args":{"device":0,"bytes":1024}}'
    printf ',{"ts":-1,"args":{"device":1,"bytes":[{}],"offset":"far"},"name":"%s"}' prefetch '<b>' prefetch
} >events
echo ']}' | cat events - >unknown.json
exits 0 "$devmem" report unknown.json --html page.html
says '4 events in' '1.0 KiB up' 'skipped 3 events that it does not know: prefetch, <b>. '
lacks 'Device 1'
cp page.html out
says 'skipped 3 events that it does not know: prefetch, &#60;b&#62;. '
echo ',{},{"name":"a"},{"name":"b"},{"name":"c"},{"name":"a"}]}' | cat events - >more.json
exits 0 "$devmem" report unknown.json more.json
says 'skipped 11 events that it does not know: prefetch, <b>, (no name), a, b and others. '

# A byte order mark, CRLF and indentation change nothing, even where they carry values across reads.
cp bare.json saved.json
exits 0 "$devmem" report saved.json
mv out wanted
{
    printf '\357\273\277'
    awk '{ gsub(/,"/, sprintf(",\r\n%997s\"", "")); gsub(/":/, "\": "); print $0 "\r" }' bare.json
} >saved.json
exits 0 "$devmem" report saved.json
diff wanted out
printf '\357\273\277\r\n' >blank.json
exits 1 "$devmem" report blank.json
says 'the file is empty'
echo 0 | cat bare.json - >longer.json
exits 1 "$devmem" report longer.json
says 'damaged at line'

# endless START CHARACTER: reports on a stream that never ends, which only a limit can stop.
endless() {
    { printf '{"devmem_trace_version":1,\n"other":%s' "$1" && tr '\0' "$2" </dev/zero; } |
        "$devmem" report /dev/stdin
}
exits 1 endless '"' x
says 'line 2: a value is longer than 1 MiB'
exits 1 endless '' '['
says 'line 2: brackets are nested more than 1000 deep'
upload "\"label\":\"$(printf '%0900000d' 0)\",\"bytes\":1024,\"more\":{\"bytes\":7,\"args\":[null,true]}"
exits 0 "$devmem" report made.json
says '1.0 KiB up'
