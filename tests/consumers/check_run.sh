#!/bin/sh
# The command's side of `devmem run --check`. A script sends it records, as the checker does.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem
unset DEVMEM_EMULATE DEVMEM_LOG DEVMEM_TRACE DEVMEM_CHECK LD_LIBRARY_PATH LD_PRELOAD
unset DEVMEM_RUN_RECORDS DEVMEM_RUN_SUPPRESSIONS
unset OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK PMI_RANK PALS_RANKID SLURM_PROCID PMIX_RANK

error='finding|error|out-of-bounds||0|past the end'
warning='finding|warning|left-mapped||0|still mapped'
silenced='finding|error|race||1|silenced'

# sends RECORD... writes ./app, which sends these with a tab for each "|", and then runs its arguments.
sends() {
    printf '%s\n' "$@" | tr '|' '\t' >records
    cat >app <<'END'
#!/bin/sh
: >ran
cat records >>"$DEVMEM_RUN_RECORDS"
eval "$@"
END
    chmod +x app
}

is_silent() {
    [ ! -s log ] || { cat log && fail "there should be no output"; }
}

last_line_is() {
    [ "$(sed -n '$p' log)" = "$1" ] || { cat log && fail "the last line is not '$1'"; }
}

# sarif_has FILE PATH VALUE: the path leads from the run, with dots. "#" is an array's length.
sarif_has() {
    found=$(perl -CO -MJSON::PP -0777 -e '
        my $at = decode_json(<STDIN>)->{runs}[0];
        $at = $_ eq "#" ? @$at : ref $at eq "ARRAY" ? $at->[$_] : $at->{$_} for split /\./, shift;
        print $at // "absent"' "$2" <"$1") || fail "$1 is not JSON"
    [ "$found" = "$3" ] || fail "$2 in $1 is '$found', not '$3'"
}

# rules_are FILE_TEXT RULES: both are formats for printf.
rules_are() {
    # shellcheck disable=SC2059
    printf "$1" >rules && printf "$2" >expected
    # shellcheck disable=SC2016 # the program expands it
    exits 0 "$devmem" run --suppressions rules -- ./app 'printf %s "$DEVMEM_RUN_SUPPRESSIONS" >given'
    cmp given expected || fail "the rules of '$1' are: $(cat given)"
}

test_verdict() {
    sends kernel 'news|from a later checker' 'finding|remark|race||0|of an unknown level'
    exits 0 "$devmem" run --fail-on-warnings -- ./app
    is_silent

    sends kernel "$warning"
    exits 0 "$devmem" run --check -- ./app
    last_line_is 'devmem: 0 errors and 1 warning'
    exits 1 "$devmem" run --fail-on-warnings -- ./app
    exits 7 "$devmem" run --fail-on-warnings -- ./app exit 7
    exits 139 "$devmem" run --fail-on-warnings -- ./app 'kill -SEGV $$'

    sends kernel "$error" "$warning" "$silenced" "$error" "$silenced" "$silenced"
    exits 1 "$devmem" run --check -- ./app
    last_line_is 'devmem: 2 errors and 1 warning; 3 suppressed'
    exits 7 "$devmem" run --check -- ./app exit 7
    exits 1 "$devmem" run --check -- ./app 'kill -SEGV $$'
    exits 143 "$devmem" run --check -- ./app 'kill -TERM $$'

    sends kernel "$silenced"
    exits 0 "$devmem" run --fail-on-warnings -- ./app
    last_line_is 'devmem: 0 errors and 0 warnings; 1 suppressed'
    sends kernel "$silenced" stopped
    exits 1 "$devmem" run --check -- ./app exit 1
    log_has 'could not go on after a suppressed error'

    sends kernel
    printf 'finding\terror\tra' >>records
    exits 1 "$devmem" run --check -- ./app
    exits 2 "$devmem" run --gpu --fail-on-warnings -- ./app
    log_has 'fail-on-warnings is for emulated devices'
}

test_switch() {
    for value in 0 off ' No ' ''; do
        exits 0 env DEVMEM_CHECK="$value" "$devmem" run -- env
        log_lacks DEVMEM_RUN_RECORDS
    done
    sends kernel "$error"
    exits 1 env DEVMEM_CHECK=On "$devmem" run -- ./app
    exits 1 env DEVMEM_CHECK=off "$devmem" run --check -- ./app
    last_line_is 'devmem: 1 error and 0 warnings'
}

test_not_checked() {
    sends
    exits 0 "$devmem" run --check --sarif out -- ./app
    log_has 'devmem: warning: not-checked: no kernel ran .*nothing was checked.*static.*-fopenmp.*Clang'
    last_line_is 'devmem: 0 errors and 1 warning'
    sarif_has out results.0.ruleId not-checked
    sarif_has out results.0.locations.0.physicalLocation.artifactLocation.uri app
    exits 1 "$devmem" run --fail-on-warnings -- ./app
    exits 3 "$devmem" run --check -- ./app exit 3
    log_has 'failed before its first kernel'
    exits 127 "$devmem" run --check --sarif out -- ./missing
    log_lacks not-checked
    sarif_has out invocations.0.executionSuccessful 0

    echo 'not-checked other' >rules
    exits 1 "$devmem" run --fail-on-warnings --suppressions rules -- ./app
    echo 'not-checked app' >more-rules
    exits 0 "$devmem" run --fail-on-warnings --suppressions rules --suppressions more-rules \
        --sarif out -- ./app
    log_lacks not-checked
    sarif_has out results.0.suppressions.0.justification 'not-checked app'

    sends "$warning"
    exits 0 "$devmem" run --check -- ./app
    log_has 'only mappings and copies were checked'
    sends "$error" stopped
    exits 1 "$devmem" run --check -- ./app exit 1
    log_lacks not-checked
    for other in kernel ''; do
        sends openacc "$other"
        exits 1 "$devmem" run --fail-on-warnings -- ./app
        log_has 'not-checked: .*OpenACC is not checked'
        last_line_is 'devmem: 0 errors and 1 warning'
    done
}

test_suppression_spellings() {
    sends kernel
    rules_are '' ''
    rules_are '\357\273\277race a.c\r\n\r\n# note\r\nleft-mapped' 'race\ta.c\nleft-mapped\t*\n'
    rules_are 'race a.c\rbad-copy\r' 'race\ta.c\nbad-copy\t*\n'
    rules_are ' \tUninitialized_Read\t\tmy work/A.c:3 \t# why\n' 'uninitialised-read\tmy work/A.c:3\n'
    rules_are 'race # all\nhost-*: "a #1.c" # why\n* ./f#1\n' 'race\t*\nhost-*\ta #1.c\n*\tf#1\n'
    rules_are "race 'a b.c'\\nrace \"c.c\\n" 'race\ta b.c\nrace\t"c.c\n'
}

test_suppression_refusals() {
    sends kernel
    printf '# fine\r\nrace\r\nleft-maped a.c\r\nbounds\r\nrace ""\r\nrace a.c\tb.c\r\n' >rules
    exits 1 "$devmem" run --suppressions rules -- ./app
    log_has "rules:3: 'left-maped' is no kind of finding; the nearest is left-mapped"
    log_has 'rules:4: .* nearest is out-of-bounds'
    log_has 'rules:5: the pattern is empty'
    log_has 'rules:6: a rule has one pattern'
    printf '\377\376r\0a\0c\0e\0' >rules
    exits 1 "$devmem" run --suppressions rules -- ./app
    log_has 'UTF-16'
    printf 'race %01001d\n' 0 >rules
    exits 1 "$devmem" run --suppressions rules -- ./app
    log_has 'rules:1: .*1000 bytes'
    exits 1 "$devmem" run --suppressions /dev/zero -- ./app
    log_has 'at most 64 KiB'
    exits 1 "$devmem" run --suppressions missing -- ./app
    log_has 'missing: .*No such file'
    exits 1 "$devmem" run --suppressions . -- ./app
    log_has 'Is a directory'
    exits 2 "$devmem" run --suppressions -- ./app
    yes 'race some/file.c:123456789 0123' | head -c 65536 >rules
    exits 1 "$devmem" run --suppressions rules --suppressions rules -- ./app
    log_has 'at most 120 KiB'
    [ ! -e ran ] || fail "the program ran"
    exits 0 "$devmem" run --suppressions rules -- ./app
}

test_sarif() {
    here=$(pwd -P)
    mkdir build 'my src'
    : >'my src/a#%é.c'
    places="the access|f._omp_fn.0|$here/build/../my src/a#%é.c|12|mapped here|main|${here}2/b.c|7"
    sends kernel "finding|error|host-pointer|3|0|\"x\" \\ $(printf '\377') {y}|$places" \
        "finding|error|missing-update||0|m|the access|g||0|the kernel|f|$here/gone.c|5" \
        "$warning" "$silenced"
    echo race >rules
    exits 1 "$devmem" run --suppressions rules --sarif out -- ./app 'cd build; kill -SEGV $$'
    sarif_has out invocations.0.exitSignalNumber 11
    sarif_has out 'results.#' 4
    sarif_has out results.0.ruleIndex 3
    sarif_has out tool.driver.rules.3.id host-pointer
    sarif_has out results.0.message.text '"x" \ � {{y}}'
    sarif_has out results.0.properties.rank 3
    sarif_has out 'results.0.suppressions.#' 0
    place=results.0.locations.0.physicalLocation
    sarif_has out $place.artifactLocation.uri 'my%20src/a%23%25%C3%A9.c'
    sarif_has out $place.artifactLocation.uriBaseId %SRCROOT%
    sarif_has out $place.region.startLine 12
    sarif_has out results.0.relatedLocations.0.message.text 'mapped here'
    sarif_has out results.0.relatedLocations.0.physicalLocation.artifactLocation.uriBaseId absent
    grep -q '"file:///[^"]*2/b.c"' out || fail "a file outside the folder has no file: URI"
    sarif_has out results.1.level error
    sarif_has out results.1.properties absent
    sarif_has out results.1.locations.0.physicalLocation.artifactLocation.uri gone.c
    sarif_has out results.2.level warning
    sarif_has out results.2.locations.0.physicalLocation.artifactLocation.uri app
    sarif_has out results.3.suppressions.0.justification 'race *'

    sends kernel
    exits 0 "$devmem" run --sarif out -- ./app
    is_silent
    sarif_has out 'results.#' 0
}

# Text that SARIF would take for a link, a kind from a later checker, and places outside the folder.
test_sarif_oddities() {
    sends kernel 'finding|error|new-kind||0|a[i](x) \ b|the access|f|/absent/../a.c|3' \
        'finding|warning|left-mapped||0|' 'finding|error|race||2|by the second' \
        'finding|error|race||9|by no rule'
    printf '%s\n' left-mapped 'race' >rules
    exits 1 "$devmem" run --suppressions rules --sarif 'out%x.%r%' -- ./app
    mv 'out%x.0%' out
    sarif_has out results.0.message.text 'a\[i\](x) \\ b'
    sarif_has out results.0.ruleIndex absent
    sarif_has out results.1.message.text left-mapped
    sarif_has out results.2.suppressions.0.justification 'race *'
    sarif_has out results.3.suppressions.0.justification absent

    printf 'kernel\nfinding\terror\trace\t\t0\tm\tthe access\tf\t/src/a.c\t3\n' >records
    exits 1 env -C / "$devmem" run --sarif "$PWD/out" -- env -C "$PWD" ./app
    sarif_has out results.0.locations.0.physicalLocation.artifactLocation.uri src/a.c
}

test_sarif_limit() {
    sends kernel
    { yes "$warning" | head -n 30000 && echo "$error"; } | tr '|' '\t' >>records
    exits 1 "$devmem" run --sarif out -- ./app
    log_has 'only 25000 of the 30001'
    last_line_is 'devmem: 1 error and 30000 warnings'
    [ "$(grep -c '"ruleId"' out)" = 25000 ] || fail "the limit was not kept"
    grep -q '"ruleId": "out-of-bounds"' out || fail "the error was left out"
}

test_sarif_refusals() {
    sends kernel
    exits 1 "$devmem" run --sarif missing/out -- ./app
    log_has 'cannot write missing/out: No such file'
    exits 1 "$devmem" run --sarif ./app argument
    log_has 'it is a program'
    exits 2 "$devmem" run --sarif -- ./app
    exits 1 "$devmem" run --sarif out -- "$devmem" run --sarif out -- ./app
    log_has 'another .devmem run. is writing it'
    [ ! -e ran ] || fail "the program ran"
    exits 1 "$devmem" run --sarif /dev/full -- ./app
    log_has 'No space left'
}

test_ranks() {
    sends
    exits 2 env PMI_RANK=2 PMI_SIZE=4 "$devmem" run --sarif 'out%%r' -- ./app
    log_has 'put %r in the name'
    exits 0 env PMI_RANK=0 PMI_SIZE=1 "$devmem" run --sarif out -- ./app
    exits 0 env SLURM_PROCID=0 "$devmem" run --sarif out -- ./app
    log_lacks 'rank'
    exits 0 env SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4 "$devmem" run --sarif 'out.%r.5%%' -- ./app
    log_has 'not-checked: \[rank 2\] no kernel'
    last_line_is 'devmem: [rank 2] 0 errors and 1 warning'
    sarif_has out.2.5% results.0.properties.rank 2
    # shellcheck disable=SC2016 # the program expands it
    exits 0 env PMIX_RANK=1 "$devmem" run --sarif out.%p -- ./app 'test -f out.$PPID'
}

test_mpi_launcher() {
    [ "$HAS_MPI" = 1 ] || skip "devmem was built without MPI"
    sends kernel "$warning"
    launch=$SOURCE_DIR/tests/api/mpi/launch.sh
    exits 0 sh "$launch" 2 "$devmem" run --sarif out.%r.sarif -- ./app
    for rank in 0 1; do
        log_has "devmem: \[rank $rank\] 0 errors and 1 warning"
        sarif_has out.$rank.sarif automationDetails.id devmem/rank-$rank/
    done
    refuses sh "$launch" 2 "$devmem" run --sarif out.sarif -- ./app
    log_has 'every MPI rank would write'
    exits 0 "$devmem" run --sarif all.sarif -- sh "$launch" 2 ./app
    sarif_has all.sarif 'results.#' 2
}

# The outer command hears of the kernel and of the error, though the script drops the status.
test_nested() {
    sends kernel "$error"
    exits 1 "$devmem" run --check -- sh -c '"$@"; true' sh "$devmem" run --check -- ./app
    log_lacks not-checked
    last_line_is 'devmem: 1 error and 0 warnings'
}

run_case "$1"
