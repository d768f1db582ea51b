#!/bin/sh
# written.sh CASE DEVMEM
# `devmem report` on traces that the test writes, for events that no small program would give.
case=$1 devmem=$2
# shellcheck source-path=SCRIPTDIR source=../../examples/tests/common.sh
. "$(dirname "$0")/../../examples/tests/common.sh"

# write_trace: makes made.json from lines of "NAME KEY=VALUE...". Device 0 is the default.
write_trace() {
    awk 'BEGIN { printf "{\"devmem_trace_version\":1,\"traceEvents\":[{\"name\":\"kernels are recorded\"}" }
        {
            printf ",\n{\"name\":\"%s\",\"ts\":%d,\"dur\":1,\"args\":{\"device\":0", $1, NR
            for (word = 2; word <= NF; word++) {
                split($word, pair, "=")
                printf ",\"%s\":\"%s\"", pair[1], pair[2]
            }
            printf "}}"
        }
        END { print ",\n{\"name\":\"end\"}]}" }' >made.json
}

report() {
    write_trace
    exits 0 "$devmem" report made.json "$@"
}

lacks() {
    ! grep -Eq -e "$2" "$1" || fail "something in $1 matches: $2"
}

test_arguments() {
    echo 'upload buffer=1 bytes=4096' | write_trace
    exits 2 "$devmem" report
    has err 'name a trace file'
    exits 2 "$devmem" report made.json --html
    has err 'html needs a file'
    exits 2 "$devmem" report made.json --html=
    exits 2 "$devmem" report made.json made.json absent.json
    has err 'named twice'
    exits 0 "$devmem" report --html=page.html made.json
    has page.html '4.0 KiB'
    exits 1 "$devmem" report made.json --html absent/page.html
    has err 'absent/page.html: No such file'
    has out '4.0 KiB up'
    exits 1 "$devmem" report made.json --html /dev/full
    has err 'No space left'
    exits 1 "$devmem" report .
    has err 'Is a directory'

    # The page says which of several traces is cut short.
    sed '$d' made.json >cut.json
    exits 1 "$devmem" report made.json cut.json --html page.html
    [ "$(grep -c 'cut short</summary>' page.html)" = 1 ] || fail "the page does not mark the one"
}

test_damaged_events() {
    for members in '"ts":"1x"' '"ts":1e18' '"ts":-1' '"dur":[1]' '"args":[]' '"args":{"bytes":{}}' \
        "\"args\":{\"bytes\":$(printf '1%070d' 0)}"; do
        printf '{"devmem_trace_version":1,"traceEvents":[\n{"name":"upload",%s}]}' "$members" >made.json
        exits 1 "$devmem" report made.json
        has err 'damaged at line 2: a value is of the wrong type or out of range'
    done
    echo '{"devmem_trace_version":1,"traceEvents":{}}' >made.json
    exits 1 "$devmem" report made.json
    has err 'damaged at line 1'

    # A tool that rewrites a trace may turn a flag into a boolean.
    echo 'map buffer=1 bytes=4096 borrowed=FLAG' | write_trace
    sed 's/"FLAG"/true/' made.json >true.json
    sed 's/"FLAG"/false/' made.json >false.json
    exits 0 "$devmem" report false.json
    has out 'at most 4.0 KiB in use'
    exits 0 "$devmem" report true.json
    lacks out '4.0 KiB in use'
}

# In the traces of version 0.1.0 a directive has no map event, only an allocation and its copies.
test_old_directives() {
    for step in 1 2 3; do
        cat <<END
allocate address=65536 bytes=16384 directive=1
upload buffer=0x1000 address=65536 bytes=8192 hash=$step directive=1
upload buffer=0x5000 address=73728 bytes=8192 hash=99 directive=1
kernel
download buffer=0x1000 address=65536 bytes=8192 hash=$((step + 1)) directive=1
free address=65536 bytes=16384 directive=1
END
    done | report
    has out '^ +0 +3 +3 +24.0 KiB +3 +24.0 KiB .* host 0x1000$'
    has out '^The same bytes uploaded twice: would save 16384 '
    has out '^Repeated mapping.*would save 16384 '
    has out 'at most 16.0 KiB in use'

    # Twenty variables share an allocation that ends with no kernel. The report follows sixteen.
    {
        echo 'allocate address=65536 bytes=2000 directive=1'
        seq 20 | awk '{ print "upload directive=1 bytes=100 buffer=" $1 * 1000, "address=" 65436 + $1 * 100, "hash=" $1 }'
        echo 'free address=65536 bytes=2000 directive=1'
    } | report --html page.html
    has out '^Uploads never used: would save 1600 '
    has out '^  - and 6 more$'
    has page.html '<li>and 6 more'
}

