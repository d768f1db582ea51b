# shellcheck shell=sh
# Checks for the example tests, which run in a scratch directory.
set -eu
export LC_ALL=C

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    tail -n 20 out err >&2
    exit 1
}

# exits STATUS COMMAND...: also leaves the command's output in the files out and err.
exits() {
    wanted=$1
    shift
    status=0
    "$@" >out 2>err || status=$?
    [ "$status" -eq "$wanted" ] || fail "$*: exit status $status, not $wanted"
}

# has FILE PATTERN
has() {
    grep -Eq -e "$2" "$1" || fail "nothing in $1 matches: $2"
}

is_empty() {
    [ ! -s "$1" ] || fail "$1 is not empty"
}
