#!/bin/sh
# How `devmem run` and `devmem doctor` treat the DEVMEM_ variables.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

devmem=$prefix/$BINDIR/devmem

# run_with VARIABLE=VALUE... runs a program that succeeds, with no other variable set.
run_with() {
    exits 0 env -i "$@" "$devmem" run -- /bin/true
}

# suggests TYPED MEANT
suggests() {
    run_with "$1=1"
    log_has "^devmem: warning: $1 is set, but devmem reads no such variable; did you mean $2\? $"
}

test_unknown() {
    suggests DEVMEM_EMUALTE DEVMEM_EMULATE
    suggests DEVMEM_POOL_LIMT DEVMEM_POOL_LIMIT
    suggests DEVMEM_IDLE_LIMIT DEVMEM_POOL_IDLE_LIMIT
    suggests DEVMEM_MEMORY DEVMEM_EMULATE_MEMORY
    suggests DEVMEM_LOG_LEVEL DEVMEM_LOG
    suggests devmem_check DEVMEM_CHECK
    run_with DEVMEM_OFFLOAD_ARCH=sm_80
    log_has 'DEVMEM_OFFLOAD_ARCH is set, .* pass it to cmake with -D'

    run_with DEVMEM_=1 "DEVMEM_$(printf '\033[2J%0500d' 0)=1" DEVMEM_XYZZY= MY_DEVMEM_THING=1
    [ "$(grep -c 'no such variable; unset it' log)" = 3 ] || fail "$(cat log)"
    log_has 'DEVMEM_\?\[2J0{68} is set'
    log_lacks THING

    # The status depends on the machine.
    DEVMEM_CHEK=1 CC=no-compiler "$devmem" doctor >log 2>&1 || true
    log_has 'warning: DEVMEM_CHEK is set, .* remedy: did you mean DEVMEM_CHECK\?'
}

# The emulator that `devmem run` preloads reads its settings itself, before the library does.
test_sizes() {
    exits 0 env -i DEVMEM_EMULATE_BANDWIDTH=12GB/s "$devmem" run --memory 1.5e9 -- "$devmem" info --json
    log_has '"total_memory": 1500000000'
    log_lacks 'devmem:'
    exits 0 env -i DEVMEM_EMULATE_BANDWIDTH=off "$devmem" run --memory 25% -- "$devmem" info --json
    log_has "\"total_memory\": $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) / 4))[^0-9]"
    log_lacks 'devmem:'
    exits 0 env -i DEVMEM_EMULATE_BANDWIDTH=100Gb/s DEVMEM_EMULATE_MEMORY=0% "$devmem" run -- "$devmem" info
    log_has 'BANDWIDTH="100Gb/s" is ignored: it takes bytes \(not bits\)[^;]*; the least is 4096'
    log_has 'MEMORY="0%" is ignored: it takes a size[^;]*; the least is 4096'
    for size in off 0% 101% 1e3; do
        exits 2 "$devmem" run --memory "$size" -- /bin/true
        log_has "--memory takes a size of at least 4K, .* not \"$size\""
    done
}

# names PATTERN GREP_OPTION...: the name at the end of each match in the project's files.
names() {
    pattern=$1
    shift
    (cd "$SOURCE_DIR" && grep -rhoE "$@" --exclude=variables.sh \
        -e "$pattern" CMakeLists.txt dev .ci cmake docs examples src tests) | grep -oE "$name"
}

# No variable that the project reads, or that its table of settings lists, draws a warning.
test_known() {
    name='DEVMEM_[A-Z0-9_]+'
    {
        names "(getenv|setenv|dm_setting_[a-z_]+|read_[a-z]+)\(\"$name|(variable =|VARIABLE) \"$name"
        names "(ENV|env)\{['\"]?$name"
        names "(export +|[$][{]?)$name" --include='*.sh' --include=dev --exclude=check_build.sh
        names "^[|] .$name" --include=settings.md
    } | sort -u >used
    for each in POOL_LIMIT EMULATE_BANDWIDTH RUN_RECORDS CC KIT TEST_SEED; do
        grep -qx "DEVMEM_$each" used || fail "the search missed DEVMEM_$each"
    done
    # shellcheck disable=SC2046 # one word for each variable
    run_with $(sed 's/$/=/' used)
    [ ! -s log ] || fail "src/cli/variables.c lacks a name: $(cat log)"
}

run_case "$1"