# Copies within and between devices, fills, and OpenMP's routines on a mapped array's bytes.
test_routines() {
    report <<END
reserve bytes=2097152
return bytes=2097152
reserve bytes=1048576
map buffer=1 label=source bytes=8192
map buffer=2 label=target bytes=8192 device=1
upload buffer=1 bytes=8192 hash=1
copy buffer=2 bytes=8192 device=1 source_device=0
fill buffer=2 bytes=4096 device=1
unmap buffer=1 bytes=8192
unmap buffer=2 bytes=8192 device=1
END
    has out '^ +1 +1 .* 12.0 KiB .* target$'
    has out '2.0 MiB'
    has out 'No advice' # the copy to the other device has used the upload

    # The second upload goes elsewhere, so it neither repeats the first nor makes it useless.
    report <<END
map buffer=0x10000 address=0x90000 bytes=8192 directive=1 site=1
upload buffer=0x10000 address=0x90000 bytes=8192 hash=5 directive=1 site=1
upload buffer=0x10000 address=0x70000 bytes=8192 hash=5 directive=1 site=2 call=omp_target_memcpy
fill address=0x60000 bytes=16 directive=1 site=3
kernel
unmap buffer=0x10000 bytes=8192 directive=1 site=1
END
    has out '^ +0 +1 +2 +16.0 KiB '
    has out 'No advice'
}

test_verdicts() {
    # A rectangle has gaps, so it does not overwrite the upload before it. A whole copy does.
    for second in 'bytes=4096 span=8192' 'bytes=4096 offset=4096' 'bytes=8192'; do
        report <<END
map buffer=1 label=u bytes=8192
upload buffer=1 bytes=8192 hash=1
upload buffer=1 $second hash=2
kernel
END
        case $second in
        *=4096*) has out 'No advice' ;;
        *) has out '^Uploads never used: would save 8192 ' ;;
        esac
    done

    # The second of three equal uploads is never used, so the third is the one that repeats.
    report <<END
map buffer=1 label=u bytes=8192
upload buffer=1 bytes=8192 hash=1
kernel
upload buffer=1 bytes=8192 hash=1
upload buffer=1 bytes=8192 hash=1
kernel
END
    has out '^Uploads never used: would save 8192 '
    has out '^The same bytes uploaded twice: would save 8192 '

    # Results that are downloaded twice have made no round trip, but an unchanged input has.
    report <<END
map buffer=1 label=results bytes=8192
map buffer=2 label=input bytes=4096
upload buffer=2 bytes=4096 hash=2
kernel
download buffer=1 bytes=8192 hash=1
download buffer=1 bytes=8192 hash=1
download buffer=2 bytes=4096 hash=2
download buffer=2 bytes=4096 hash=2
END
    has out '^Round trips: would save 4096 '
    lacks out '^  - results'

    # Equal bytes on two devices are no waste, and nor is an empty or a borrowed mapping.
    report <<END
upload buffer=1 label=u bytes=8192 hash=6
upload buffer=2 label=v bytes=8192 hash=6 device=2
kernel
kernel device=2
map buffer=3 bytes=0
unmap buffer=3 bytes=0
map buffer=4 bytes=4096 borrowed=1
unmap buffer=4 bytes=4096 borrowed=1
map bytes=16
END
    has out 'No advice'
}

test_limits() {
    seq 31 | sed 's/.*/upload buffer=& bytes=8192/' | report
    has out '^1 quieter buffers are not listed'

    # Beyond the limit on rows, the totals must still be right.
    {
        seq 65536 | sed 's/.*/upload buffer=& bytes=1024 directive=1/'
        echo 'map buffer=70000 bytes=1048576'
        echo 'upload buffer=70000 bytes=1048576'
        echo 'unmap buffer=70000 bytes=1048576'
        echo 'map buffer=70001 bytes=1048576'
    } | report
    has out '65.0 MiB up.* at most 1.0 MiB in use'
    has out '^65506 or more quieter buffers'
    has out '^Buffers after the first 65536 count only'

    # One line that uploads ever new arrays has one row, however many of them are remembered.
    seq 65540 | sed 's/.*/upload buffer=& bytes=1024 directive=1 site=1/' | report
    has out '^ +0 +0 +65540 '

    echo 'upload buffer=1 bytes=9223372036854775808' | report
    has out '8.0 EiB up'
}

"test_$case"
