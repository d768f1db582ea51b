# shellcheck shell=sh
# What the compilers' tests add to the consumers' checks.
# shellcheck source-path=SCRIPTDIR source=../consumers/common.sh
. "$SOURCE_DIR/tests/consumers/common.sh"

unset DEVMEM_EMULATE DEVMEM_LOG
# shellcheck disable=SC2034 # the scripts use it
devmem=$prefix/$BINDIR/devmem

# build_with_flags DEVMEM COMPILER OPTION...: builds "app" with what `DEVMEM flags` prints.
build_with_flags() {
    command=$1 compiler=$2
    shift 2
    "$command" flags --work-dir work "$@" "$compiler" -O2 >flags.txt 2>warnings ||
        { cat warnings && fail "no flags for $compiler $*"; }
    succeeds "$compiler" -O2 "$project/main.c" "$project/kernel.c" -o app @flags.txt
}
