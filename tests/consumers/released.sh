#!/bin/sh
# What earlier releases promised: the C ABI, the constants, and the files that they wrote.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

released=$SOURCE_DIR/tests/consumers/released

need_comparable_build() {
    need abidiff
    [ "$(uname -m)" = x86_64 ] || skip "the record is of x86-64"
    readelf -S "$BINARY_DIR/lib/libdevmem.so" | grep -q debug_info || skip "the build has no -g"
}

test_abi() {
    need_comparable_build
    succeeds sh "$released/check" "$BINARY_DIR/lib" "$released"
}

# after_editing FILE SCRIPT: the check fails against a record that the Perl script has changed.
after_editing() {
    cp "$released"/*.abi "$released/constants.txt" .
    perl -0pi -e "$2" "$1"
    ! cmp -s "$1" "$released/$1" || fail "'$2' changes nothing"
    refuses sh "$released/check" "$BINARY_DIR/lib" .
}

test_abi_check_tells_breaks_from_additions() {
    need_comparable_build
    after_editing constants.txt 's/DEVMEM_PINNED 2/DEVMEM_PINNED 16/'
    log_has 'DEVMEM_PINNED 16 .* would break'
    after_editing libdevmem.abi 's/devmem_evict\b/devmem_gone/g'
    log_has 'devmem_gone.* would break'
    after_editing libdevmem.abi 's/<function-decl name=.devmem_enter\b.*\n\K.*\n//'
    log_has 'devmem_enter.* would break'
    after_editing libdevmem.abi "s/'in_use'/'IN'/; s/'peak_in_use'/'in_use'/; s/'IN'/'peak_in_use'/"
    log_has 'devmem_pool_stats.* would break'
    refuses sh "$released/check" "$BINARY_DIR/lib" . --record

    after_editing libdevmem.abi "s/(name='devmem_pipeline_report'[^>]* size-in-bits=)'\\d+'/\$1'256'/;
        s/<data-member[^>]*>\\s*<var-decl name='finished_elements'.*\\s*<.data-member>//"
    log_has 'new functions or fields'
    succeeds sh "$released/check" "$BINARY_DIR/lib" . --record
    succeeds sh "$released/check" "$BINARY_DIR/lib" .
}

test_trace_of_the_first_version() {
    succeeds "$prefix/$BINDIR/devmem" report "$released/trace-v1.json"
    log_has '162 events .* 11.0 MiB up, 4.0 MiB down, at most 2.0 MiB in use, 2.0 MiB reserved'
    log_has 'kernel launches: 5 .* coefficients, device 0: 4.0 MiB in 4 of its uploads'
}

run_case "$1"
